//! `diff`: what `apply` would do.

use super::{
    Engine,
    run::{Run, converge::Verb},
};
use crate::{ApplyOptions, DryRun, Error, Report, SetRef, manifest::Input};

impl Engine {
    /// Follows the plan of [`apply`](Self::apply) as a server dry run, and gives each change its
    /// [`diff`](crate::ObjectResult::diff). It writes nothing and takes no lock.
    ///
    /// # Errors
    /// Wherever `apply` would fail. The error's [`report`](Error::report) still has the diffs.
    pub async fn diff(
        &self,
        set: &SetRef,
        input: impl IntoFuture<Output = Input>,
        options: &ApplyOptions,
    ) -> Result<Report, Error> {
        let dry_run = if options.dry_run == DryRun::Client { DryRun::Client } else { DryRun::Server };
        let run = Run::new(self);
        let result =
            run.apply(Verb::Diff, set, input.into_future(), &ApplyOptions { dry_run, ..options.clone() }).await;
        run.finish_with_report(result)
    }
}
