//! What a caller can choose about one run.

mod rollout;

use std::{fmt, str::FromStr, sync::Arc, time::Duration};

pub use rollout::{KindCondition, RolloutOptions, StatusOptions};
use serde_json::Value;

use crate::object::{FieldPattern, GroupKind, ObjectName, ObjectRef, ParseError, Selector};

/// Options of [`Engine::apply`](crate::Engine::apply) and [`Engine::diff`](crate::Engine::diff).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// Whether to delete stale members, which is the default. Otherwise they stay, and stay tracked.
    pub prune: bool,
    /// If not empty, the only kinds to prune.
    pub prune_allowlist: Vec<GroupKind>,
    /// Narrows the run to the manifests and stale members whose labels match.
    pub selector: Option<Selector>,
    /// Accepts input with no objects, which prunes every member.
    pub allow_empty: bool,
    /// Refuses, before any write, a run that would delete more.
    pub max_prune: Option<PruneLimit>,
    /// How to delete.
    pub deletion: DeletionOptions,
    /// What to do with objects that exist outside the set.
    pub adopt: Adopt,
    /// Takes fields from other managers, where a conflict would fail the object.
    pub force_conflicts: bool,
    /// What to do about fields that a person has changed.
    pub hand_edits: HandEdits,
    /// Fields that are set at creation and then left to the cluster.
    pub ignore_fields: Vec<IgnoredField>,
    /// What to do about fields that a kind does not have.
    pub validation: Validation,
    /// What to wait for.
    pub wait: Wait,
    /// How long all the waits of a run may last, from the first. The default is five minutes.
    pub timeout: Duration,
    /// How to judge and explain what the run waits for.
    pub rollout: RolloutOptions,
    /// Has the server check every write first, and writes nothing if one is refused.
    pub preflight: bool,
    /// Undoes the run if it fails, or is cancelled, before its prune begins. It implies `preflight`,
    /// `rollout.fail_fast` and [`Wait::All`].
    pub atomic: bool,
    /// Objects to neither apply nor prune.
    pub skip: Vec<ObjectName>,
    /// Chooses further objects to neither apply nor prune.
    pub skip_if: Option<SkipPredicate>,
    /// What to do with an invalid object.
    pub invalid: Invalid,
    /// Deletes and creates a member when only an immutable field stands in the way.
    pub recreate: bool,
    /// Applies objects even when they are provably unchanged.
    pub resend: bool,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
    /// Leaves the values of Secrets unmasked in diffs.
    pub show_secrets: bool,
}

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            prune: true,
            prune_allowlist: Vec::new(),
            selector: None,
            allow_empty: false,
            max_prune: None,
            deletion: DeletionOptions::default(),
            adopt: Adopt::default(),
            force_conflicts: false,
            hand_edits: HandEdits::default(),
            ignore_fields: Vec::new(),
            validation: Validation::default(),
            wait: Wait::default(),
            timeout: DEFAULT_TIMEOUT,
            rollout: RolloutOptions::default(),
            preflight: false,
            atomic: false,
            skip: Vec::new(),
            skip_if: None,
            invalid: Invalid::default(),
            recreate: false,
            resend: false,
            dry_run: DryRun::default(),
            show_secrets: false,
        }
    }
}

impl ApplyOptions {
    /// The same, with all that they imply.
    pub(crate) fn completed(&self) -> Self {
        let mut options = self.clone();
        if options.atomic {
            (options.preflight, options.rollout.fail_fast, options.wait) = (true, true, Wait::All);
        }
        options
    }
}

/// Options of [`Engine::delete`](crate::Engine::delete).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeleteOptions {
    /// How to delete.
    pub deletion: DeletionOptions,
    /// How long to wait for the members to go. The default is five minutes.
    pub timeout: Duration,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
}

impl Default for DeleteOptions {
    fn default() -> Self {
        Self { deletion: DeletionOptions::default(), timeout: DEFAULT_TIMEOUT, dry_run: DryRun::default() }
    }
}

