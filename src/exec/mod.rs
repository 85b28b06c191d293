//! Carries out a plan: starts each operation once its edges are met, waits, and keeps the journal.
//!
//! It decides nothing. What the cluster answers goes to the planner, which says what follows.

mod apply;
mod hook;
mod journal;
mod late_kinds;
mod parent_creation;
mod prune;
mod queue;
mod rollout;
pub(crate) mod set;
mod stuck;
mod waiter;

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};

use self::{journal::Journal, queue::ReadyQueue};
use crate::{
    cluster::Cluster,
    object::Catalog,
    parent::Writer,
    plan::{Blocked, Id, Plan, State, Task, Upstream, undo::UndoLog},
    report::{Error, Event, ObjectResult},
};

pub(crate) use parent_creation::found;
pub(crate) use rollout::{Awaited, Diagnostics};
pub(crate) use waiter::Waiter;

/// What an operation has to work with.
struct Execution<'a> {
    plan: &'a Plan,
    cluster: &'a Cluster,
    catalog: &'a Catalog,
    writer: &'a Writer<'a>,
    waiter: &'a Waiter,
    late_kinds: late_kinds::LateKinds,
    journal: Mutex<Journal>,
}

impl Execution<'_> {
    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, result: ObjectResult) {
        self.cluster.recorder().result(self.plan.restate(result));
    }
}

/// How a run has ended. What fails of single objects is recorded; an error is what cut it short.
pub(crate) struct Ending {
    pub result: Result<(), Error>,
    /// Present if it has failed before its prune.
    pub undo_log: Option<UndoLog>,
}

/// Follows `plan`.
pub(crate) async fn execute(
    plan: &Plan,
    cluster: &Cluster,
    catalog: &Catalog,
    writer: &Writer<'_>,
    waiter: &Waiter,
) -> Ending {
    if let Some((objects, stale)) = plan.size {
        cluster.recorder().emit(Event::Planned { set: None, objects, stale });
    }
    plan.warnings.iter().for_each(|warning| cluster.recorder().warn(warning));
    let journal = Mutex::new(Journal::new(plan));
    let execution = Execution { plan, cluster, catalog, writer, waiter, late_kinds: Default::default(), journal };
    let walked = walk(&execution).await;
    // A run that was stopped has not got to the operations that report these.
    waiter.report_not_ready(execution.journal().take_not_ready());
    prune::report_lingering(&execution);
    let result = walked.and(cluster.check_stopped()).and(plan.refusal.clone().map_or(Ok(()), Err));
    Ending {
        result,
        undo_log: execution.journal.into_inner().unwrap_or_else(PoisonError::into_inner).into_undo_log(plan),
    }
}

async fn walk(x: &Execution<'_>) -> Result<(), Error> {
    let is_wait = |id: Id| matches!(x.plan.operations[id].task, Task::AwaitReady { .. });
    let is_optional = |id: Id| matches!(x.plan.operations[id].task, Task::AwaitReady { is_needed: false, .. });
    let mut waits_left = (0..x.plan.operations.len()).filter(|&id| is_wait(id)).count();
    let (mut queue, mut running) = (ReadyQueue::new(&x.plan.operations), FuturesUnordered::new());
    let (mut busy, mut essential, mut has_failed) = (0, 0, false);
    loop {
        while busy < x.cluster.width() && x.cluster.check_stopped().is_ok() {
            let Some(id) = queue.next() else { break };
            busy += usize::from(!is_wait(id));
            essential += usize::from(!is_optional(id));
            running.push(perform(x, id).map(move |ended| (id, ended)).boxed());
        }
        // Nothing will be pruned, so there is no point in waiting for the rest.
        if has_failed && essential == 0 {
            x.waiter.give_up();
        }
        let Some((id, ended)) = running.next().await else { return Ok(()) };
        let state = ended?;
        busy -= usize::from(!is_wait(id));
        essential -= usize::from(!is_optional(id));
        has_failed |= matches!(state, State::Failed) && x.plan.rules.undo.is_none();
        x.journal().states[id] = state;
        queue.end(id);
        waits_left -= usize::from(is_wait(id));
        if is_wait(id) && waits_left == 0 {
            x.waiter.report_not_ready(x.journal().take_not_ready());
        }
    }
}

/// Each kind of operation is boxed apart, so that the many small ones do not take the memory of the largest.
async fn perform(x: &Execution<'_>, id: Id) -> Result<State, Error> {
    let upstream = Upstream::of(id, x.plan, &x.journal().states);
    let recorder = x.cluster.recorder();
    Ok(match (&x.plan.operations[id].task, upstream) {
        (Task::Apply(step), upstream) => apply::apply(x, id, step, upstream).await,
        (Task::AwaitReady { of, .. }, _) => apply::await_ready(x, *of).boxed().await,
        (Task::Remove(removal), upstream) => prune::remove(x, id, removal, upstream.err()).boxed().await,
        (Task::AwaitGone { of, wait }, upstream) => prune::await_gone(x, of, *wait, upstream.err()).boxed().await,
        (Task::RemoveParent(removal), upstream) => set::remove_parent(x, removal, upstream.err()).boxed().await?,
        (_, Err(blocked)) => Blocked::state(&blocked),
        (Task::Clear(deletion), Ok(_)) => hook::clear(x, deletion).boxed().await,
        (Task::Unstick { of }, Ok(_)) => stuck::unstick(x, *of).boxed().await,
        (Task::Join, Ok(_)) => State::Done,
        (Task::AwaitUnused(config), Ok(_)) => prune::await_unused(x, config).boxed().await,
        (Task::Review { inspect }, Ok(_)) => prune::review(x, inspect).boxed().await,
        (Task::Relabel(relabel), Ok(_)) => set::relabel(x, relabel).boxed().await,
        (Task::ConfirmLock, Ok(_)) => x.writer.confirm_lock().boxed().await.map(|()| State::Done)?,
        (Task::Narrow(narrowing), Ok(_)) => set::narrow(x, narrowing).boxed().await?,
        (Task::Repair { parent, record }, Ok(_)) => {
            x.writer.repair(parent, record).boxed().await.map(|()| State::Done)?
        }
        (Task::VerifyEmpty(hints), Ok(_)) => set::verify_empty(x, hints).boxed().await?,
        (Task::Report(result), Ok(_)) => set::report(x, (**result).clone()),
        (Task::Fail(message), Ok(_)) => {
            recorder.error(message);
            State::Failed
        }
    })
}
