//! Judges stale members again, when a prune does not go as planned. It can only spare: no deletion joins a plan.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Stale, containers,
    guards::{self, Verdict},
    in_use::{self, Spared},
    needs,
    waves::Removal,
};
use crate::{
    model::{Guard, Reason},
    object::{Failure, ListResult, Live, ObjectRef, OwnerGraph, remove},
    plan::{
        Plan,
        apply::Step,
        operation::{Id, Task},
        progress::WriteFailure,
        rules::{Goal, Rules},
        saved,
    },
    report::{ObjectResult, Outcome},
    spec::keys,
};

/// How a run has differed from its snapshot so far.
#[derive(Default)]
pub(crate) struct ExecutionState {
    /// The objects of the input that were to be applied and were skipped.
    pub unapplied: BTreeMap<Id, Step>,
    /// The stale members that are deleted, or have another verdict, by [`Removal::index`].
    pub stale: HashMap<usize, Stale>,
    /// Something stays that the last review, or the plan, took to be going or to be applied.
    pub needs_review: bool,
}

impl ExecutionState {
    pub fn note_skipped(&mut self, id: Id, step: Step) {
        self.unapplied.insert(id, step.skipped());
        self.needs_review = true;
    }

    /// Notes how `removal` ended. `last` is the member as last seen and judged.
    pub fn note_removal(&mut self, removal: &Removal, mut last: Stale, result: &ObjectResult) {
        let planned = &self.latest(removal).verdict;
        let went_as_planned = match result.outcome {
            Outcome::Pruned | Outcome::Terminating => true,
            Outcome::Kept => matches!(planned, Verdict::Release(_)),
            _ => !planned.leaves_the_set(),
        };
        self.needs_review |= !went_as_planned;
        if result.outcome == Outcome::Pruned {
            last.verdict = Verdict::Terminating;
        } else if result.outcome == Outcome::Failed && last.verdict.leaves_the_set() {
            last.verdict = Verdict::Refuse(Reason::new(Guard::Changed, result.detail.clone().unwrap_or_default()));
        }
        self.stale.insert(removal.index, last);
    }

    pub fn note_spared(&mut self, plan: &Plan, spared: Spared) {
        for (index, verdict) in spared.verdicts {
            self.stale.insert(index, Stale { live: plan.basis.stale[index].live.clone(), verdict });
            self.needs_review = true;
        }
    }

    pub fn has_deleted(&self, object: &ObjectRef) -> bool {
        self.stale
            .values()
            .any(|stale| stale.live.reference == *object && matches!(stale.verdict, Verdict::Terminating))
    }

    /// The member as last seen and judged.
    pub fn latest<'a>(&'a self, removal: &'a Removal) -> &'a Stale {
        self.stale.get(&removal.index).unwrap_or(&removal.stale)
    }
}

/// The members that are to be spared after all. `contents` has what the containers of the `inspect` operations hold.
pub(crate) fn review(
    plan: &Plan,
    progress: &ExecutionState,
    inspect: &[Id],
    contents: &HashMap<String, ListResult>,
) -> Vec<(usize, Stale)> {
    let (basis, rules) = (&plan.basis, &plan.rules);
    let before = basis.stale.iter().enumerate().map(|(index, planned)| progress.stale.get(&index).unwrap_or(planned));
    let before: Vec<&Stale> = before.collect();
    let mut stale: Vec<Stale> = before.iter().copied().cloned().collect();
    // The hooks of a deletion go with the set.
    let steps = plan.steps().filter(|_| rules.goal == Goal::Apply);
    let steps: Vec<&Step> = steps.map(|(id, step)| progress.unapplied.get(&id).unwrap_or(step)).collect();
    let protect =
        |stale: &mut [Stale]| needs::protect(stale, &steps, basis.parent.as_deref(), &basis.owner_graph, rules);
    needs::spare_namesakes(&mut stale, progress.unapplied.values());
    protect(&mut stale);

    if containers::refuse(&mut stale, inspected(plan, inspect).map(|removal| removal.index), contents, rules) {
        protect(&mut stale);
    }
    let is_spared =
        |(index, now): &(usize, Stale)| before[*index].verdict.leaves_the_set() && !now.verdict.leaves_the_set();
    stale.into_iter().enumerate().filter(is_spared).collect()
}

/// The members among `at_risk` that stay for the pods that were `found`.
pub(crate) fn still_used(
    plan: &Plan,
    progress: &ExecutionState,
    at_risk: &HashSet<ObjectRef>,
    found: &(ListResult, OwnerGraph),
) -> Spared {
    let stale =
        plan.basis.stale.iter().enumerate().map(|(index, planned)| progress.stale.get(&index).unwrap_or(planned));
    let steps: Vec<&Step> = plan.steps().map(|(_, step)| step).collect();
    in_use::judge(&Vec::from_iter(stale.cloned()), &steps, at_risk, found, &plan.rules)
}

