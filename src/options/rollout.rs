//! How a run judges and explains what it waits for.

use std::{fmt, str::FromStr, time::Duration};

use crate::object::{Criterion, ParseError};

/// How a wait judges and explains a rollout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RolloutOptions {
    /// How long a workload that the run changed must stay ready, with no restart. The default is five seconds.
    pub stable_for: Duration,
    /// Stops waiting once no new pod of a workload can start.
    pub fail_fast: bool,
    /// How many of its last lines to show of a failed container's log. The default is 25.
    pub log_lines: u32,
    /// An object is ready once all of these that are for its kind hold, whatever the usual rules say.
    pub ready_when: Vec<KindCondition>,
    /// An object has failed once one of these that is for its kind holds.
    pub failed_when: Vec<KindCondition>,
}

impl Default for RolloutOptions {
    fn default() -> Self {
        let (ready_when, failed_when) = Default::default();
        Self { stable_for: Duration::from_secs(5), fail_fast: false, log_lines: 25, ready_when, failed_when }
    }
}

/// A condition for the objects of one kind. Parsed from `KIND:condition=TYPE[=STATUS]` or
/// `KIND:jsonpath={PATH}[=VALUE]`, where `KIND` is any spelling that kubectl takes.
#[derive(Clone, Debug)]
pub struct KindCondition {
    pub(crate) kind: String,
    pub(crate) criterion: Criterion,
}

impl FromStr for KindCondition {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let wrong = || ParseError("expected KIND:condition=TYPE or KIND:jsonpath={PATH}=VALUE".into());
        let (kind, criterion) = text.split_once(':').filter(|(kind, _)| !kind.is_empty()).ok_or_else(wrong)?;
        Ok(Self { kind: kind.into(), criterion: criterion.parse()? })
    }
}

impl fmt::Display for KindCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.criterion)
    }
}

/// Options of [`Engine::status`](crate::Engine::status).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StatusOptions {
    /// How long at most to wait first for all members to be ready, or for one to fail. Zero is no limit.
    pub wait: Option<Duration>,
    /// How to judge and explain them. Nothing was changed, so `stable_for` has no effect.
    pub rollout: RolloutOptions,
}
