//! `delete`: prunes every member, then removes the parent.

use super::{
    Engine,
    run::{
        Run,
        converge::{Job, Verb},
    },
};
use crate::{ApplyOptions, DeleteOptions, Error, Report, SetRef, Wait, plan::Prepared};

impl Engine {
    /// Deletes the members of `set` with the order and the guards of a prune, waits until they are gone, and removes
    /// the parent. A parent that is a custom resource or holds data only loses its ApplySet metadata.
    ///
    /// # Errors
    /// If any member stays, so does the parent, and the call can be repeated.
    pub async fn delete(&self, set: &SetRef, options: &DeleteOptions) -> Result<Report, Error> {
        let DeleteOptions { deletion, timeout, dry_run } = *options;
        let options = ApplyOptions { deletion, timeout, dry_run, wait: Wait::All, ..ApplyOptions::default() };
        let run = Run::new(self);
        let result = async {
            let opened = run.open(set).await?;
            opened.existing()?;
            run.announce(&opened.target, dry_run);
            let job = Job {
                verb: Verb::Delete,
                prepared: &Prepared::default(),
                options: &options,
                namespace: run.namespace_of(set)?,
            };
            run.converge(opened, &job).await
        };
        let result = result.await;
        run.finish_with_report(result)
    }
}
