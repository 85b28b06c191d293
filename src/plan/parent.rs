//! Whether a run may write to a set, and how a set that does not exist gets its parent.

use std::sync::Arc;

use serde_json::Value;

use super::{
    apply::{Decision, Patch, Step},
    progress::WriteFailure,
    prune::guards::Deletion,
    rules::{Goal, Rules},
};
use crate::{
    object::{Live, Lookup, ObjectRef, Resource, Snapshot, Target, remove},
    report::{Error, ErrorKind},
    spec::{Record, SetId, Stamp, Tooling, keys},
};

pub(crate) fn not_found(parent: &ObjectRef) -> Error {
    let message = format!("there is no set {parent}; `kubectl applyset list -A` shows those that exist");
    Error::new(ErrorKind::NotFound, message)
}

/// `live`, if it is the parent of a set.
pub(crate) fn existing<'a>(target: &Target, live: Option<&'a Arc<Live>>) -> Result<&'a Arc<Live>, Error> {
    live.filter(|live| Record::is_on(live)).ok_or_else(|| not_found(&target.object))
}

/// Refuses another tool's set, and one whose record is damaged.
pub(crate) fn check_record(live: Option<&Arc<Live>>, tooling: &Tooling) -> Result<(), Error> {
    let Some(live) = live.filter(|live| Record::is_on(live)) else { return Ok(()) };
    let parent = &live.reference;
    let mend = format!("mend it with `kubectl applyset fsck {} --fix`", parent.arguments());
    let id = SetId::of(parent);
    let cause = match (live.annotation(keys::TOOLING).map(Stamp), live.label(keys::ID)) {
        (Some(stamp), _) if !tooling.may_write(stamp) => {
            let next_step = if stamp.is_well_formed() { "use that tool, or another name for this set" } else { &mend };
            format!("is managed by {:?}, so it is read-only here; {next_step}", stamp.0)
        }
        (None, _) => format!("has no annotation {}; {mend}", keys::TOOLING),
        (_, None) => format!("has no label {}; {mend}", keys::ID),
        (_, Some(found)) if found != id.as_str() => format!("has the id {found}, but its name gives {id}; {mend}"),
        _ => return Ok(()),
    };
    Err(Error::refused(format!("the set {parent} {cause}")))
}

/// Refuses to add members to a parent that is on its way out.
pub(crate) fn check_alive(live: Option<&Arc<Live>>) -> Result<(), Error> {
    let Some(parent) = live.filter(|live| live.is_terminating()).map(|live| &live.reference) else { return Ok(()) };
    Err(Error::refused(format!(
        "the parent {parent} is being deleted; once it is gone, run `kubectl applyset fsck {} --fix` so that its \
         members stay tracked, then run again",
        parent.arguments()
    )))
}

/// The warning for a Secret or ConfigMap that is about to become a parent only because it has the set's name.
pub(super) fn borrowed(parent: Option<&Live>, steps: &[Step]) -> Option<String> {
    let is_meant = steps.iter().any(|step| step.desired.is_parent);
    let parent = parent.filter(|live| live.reference.group_kind.is_built_in() && !Record::is_on(live) && !is_meant)?;
    Some(format!(
        "{} exists and becomes the set's parent; it gains ApplySet metadata, and keeps its data",
        parent.reference
    ))
}

/// What `delete` makes of the set of `parent`.
pub(crate) fn deletion_goal(parent: &Arc<Live>) -> Goal {
    if Deletion::of_parent(parent).is_some() { Goal::Delete } else { Goal::DeleteMembers }
}

/// The creation of a parent, after what it needs.
pub(crate) struct ParentCreation {
    /// Its CRD and its Namespace, if the input has them and they are missing.
    pub containers: Vec<Creation>,
    /// Its manifest, if the input has one. Otherwise it holds nothing but `record`.
    pub manifest: Option<Creation>,
    pub record: Record,
}

/// An object that is created before there are hints to cover it. It has no member label, and gets that with the rest.
pub(crate) struct Creation {
    pub target: Target,
    pub body: Value,
    pub manager: String,
    /// A deleted object of the same name, which must be gone first.
    pub predecessor: Option<Arc<Live>>,
}

impl ParentCreation {
    pub(super) fn from_record(record: Record) -> Self {
        Self { containers: Vec::new(), manifest: None, record }
    }
}

/// The namespace to create for a new set, if that is asked for and the input does not have it.
pub(super) fn new_namespace(steps: &[Step], snapshot: &Snapshot, rules: &Rules) -> Option<String> {
    let containers = ObjectRef::of_namespace(&rules.namespace);
    let is_applied = steps.iter().any(|step| containers.contains(&step.desired.reference) && step.is_applied());
    (matches!(snapshot.home, Some(Lookup::Absent)) && !is_applied).then(|| rules.namespace.clone())
}

pub(super) fn parent_creation(
    steps: &[Step],
    record: Record,
    new_namespace: Option<&str>,
    rules: &Rules,
) -> Result<ParentCreation, Error> {
    let own = steps.iter().find(|step| step.desired.is_parent).map(|step| &step.decision);
    // A plain one in its place could differ in a field that cannot change.
    if let Some(Decision::Leave(WriteFailure::Failed(why, _))) = own {
        return Err(Error::new(ErrorKind::Cluster, format!("cannot create the parent {}: {why}", rules.set.parent)));
    }
    let missing = || steps.iter().filter_map(Step::patch).filter(|patch| patch.live.is_none());
    let creation = |patch: &Patch| {
        let mut body = patch.body.value().clone();
        if remove(&mut body, "/metadata/labels", keys::PART_OF).is_some() {
            body["metadata"]["annotations"][keys::CREATED_FOR] = rules.set.id.as_str().into();
        }
        let manager = rules.set.manager_of(&patch.desired).into();
        Some(Creation { target: patch.target()?, body, manager, predecessor: patch.predecessor.clone() })
    };
    let manifest = missing().find(|patch| patch.desired.is_parent).and_then(creation);
    let parent = &rules.set.parent;
    if manifest.is_none() && !parent.group_kind.is_built_in() {
        return Err(Error::refused(format!("the parent {parent} does not exist; create it, or add it to the input")));
    }
    let bare = new_namespace.map(|name| Creation {
        target: Target::named(Resource::namespaces(), None, name),
        body: serde_json::json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        manager: rules.set.manager.clone(),
        predecessor: None,
    });
    let containers = missing().filter(|patch| patch.desired.holds_parent).filter_map(creation).chain(bare).collect();
    Ok(ParentCreation { containers, manifest, record })
}
