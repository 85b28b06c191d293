//! Whose an object is, when the input names one that exists. Nothing is taken from another owner in silence.

use serde_json::{Value, json};

use crate::{
    fields::owners::FieldOwners,
    model::{Claim, Desired, Hint, Membership, OptionNames, Ownership, Patch, Set},
    object::{Live, ObjectRef, Section, fields::Manager},
    spec::{SetId, keys},
};

struct Tool {
    what: &'static str,
    /// The first key is the proof, and its value names the owner.
    marks: &'static [(Section, &'static str)],
}

const HELM: &str = "the Helm release";
const ARGO_CD: &str = "argocd.argoproj.io/tracking-id";

/// `app.kubernetes.io/managed-by: Helm` is not among these: it is in all output of `helm template`.
const TOOLS: [Tool; 5] = [
    Tool {
        what: "the Argo CD application",
        marks: &[(Section::Annotations, ARGO_CD), (Section::Annotations, "argocd.argoproj.io/installation-id")],
    },
    Tool {
        what: HELM,
        marks: &[(Section::Annotations, keys::HELM_RELEASE), (Section::Annotations, keys::HELM_NAMESPACE)],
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

impl Tool {
    /// The name of the release, application or inventory that has its mark on `live`.
    fn owner<'a>(&self, live: &'a Live) -> Option<&'a str> {
        let (section, key) = self.marks[0];
        let mark = live.get(section, key)?;
        if key != ARGO_CD {
            return Some(mark);
        }
        // Controllers copy annotations, so the mark names its object: APPLICATION:GROUP/KIND:NAMESPACE/NAME.
        let ObjectRef { group_kind, namespace, name } = &live.reference;
        let (application, object) = mark.split_once(&format!(":{}/{}:", group_kind.group, group_kind.kind))?;
        let (place, named) = object.split_once('/')?;
        (named == name && namespace.as_deref().is_none_or(|own| own == place)).then_some(application)
    }
}

impl Claim {
    /// What the user must know once `live` is taken from this owner.
    pub fn takeover_warning(&self, live: &Live) -> Option<String> {
        let Self::Tool { what: HELM, name } = self else { return None };
        let namespace = live.annotation(keys::HELM_NAMESPACE).or(live.reference.namespace.as_deref());
        let words = ["-n", namespace.unwrap_or("default"), "-l", &format!("owner=helm,name={name}")];
        Some(format!(
            "`helm uninstall {name}` would still delete these objects; once the run has succeeded, remove Helm's record \
             with `kubectl delete secret {}`",
            shlex::try_join(words).ok()?
        ))
    }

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
            let name = tool.owner(live)?;
            // kpt writes as `kubectl` too, but by an update, and without the member label.
            let applied_it = |owner: &Manager| {
                set.is_applier(owner, live) && (owner.is_apply() || owner.owns(Section::Labels, keys::PART_OF))
            };
            let ours = set.labels(live) && live.owners_of(section, key).any(applied_it);
            (!ours).then(|| Self::Tool { what: tool.what, name: name.into() })
        })
    }
}

/// Whether Helm, Argo CD, Flux, kapp or kpt has its mark on `live`.
pub(in crate::plan) fn is_marked_by_a_tool(live: &Live) -> bool {
    TOOLS.iter().any(|tool| tool.owner(live).is_some())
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
    let proofs = TOOLS.iter().filter(|tool| tool.owner(live).is_some()).map(|tool| tool.marks[0]).chain(other_set);
    proofs.flat_map(|(section, key)| live.owners_of(section, key))
}

/// The patch to the metadata of `live`, just applied by `patch`, that rids it of the tools that deployed it before.
///
/// Beside their marks, their entries go from `managedFields`. That changes no value. Left in, they would share each
/// field with `manager`: the next change to it would conflict, and its removal would do nothing.
pub(crate) fn eviction(live: &Live, patch: &Patch, manager: &str) -> Option<Value> {
    let mut metadata = Value::Null;
    for (section, key) in leftover_marks(live, &patch.desired).into_iter().filter(|_| patch.ownership.claim().is_some())
    {
        metadata[section.name()][key] = Value::Null;
    }
    if !patch.yielding.is_empty() {
        let mut field_owners = FieldOwners::of(live, manager);
        field_owners.evict(&patch.claimants);
        field_owners.entries().into_iter().for_each(|entries| metadata["managedFields"] = json!(entries));
    }
    metadata.is_object().then_some(metadata)
}

impl Ownership {
    pub fn of(live: Option<&Live>, desired: &Desired, set: &Set) -> Self {
        let Some(live) = live.filter(|live| !live.is_terminating()) else { return Self::Absent };
        match Claim::on(live, set) {
            Some(claim) => Self::Claimed(claim),
            None if desired.is_parent || set.has_member(live) => Self::Member,
            None if live.annotation(keys::CREATED_FOR) == Some(set.id.as_str()) => Self::Member,
            None => Self::Unowned,
        }
    }
}

/// Why an object may not be taken, and how to take it all the same. `owner` is `None` if nobody claims it.
pub(crate) fn refusal(owner: Option<&Claim>, names: &OptionNames) -> (String, String) {
    match owner {
        Some(owner) => (
            format!("belongs to {owner}"),
            format!("take it out of the input, or move it here with {}", names.with(Hint::Adopt, "All")),
        ),
        None => (
            "exists outside the set".into(),
            format!("take it out of the input, or adopt it with {}", names.with(Hint::Adopt, "Unowned")),
        ),
    }
}

/// A skip key that we own came from an earlier manifest, and this one no longer has it.
pub(in crate::plan) fn is_skipped_in_place(live: &Live, set: &Set) -> bool {
    [Section::Annotations, Section::Labels].into_iter().any(|section| {
        live.get(section, keys::SKIP).is_some_and(|value| value.eq_ignore_ascii_case("true"))
            && !live.owners_of(section, keys::SKIP).any(|owner| set.is_applier(owner, live))
    })
}
