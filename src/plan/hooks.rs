//! Which hooks a change set runs, and in which order.
//!
//! A hook of the input is a step that nothing is done to, so that its object is not stale. Each time that it runs is
//! another step.

use std::{collections::HashSet, sync::Arc};

use super::{
    apply::{
        decide::{Case, decide},
        recreation::{self, Bystanders},
        upstream::Upstream,
    },
    observer::Observer,
    prune::{
        claims::{self, Dependents},
        guards,
        loss::{is_disposable, loss_along, own_loss},
    },
};
use crate::{
    model::{ChangeSet, Decision, Deleted, Deletion, Desired, Hook, HookRun, Intent, Lifecycle, Step},
    object::{Live, Lookup},
    options::Guard,
    spec::keep_key,
};

/// The runs of the hooks for `lifecycle`, in their order.
pub(crate) fn runs(changes: &ChangeSet, lifecycle: Lifecycle) -> Vec<HookRun> {
    decided(candidates(changes, lifecycle), changes)
}

/// Those runs, in no order and with no decision yet.
pub(super) fn candidates(changes: &ChangeSet, lifecycle: Lifecycle) -> Vec<HookRun> {
    // The hooks of a rollback are those of the revision that it leaves.
    let steps = if lifecycle == Lifecycle::Rollback { &[] } else { &changes.steps[..] };
    let named = steps.iter().enumerate().map(|(index, step)| (Some(index), &step.desired));
    let mut runs = Vec::new();
    for (object, desired) in named.chain(changes.intent.input.hooks.iter().map(|desired| (None, desired))) {
        let Some(hook) = desired.hook.as_ref().filter(|_| desired.exclusion.is_none()) else { continue };
        for (trigger, phase) in hook.runs_in(lifecycle) {
            let seen = changes.snapshot.lookup(&desired.reference);
            // Nothing would put the ordinary object right again, and what the hook is to provide is there.
            let twin = changes.twin(desired).map(|twin| twin.desired.phase);
            let is_ordinary = |live: &Arc<Live>| changes.intent.set.has_member(live) && !Hook::marks(live);
            let is_taken =
                matches!(lifecycle, Lifecycle::Test | Lifecycle::Delete) && seen.alive().is_some_and(is_ordinary);
            if !desired.runs() && (is_taken || twin.is_some_and(|twin| twin <= phase)) {
                continue;
            }
            // A set cannot end while the hooks of its deletion are there.
            let stays = lifecycle != Lifecycle::Delete;
            runs.push(HookRun {
                old: seen.alive().cloned(),
                step: Step::undecided(Arc::new(Desired { trigger: Some(trigger), ..Desired::clone(desired) }), seen),
                object,
                phase,
                deleted: Deleted { on_success: hook.deleted.on_success || !stays, ..hook.deleted },
                is_deleted_last: hook.is_argos && stays,
                obeys_keep_key: stays,
                is_needed: hook.is_needed && stays,
                deletes_first: false,
                deletes_old: false,
            });
        }
    }
    runs
}

/// The same as [`keep_data`], for a change set that has not looked for what its deletions take along.
pub(crate) async fn spare_data(observer: &impl Observer, changes: &mut ChangeSet) {
    if changes.hooks.runs.iter().any(|run| run.deletes_old) {
        claims::find_dependents(observer, changes).await;
        keep_data(changes);
    }
}

/// Has each custom resource that owns data updated in place. What those own must have been looked for.
pub(crate) fn keep_data(changes: &mut ChangeSet) {
    let (dependents, intent) = (Dependents::new(&changes.dependents), &changes.intent);
    let owns_data = |run: &&HookRun| {
        let old = run.old.as_deref().filter(|old| !run.step.desired.only_runs() && !may_lose_data(old, intent));
        run.deletes_old && old.is_some_and(|old| loss_along(old, &dependents, intent).is_some())
    };
    let owners = HashSet::<_>::from_iter(
        changes.hooks.runs.iter().filter(owns_data).map(|it| it.step.desired.reference.clone()),
    );
    if owners.is_empty() {
        return;
    }
    let mut runs = std::mem::take(&mut changes.hooks.runs);
    for run in &mut runs {
        run.is_needed |= owners.contains(&run.step.desired.reference);
        run.step.seen = changes.snapshot.lookup(&run.step.desired.reference);
    }
    changes.hooks.runs = decided(runs, changes);
}

fn may_lose_data(live: &Live, intent: &Intent) -> bool {
    is_disposable(live) || intent.options.lifts(Guard::Data, live)
}

pub(super) fn decided(mut runs: Vec<HookRun>, changes: &ChangeSet) -> Vec<HookRun> {
    runs.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let mut made = HashSet::new();
    for run in &mut runs {
        match changes.unlistable.get(&run.step.desired.reference) {
            Some(failure) => run.step.decision = Decision::Leave(failure.clone()),
            None => decide_on(run, !made.insert(run.step.desired.reference.clone()), &changes.intent),
        }
    }
    runs
}

/// `has_run` says that an earlier run of this change set makes an object of its name.
fn decide_on(run: &mut HookRun, has_run: bool, intent: &Intent) {
    let upstream = Upstream { is_partial: true, ..Upstream::default() };
    run.step.decision = decide(&Case::first(&run.step, &upstream), intent);
    // Any other hook is updated in place, unless its earlier run ends with its deletion.
    let is_renewed = run.step.desired.runs() || (has_run && run.deleted.on_success);
    let may_go = run.step.is_applied() && !is_updated_in_place(run, run.old.as_deref());
    run.deletes_first = may_go && is_renewed && (has_run || run.old.is_some());
    run.deletes_old = run.old.is_some() && may_go && (is_renewed || run.deleted.on_success || run.deleted.on_failure);
    if run.deletes_first && run.old.is_some() {
        run.step.seen = Lookup::Absent;
        run.step.decision = decide(&Case::first(&run.step, &upstream), intent);
        run.step.patch_mut().into_iter().for_each(|patch| patch.follows_deletion = true);
    }
    if let Some(patch) = run.step.patch_mut() {
        patch.on_immutable = recreation::branch(patch, &Bystanders::default(), intent);
    }
}

/// Whether the object of `run` is never deleted, whatever its policy says. `live` is what has its name.
fn is_updated_in_place(run: &HookRun, live: Option<&Live>) -> bool {
    let kind = &run.step.desired.reference.group_kind;
    let is_kept = !kind.runs_once() && live.is_some_and(|live| keep_key(live).is_some());
    kind.holds_data() || run.is_needed || (run.obeys_keep_key && is_kept)
}

/// What to do with `live`, which has the name of the hook when `run` is to delete that. An error says why it may not.
pub(crate) fn deletion(run: &HookRun, live: &Arc<Live>, intent: &Intent) -> Result<Option<Deletion>, String> {
    if is_updated_in_place(run, Some(live)) {
        return Ok(None);
    }
    if let Some(loss) = own_loss(live, &intent.set).filter(|_| !may_lose_data(live, intent)) {
        return Err(format!("that {loss}; pass {} if it is meant", intent.allowing(Guard::Data, &live.reference)));
    }
    guards::of_hook(live, &run.step.desired, intent).map(Some)
}
