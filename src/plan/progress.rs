//! How operations end, and what that means for those that follow them.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use super::{
    Plan,
    operation::{Id, Need},
};
use crate::{
    object::{Failure, Live, ObjectRef, ServerStatus},
    report::Outcome,
    spec::keys,
};

/// How an operation ended.
#[derive(Clone)]
pub(crate) enum State {
    Done,
    /// The object of the input is in the cluster, or in a dry run would be.
    There(Box<Applied>),
    /// It is left out of the run, and absent.
    Missing,
    NotReady,
    /// It failed, has not run, or needed something that failed.
    Failed,
    /// Nothing more may be deleted until this is gone.
    Held(String),
}

#[derive(Clone)]
pub(crate) struct Applied {
    pub outcome: Outcome,
    pub live: Option<Arc<Live>>,
    /// In a dry run, the object as it would be.
    pub foreseen: Option<Value>,
    pub validated: bool,
    /// The values that it took from Secrets.
    pub secrets: Vec<String>,
}

impl Applied {
    pub fn new(outcome: Outcome, live: Option<Arc<Live>>) -> Self {
        Self { outcome, live, foreseen: None, validated: true, secrets: Vec::new() }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.outcome, Outcome::Created | Outcome::Recreated)
    }

    /// What a skipped object once took from others is not known, so it counts as secret.
    pub fn may_hold_secrets(&self) -> bool {
        let took_values = |live: &Arc<Live>| live.annotation(keys::APPLY_TIME_MUTATION).is_some();
        !self.secrets.is_empty() || (self.outcome == Outcome::Skipped && self.live.as_ref().is_some_and(took_values))
    }

    pub fn content(&self) -> Option<Value> {
        self.foreseen.clone().or_else(|| self.live.as_ref().map(|live| live.value()))
    }
}

/// Why a write was not made.
#[derive(Clone, Debug)]
pub(crate) enum WriteFailure {
    Skipped(String),
    Failed(String, Option<ServerStatus>),
    Stopped,
}

impl WriteFailure {
    pub fn failed(why: impl Into<String>) -> Self {
        Self::Failed(why.into(), None)
    }

    /// `failure`, in the words of `explain`.
    pub fn of(failure: &Failure, explain: impl FnOnce(&Failure) -> String) -> Self {
        if failure.is_stopped() { Self::Stopped } else { Self::Failed(explain(failure), failure.server_status()) }
    }
}

impl From<Failure> for WriteFailure {
    fn from(failure: Failure) -> Self {
        Self::of(&failure, Failure::explain)
    }
}

/// What became of the objects that one object goes after.
#[derive(Default)]
pub(crate) struct Upstream {
    /// Its declared dependencies.
    pub sources: HashMap<ObjectRef, Applied>,
    /// The sources may come to hold more than is known of them, so a value that they lack is no error yet.
    pub is_partial: bool,
    /// Its Namespace or CRD was created by this run, so nothing from before is left in it.
    pub container_is_new: bool,
    pub crd_changed: bool,
    /// A quota or a limit range has.
    pub limit_changed: bool,
    pub any_is_new: bool,
}

/// Why an operation cannot go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Blocked {
    Missing(String),
    Failed(String),
    /// See [`State::Held`].
    Held(String),
}

impl Blocked {
    /// The state that the operation passes on.
    pub fn state(&self) -> State {
        match self {
            Self::Missing(_) => State::Missing,
            Self::Failed(_) => State::Failed,
            Self::Held(obstacle) => State::Held(obstacle.clone()),
        }
    }
}

impl Upstream {
    /// What the operation `id` can build on, given how the others have ended.
    pub fn of(id: Id, plan: &Plan, states: &[State]) -> Result<Self, Blocked> {
        let (mut upstream, mut held) = (Self::default(), None);
        if plan.new_namespace.is_some() && plan.subject(id).is_some_and(|object| object.namespace == plan.new_namespace)
        {
            (upstream.container_is_new, upstream.any_is_new) = (true, true);
        }
        for edge in &plan.operations[id].edges {
            let other = plan.subject(edge.to);
            let name = || other.map_or("every other member".into(), ObjectRef::short);
            let needs = |what| format!("it needs {}, which {what}", name());
            match (&states[edge.to], edge.need) {
                (State::There(applied), need) => {
                    let is_crd = other.is_some_and(|other| other.group_kind.is_crd());
                    upstream.any_is_new |= applied.is_new();
                    upstream.limit_changed |=
                        other.is_some_and(|other| other.group_kind.sets_limits()) && applied.outcome.is_change();
                    upstream.container_is_new |= need == Need::Container && applied.is_new();
                    upstream.crd_changed |= need == Need::Container && is_crd && applied.outcome.is_change();
                    if let (Need::Ready, Some(other)) = (need, other) {
                        // A controller may fill in a field once the change is real.
                        upstream.is_partial |= plan.rules.is_dry() && applied.outcome.is_change();
                        upstream.sources.insert(other.clone(), Applied::clone(applied));
                    }
                }
                (State::Done, _) | (_, Need::After) | (State::Missing, Need::Success | Need::Phase) => {}
                (_, Need::Phase) => return Err(Blocked::Failed("an earlier hook or wave has failed".into())),
                (_, Need::Success) => return Err(Blocked::Failed("nothing is pruned after a failure".into())),
                (State::Held(obstacle), _) => held = held.or_else(|| Some(obstacle.clone())),
                (_, Need::Gone) => held = held.or_else(|| Some(name())),
                (State::Missing, _) => return Err(Blocked::Missing(needs("is skipped and does not exist"))),
                (State::NotReady, _) => return Err(Blocked::Failed(needs("is not ready"))),
                (State::Failed, _) => return Err(Blocked::Failed(needs("was not applied"))),
            }
        }
        held.map_or(Ok(upstream), |obstacle| Err(Blocked::Held(obstacle)))
    }
}
