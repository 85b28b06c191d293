//! Undoes an atomic run, and runs the hooks for a failure, under the lock that it still holds.

use std::sync::Arc;

use crate::{
    cluster::Cluster,
    exec::{self, Waiter},
    observe::{self, parent::Opened},
    parent::Writer,
    plan::{
        Plan, Rules, Set,
        parent::existing,
        undo::{self, UndoLog},
    },
    report::{Error, Event},
    spec::Tooling,
};

/// The run has failed already, so what goes wrong here is only recorded.
pub(super) async fn undo(
    cluster: &Cluster,
    opened: &Opened,
    plan: &Plan,
    undo_log: UndoLog,
    writer: Writer<'_>,
    tooling: &Tooling,
) {
    if !plan.rules.options.atomic && cluster.check_stopped().is_err() {
        return;
    }
    let cluster = &if plan.rules.options.atomic { cluster.ignoring_cancellation() } else { cluster.clone() };
    let (rules, obstacles) = undo::rules(plan, undo_log);
    if plan.rules.options.atomic && (rules.is_some() || !obstacles.is_empty()) {
        cluster.recorder().emit(Event::Undoing { set: None });
    }
    obstacles.into_iter().for_each(|obstacle| cluster.recorder().error(obstacle));
    let Some(rules) = rules else { return };
    if let Err(error) = carry_out(cluster, opened, rules, writer, tooling).await {
        let cause = cluster.stopped_by().unwrap_or(&error).message();
        cluster.recorder().error(if plan.rules.options.atomic {
            format!("the undo did not finish: {cause}; apply the old manifests, or the new ones again")
        } else {
            format!("the hooks for a failure did not run: {cause}")
        });
    }
}

async fn carry_out(
    cluster: &Cluster,
    opened: &Opened,
    rules: Rules,
    writer: Writer<'_>,
    tooling: &Tooling,
) -> Result<(), Error> {
    // The run may have created the parent, and kinds.
    let (parent, catalog) =
        futures::try_join!(observe::parent::read(cluster, &opened.target), observe::parent::discover(cluster))?;
    let parent = existing(&opened.target, parent.as_ref())?;
    let (set, catalog) = (Set::new(&opened.target.object, Some(parent), &rules.set.manager), Arc::new(catalog));
    let plan =
        observe::plan(cluster, &catalog, Some(parent.clone()), Rules { set, ..rules }, tooling, Default::default())
            .await?;
    let waiter = Waiter::of(cluster, &catalog, &plan.rules);
    exec::execute(&plan, cluster, &catalog, &writer.then(cluster, &plan).await?, &waiter).await.result
}
