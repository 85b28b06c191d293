//! The most that a run may delete. A recreation is a deletion too.

use crate::{
    manifest::Problem,
    model::{ChangeSet, Hint, OnImmutable, Patch, Step},
    object::{Failure, Lookup, ObjectRef, counted, listed},
    options::{Cascade, Guard, Policy, PruneLimit},
    plan::prune::stale,
};

/// What a change set deletes, against its limit.
struct Count {
    limit: PruneLimit,
    /// How many members the set has before the run.
    members: usize,
    pruned: Vec<String>,
    recreated: Vec<String>,
}

/// The failure of a dry run that leaves open whether `patch` is a recreation. It then counts as one.
fn doubt(patch: &Patch) -> Option<&Failure> {
    let failure = patch.checked.as_ref()?.as_ref().err()?;
    (patch.may_recreate() && !failure.is_invalid() && failure.conflicts().is_empty()).then_some(failure)
}

fn is_counted(patch: &Patch) -> bool {
    (patch.may_recreate() && patch.is_immutable) || doubt(patch).is_some()
}

impl Count {
    fn of(changes: &ChangeSet, policy: &Policy) -> Option<Self> {
        let limit = policy.max_prune?;

        let hooks = changes.hooks.runs.iter().filter(|run| run.deletes_ordinary_member());
        Some(Self {
            limit,
            members: changes.snapshot.labelled.iter().filter(|live| changes.intent.set.has_member(live)).count(),
            pruned: changes
                .pruned()
                .chain(hooks.map(|run| &run.step.desired.reference))
                .map(ObjectRef::short)
                .collect(),
            recreated: changes.patches().filter(|it| is_counted(it)).map(|it| it.desired.reference.short()).collect(),
        })
    }

    fn allowance(&self) -> usize {
        match self.limit {
            PruneLimit::Count(count) => count,
            PruneLimit::Percent(percent) => self.members * usize::from(percent) / 100,
        }
    }

    /// How many more it may delete. `None` if it deletes too many already.
    fn room(&self) -> Option<usize> {
        self.allowance().checked_sub(self.pruned.len() + self.recreated.len())
    }

    fn rounding(&self) -> String {
        let PruneLimit::Percent(percent) = self.limit else { return String::new() };
        let hundredths = self.members * usize::from(percent);
        if hundredths.is_multiple_of(100) {
            return format!(", which is {}", self.allowance());
        }
        let exact = format!("{}.{:02}", hundredths / 100, hundredths % 100);
        format!(
            " ({percent}% of {} is {}, rounded down to {})",
            self.members,
            exact.trim_end_matches('0'),
            self.allowance()
        )
    }
}

pub(super) fn violation(changes: &ChangeSet, policy: &Policy) -> Option<Problem> {
    let count = Count::of(changes, policy).filter(|count| count.room().is_none())?;
    let verbs = [("prune", &count.pruned), ("recreate", &count.recreated)].into_iter().filter(|(_, it)| !it.is_empty());
    let mut why = format!(
        "the run would {} of the set's {} ({}), more than {} allows{}",
        Vec::from_iter(verbs.map(|(verb, names)| format!("{verb} {}", names.len()))).join(" and "),
        counted(count.members, "member"),
        listed(count.pruned.iter().chain(&count.recreated)),
        changes.intent.names.with(Hint::MaxPrune, count.limit),
        count.rounding(),
    );
    if let Some((patch, failure)) = changes.patches().find_map(|patch| Some((patch, doubt(patch)?))) {
        why += &format!("; {} is counted because its dry run failed ({failure})", patch.desired.reference.short());
    }
    Some(Problem::violation(Guard::MaxPrune, why, "check that the input is complete, or raise the limit"))
}

/// Of the applies that are not known to be recreations, leaves that branch to as many as the limit has room for.
pub(super) fn ration_recreations(changes: &mut ChangeSet, policy: &Policy) {
    let Some((room, limit)) = Count::of(changes, policy).and_then(|it| Some((it.room()?, it.limit))) else { return };
    let patches = changes.steps.iter_mut().filter_map(Step::patch_mut);
    let mut possible = Vec::from_iter(patches.filter(|patch| patch.may_recreate() && !is_counted(patch)));
    possible.sort_by_key(|patch| matches!(patch.checked, Some(Ok(()))));
    for patch in possible.into_iter().skip(room) {
        let limit = changes.intent.names.with(Hint::MaxPrune, limit);
        patch.on_immutable = OnImmutable::Fail(format!("that would delete more than {limit} allows; raise the limit"));
    }
}

/// The members that are spared for an owner which could not be read might bring the rest under the limit.
pub(super) fn spare_if_owners_are_unknown(changes: &mut ChangeSet, policy: &Policy) {
    let is_limited = policy.max_prune.is_some() && changes.intent.options.deletion.cascade != Cascade::Orphan;
    if is_limited && changes.owners.0.values().any(|owner| matches!(owner, Lookup::Unknown(_))) {
        stale::spare_all(changes, "an owner of one of the set's objects");
    }
}
