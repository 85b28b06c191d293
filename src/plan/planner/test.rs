//! Runs the test hooks, and touches nothing else.

use crate::{
    model::{ChangeSet, HookPlan, Intent, Lifecycle, ParentAction, Snapshot},
    plan::{hooks, observer::Observer},
};

pub(crate) async fn plan(observer: &impl Observer, intent: Intent, snapshot: Snapshot) -> ChangeSet {
    let mut changes = ChangeSet::new(intent, snapshot, ParentAction::Widen);
    changes.hooks =
        HookPlan { runs: hooks::runs(&changes, Lifecycle::Test), are_due: true, are_owed: true, ..HookPlan::default() };
    hooks::spare_data(observer, &mut changes).await;
    if changes.hooks.runs.is_empty() {
        changes.warnings.push("the current revision has no test hooks".into());
    } else {
        changes.parent = ParentAction::Track;
    }
    changes
}
