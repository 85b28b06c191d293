//! Whose an object is, when the input names one that exists. Nothing is taken from another owner in silence.

use std::fmt;

use serde_json::{Value, json};

use crate::{
    Adopt,
    object::{Live, ObjectRef, Section, fields::Manager},
    plan::{Desired, Membership, Set},
    spec::{SetId, keys},
};

/// Another owner's mark on an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// With its parent, if that was looked for and found.
    Set(SetId, Option<ObjectRef>),
    Tool {
        what: &'static str,
        name: String,
    },
}

struct Tool {
    what: &'static str,
    /// The first key is the proof, and its value names the owner.
    marks: &'static [(Section, &'static str)],
}

/// `app.kubernetes.io/managed-by: Helm` is not among these: it is in all output of `helm template`.
const TOOLS: [Tool; 4] = [
    Tool {
        what: "the Helm release",
        marks: &[
            (Section::Annotations, "meta.helm.sh/release-name"),
            (Section::Annotations, "meta.helm.sh/release-namespace"),
        ],
    },
    Tool {
        what: "the Flux Kustomization",
        marks: &[
            (Section::Labels, "kustomize.toolkit.fluxcd.io/name"),
            (Section::Labels, "kustomize.toolkit.fluxcd.io/namespace"),
        ],
    },
    Tool {
        what: "the kapp app",
        marks: &[
            (Section::Labels, "kapp.k14s.io/app"),
            (Section::Labels, "kapp.k14s.io/association"),
            (Section::Annotations, "kapp.k14s.io/identity"),
            (Section::Annotations, "kapp.k14s.io/original"),
            (Section::Annotations, "kapp.k14s.io/original-diff-md5"),
        ],
    },
    Tool { what: "the kpt inventory", marks: &[(Section::Annotations, "config.k8s.io/owning-inventory")] },
];

impl Claim {
    /// Who else claims `live`. A mark on a member that came from the set's own manifests is no claim.
    pub fn on(live: &Live, set: &Set) -> Option<Self> {
        if let Some(id) = live.label(keys::PART_OF).filter(|_| !set.labels(live)) {
            // The other set's parent is unknown here, so its members cannot be told by their owner references.
            let applied = live.owners_of(Section::Labels, keys::PART_OF).any(|owner| owner.is_apply());
            if applied || set.membership(live) != Membership::Copy {
                return Some(Self::Set(SetId::from_label(id), None));
            }
        }
        TOOLS.iter().find_map(|tool| {
            let (section, key) = tool.marks[0];
            let name = live.get(section, key)?;
            let ours = set.labels(live) && live.owners_of(section, key).any(|owner| set.is_applier(owner));
            (!ours).then(|| Self::Tool { what: tool.what, name: name.into() })
        })
    }
}

/// Whether Helm, Flux, kapp or kpt has its mark on `live`.
pub(in crate::plan) fn is_marked_by_a_tool(live: &Live) -> bool {
    TOOLS.iter().map(|tool| tool.marks[0]).any(|(section, key)| live.get(section, key).is_some())
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(id, None) => write!(f, "the set {id}"),
            Self::Set(id, Some(parent)) => write!(f, "the set {parent} ({id})"),
            Self::Tool { what, name } => write!(f, "{what} {name}"),
        }
    }
}

/// The marks of other tools that an adopted object must lose, so that its old owner leaves it alone.
pub(crate) fn leftover_marks(live: &Live, desired: &Desired) -> Vec<(Section, &'static str)> {
    let marks = TOOLS.iter().flat_map(|tool| tool.marks).copied();
    marks
        .filter(|&(section, key)| live.get(section, key).is_some() && section.get(&desired.body, key).is_none())
        .collect()
}

/// The field managers through which others put their claims on `live`.
pub(crate) fn claimants<'a>(live: &'a Live, set: &Set) -> impl Iterator<Item = &'a Manager> {
    let other_set = (!set.labels(live)).then_some((Section::Labels, keys::PART_OF));
    let proofs = TOOLS.iter().map(|tool| tool.marks[0]).chain(other_set);
    proofs.flat_map(|(section, key)| live.owners_of(section, key))
}

/// The patch to the metadata of a just adopted object that rids it of its old owner, if it needs one.
///
/// Beside the marks, the entries of the `claimants` go from `managedFields`. That changes no value. Left in, they would
/// share each field with `manager`: the next change to it would conflict, and its removal would do nothing.
pub(crate) fn eviction(live: &Live, desired: &Desired, claimants: &[Manager], manager: &str) -> Option<Value> {
    let mut metadata = Value::Null;
    leftover_marks(live, desired).into_iter().for_each(|(section, key)| metadata[section.name()][key] = Value::Null);
    let stays = |entry: &&Manager| entry.is_apply_of(manager) || !claimants.iter().any(|old| old.is_same(entry));
    let entries: Vec<&Manager> = live.meta.managed_fields.iter().filter(stays).collect();
    if entries.len() < live.meta.managed_fields.len() {
        metadata["managedFields"] = json!(entries);
    }
    metadata.is_object().then_some(metadata)
}

/// What an object of the input is in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It does not exist, or is terminating.
    Absent,
    /// It is a member, or the parent.
    Member,
    Unowned,
    Claimed(Claim),
}

impl Standing {
    pub fn of(live: Option<&Live>, desired: &Desired, set: &Set) -> Self {
        let Some(live) = live.filter(|live| !live.is_terminating()) else { return Self::Absent };
        match Claim::on(live, set) {
            Some(claim) => Self::Claimed(claim),
            None if desired.is_parent || set.has_member(live) => Self::Member,
            None if live.annotation(keys::CREATED_FOR) == Some(set.id.as_str()) => Self::Member,
            None => Self::Unowned,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        match self {
            Self::Claimed(claim) => Some(claim),
            _ => None,
        }
    }

    pub fn is_allowed_by(&self, adopt: Adopt) -> bool {
        match self {
            Self::Unowned => adopt != Adopt::None,
            Self::Claimed(_) => adopt == Adopt::All,
            _ => true,
        }
    }
}

/// Why an object may not be taken, and how to take it all the same. `owner` is `None` if nobody claims it.
pub(crate) fn refusal(owner: Option<&Claim>) -> (String, &'static str) {
    match owner {
        Some(owner) => (format!("belongs to {owner}"), "take it out of the input, or move it here with `adopt = All`"),
        None => ("exists outside the set".into(), "take it out of the input, or adopt it with `adopt = Unowned`"),
    }
}
