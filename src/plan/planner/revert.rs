//! Takes a run back: what it changed is restored, what it created is deleted, and all the rest is left alone.

use std::{collections::HashMap, fmt};

use crate::{
    model::{ChangeSet, HookPlan, Intent, ParentAction, Reason, Set, Snapshot, Stale, Verdict},
    options::Guard,
    plan::{
        apply::steps,
        hooks,
        input::{former::Reversal, references},
        observer::Observer,
        prune::{
            claims::{self, Dependents},
            in_use, replace, review, stale,
        },
    },
};

pub(crate) async fn plan(
    observer: &impl Observer,
    reversal: &Reversal,
    intent: Intent,
    snapshot: Snapshot,
) -> ChangeSet {
    let mut changes = ChangeSet::new(intent, snapshot, ParentAction::Track);
    steps::decide_all(observer, &mut changes, reversal.lifecycle).await;
    stale::find(&mut changes);
    changes.stale.iter_mut().for_each(|stale| judge_created(stale, reversal, &changes.intent.set));
    spare_owners_of_claims(observer, &mut changes).await;
    spare_named(&mut changes.stale);
    stale::spare_needed(observer, &mut changes).await;
    in_use::spare_used(observer, &mut changes).await;
    steps::plan_recreations(observer, &mut changes).await;
    replace::plan(observer, &mut changes).await;
    let runs = hooks::runs(&changes, reversal.lifecycle);
    changes.hooks = HookPlan { runs, last_mark: reversal.last_mark, ..HookPlan::default() };
    hooks::spare_data(observer, &mut changes).await;
    changes
}

fn not_undone(why: impl fmt::Display) -> Verdict {
    Verdict::Leave(Reason::new(Guard::Undo, format!("not undone: {why}")))
}

/// Only what the run has created goes, and none of it that holds data or an edit by hand.
fn judge_created(stale: &mut Stale, reversal: &Reversal, set: &Set) {
    let (live, kind) = (&stale.live, &stale.live.reference.group_kind);
    // It could turn the restoring writes away.
    (stale.goes_first, stale.keeps_hand_edits) = (kind.is_admission() || kind.sets_limits(), true);
    if !reversal.has_created(live) {
        stale.verdict = Verdict::Ignore;
    } else if matches!(stale.verdict, Verdict::Ignore | Verdict::Leave(_)) {
        // It is no member, or is marked to be skipped.
    } else if kind.holds_data() {
        stale.verdict = not_undone("an undo deletes no object of this kind, since it may hold data");
    } else if claims::go_with(live) {
        stale.verdict = not_undone("its claims would go with it, and may hold data");
    } else if let Some(workload) = reversal.for_data.get(&live.reference) {
        stale.verdict = not_undone(format_args!("{} names it, and the data of that stays", workload.short()));
    } else if let Some(verdict) = review::spare_edited(live, set) {
        stale.verdict = verdict;
    }
}

/// Leaves each object that owns a claim, or may.
async fn spare_owners_of_claims(observer: &impl Observer, changes: &mut ChangeSet) {
    claims::find_dependents(observer, changes).await;
    let dependents = Dependents::new(&changes.dependents);
    for stale in changes.stale.iter_mut().filter(|stale| stale.is_deleted() && dependents.may_have_data(&stale.live)) {
        stale.verdict = not_undone("claims may go with it, and may hold data");
    }
}

/// Leaves what the objects that are not undone name.
fn spare_named(stale: &mut [Stale]) {
    let mut named = HashMap::new();
    for Stale { live, .. } in stale.iter().filter(|stale| matches!(stale.verdict, Verdict::Leave(_))) {
        let user = &live.reference;
        named.extend(
            references::loosely_named(user, &live.value())
                .into_iter()
                .map(|used| (used, format!("{user} stays and uses it"))),
        );
    }
    for stale in stale.iter_mut().filter(|stale| stale.is_deleted()) {
        if let Some(why) = named.get(&stale.live.reference) {
            stale.verdict = Verdict::Leave(Reason::new(Guard::Dependency, why));
        }
    }
}
