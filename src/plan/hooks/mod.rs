//! Which hooks a plan runs, and in which order.
//!
//! A hook of the input is a step that nothing is done to, so that its object is not stale. Each time that it runs is
//! another step, which a [`HookDeletion`] may come before and after.

mod deletion;
pub(super) mod graph;

use std::{collections::HashSet, sync::Arc};

use super::{
    apply::{
        Decision, Step,
        decide::{Case, decide},
        ownership,
    },
    input::{
        Desired,
        hook::{Deleted, Hook, Lifecycle},
        order::Phase,
    },
    progress::{Upstream, WriteFailure},
    prune::{Stale, containers},
    rules::{Goal, Rules},
};
use crate::{
    model::Hint,
    object::{Live, Lookup, ObjectRef, Snapshot},
    options::Hooks,
    spec::{Deploy, keys},
};

pub(crate) use deletion::{Due, HookDeletion};

/// One time that a hook runs.
pub(crate) struct HookRun {
    pub step: Step,
    /// Its place among the objects of the input, if it is there.
    pub object: Option<usize>,
    pub phase: Phase,
    pub is_argos: bool,
    weight: i64,
    pub deleted: Deleted,
    /// Whether what has its name is deleted first.
    pub deletes_first: bool,
    /// The object from before the run that its policy deletes, sooner or later.
    pub deletes: Option<Arc<Live>>,
}

impl HookRun {
    /// Runs with equal ranks go at once. Helm runs one hook at a time, and Argo CD a whole wave. Either way, a Job
    /// goes after the account or the configuration that it may need.
    fn rank(&self) -> (Phase, i64, bool, &str, bool) {
        let object = &self.step.desired.reference;
        (
            self.phase,
            self.weight,
            self.is_argos,
            if self.is_argos { "" } else { &object.name },
            object.group_kind.runs_once(),
        )
    }

    /// The member that it deletes, if that was an ordinary one until now.
    pub fn converts(&self) -> Option<&Arc<Live>> {
        self.deletes.as_ref().filter(|old| !Hook::marks(old))
    }

    fn goes_with(&self, other: &Self) -> bool {
        self.is_argos && self.rank() == other.rank()
    }
}

pub(super) fn lifecycle(rules: &Rules, snapshot: &Snapshot) -> Lifecycle {
    if let Some(undo) = &rules.undo {
        return undo.lifecycle;
    } else if rules.goal != Goal::Apply {
        return Lifecycle::Delete;
    } else if let Some(reviewed) = &rules.reviewed {
        return Lifecycle::Deploy(reviewed.deploy);
    }
    let is_taken_over =
        || snapshot.named.values().filter_map(Lookup::alive).any(|live| ownership::is_marked_by_a_tool(live));
    let known = rules.prepared.deploy.or(Deploy::of(snapshot.parent.as_deref()));
    Lifecycle::Deploy(known.unwrap_or_else(|| if is_taken_over() { Deploy::Upgrade } else { Deploy::Install }))
}

/// Whether `step` is a hook that is not even compared with its manifest. One is only if it has survived an earlier run
/// and would run again, since then a difference is a reason to run.
pub(super) fn is_dormant(step: &Step, lifecycle: Lifecycle, rules: &Rules) -> bool {
    let Some(hook) = step.desired.hook.as_ref().filter(|_| step.desired.exclusion.is_none()) else { return false };
    !hook.is_for(lifecycle) || !step.seen.alive().is_some_and(|live| rules.set.has_member(live))
}

/// Whether the hooks run whatever the objects of the input turn out to be.
fn run_anyway(stale: &[Stale], snapshot: &Snapshot, rules: &Rules) -> bool {
    let parent = snapshot.parent.as_deref();
    rules.options.hooks == Hooks::Always
        || Deploy::of(parent).is_none()
        || parent.is_some_and(|parent| parent.annotation(keys::UNFINISHED).is_some())
        // What an install's hook has left is no change to the release.
|| stale.iter().any(|stale| stale.verdict.leaves_the_set() && !Hook::is_only_for_install(&stale.live))
}

/// Whether it depends on the applies, if any hook runs. Then even a dry run must find out whether they change anything.
pub(super) fn are_in_doubt(steps: &[Step], stale: &[Stale], snapshot: &Snapshot, rules: &Rules) -> bool {
    steps.iter().any(|step| step.desired.hook.is_some()) && !run_anyway(stale, snapshot, rules)
}

pub(super) fn are_due(steps: &[Step], stale: &[Stale], snapshot: &Snapshot, rules: &Rules) -> bool {
    let is_sent = |step: &Step| step.patch().is_some();
    match rules.goal {
        _ if !rules.options.hooks.are_run() => false,
        _ if rules.reviewed.is_some() => rules.reviewed.as_ref().is_some_and(|reviewed| reviewed.has_hooks),
        Goal::Apply => rules.undo.is_some() || run_anyway(stale, snapshot, rules) || steps.iter().any(is_sent),
        Goal::Delete | Goal::DeleteMembers => true,
    }
}

