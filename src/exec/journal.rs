//! What has become of each operation so far.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::rollout::WaitError;
use crate::{
    model::{ChangeSet, Decision, LoggedWrite, StepId, UndoLog},
    object::Live,
    plan::prune::review::ExecutionState,
    report::ObjectResult,
    schedule::{build::Schedule, operation::Id, progress::State},
    spec::Hints,
};

#[derive(Default)]
pub(crate) struct Journal {
    /// By operation. One that has not ended counts as failed.
    pub(super) states: Vec<State>,
    pub(super) progress: ExecutionState,
    /// The applies that have changed something, or may have.
    pub(super) writes: BTreeMap<Id, LoggedWrite>,
    /// The steps that turned out otherwise than they were planned.
    pub(super) revised: Vec<(StepId, Decision)>,
    /// What the hooks had left before this run, and it has deleted.
    old_hooks: Vec<Arc<Live>>,
    /// The hints, once the run has narrowed them.
    pub(super) narrowed: Option<Hints>,
    /// The members that are deleted and still there. Each is reported once it is known whether it went.
    pub(super) lingering: BTreeMap<Id, (Arc<Live>, ObjectResult)>,
    /// The objects that did not become ready. They are reported together, so that their order is stable.
    pub(super) not_ready: Vec<(Arc<Live>, WaitError)>,
}

impl Journal {
    pub(super) fn new(operations: usize) -> Self {
        Self { states: vec![State::Failed; operations], ..Self::default() }
    }

    /// The hints as they are now, which are `wide` until the run has narrowed them.
    pub(super) fn hints_or(&self, wide: &Hints) -> Hints {
        self.narrowed.as_ref().unwrap_or(wide).clone()
    }

    pub(super) fn note_hook_deleted(&mut self, old: &Arc<Live>) {
        let is_older = self.writes.values().all(|write| write.patch.desired.reference != old.reference);
        // To bring a Job back would run it again.
        if is_older && !old.reference.group_kind.runs_once() {
            self.old_hooks.push(old.clone());
        }
    }

    /// The digests of the hooks all of whose runs in `schedule` have succeeded.
    pub fn succeeded_hooks(&self, schedule: &Schedule<'_>) -> BTreeSet<String> {
        let (mut succeeded, mut failed) = (BTreeSet::new(), BTreeSet::new());
        for (id, state) in self.states.iter().enumerate() {
            let run = schedule.step(id).filter(|step| step.desired.trigger.is_some());
            let Some(hook) = run.and_then(|step| step.desired.hook.as_ref()) else { continue };
            if matches!(state, State::There(_)) { &mut succeeded } else { &mut failed }.insert(hook.digest.clone());
        }
        &succeeded - &failed
    }

    /// What there is to undo, if the run of `schedule` has not got as far as its prune.
    pub fn into_undo_log(self, schedule: &Schedule<'_>) -> Option<UndoLog> {
        schedule.gate.filter(|&gate| !matches!(self.states[gate], State::Done))?;
        let replaced = schedule.changes.stale.iter().filter(|stale| stale.successor.is_some()).map(|stale| &stale.live);
        let replaced = replaced.filter(|old| self.progress.has_deleted(&old.reference)).cloned();
        Some(UndoLog {
            replaced: replaced.chain(self.old_hooks).collect(),
            writes: self.writes.into_values().collect(),
        })
    }

    /// After a dry run of `changes`: puts into them what that has found, such as an update that changes nothing.
    pub fn revise(self, changes: &mut ChangeSet) {
        for (id, decision) in self.revised {
            changes.step_mut(id).decision = decision;
        }
        for (index, now) in self.progress.stale.into_iter().filter(|(_, now)| !now.verdict.is_going()) {
            changes.stale[index].verdict = now.verdict;
        }
    }
}
