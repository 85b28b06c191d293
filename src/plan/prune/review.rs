//! Judges stale members again when a prune does not go as planned. It can only spare: no deletion joins a change set.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{containers, guards, in_use::Spared, needs};
use crate::{
    fields::roles::Role,
    model::{ChangeCondition, ChangeSet, Decision, Reason, Set, Stale, Step, Verdict},
    object::{ListResult, Live, ObjectRef},
    options::Guard,
    report::Outcome,
};

/// How a run has differed from its change set so far.
#[derive(Default)]
pub(crate) struct ExecutionState {
    /// The objects of the input that were to be applied and were not, by their place.
    pub unapplied: BTreeMap<usize, Step>,
    /// The stale members that are deleted, or have another verdict, by their place.
    pub stale: HashMap<usize, Stale>,
    /// Something stays that the last review, or the planner, took to be going or to be applied.
    pub needs_review: bool,
}

impl ExecutionState {
    pub fn note_unapplied(&mut self, index: usize, step: Step) {
        self.unapplied.insert(index, Step { decision: Decision::skip(""), ..step });
        self.needs_review = true;
    }

    /// Notes how the removal of a member ended. `last` is that member as last seen and judged.
    pub fn note_removal(&mut self, changes: &ChangeSet, index: usize, mut last: Stale, outcome: Outcome) {
        let planned = &self.latest(changes, index).verdict;
        self.needs_review |= match outcome {
            Outcome::Pruned | Outcome::Terminating => false,
            Outcome::Kept => !matches!(planned, Verdict::Release(_)),
            _ => planned.leaves_the_set(),
        };
        if outcome == Outcome::Pruned {
            last.verdict = Verdict::Terminating;
        } else if outcome == Outcome::Failed && last.verdict.leaves_the_set() {
            last.verdict = Verdict::Refuse(Reason::new(Guard::Changed, "it could not be removed"));
        }
        self.stale.insert(index, last);
    }

    /// Notes that the conditions on pods have been checked, and what that has `spared`.
    pub fn note_users(&mut self, changes: &ChangeSet, spared: Spared) {
        for (index, stale) in
            changes.stale.iter().enumerate().filter(|(_, stale)| stale.condition == Some(ChangeCondition::Unused))
        {
            self.stale.entry(index).or_insert_with(|| stale.clone()).condition = None;
        }
        for (index, verdict) in spared.verdicts {
            self.stale.insert(index, Stale { verdict, ..changes.stale[index].clone() });
            self.needs_review = true;
        }
    }

    pub fn has_deleted(&self, object: &ObjectRef) -> bool {
        self.stale.values().any(|it| it.live.reference == *object && matches!(it.verdict, Verdict::Terminating))
    }

    /// A member as last seen and judged.
    pub fn latest<'a>(&'a self, changes: &'a ChangeSet, index: usize) -> &'a Stale {
        self.stale.get(&index).unwrap_or(&changes.stale[index])
    }

    pub fn all(&self, changes: &ChangeSet) -> Vec<Stale> {
        (0..changes.stale.len()).map(|index| self.latest(changes, index).clone()).collect()
    }

    /// Spares what must stay after all. `contents` has what the containers at the places `inspected` hold.
    pub fn review(&mut self, changes: &ChangeSet, inspected: &[usize], contents: &HashMap<String, ListResult>) {
        let mut stale = self.all(changes);
        let steps = changes.steps.iter().enumerate().map(|(index, step)| self.unapplied.get(&index).unwrap_or(step));
        let steps = Vec::from_iter(steps);
        needs::spare_namesakes(&mut stale, self.unapplied.values());
        needs::protect(&mut stale, &steps, changes);
        if !inspected.is_empty() {
            containers::refuse(&mut stale, inspected, contents, changes);
            needs::protect(&mut stale, &steps, changes);
        }
        for (index, now) in stale.into_iter().enumerate() {
            if self.latest(changes, index).verdict.leaves_the_set() && !now.verdict.leaves_the_set() {
                self.stale.insert(index, now);
            }
        }
    }
}

/// What became of a member whose removal found it changed.
pub(crate) enum Again {
    /// By our own write, whose reply was lost, or by somebody else's.
    Gone,
    /// Likewise.
    Released,
    Judged(Box<Stale>),
}

/// `now` is what has the member's name now.
pub(crate) fn judge_again(earlier: &Stale, now: Option<Arc<Live>>, changes: &ChangeSet) -> Again {
    let Some(live) = now else { return Again::Gone };
    let edited = spare_edited(&live, &changes.intent.set).filter(|_| earlier.keeps_hand_edits);
    let verdict = match (&earlier.verdict, edited.unwrap_or_else(|| guards::judge(&live, &changes.intent))) {
        _ if live.meta.uid != earlier.live.meta.uid => Verdict::Ignore,
        (Verdict::Release(_), Verdict::Ignore) => return Again::Released,
        (Verdict::Release(reason), Verdict::Delete(_)) if reason.guard == Guard::Parent => earlier.verdict.clone(),
        // Nothing has weighed what deleting it would take with it.
        (Verdict::Release(_), Verdict::Delete(_)) => Verdict::Ignore,
        // A set cannot end while it has a member.
        (_, Verdict::Leave(reason)) if changes.parent.ends_set() => Verdict::Refuse(reason),
        (_, verdict) => verdict,
    };
    Again::Judged(Box::new(Stale { live, verdict, ..earlier.clone() }))
}

/// The verdict on a member that [keeps hand edits](Stale::keeps_hand_edits), if it has any.
pub(crate) fn spare_edited(live: &Live, set: &Set) -> Option<Verdict> {
    let why =
        format!("not undone: it has been edited with {} since", Role::Person.among(live, &set.manager).next()?.name);
    Some(Verdict::Leave(Reason::new(Guard::Undo, why)))
}
