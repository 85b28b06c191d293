//! A plan that is reviewed, and applied later.
//!
//! It holds the manifests and, for each object, the fields that change. To apply it is to plan again from those
//! manifests, held to it by [`hold`].

mod file;
pub(crate) mod hold;
mod options;
mod record;
mod seal;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    fields::effect::Effect,
    manifest::{Input, Origin},
    object::{Live, ObjectRef},
    report::{Error, ErrorKind, Report},
    spec::Deploy,
};

pub(crate) use self::{options::SavedOptions, record::record};

/// What [`Engine::plan`](crate::Engine::plan) has found to do, for [`Engine::apply_plan`](crate::Engine::apply_plan)
/// to do just that.
#[derive(Clone)]
pub struct SavedPlan {
    pub(crate) content: Content,
    pub(crate) report: Report,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Content {
    pub created_at: String,
    pub cluster: ClusterMarks,
    pub parent: ObjectRef,
    /// `None` for a new set.
    pub parent_uid: Option<String>,
    /// For the objects that name none.
    pub namespace: String,
    /// The server has not checked it.
    pub read_only: bool,
    pub deploy: Deploy,
    pub is_chart: bool,
    pub runs_hooks: bool,
    pub options: SavedOptions,
    pub operations: Vec<Entry>,
    /// They may quote any Secret, so a file has them sealed or not at all.
    #[serde(default, skip_serializing)]
    pub notes: Option<String>,
}

/// What tells one cluster from another.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct ClusterMarks {
    pub server: Option<String>,
    /// The uids of objects that come with a cluster, as far as the user could read them.
    pub uids: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Deed {
    Create,
    Update,
    Adopt,
    Recreate,
    Prune,
    Release,
    Unchanged,
    Skip,
    /// It is outside the selector, or a hook that does not run.
    None,
}

impl Deed {
    fn sends(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Adopt | Self::Recreate)
    }
}

/// What the plan does with one object.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    action: Deed,
    object: ObjectRef,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hook: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    /// `None` if it did not exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    /// It is a hook whose policy deletes the object with that uid.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    deletes: bool,
    /// For an object that is pruned and holds secrets. Without a key, it stands in for `changes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
    /// `None` if they hold secrets, and were not kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Vec<FieldChange>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    /// It comes from a chart's `crds/`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    early: bool,
    /// In a file, its manifest and its changes are masked, and the true ones are sealed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
    /// The manifest is only its metadata.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    abridged: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    manifest: Option<Value>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct FieldChange {
    path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    before: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    after: Option<Value>,
    /// The other field managers that own it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held_by: Vec<String>,
}

impl FieldChange {
    fn all(effects: Vec<Effect>, live: Option<&Live>, manager: &str) -> Vec<Self> {
        let change = |effect: Effect| {
            let holders =
                live.filter(|_| effect.after.is_some()).into_iter().flat_map(|live| effect.holders(live, manager));
            let held_by = holders.map(|entry| entry.name.clone()).collect();
            Self { path: effect.path.to_string(), before: effect.before, after: effect.after, held_by }
        };
        effects.into_iter().map(change).collect()
    }
}

/// A saved plan, as the planner consults it.
pub(crate) struct Reviewed {
    pub deploy: Deploy,
    pub has_hooks: bool,
    /// By object and hook event, without their manifests.
    entries: HashMap<(ObjectRef, Option<String>), Entry>,
}

impl SavedPlan {
    /// The results with their diffs, as from [`Engine::diff`](crate::Engine::diff). It is empty in a plan that was
    /// read from a file.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The plan as a file's content. `key` encrypts the values of its Secrets.
    ///
    /// # Errors
    /// If it must write a Secret and there is no key.
    pub fn to_json(&self, key: Option<&str>) -> Result<String, Error> {
        file::write(&self.content, key.filter(|key| !key.is_empty()))
    }

    /// Reads what [`to_json`](Self::to_json) of this or any earlier release wrote.
    ///
    /// # Errors
    /// If it is cut short, damaged or from a later release, or `key` is not the one that its Secrets need.
    pub fn from_json(bytes: &[u8], key: Option<&str>) -> Result<Self, Error> {
        Ok(Self { content: file::read(bytes, key.filter(|key| !key.is_empty()))?, report: Report::default() })
    }
}

impl fmt::Debug for SavedPlan {
    /// Leaves out the manifests, which may be Secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedPlan").field("parent", &self.content.parent).finish_non_exhaustive()
    }
}

impl Content {
    /// The manifests, and what the run is held to.
    pub fn unpack(&self) -> (Input, Reviewed) {
        let (mut input, mut entries) = (Input::new(), HashMap::new());
        for entry in &self.operations {
            let mut entry = entry.clone();
            if let (Some(manifest), Some(origin)) = (entry.manifest.take(), &entry.origin) {
                let left_out = match entry.action {
                    Deed::Skip => Some(entry.detail.clone().unwrap_or("the plan skips it".into())),
                    Deed::None if entry.abridged => Some(String::new()),
                    _ => None,
                };
                input.add_saved(manifest, origin, entry.early, left_out);
            }
            entries.insert((entry.object.clone(), entry.hook.clone()), entry);
        }
        if let Some(notes) = &self.notes {
            input.set_notes(notes, &[]);
        }
        (input, Reviewed { deploy: self.deploy, has_hooks: self.runs_hooks, entries })
    }

    /// Refuses a plan that was made for another set, or for another parent than `live`. `marks` are this cluster's.
    pub fn check_place(&self, parent: &ObjectRef, live: Option<&Live>, marks: &ClusterMarks) -> Result<(), Error> {
        let (then, uid) = (&self.cluster, live.map(|live| &live.meta.uid));
        let comparable = Vec::from_iter(then.uids.iter().filter_map(|(name, uid)| Some(uid == marks.uids.get(name)?)));
        let is_here = if comparable.is_empty() { then.server == marks.server } else { comparable.contains(&true) };
        let (kind, cause) = match (&self.parent_uid, uid) {
            _ if *parent != self.parent => {
                (ErrorKind::Input, format!("is for the set {}, not {parent}; name that set", self.parent))
            }
            (Some(then), Some(now)) if then == now => return Ok(()),
            _ if !is_here => {
                let server = then.server.as_ref().map(|server| format!(" ({server})")).unwrap_or_default();
                (ErrorKind::Input, format!("was made for another cluster{server}; check the context"))
            }
            (None, None) => return Ok(()),
            (None, Some(_)) => {
                (ErrorKind::Outdated, format!("is stale: {parent} has been created since; make a new plan"))
            }
            (Some(_), _) => {
                (ErrorKind::Outdated, format!("is stale: {parent} has been deleted or replaced since; make a new plan"))
            }
        };
        Err(Error::new(kind, format!("nothing was written, since the plan {cause}")))
    }
}
