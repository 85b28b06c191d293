//! Which hooks a change set runs, and in which order.
//!
//! A hook of the input is a step that nothing is done to, so that its object is not stale. Each time that it runs is
//! another step.

use std::{collections::HashSet, sync::Arc};

use super::{
    apply::{
        decide::{Case, decide},
        upstream::Upstream,
    },
    prune::guards,
};
use crate::{
    model::{ChangeSet, Decision, Deleted, Deletion, Desired, HookRun, Intent, Lifecycle, Step},
    object::{Live, Lookup},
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
                deletes_first: false,
                deletes_old: false,
            });
        }
    }
    runs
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
    // An object that runs once must be made anew, or it would not run.
    let is_renewed = run.deleted.before_creation
        || run.step.desired.reference.group_kind.runs_once()
        || (has_run && run.deleted.on_success);
    let may_go = run.step.is_applied() && !is_updated_in_place(run, run.old.as_deref());
    run.deletes_first = may_go && is_renewed && (has_run || run.old.is_some());
    run.deletes_old = run.old.is_some() && may_go && (is_renewed || run.deleted.on_success || run.deleted.on_failure);
    if run.deletes_first && run.old.is_some() {
        run.step.seen = Lookup::Absent;
        run.step.decision = decide(&Case::first(&run.step, &upstream), intent);
        run.step.patch_mut().into_iter().for_each(|patch| patch.follows_deletion = true);
    }
}

/// Whether the object of `run` is never deleted, whatever its policy says. `live` is what has its name.
fn is_updated_in_place(run: &HookRun, live: Option<&Live>) -> bool {
    let kind = &run.step.desired.reference.group_kind;
    let is_kept = !kind.runs_once() && live.is_some_and(|live| keep_key(live).is_some());
    kind.holds_data() || (run.obeys_keep_key && is_kept)
}

/// What to do with `live`, which has the name of the hook when `run` is to delete that. An error says why it may not.
pub(crate) fn deletion(run: &HookRun, live: &Arc<Live>, intent: &Intent) -> Result<Option<Deletion>, &'static str> {
    if is_updated_in_place(run, Some(live)) {
        return Ok(None);
    }
    let deletion = guards::of_hook(live, &run.step.desired, intent);
    deletion.map(Some).ok_or("it is no longer this set's to delete; delete it, or rename the hook")
}
