//! Follows a schedule with a writer that stores nothing: for a preview, or before the first write of a run.

use super::refusal;
use crate::{
    cluster::Cluster,
    exec::{self, Execution, Waiter, journal::Journal},
    object::listed,
    observe::parent::Opened,
    options::{DryRun, RunOptions},
    parent::{Writer, parent_creation::create_plain},
    plan::diff::Differ,
    report::{Error, ObjectResult, Outcome},
    schedule::build::Schedule,
};

/// The kind of dry run is that of `run`. With a `differ`, each change gets its diff.
pub(super) async fn follow(
    cluster: &Cluster,
    opened: &Opened,
    schedule: &Schedule<'_>,
    run: &RunOptions,
    differ: Option<Differ>,
) -> Result<Journal, Error> {
    let intent = &schedule.changes.intent;
    // A parent that needs more than its record cannot be checked before that exists.
    let plain = schedule.parent_creation.as_ref().filter(|it| it.containers.is_empty() && it.manifest.is_none());
    if let Some(creation) = plain.filter(|_| run.dry_run == DryRun::Server) {
        create_plain(cluster, &creation.record, intent, true).await?;
    }
    let (writer, waiter) = (Writer::unlocked(cluster, intent, run.dry_run), Waiter::of(cluster, &opened.catalog, run));
    let mut execution = Execution::new(schedule, cluster, &opened.catalog, &writer, &waiter);
    execution.differ = differ;
    let (result, journal) = exec::execute(execution).await;
    result.map(|()| journal)
}

/// Has the server check every write, and tells only what fails or cannot be checked.
pub(super) async fn preflight(cluster: &Cluster, opened: &Opened, schedule: &Schedule<'_>) -> Result<(), Error> {
    let muted = cluster.with_recorder(cluster.recorder().muted());
    follow(&muted, opened, schedule, &RunOptions::dry(DryRun::Server), None).await?;
    let (report, recorder) = (muted.recorder().finish(), cluster.recorder());
    let unchecked =
        listed(report.objects.iter().filter(|result| result.not_validated).map(|result| result.object.short()));
    if !report.has_failures() {
        if !unchecked.is_empty() {
            recorder.warn(format!("preflight could not check what needs an earlier write of this run: {unchecked}"));
        }
        return Ok(());
    }
    let count = report.count(Outcome::Failed) + report.errors.len();
    let failed = report.objects.into_iter().filter(|result| result.outcome == Outcome::Failed);
    for (position, result) in failed.enumerate() {
        recorder.result(ObjectResult { position, ..result });
    }
    report.errors.into_iter().for_each(|error| recorder.error(error));
    Err(refusal::of_preflight(count))
}
