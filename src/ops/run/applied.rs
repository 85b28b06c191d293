//! What became of an object of the input, as those that go after it need to know.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    Outcome,
    cluster::Failure,
    object::{Live, ObjectRef},
    plan::{
        Desired,
        mutation::{self, Mutated},
        secrecy,
    },
    report::listed,
    spec::keys,
};

/// An object that is in the cluster, or in a dry run would be.
#[derive(Clone)]
pub(super) struct Applied {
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

/// Why an object was not applied.
pub(super) enum Setback {
    /// The server objects to the manifest.
    Invalid(String),
    Failed(String),
    Skipped(String),
    Stopped,
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        let conflicts = failure.conflicts();
        match failure {
            Failure::Stopped => Self::Stopped,
            _ if !conflicts.is_empty() => Self::Failed(format!(
                "conflict: {}; remove the field from the manifest, or take it over with --force-conflicts",
                listed(conflicts.iter().map(|(field, manager)| format!("{field} is owned by {manager}")))
            )),
            _ if failure.is_immutable() => {
                Self::Invalid(format!("{failure}; undo that change, or delete and create the object with --recreate"))
            }
            _ if failure.is_invalid() => Self::Invalid(failure.explain()),
            _ => Self::Failed(failure.explain()),
        }
    }
}

/// What became of the objects that one object goes after.
#[derive(Default)]
pub(super) struct Needs {
    /// Its declared dependencies.
    pub sources: HashMap<ObjectRef, Applied>,
    /// Its Namespace or CRD was created by this run, so nothing from before is left in it.
    pub container_is_new: bool,
    pub crd_changed: bool,
    pub any_is_new: bool,
}

impl Needs {
    /// The body of `desired` with its substitutions made, if it has any.
    pub fn substitute(&self, desired: &Desired) -> Option<Result<Mutated, String>> {
        let source = |source: &_| {
            self.sources.get(source).and_then(|applied| Some((applied.content()?, applied.may_hold_secrets())))
        };
        (!desired.substitutions.is_empty()).then(|| mutation::apply(desired, source))
    }

    /// The secrets that `live` holds from an earlier run. A source that it no longer has may have held some.
    pub fn old_secrets(&self, live: &Live) -> Vec<String> {
        secrecy::taken_values(live, |source| {
            let known =
                mutation::candidates(source, &live.reference).into_iter().find_map(|one| self.sources.get(&one));
            known.is_none_or(Applied::may_hold_secrets)
        })
    }
}
