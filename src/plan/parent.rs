//! Whether a run may write to a set, and what becomes of its parent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::prune::guards;
use crate::{
    fields::manager::handing_back,
    model::{ChangeSet, Deletion, ParentAction, Set},
    object::{ListResult, Live, ObjectRef, Section, Target, items},
    options::Cascade,
    report::{Error, ErrorKind},
    spec::{Record, SetId, Stamp, Tooling, is_chunk, keys},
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

/// What becomes of `parent` when its set ends.
pub(crate) fn ending(parent: Option<&Arc<Live>>) -> ParentAction {
    if parent.and_then(guards::of_parent).is_some() { ParentAction::Delete } else { ParentAction::Strip }
}

/// The namespace to create for a new set, if that is asked for and the input does not have it.
pub(crate) fn new_namespace(changes: &ChangeSet) -> Option<&str> {
    let names = ObjectRef::of_namespace(&changes.intent.namespace);
    let is_applied = || changes.steps.iter().any(|step| names.contains(&step.desired.reference) && step.is_applied());
    (changes.snapshot.lacks_namespace && !is_applied()).then_some(&changes.intent.namespace)
}

/// The last write to a parent.
pub(crate) enum Fate {
    Delete(Deletion),
    /// It is more than the record of its set. This patch to its metadata takes the record off it.
    Strip(Value),
}

/// What becomes of `parent`, as it is at the moment of the write.
pub(crate) fn fate(parent: &Arc<Live>, action: &ParentAction) -> Fate {
    if let Some(deletion) = guards::of_parent(parent)
        && matches!(action, ParentAction::Delete)
    {
        return Fate::Delete(deletion);
    }
    let mut metadata = json!({"labels": {keys::ID: null}});
    for key in parent
        .meta
        .annotations
        .keys()
        .filter(|key| key.starts_with(keys::PREFIX) || keys::ON_PARENT.contains(&key.as_str()))
    {
        metadata[Section::Annotations.name()][key] = Value::Null;
    }
    metadata[Section::Annotations.name()][keys::LOCK] = Value::Null;
    // If it is a member of another set, the fields are that set's.
    Fate::Strip(if guards::is_in_another_set(parent) { metadata } else { handing_back(parent, metadata) })
}

/// How to delete `parent` so that the garbage collector leaves its former members alone. `beside` has the objects of
/// their kinds in its namespace, labelled or not, since an interrupted run may have released them.
pub(crate) fn cascade(parent: &Live, beside: &ListResult) -> Cascade {
    let staying = beside.objects.iter().filter(|live| !live.is_terminating() && !is_chunk(live));
    let owns_any = staying.flat_map(|live| &live.meta.owner_references).any(|owner| owner.uid == parent.meta.uid);
    if owns_any || !beside.unread.is_empty() { Cascade::Orphan } else { Cascade::Background }
}

/// The patch `metadata`, which releases `live`, so that it also drops a reference to a Secret or ConfigMap parent as its
/// owner. The garbage collector would otherwise delete it when the set ends.
pub(crate) fn disowning(live: &Live, set: &Set, mut metadata: Value) -> Value {
    if let Some(uid) =
        set.parent_uid.as_deref().filter(|uid| set.parent.group_kind.is_built_in() && live.is_owned_by(uid))
    {
        let content = live.value();
        let others = items(&content, "/metadata/ownerReferences").iter().filter(|owner| owner["uid"] != uid);
        metadata["ownerReferences"] = others.cloned().collect();
    }
    metadata
}
