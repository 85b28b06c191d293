//! The values that single options take.

use std::{fmt, str::FromStr, sync::Arc};

use serde_json::Value;

use crate::object::{FieldPattern, ObjectName, ObjectRef, ParseError};

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Adopt {
    /// None.
    None,
    /// Those that no other set or tool claims, unless that changes a value of a Secret, or the object is in another
    /// namespace than the parent.
    #[default]
    Safe,
    /// Those that no other set or tool claims.
    Unowned,
    /// Also those of another set, Helm, Argo CD, Flux, kapp or kpt.
    All,
}

/// What to do about fields that a person has changed, with kubectl or a dashboard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Validation {
    /// Refuse the object.
    #[default]
    #[cfg_attr(feature = "cli", value(alias = "true"))]
    Strict,
    /// Leave them out, with a warning.
    Warn,
    /// Leave them out.
    #[cfg_attr(feature = "cli", value(alias = "false"))]
    Ignore,
}

/// What to do with the hooks of Helm and Argo CD, with sync waves and with kapp's change rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Hooks {
    /// `Run` for manifests, `Helm` for a chart, and for a revision what its own run had.
    #[default]
    #[cfg_attr(feature = "cli", value(skip))]
    Auto,
    /// Hooks run in their phases if the run changes something. Waves and change rules order the rest.
    Run,
    /// The same for Helm's hooks. The keys of Argo CD and kapp mean nothing, as under Helm.
    Helm,
    /// As `Auto`, and hooks run even if nothing changes.
    Always,
    /// As `Auto`, but hooks are skipped.
    Skip,
    /// Hooks are ordinary objects, and those that no install or upgrade would run are skipped. Waves mean nothing.
    Plain,
}

impl Hooks {
    pub(crate) fn are_run(self) -> bool {
        !matches!(self, Self::Plain | Self::Skip)
    }
}

/// What a run waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Wait {
    /// Only CRDs.
    #[cfg_attr(feature = "cli", value(alias = "false"))]
    None,
    /// What the order needs.
    #[default]
    Dependencies,
    /// Every member to be ready before the prune, and every pruned one to be gone.
    #[cfg_attr(feature = "cli", value(alias = "true"))]
    All,
}

/// What to do with an object that can be identified but fails our checks or the server's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum DryRun {
    /// It writes.
    #[default]
    #[cfg_attr(feature = "cli", value(hide = true))]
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
