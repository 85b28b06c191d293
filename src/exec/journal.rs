//! What has become of each operation so far.

use std::{collections::BTreeMap, sync::Arc};

use super::waiter::WaitError;
use crate::{
    object::Live,
    plan::{
        Applied, Id, Patch, Plan, State, Task,
        prune::review::ExecutionState,
        undo::{Sent, UndoLog},
    },
    report::{ObjectResult, Outcome},
    spec::Hints,
};

pub(super) struct Journal {
    /// By operation. One that has not ended counts as failed.
    pub states: Vec<State>,
    pub progress: ExecutionState,
    /// In an atomic run, the applies that may have changed something.
    sent: Option<BTreeMap<Id, Sent>>,
    /// What the hooks had left before this run, and it has deleted.
    cleared: Vec<Arc<Live>>,
    /// The hints, once the run has narrowed them.
    pub narrowed: Option<Hints>,
    /// The members that are deleted and still there. Each is reported once it is known whether it went.
    pub lingering: BTreeMap<Id, (Arc<Live>, ObjectResult)>,
    /// The objects that did not become ready. They are reported together, so that their order is stable.
    pub not_ready: Vec<(Arc<Live>, WaitError)>,
}

impl Journal {
    pub fn new(plan: &Plan) -> Self {
        let states = vec![State::Failed; plan.operations.len()];
        Self {
            states,
            progress: ExecutionState::default(),
            sent: plan.rules.options.atomic.then(BTreeMap::new),
            cleared: Vec::new(),
            narrowed: None,
            lingering: BTreeMap::new(),
            not_ready: Vec::new(),
        }
    }

    pub fn note_sending(&mut self, id: Id, patch: &Patch) {
        if let Some(sent) = &mut self.sent {
            sent.insert(id, Sent { patch: patch.clone(), after: None, is_recreated: false });
        }
    }

    pub fn note_cleared(&mut self, old: &Arc<Live>) {
        let is_older =
            |sent: &BTreeMap<Id, Sent>| sent.values().all(|sent| sent.patch.desired.reference != old.reference);
        // To bring a Job back would run it again.
        if self.sent.as_ref().is_some_and(is_older) && !old.reference.group_kind.runs_once() {
            self.cleared.push(old.clone());
        }
    }

    pub fn note_end(&mut self, id: Id, applied: Option<&Applied>, is_recreated: bool) {
        let Some(sent) = &mut self.sent else { return };
        if applied.is_some_and(|applied| applied.outcome == Outcome::Unchanged) {
            sent.remove(&id);
        } else if let Some(sent) = sent.get_mut(&id) {
            (sent.after, sent.is_recreated) = (applied.and_then(|applied| applied.live.clone()), is_recreated);
        }
    }

    /// What there is to undo, if the run has not got as far as its prune. That is nothing, unless it is atomic.
    pub fn into_undo_log(self, plan: &Plan) -> Option<UndoLog> {
        plan.gate.filter(|&gate| !matches!(self.states[gate], State::Done))?;
        let Some(sent) = self.sent else { return Some(UndoLog::default()) };
        let replaced = plan.operations.iter().filter_map(|operation| match &operation.task {
            Task::Remove(removal) if removal.successor.is_some() => Some(removal.stale.live.clone()),
            _ => None,
        });
        let replaced = replaced.filter(|old| self.progress.has_deleted(&old.reference)).chain(self.cleared).collect();
        Some(UndoLog { sent: sent.into_values().collect(), replaced })
    }

    pub fn take_not_ready(&mut self) -> Vec<(Arc<Live>, WaitError)> {
        std::mem::take(&mut self.not_ready)
    }
}