/// The runs of `lifecycle`, in their order. `unlistable` says why an object must not become a member.
pub(super) fn runs(
    steps: &[Step],
    snapshot: &Snapshot,
    lifecycle: Lifecycle,
    unlistable: impl Fn(&ObjectRef) -> Option<WriteFailure>,
    rules: &Rules,
) -> Vec<HookRun> {
    let named = steps.iter().enumerate().map(|(index, step)| (Some(index), &step.desired, step.seen.clone()));
    let seen = |desired: &Desired| snapshot.hooks.get(&desired.reference).cloned().unwrap_or(Lookup::Absent);
    let others = rules.prepared.hooks.iter().map(|desired| (None, desired, seen(desired)));
    let mut runs = Vec::new();
    for (object, desired, seen) in named.chain(others) {
        let Some(hook) = desired.hook.as_ref().filter(|_| desired.exclusion.is_none()) else { continue };
        for (trigger, phase) in hook.runs_in(lifecycle) {
            let desired = Arc::new(Desired { trigger: Some(trigger), ..Desired::clone(desired) });
            let step =
                Step { desired, seen: seen.clone(), decision: Decision::Ignore, position: 0, is_read_back: true };
            let (is_argos, weight, deleted) = (hook.is_argos, hook.weight, hook.deleted);
            runs.push(HookRun { step, object, phase, is_argos, weight, deleted, deletes_first: false, deletes: None });
        }
    }
    runs.sort_by(|a, b| a.rank().cmp(&b.rank()));
    let mut made = HashSet::new();
    for run in &mut runs {
        match unlistable(&run.step.desired.reference) {
            Some(write_failure) => run.step.decision = Decision::Leave(write_failure),
            None => decide_on(run, !made.insert(run.step.desired.reference.clone()), rules),
        }
    }
    runs
}

/// `has_run` says that this plan has made an object of its name already.
fn decide_on(run: &mut HookRun, has_run: bool, rules: &Rules) {
    let (step, upstream) = (&mut run.step, Upstream { is_partial: true, ..Upstream::default() });
    step.decision = decide(&Case::first(&step.desired, &step.seen, &upstream), rules);
    let old = step.seen.alive();
    // An object that runs once must be made anew, or it would not run.
    let is_renewed = run.deleted.before_creation
        || step.desired.reference.group_kind.runs_once()
        || (has_run && run.deleted.on_success);
    let may_go = step.is_applied() && !deletion::is_precious(&step.desired, old.map(Arc::as_ref), rules);
    run.deletes_first = may_go && is_renewed && (has_run || old.is_some());
    run.deletes = old.filter(|_| may_go && (is_renewed || run.deleted.on_success || run.deleted.on_failure)).cloned();
    if run.deletes_first && old.is_some() {
        step.seen = Lookup::Absent;
        step.decision = decide(&Case::first(&step.desired, &step.seen, &upstream), rules);
        if let Decision::Apply(patch) = &mut step.decision {
            patch.follows_deletion = true;
        }
    }
}

/// Takes out the hooks that would run after a deletion has taken their Namespace or CRD, and says so.
pub(super) fn drop_those_in_deleted_containers(runs: &mut Vec<HookRun>, stale: &[Stale], rules: &Rules) -> Vec<String> {
    let going = stale.iter().filter(|stale| stale.verdict.is_going()).map(|stale| &stale.live.reference);
    let going: HashSet<_> = going.filter(|object| !object.is_namespace_of(&rules.set.parent)).collect();
    let mut warnings = Vec::new();
    runs.retain(|HookRun { step: Step { desired, .. }, phase, .. }| {
        let mut containers = containers::of(&desired.reference, desired.resource.as_deref());
        let Some(home) = containers.find(|home| *phase == Phase::After && going.contains(home)) else { return true };
        warnings.push(format!("the hook {} does not run, since {home} goes before it", desired.reference));
        false
    });
    warnings
}

/// Why the run must not start, if its input has nothing but hooks and it would prune more than those.
pub(super) fn refuse_only_hooks(steps: &[Step], stale: &[Stale], rules: &Rules) -> Option<String> {
    let has_no_fields = !steps.is_empty() && steps.iter().all(|step| step.desired.is_annotated_as_hook());
    let prunes = stale.iter().any(|stale| stale.is_deleted() && !Hook::marks(&stale.live));
    (has_no_fields
        && prunes
        && rules.options.hooks != Hooks::Plain
        && rules.undo.is_none()
        && !rules.options.allow_empty)
        .then(|| {
            format!("the input holds nothing but hooks; nothing was written; check what produces it, or pass {allow_empty} to \
         prune every other member", allow_empty = rules.names.of(Hint::AllowEmpty))
                .into()
        })
}

/// What the parent must say until the run has got through its hooks, if anything.
pub(super) fn unfinished(steps: &[Step], runs: &[HookRun], lifecycle: Lifecycle, rules: &Rules) -> Option<Deploy> {
    let Lifecycle::Deploy(deploy) = lifecycle else { return None };
    // Otherwise the run after a failed install would be an upgrade.
    let tells_them_apart = rules.prepared.deploy.is_some() || steps.iter().any(|step| step.desired.hook.is_some());
    let is_needed =
        !runs.is_empty() || (deploy == Deploy::Install && tells_them_apart && rules.options.hooks.are_run());
    is_needed.then_some(deploy)
}
