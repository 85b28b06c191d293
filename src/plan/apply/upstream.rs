//! What an apply can build on: the objects that it goes after, as they have turned out.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    model::{Decision, Patch, Step},
    object::{Live, ObjectRef},
    report::Outcome,
    spec::keys,
};

/// An object of the input that is in the cluster, or would be if its write were stored.
#[derive(Clone)]
pub(crate) struct Applied {
    pub outcome: Outcome,
    /// `None` if its write is not stored: it is still to come, or was only checked.
    pub live: Option<Arc<Live>>,
    /// If so, the object as it would be.
    pub foreseen: Option<Value>,
    /// The server could not check that, since it rests on another such write.
    pub is_unchecked: bool,
    /// The values that it took from Secrets.
    pub secrets: Vec<String>,
}

impl Applied {
    pub fn new(outcome: Outcome, live: Option<Arc<Live>>) -> Self {
        Self { outcome, live, foreseen: None, is_unchecked: false, secrets: Vec::new() }
    }

    /// An object that `step` leaves as it is, if it exists.
    pub fn untouched(step: &Step) -> Option<Self> {
        let (outcome, secrets) = match &step.decision {
            Decision::Unchanged(secrets, _) => (Outcome::Unchanged, secrets.clone()),
            _ => (Outcome::Skipped, Vec::new()),
        };
        Some(Self { secrets, ..Self::new(outcome, Some(step.seen.alive()?.clone())) })
    }

    /// As much as is certain of the object of `patch` before that is stored. What a dry run fills in is not: the real
    /// write gets another address and another uid.
    pub fn expected(patch: &Patch, outcome: Outcome, manager: &str) -> Self {
        let content =
            if outcome == Outcome::Recreated { patch.body.for_new_object().clone() } else { patch.expected(manager) };
        Self { foreseen: Some(content), secrets: patch.body.secrets.clone(), ..Self::new(outcome, None) }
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

#[derive(Default)]
pub(crate) struct Upstream {
    /// The objects that it declares a dependency on.
    pub sources: HashMap<ObjectRef, Applied>,
    /// Something that it needs is not stored yet, so a value that a source lacks is unknown, and no error.
    pub is_partial: bool,
    /// Its Namespace or CRD was created by this run, so nothing from before is left in it.
    pub container_is_new: bool,
    pub crd_changed: bool,
    /// A quota or a limit range has changed.
    pub limit_changed: bool,
    /// Old revisions can give way to it, if a quota is full.
    pub may_get_room: bool,
    /// A webhook or an admission policy has been taken away, which the server notices only after a moment.
    pub admission_changed: bool,
    pub any_is_new: bool,
}
