//! The most that a run may delete. A recreation is a deletion too.

use super::Stale;
use crate::{
    model::{Hint, OptionNames},
    object::{Snapshot, counted, listed},
    options::PruneLimit,
    plan::{
        apply::{Decision, Patch, Step, recreation::OnImmutable},
        hooks::HookRun,
    },
};

pub(in crate::plan) struct Limit {
    pub limit: PruneLimit,
    /// How many members the set has before the run.
    pub members: usize,
    pub names: OptionNames,
}

impl Limit {
    pub fn allowance(&self) -> usize {
        match self.limit {
            PruneLimit::Count(count) => count,
            PruneLimit::Percent(percent) => self.members * usize::from(percent) / 100,
        }
    }

    /// Why the run must not start, if it would delete too much. Otherwise only as many of the applies that
    /// the server has not called immutable keep their branch to recreate as the limit leaves room for.
    pub fn enforce(
        &self,
        stale: &[Stale],
        steps: &mut [Step],
        runs: &[HookRun],
        snapshot: &Snapshot,
    ) -> Option<String> {
        let dry_run = |patch: &Patch| snapshot.dry_runs.get(&patch.desired.reference);
        let (mut certain, mut possible, mut doubt) = (Vec::new(), Vec::new(), String::new());
        for step in steps {
            let Decision::Apply(patch) = &mut step.decision else { continue };
            if !matches!(patch.on_immutable, OnImmutable::Recreate(_)) {
                continue;
            }
            let name = patch.desired.reference.short();
            match dry_run(patch) {
                Some(Err(failure)) if failure.is_immutable() => certain.push(name),
                Some(Err(failure)) if !failure.is_invalid() && failure.conflicts().is_empty() => {
                    doubt = format!("; {name} is counted because its dry run failed ({failure})");
                    certain.push(name);
                }
                _ => possible.push(patch),
            }
        }
        let deleted = stale.iter().filter(|stale| stale.is_deleted()).map(|stale| &stale.live);
        let deleted =
            Vec::from_iter(deleted.chain(runs.iter().filter_map(HookRun::converts)).map(|live| live.reference.short()));
        let Some(room) = self.allowance().checked_sub(deleted.len() + certain.len()) else {
            return Some(self.refusal(&deleted, &certain) + &doubt);
        };
        possible.sort_by_key(|patch| dry_run(patch).is_some_and(Result::is_ok));
        for patch in possible.into_iter().skip(room) {
            let why = format!(
                "that would delete more than {max_prune} allows; raise the limit",
                max_prune = self.names.with(Hint::MaxPrune, self.limit)
            );
            patch.on_immutable = OnImmutable::Fail(why);
        }
        None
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

    fn refusal(&self, pruned: &[String], recreated: &[String]) -> String {
        let deeds = [("prune", pruned), ("recreate", recreated)].into_iter().filter(|(_, names)| !names.is_empty());
        format!(
            "the run would {} of the set's {} ({}), more than {max_prune} allows{}; nothing was written; check that \
             the input is complete, or raise the limit",
            Vec::from_iter(deeds.map(|(verb, names)| format!("{verb} {}", names.len()))).join(" and "),
            counted(self.members, "member"),
            listed(pruned.iter().chain(recreated)),
            self.rounding(),
            max_prune = self.names.with(Hint::MaxPrune, self.limit)
        )
    }
}
