//! After a run has failed, and under the lock that it still holds: undoes it if it is atomic, and runs the hooks for a
//! failure.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::call::Call;
use crate::{
    cluster::{Cluster, Detail, Prefetch},
    exec::{self, Execution, Waiter},
    model::{Intent, Lifecycle, UndoLog},
    object::ObjectRef,
    observe::{self, observer::ClusterObserver, parent::Opened, snapshot},
    options::RunOptions,
    parent::Writer,
    plan::{input::former::Reversal, parent::existing, planner::revert, warnings},
    policy::protect,
    report::{Error, Event, ObjectResult, Outcome},
    schedule::{build::Schedule, layout::OnFailure},
};

/// The run of `schedule` has failed already, so what goes wrong here is only recorded. Returns whether it is undone.
pub(super) async fn undo(
    call: &Call<'_>,
    opened: &Opened,
    schedule: &Schedule<'_>,
    log: UndoLog,
    writer: Writer<'_>,
) -> bool {
    let (changes, rollout, recorder) = (schedule.changes, call.run.rollout(), call.cluster.recorder());
    let cause = |error: Error| call.cluster.stopped_by().unwrap_or(&error).message().to_owned();
    let failures = recorder.failures();
    if call.run.is_atomic() {
        let reversal = Reversal::of(changes, log, Lifecycle::Undo, &rollout);
        if reversal.has_work() || !reversal.obstacles.is_empty() {
            recorder.emit(Event::Undoing { set: None });
        }
        reversal.obstacles.iter().for_each(|obstacle| recorder.error(obstacle));
        if let Err(error) =
            revert(call, &call.cluster.ignoring_cancellation(), opened, schedule, &reversal, writer).await
        {
            let cause = cause(error);
            recorder.error(format!("the undo did not finish: {cause}; apply the old manifests, or the new ones again"));
        }
    } else if call.cluster.check_stopped().is_ok() {
        let reversal = Reversal::of(changes, UndoLog::default(), Lifecycle::Failure, &rollout);
        if let Err(error) = revert(call, &call.cluster, opened, schedule, &reversal, writer).await {
            recorder.error(format!("the hooks for a failure did not run: {}", cause(error)));
        }
    }
    call.run.is_atomic() && recorder.failures() == failures
}

async fn revert(
    call: &Call<'_>,
    cluster: &Cluster,
    opened: &Opened,
    failed: &Schedule<'_>,
    reversal: &Reversal,
    writer: Writer<'_>,
) -> Result<(), Error> {
    if !reversal.has_work() {
        return Ok(());
    }
    // The run may have created the parent, and kinds.
    let (parent, catalog) =
        futures::try_join!(observe::parent::read(cluster, &opened.target), observe::parent::discover(cluster))?;
    let (set, catalog) =
        (call.set(&opened.target, Some(existing(&opened.target, parent.as_ref())?)), &Arc::new(catalog));
    let intent = Intent { set, ..reversal.intent.clone() };
    let recorded =
        observe::hints::recorded(cluster, catalog, &intent.set, parent.as_ref(), &call.engine.tooling).await?;
    let snapshot =
        snapshot::take(cluster, catalog, (parent, recorded), &intent, Detail::Whole, Prefetch::default()).await?;
    let mut changes =
        revert::plan(&ClusterObserver { cluster, catalog, is_read_only: false }, reversal, intent, snapshot).await;
    cluster.check_stopped()?;
    protect::spare(&mut changes);
    warnings::of(&changes).into_iter().for_each(|warning| cluster.recorder().warn(warning));

    // What was there before has proved itself, and gets all the time that it needs.
    let run = RunOptions { stable_for: Some(Duration::ZERO), fail_fast: None, atomic: None, ..call.run.clone() };
    let schedule = Schedule::new(&changes, run.rollout(), OnFailure::Continue)?;
    let (first_position, answered) = (failed.size.0 + failed.size.1, reversal.answered());
    let cluster =
        &cluster.with_recorder(cluster.recorder().restating(move |it| restate(it, first_position, &answered)));
    let (writer, waiter) = (writer.then(cluster, &changes.intent), Waiter::of(cluster, catalog, &run));
    exec::execute(Execution::new(&schedule, cluster, catalog, &writer, &waiter)).await.0
}

/// `result` as a part of the run that is undone. The writes to the `answered` objects are known to have been stored.
fn restate(result: ObjectResult, first_position: usize, answered: &HashSet<ObjectRef>) -> ObjectResult {
    let result = ObjectResult { position: first_position + result.position, origin: None, ..result };
    let detail = match result.outcome {
        _ if result.hook.is_some() => return result,
        Outcome::Configured => result.detail.clone(),
        // The reply to the last write of the undo was lost.
        Outcome::Unchanged if answered.contains(&result.object) => None,
        Outcome::Created | Outcome::Recreated => Some("created again".into()),
        Outcome::Pruned => Some("deleted".into()),
        Outcome::Failed => {
            let why = format!("it could not be undone: {}", result.detail.as_deref().unwrap_or_default());
            return result.because(why);
        }
        _ => return result,
    };
    ObjectResult { outcome: Outcome::Reverted, detail, ..result }
}
