//! Has the server check every write of a run before the first is made.

use super::transaction::preview;
use crate::{
    cluster::Cluster,
    object::{counted, listed},
    observe::parent::Opened,
    plan::Plan,
    report::{Error, ObjectResult, Outcome},
};

/// Follows the plan of a server dry run, which `make_plan` makes, and tells only what fails or cannot be checked.
pub(super) async fn check<F: Future<Output = Result<Plan, Error>>>(
    cluster: &Cluster,
    opened: &Opened,
    make_plan: impl FnOnce(Cluster) -> F,
) -> Result<(), Error> {
    let muted = cluster.muted();
    preview(&muted, opened, &make_plan(muted.clone()).await?).await?;
    let (report, recorder) = (muted.recorder().finish(), cluster.recorder());
    let unchecked =
        listed(report.objects.iter().filter(|result| result.not_validated).map(|result| result.object.short()));
    if !report.has_failures() {
        if !unchecked.is_empty() {
            recorder.warn(format!("preflight could not check what needs an earlier write of this run: {unchecked}"));
        }
        return Ok(());
    }
    let count = counted(report.count(Outcome::Failed) + report.errors.len(), "failure");
    let failed = report.objects.into_iter().filter(|result| result.outcome == Outcome::Failed);
    for (position, result) in failed.enumerate() {
        recorder.result(ObjectResult { position, ..result });
    }
    report.errors.into_iter().for_each(|error| recorder.error(error));
    Err(Error::refused(format!("preflight found {count}; nothing was written")))
}
