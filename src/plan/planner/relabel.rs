//! Moves live objects into and out of a set by their label alone, and mends a parent.

use std::sync::Arc;

use crate::{
    model::{ChangeSet, Intent, ParentAction, Relabel, Snapshot},
    object::{ListResult, Live},
    plan::parent,
    spec::{Record, Recorded, keys},
};

fn relabelling(mut changes: ChangeSet, objects: &[Arc<Live>], joins: bool, manager: &'static str) -> ChangeSet {
    let id = joins.then(|| changes.intent.set.id.clone());
    changes.relabels.extend(objects.iter().map(|live| Relabel { live: live.clone(), id: id.clone(), manager }));
    changes
}

/// Takes `objects` out of a set. What could not be listed is no obstacle to that.
pub(crate) fn release(objects: &[Arc<Live>], intent: Intent, snapshot: Snapshot) -> ChangeSet {
    let snapshot = Snapshot { unread: Vec::new(), ..snapshot };
    relabelling(ChangeSet::new(intent, snapshot, ParentAction::Track), objects, false, keys::LABEL_MANAGER)
}

/// Takes all members out of a set, and removes its parent.
pub(crate) fn disband(intent: Intent, snapshot: Snapshot) -> ChangeSet {
    let (members, parent) = (snapshot.labelled.clone(), parent::ending(snapshot.parent.as_ref()));
    relabelling(ChangeSet::new(intent, snapshot, parent), &members, false, keys::LABEL_MANAGER)
}

/// Takes `objects` into a set, which need not exist.
pub(crate) fn migrate(objects: &[Arc<Live>], intent: Intent, snapshot: Snapshot) -> ChangeSet {
    // The first `apply` takes the label over from this manager.
    relabelling(ChangeSet::new(intent, snapshot, ParentAction::Widen), objects, true, keys::MERGE_MANAGER)
}

/// Gives a parent, which may be lost, `record`, and its `strays` the true id.
pub(crate) fn repair(strays: &[Arc<Live>], record: Record, intent: Intent, parent: Option<Arc<Live>>) -> ChangeSet {
    let action = if parent.is_some() { ParentAction::Repair(record.clone()) } else { ParentAction::Widen };
    let hints = record.hints.clone().unwrap_or_default();
    let recorded = Recorded { hints, record, gaps: Vec::new(), vanished: Vec::new() };
    let snapshot = Snapshot::new(parent, recorded, ListResult::default());
    relabelling(ChangeSet::new(intent, snapshot, action), strays, true, keys::LABEL_MANAGER)
}
