//! Deletes all members of a set and then its parent, or none of them.

use std::collections::HashSet;

use crate::{
    model::{ChangeSet, Hook, HookPlan, HookRun, Intent, Lifecycle, Phase, Reason, Snapshot, Stale, Step, Verdict},
    options::Guard,
    plan::{
        hooks,
        observer::Observer,
        parent,
        prune::{claims, containers, stale},
    },
    spec::Unfinished,
};

pub(crate) async fn plan(observer: &impl Observer, intent: Intent, snapshot: Snapshot) -> ChangeSet {
    let parent = parent::ending(snapshot.parent.as_ref());
    let mut changes = ChangeSet::new(intent, snapshot, parent);
    stale::find(&mut changes);
    keep_volumes_of_hooks(&mut changes);

    stale::spare_needed(observer, &mut changes).await;
    stale::inspect_containers(observer, &mut changes).await;
    claims::find_dependents(observer, &mut changes).await;
    match changes.stale.iter().find(|stale| matches!(stale.verdict, Verdict::Refuse(_))) {
        Some(refused) => {
            let why = format!("nothing is deleted, since {} cannot be", refused.live.reference.short());
            for stale in changes.stale.iter_mut().filter(|stale| stale.verdict.leaves_the_set()) {
                stale.verdict = Verdict::Leave(Reason::new(Guard::Whole, &why));
            }
        }
        None => add_hooks(&mut changes),
    }
    changes
}

/// A hook's claim may hold the backup that was made for this very deletion.
fn keep_volumes_of_hooks(ChangeSet { stale, intent, .. }: &mut ChangeSet) {
    for Stale { live, verdict, .. } in stale.iter_mut().filter(|stale| stale.is_deleted()) {
        if live.reference.group_kind.is_volume() && Hook::marks(live) && !intent.options.lifts(Guard::Hook, live) {
            *verdict = Verdict::Release(Reason::new(Guard::Hook, "a hook made it, and it may hold data"));
        }
    }
}

fn add_hooks(changes: &mut ChangeSet) {
    let mut runs = hooks::runs(changes, Lifecycle::Delete);
    // Skip the pre-delete hooks if the parent says that an earlier delete ran them, or only hooks remain.
    let has_run = Unfinished::on(changes.snapshot.parent.as_deref()) == Some(Unfinished::Delete);
    if has_run || !changes.stale.iter().any(|stale| stale.is_deleted() && !Hook::marks(&stale.live)) {
        runs.retain(|run| run.phase != Phase::Before);
    }
    // A post-delete hook cannot run in a Namespace, or be of a kind, that has gone. The parent's Namespace goes later.
    let going = changes.stale.iter().filter(|stale| stale.verdict.is_going()).map(|stale| &stale.live.reference);
    let going: HashSet<_> = going.filter(|object| !object.is_namespace_of(&changes.intent.set.parent)).collect();
    runs.retain(|HookRun { step: Step { desired, .. }, phase, .. }| {
        let mut containers = containers::of(&desired.reference, desired.resource.as_deref());
        let Some(container) = containers.find(|it| *phase == Phase::After && going.contains(it)) else { return true };
        changes.warnings.push(format!("the hook {} does not run, since {container} goes before it", desired.reference));
        false
    });
    let middle_mark = (!runs.is_empty()).then_some(Unfinished::Delete);
    changes.hooks = HookPlan { runs, middle_mark, are_due: true, are_owed: true, ..HookPlan::default() };
}
