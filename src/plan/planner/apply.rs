//! Makes the cluster match the input.

use crate::{
    model::{ChangeSet, HookPlan, Intent, Lifecycle, ParentAction, Snapshot},
    plan::{
        apply::steps,
        hooks,
        observer::Observer,
        prune::{claims, in_use, needs, replace, stale, successors},
    },
    spec::Deploy,
};

pub(crate) async fn plan(observer: &impl Observer, intent: Intent, snapshot: Snapshot) -> ChangeSet {
    let mut changes = ChangeSet::new(intent, snapshot, ParentAction::Track);
    let deploy = hooks::deploy(&changes);
    steps::decide_all(observer, &mut changes, Lifecycle::Deploy(deploy)).await;
    stale::find(&mut changes);
    stale::spare_needed(observer, &mut changes).await;
    in_use::spare_used(observer, &mut changes).await;
    stale::inspect_containers(observer, &mut changes).await;
    add_hooks(observer, &mut changes, deploy).await;
    steps::plan_recreations(observer, &mut changes).await;
    replace::plan(observer, &mut changes).await;
    successors::plan(&mut changes);
    claims::find_dependents(observer, &mut changes).await;
    steps::name_other_sets(observer, &mut changes).await;
    changes
}

/// Hooks run only around a change.
async fn add_hooks(observer: &impl Observer, changes: &mut ChangeSet, deploy: Deploy) {
    let (are_run, is_pruning) = (changes.intent.options.hooks.are_run(), hooks::prune_is_a_change(changes));
    let has_hooks = changes.steps.iter().any(|step| step.desired.hook.is_some());
    if has_hooks && !is_pruning && !hooks::are_owed(changes) {
        steps::find_unchanged(observer, changes).await;
    }
    let are_owed = hooks::set_aside(&mut changes.steps) || hooks::are_owed(changes);
    let are_due = are_run && (are_owed || is_pruning || changes.patches().next().is_some());
    let runs = if are_due { hooks::runs(changes, Lifecycle::Deploy(deploy)) } else { Vec::new() };
    changes.hooks = HookPlan { runs, deploy: Some(deploy), are_due, are_owed, finishes: are_run };
    if !changes.hooks.runs.is_empty() {
        needs::protect_all(changes);
    }
}
