//! The options of a run, grouped by the stage that reads them. The fields mean what they do in `ApplyOptions`.

use std::time::Duration;

use super::{
    choices::{
        Adopt, DeletionOptions, DryRun, HandEdits, Hooks, IgnoredField, Invalid, PruneLimit, SkipPredicate, Validation,
        Wait,
    },
    guard::{Allow, Guard},
    rollout::{KindCondition, RolloutOptions},
};
use crate::object::{GroupKind, Live, ObjectName, Selector};

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// What to plan.
#[derive(Clone, Default)]
pub(crate) struct PlanOptions {
    pub no_prune: bool,
    pub prune_allowlist: Vec<GroupKind>,
    pub selector: Option<Selector>,
    pub skip: Vec<ObjectName>,
    pub skip_if: Option<SkipPredicate>,
    pub invalid: Invalid,
    pub adopt: Adopt,
    pub force_conflicts: bool,
    pub hand_edits: HandEdits,
    pub ignore_fields: Vec<IgnoredField>,
    pub validation: Validation,
    pub recreate: bool,
    pub resend: bool,
    pub hooks: Hooks,
    /// Whether the keys of Argo CD and kapp mean nothing.
    pub helm_only: bool,
    pub create_namespace: bool,
    pub deletion: DeletionOptions,
    pub allow: Vec<Allow>,
    /// Some changes are possible only in a run that waits.
    pub wait: Wait,
    pub history: Option<usize>,
    /// Leaves in place what would be lost for good or cannot go back, where the run would otherwise be refused or fail.
    pub leaves_irreversible: bool,
}

impl PlanOptions {
    /// Whether waves and change rules count.
    pub fn has_waves(&self) -> bool {
        self.hooks != Hooks::Plain && !self.helm_only
    }

    /// Whether the caller has put any object outside the run.
    pub fn narrows(&self) -> bool {
        self.no_prune
            || self.selector.is_some()
            || self.skip_if.is_some()
            || !self.skip.is_empty()
            || !self.prune_allowlist.is_empty()
    }

    /// Whether the caller has lifted `guard` for every object.
    pub fn lifts_all(&self, guard: Guard) -> bool {
        (self.deletion.force && guard.yields_to_force())
            || self.allow.iter().any(|allow| allow.guard == guard && allow.object.is_none())
    }

    pub fn lifts(&self, guard: Guard, live: &Live) -> bool {
        self.lifts_all(guard) || self.lifts_by_name(guard, live)
    }

    pub fn lifts_by_name(&self, guard: Guard, live: &Live) -> bool {
        self.allow.iter().any(|allow| allow.guard == guard && allow.names(live))
    }
}

/// What to refuse.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub allow_empty: bool,
    /// Somebody has seen how much is pruned, and agreed to it.
    pub is_size_reviewed: bool,
    pub max_prune: Option<PruneLimit>,
    pub protect: Vec<String>,
}

/// How to carry out a saved plan. An option that is `None` stays as the plan has it.
///
/// The fields mean what they do in [`ApplyOptions`](crate::ApplyOptions) and [`RolloutOptions`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// What to wait for.
    pub wait: Option<Wait>,
    /// How long all the waits may last.
    pub timeout: Option<Duration>,
    /// How long a changed workload must stay ready.
    pub stable_for: Option<Duration>,
    /// Whether to stop waiting once no new pod of a workload can start.
    pub fail_fast: Option<bool>,
    /// How many lines to show of a failed container's log.
    pub log_lines: Option<u32>,
    /// Conditions for being ready, beside the plan's.
    pub ready_when: Vec<KindCondition>,
    /// Conditions for having failed, beside the plan's.
    pub failed_when: Vec<KindCondition>,
    /// Whether the server checks every write first.
    pub preflight: Option<bool>,
    /// Whether it checks the applies of a run that could be left half done.
    pub preflight_auto: Option<bool>,
    /// Whether a run that fails is undone.
    pub atomic: Option<bool>,
    /// The note to keep on the parent.
    pub note: Option<String>,
    /// How many revisions to keep.
    pub history: Option<usize>,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
    /// Leaves the values of Secrets unmasked.
    pub show_secrets: bool,
}

impl RunOptions {
    pub(crate) fn dry(dry_run: DryRun) -> Self {
        Self { dry_run, ..Self::default() }
    }

    pub(crate) fn is_atomic(&self) -> bool {
        self.atomic == Some(true)
    }

    pub(crate) fn has_preflight(&self) -> bool {
        self.is_atomic() || self.preflight == Some(true)
    }

    pub(crate) fn wait(&self) -> Wait {
        if self.is_atomic() { Wait::All } else { self.wait.unwrap_or_default() }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub(crate) fn rollout(&self) -> RolloutOptions {
        let default = RolloutOptions::default();
        RolloutOptions {
            stable_for: self.stable_for.unwrap_or(default.stable_for),
            fail_fast: self.is_atomic() || self.fail_fast == Some(true),
            log_lines: self.log_lines.unwrap_or(default.log_lines),
            ready_when: self.ready_when.clone(),
            failed_when: self.failed_when.clone(),
        }
    }
}
