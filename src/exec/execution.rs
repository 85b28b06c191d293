//! What an operation has to work with.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{journal::Journal, late_kinds::LateKinds, rollout::WaitError, waiter::Waiter};
use crate::{
    cluster::Cluster,
    model::ChangeSet,
    object::{Catalog, Live},
    parent::Writer,
    plan::diff::Differ,
    report::{ObjectResult, Outcome},
    schedule::{build::Schedule, progress::State},
};

pub(crate) struct Execution<'a> {
    pub schedule: &'a Schedule<'a>,
    pub changes: &'a ChangeSet,
    pub cluster: &'a Cluster,
    pub catalog: &'a Catalog,
    pub writer: &'a Writer<'a>,
    pub waiter: &'a Waiter,
    /// Present if results are to carry diffs.
    pub differ: Option<Differ>,
    pub(super) late_kinds: LateKinds,
    pub(super) journal: Mutex<Journal>,
}

impl<'a> Execution<'a> {
    pub fn new(
        schedule: &'a Schedule<'a>,
        cluster: &'a Cluster,
        catalog: &'a Catalog,
        writer: &'a Writer<'a>,
        waiter: &'a Waiter,
    ) -> Self {
        let (changes, journal) = (schedule.changes, Mutex::new(Journal::new(schedule.operations.len())));
        Self {
            schedule,
            changes,
            cluster,
            catalog,
            writer,
            waiter,
            differ: None,
            late_kinds: LateKinds::default(),
            journal,
        }
    }

    pub(super) fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends an operation with `result`.
    pub(super) fn report(&self, result: ObjectResult) -> State {
        let state = if result.outcome == Outcome::Failed { State::Failed } else { State::Done };
        self.cluster.recorder().result(result);
        state
    }

    /// Waits until `live`, which is deleted, is gone.
    pub(super) async fn gone(&self, live: &Live) -> Result<(), WaitError> {
        if self.writer.is_dry_run() {
            return Ok(());
        }
        self.waiter.gone(live, self.waiter.deadline()).await.inspect(|()| self.writer.doubt_lock())
    }
}