/// Options of [`Engine::migrate`](crate::Engine::migrate).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// If not empty, the only kinds to take in.
    pub allowlist: Vec<GroupKind>,
    /// Takes objects from every namespace, where the default is the set's own. Cluster-scoped ones count either way.
    pub all_namespaces: bool,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
}

/// How members are deleted.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct DeletionOptions {
    /// What becomes of the objects that a deleted one owns.
    pub cascade: Cascade,
    /// The seconds that an object gets to terminate, in place of its own default.
    pub grace_period: Option<u32>,
    /// Overrides the guards on a Namespace, a CRD, another set's parent, an owned member and an unproven member.
    pub force: bool,
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum Cascade {
    /// They are deleted afterwards.
    #[default]
    Background,
    /// They are deleted first.
    Foreground,
    /// They stay.
    Orphan,
}

/// Which objects that exist outside the set may be taken into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Adopt {
    /// None.
    None,
    /// Those that no other set or tool claims.
    #[default]
    Unowned,
    /// Also those of another set, Helm, Argo CD, Flux, kapp or kpt.
    All,
}

/// What to do about fields that a person has changed, with kubectl or a dashboard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandEdits {
    /// Fail an object whose manifest says otherwise. Fields that they added stay.
    #[default]
    Fail,
    /// The manifest wins, and fields that they added go.
    Revert,
    /// Their values stay, with a warning.
    Keep,
}

/// Fields of some objects. Parsed from `[NAMESPACE/]KIND/NAME:JSONPATH`, where `NAME` may be `*`.
#[derive(Clone, Debug)]
pub struct IgnoredField {
    pub(crate) objects: ObjectName,
    pub(crate) pattern: FieldPattern,
}

impl FromStr for IgnoredField {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // The name of a role may have colons too.
        let marked = [":$", ":.", ":{"].iter().filter_map(|start| text.find(start)).min();
        let at = marked
            .or(text.rfind(':'))
            .ok_or_else(|| ParseError("expected KIND/NAME:JSONPATH, such as deployment/web:.spec.replicas".into()))?;
        Ok(Self { objects: text[..at].parse()?, pattern: text[at + 1..].parse()? })
    }
}

impl fmt::Display for IgnoredField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.objects, self.pattern)
    }
}

/// What to do about fields that a kind does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// Refuse the object.
    #[default]
    Strict,
    /// Leave them out, with a warning.
    Warn,
    /// Leave them out.
    Ignore,
}

/// What a run waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// Only CRDs.
    None,
    /// What the order needs.
    #[default]
    Dependencies,
    /// Every member to be ready before the prune, and every pruned one to be gone.
    All,
}

/// What to do with an object that can be identified but fails our checks or the server's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Invalid {
    /// Fail the run, and prune nothing.
    #[default]
    Fail,
    /// Neither apply nor prune it, and carry on.
    Skip,
}

/// Whether a run only says what it would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DryRun {
    /// It writes.
    #[default]
    None,
    /// It only reads.
    Client,
    /// It has the server check each write without storing it.
    Server,
}

/// The most that a run may delete. Parsed from `N` or `N%`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PruneLimit {
    /// A number of objects.
    Count(usize),
    /// A share of the members that the set has before the run.
    Percent(u8),
}

impl FromStr for PruneLimit {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let limit = match text.strip_suffix('%') {
            Some(percent) => percent.parse().ok().filter(|&percent| percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| ParseError("expected a whole number such as 10, or a share from 0% to 100%".into()))
    }
}

impl fmt::Display for PruneLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

type Predicate = dyn Fn(&ObjectRef, &Value) -> bool + Send + Sync;

/// Says whether to skip an object.
#[derive(Clone)]
pub struct SkipPredicate(pub(crate) Arc<Predicate>);

impl SkipPredicate {
    /// `skip` is called with each manifest, and with each stale member as the cluster has it.
    pub fn new(skip: impl Fn(&ObjectRef, &Value) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(skip))
    }
}

impl fmt::Debug for SkipPredicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SkipPredicate")
    }
}
