//! How a set that does not exist gets its parent. This comes before the lock, which is taken on the parent.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    fields::content,
    model::{ChangeSet, Decision, Patch, WriteFailure},
    object::{Live, Resource, Target, remove},
    plan::parent,
    report::{Error, ErrorKind},
    spec::{Record, keys},
};

/// The creation of a parent, after what it needs.
pub(crate) struct ParentCreation {
    /// Its CRD and its Namespace, if the input has them and they are missing.
    pub containers: Vec<Creation>,
    /// Its manifest, if the input has one. Otherwise it holds nothing but `record`.
    pub manifest: Option<Creation>,
    pub record: Record,
    /// Its namespace, if that is created without becoming a member.
    pub namespace: Option<String>,
}

/// An object that is created before there are hints to cover it. It has no member label, and gets that with the rest.
pub(crate) struct Creation {
    pub target: Target,
    pub body: Value,
    pub manager: String,
    /// A deleted object of the same name, which must be gone first.
    pub predecessor: Option<Arc<Live>>,
}

pub(super) fn of(changes: &ChangeSet, record: Record) -> Result<ParentCreation, Error> {
    let (steps, intent) = (&changes.steps, &changes.intent);
    let own = steps.iter().find(|step| step.desired.is_parent).map(|step| &step.decision);
    // A plain one in its place could differ in a field that cannot change.
    if let Some(Decision::Leave(WriteFailure::Failed(why, _))) = own {
        return Err(Error::new(ErrorKind::Cluster, format!("cannot create the parent {}: {why}", intent.set.parent)));
    }
    let missing = || changes.patches().filter(|patch| patch.live.is_none());
    let creation = |patch: &Patch| {
        let mut body = patch.body.value().clone();
        if remove(&mut body, "/metadata/labels", keys::PART_OF).is_some() {
            body["metadata"]["annotations"][keys::CREATED_FOR] = intent.set.id.as_str().into();
            content::drop_empty_maps(&mut body);
        }
        let manager = intent.set.manager_of(&patch.desired).into();
        Some(Creation { target: patch.target()?, body, manager, predecessor: patch.predecessor.clone() })
    };
    let manifest = missing().find(|patch| patch.desired.is_parent).and_then(creation);
    let parent = &intent.set.parent;
    if manifest.is_none() && !parent.group_kind.is_built_in() {
        return Err(Error::refused(format!("the parent {parent} does not exist; create it, or add it to the input")));
    }
    let namespace = parent::new_namespace(changes);
    let bare = namespace.map(|name| Creation {
        target: Target::named(Resource::namespaces(), None, name),
        body: serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        manager: intent.set.manager.clone(),
        predecessor: None,
    });
    let containers = missing().filter(|patch| patch.desired.holds_parent).filter_map(creation).chain(bare).collect();
    Ok(ParentCreation { containers, manifest, record, namespace: namespace.map(str::to_owned) })
}
