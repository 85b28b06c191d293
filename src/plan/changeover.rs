//! Moves a set's members from kubectl's field manager to ours, or back.
//!
//! It comes last in a run, and goes by a fresh list. The parent records our manager only once no member needs kubectl's
//! label as its proof, and loses that record before the first member goes back.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    fields::manager,
    model::{ChangeSet, ManagerRecord, ParentAction, Set},
    object::Live,
    spec::{Record, Stamp, Tooling, keys},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Changeover {
    /// To the run's own manager. It waits for a run that writes anyway, and fails none.
    Forward,
    /// To kubectl's manager. It is a reason to write, since kubectl meets conflicts until it is done.
    Back,
}

impl Changeover {
    /// The one that the set of `changes` is due for.
    pub fn of(changes: &ChangeSet) -> Option<Self> {
        let (set, snapshot) = (&changes.intent.set, &changes.snapshot);
        let is_for_kubectl = set.manager == keys::KUBECTL_MANAGER;
        match changes.parent {
            ParentAction::Track if is_for_kubectl => {
                let written = changes.patches().filter_map(|patch| patch.live.as_ref());
                let is_held = |live: &Arc<Live>| live.applied_by(keys::OWN_MANAGER).is_some() && !live.is_terminating();
                snapshot.labelled.iter().chain(&snapshot.parent).chain(written).any(is_held).then_some(Self::Back)
            }
            ParentAction::Track => {
                (set.record == ManagerRecord::Due && !starts_recorded(changes)).then_some(Self::Forward)
            }
            // These have not listed the members, so only a change of the stamp shows it.
            ParentAction::Widen | ParentAction::Repair(_) => {
                let stamp = snapshot.parent.as_ref()?.annotation(keys::TOOLING).map(Stamp)?;
                let is_restamped = stamp.is_ours() && snapshot.recorded.record.tooling == Tooling::Kubectl;
                (is_for_kubectl && is_restamped).then_some(Self::Back)
            }
            ParentAction::Delete | ParentAction::Strip => None,
        }
    }

    /// The record to write once the members are as `now`. `None` if there is none, or some member is not ready for it.
    pub fn record(self, now: &[Arc<Live>], changes: &ChangeSet) -> Option<Record> {
        let (set, recorded) = (&changes.intent.set, &changes.snapshot.recorded);
        let is_complete = recorded.gaps.is_empty() && !now.iter().any(|live| is_pending(live, set));
        (self == Self::Forward && is_complete)
            .then(|| recorded.record.clone().noting(keys::FIELD_MANAGER, Some(&set.manager)))
    }
}

/// The patch to the metadata of `live`, if it needs one.
pub(crate) fn patch(live: &Live, set: &Set) -> Option<Value> {
    // kubectl's entry on the parent may be that of whoever made it.
    let is_the_sets = set.has_member(live) || (live.reference == set.parent && set.manager == keys::KUBECTL_MANAGER);
    if is_the_sets && !live.is_terminating() { manager::renaming(live, &set.manager) } else { None }
}

/// Whether `live` is a member that is still kubectl's, by its fields or by its label.
fn is_pending(live: &Live, set: &Set) -> bool {
    let recorded = Set { record: ManagerRecord::Written, ..set.clone() };
    patch(live, set).is_some() || (set.has_member(live) && !recorded.has_member(live) && !live.is_terminating())
}

/// Whether the set is new and has nothing to change over, so that its parent has the record from the start.
fn starts_recorded(ChangeSet { intent, snapshot, parent, .. }: &ChangeSet) -> bool {
    matches!(parent, ParentAction::Track)
        && !snapshot.parent.as_deref().is_some_and(Record::is_on)
        && !snapshot.labelled.iter().any(|live| is_pending(live, &intent.set))
}

/// The field manager that the parent is to record from the first write of `changes`.
pub(super) fn first_record(changes: &ChangeSet) -> Option<&str> {
    let set = &changes.intent.set;
    let is_recorded = match set.record {
        ManagerRecord::Never => false,
        ManagerRecord::Due => starts_recorded(changes),
        ManagerRecord::Written => true,
    };
    is_recorded.then_some(&set.manager)
}
