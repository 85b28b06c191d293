//! `disband`: ends a set and leaves all of it running.

use super::{
    Engine,
    run::{Run, lock::Lock, relabel::Relabel},
};
use crate::{DryRun, Error, Report, SetRef};

impl Engine {
    /// Removes the set's label from every member, then removes the parent as [`delete`](Self::delete) does.
    ///
    /// # Errors
    /// If any member cannot be seen or released, the parent stays, and the call can be repeated.
    pub async fn disband(&self, set: &SetRef, dry_run: DryRun) -> Result<Report, Error> {
        let (run, mut lock) = (Run::new(self), None);
        let result = disband(&run, set, dry_run, &mut lock).await;
        run.let_go(lock).await;
        run.finish_with_report(result)
    }
}

async fn disband(run: &Run, set: &SetRef, dry_run: DryRun, lock: &mut Option<Lock>) -> Result<(), Error> {
    let opened = run.open(set).await?;
    let holding = run.hold(&opened, dry_run, lock).await?;
    let objects = &holding.found.objects;
    run.relabel(objects, Relabel::Remove, dry_run).await;
    run.go_on()?;
    run.report_blind(&holding.found.blind);
    run.report_gaps(&holding.recorded.gaps);
    if run.recorder.has_failures() {
        return Ok(());
    }
    let cascade = run.sparing_cascade(&opened.catalog, &holding.recorded.hints, &holding.parent).await?;
    run.remove_parent(&holding.parent, lock.take(), cascade, objects.len(), dry_run).await
}