/// The removals of the operations `ids`.
pub(crate) fn inspected<'a>(plan: &'a Plan, ids: &'a [Id]) -> impl Iterator<Item = &'a Removal> {
    ids.iter().filter_map(|&id| match &plan.operations[id].task {
        Task::Remove(removal) => Some(removal),
        _ => None,
    })
}

/// The names of the APIServices that the plan deletes. That their API is silent afterwards hides nothing.
pub(crate) fn retired_apis(plan: &Plan, progress: &ExecutionState) -> Vec<String> {
    let stale =
        plan.basis.stale.iter().enumerate().map(|(index, planned)| progress.stale.get(&index).unwrap_or(planned));
    let retired = stale.filter(|stale| stale.verdict.is_going() && stale.live.reference.group_kind.is_api_service());
    retired.map(|stale| stale.live.meta.name.clone()).collect()
}

/// What became of a member whose removal found it changed.
pub(crate) enum Again {
    /// By our own write, whose reply was lost, or by somebody else's.
    Gone,
    /// Likewise.
    Released,
    Judged(Stale),
}

/// `now` is what has the member's name now.
pub(crate) fn judge_again(earlier: &Stale, now: Option<Arc<Live>>, rules: &Rules) -> Again {
    let Some(live) = now else { return Again::Gone };
    let verdict = match (&earlier.verdict, guards::judge(&live, rules)) {
        _ if live.meta.uid != earlier.live.meta.uid => Verdict::Ignore,
        (_, Verdict::Delete(_)) if saved::hold::has_moved(&earlier.live, &live, rules) => {
            Verdict::Refuse(Reason::new(Guard::Shown, saved::hold::MOVED))
        }
        (Verdict::Release(_), Verdict::Ignore) => return Again::Released,
        // The plan has not weighed what deleting it would take with it.
        (Verdict::Release(_), Verdict::Delete(_)) => Verdict::Ignore,
        // The set cannot end while it has a member.
        (_, Verdict::Leave(reason)) if rules.goal != Goal::Apply => Verdict::Refuse(reason),
        (_, verdict) => verdict,
    };
    Again::Judged(Stale { live, verdict })
}

/// The result for a member whose verdict has been carried out, or takes no write.
pub(crate) fn result(plan: &Plan, position: usize, Stale { live, verdict }: &Stale) -> ObjectResult {
    let plain = |outcome| ObjectResult::about(position, live, outcome);
    let guarded =
        |outcome, reason: &Reason| ObjectResult { guard: Some(reason.guard), ..plain(outcome).because(&reason.why) };
    let diff = |after: fn(&Live) -> Option<serde_json::Value>| {
        let differ = plan.basis.differ.as_ref()?;
        Some(differ.diff(&live.reference, Some(&live.resource), Some(live), after(live)))
    };
    match verdict {
        Verdict::Delete(_) => ObjectResult { diff: diff(|_| None), ..plain(Outcome::Pruned) },
        Verdict::Release(reason) => {
            let unlabelled = |live: &Live| {
                let mut content = live.value();
                remove(&mut content, "/metadata/labels", keys::PART_OF);
                Some(content)
            };
            ObjectResult { diff: diff(unlabelled), ..guarded(Outcome::Kept, reason) }
        }
        Verdict::Terminating => plain(Outcome::Terminating),
        Verdict::Leave(reason) => guarded(Outcome::Skipped, reason),
        Verdict::Refuse(reason) => guarded(Outcome::Failed, reason),
        Verdict::Ignore | Verdict::Unproven => {
            guarded(Outcome::Skipped, &Reason::new(Guard::Changed, "it was replaced or left the set during this run"))
        }
    }
}

/// The verdict in place of a deletion while `obstacle` is not gone.
pub(crate) fn held_up(obstacle: &str) -> Verdict {
    Verdict::Leave(Reason::new(Guard::Order, format!("{obstacle} must go first; run again once it has")))
}

/// Whether it matters that a deleted member is still there.
pub(crate) fn is_awaited(live: &Live, rules: &Rules) -> bool {
    !rules.is_dry() && !live.is_marked(keys::SKIP_WAITING, "true")
}

/// A stale member has no manifest to correct.
pub(crate) fn write_failure(failure: &Failure) -> WriteFailure {
    WriteFailure::of(failure, |failure| {
        if failure.is_invalid() { format!("{failure}; release it, or lift that rule") } else { failure.explain() }
    })
}

/// `result`, saying why the member went early if it did.
pub(crate) fn naming_successor(removal: &Removal, result: ObjectResult) -> ObjectResult {
    match removal.successor.as_ref().filter(|_| result.outcome == Outcome::Pruned) {
        Some(successor) => result.because(format!("first, to be replaced by {}", successor.short())),
        None => result,
    }
}
