//! The deletion of a hook's object: before it runs again, or by its policy once it has ended.

use std::sync::Arc;

use crate::{
    object::{Live, Target},
    plan::{
        input::Desired,
        operation::Id,
        progress::State,
        prune::guards::Deletion,
        rules::{Goal, Rules},
    },
    report::Outcome,
    spec::keep_key,
};

pub(crate) struct HookDeletion {
    pub desired: Arc<Desired>,
    pub due: Due,
}

#[derive(Clone, Copy)]
pub(crate) enum Due {
    /// The hook is about to run.
    First,
    /// It depends on how the hook's apply, and the last of its operations, have ended.
    Afterwards { applied: Id, ended: Id, on_success: bool, on_failure: bool },
}

/// Whether the object is updated in place and never deleted, whatever its policy says. `live` is what has its name.
pub(super) fn is_precious(desired: &Desired, live: Option<&Live>, rules: &Rules) -> bool {
    let kind = &desired.reference.group_kind;
    let is_kept = !kind.runs_once() && live.is_some_and(|live| keep_key(live).is_some());
    // A set cannot end while the hooks of its deletion are there.
    kind.is_container() || (rules.goal == Goal::Apply && (kind.holds_data() || is_kept))
}

impl HookDeletion {
    /// The object to look at, if the operations so far have ended so that it is to go.
    pub fn target(&self, states: &[State]) -> Option<Target> {
        let is_due = match self.due {
            Due::First => true,
            Due::Afterwards { applied, ended, on_success, on_failure } => match (&states[applied], &states[ended]) {
                (State::There(applied), _) if applied.outcome == Outcome::Skipped => false,
                (State::There(_), State::There(_)) => on_success,
                (State::There(_), _) => on_failure,
                _ => false,
            },
        };
        Some(Target::new(self.desired.resource.as_ref().filter(|_| is_due)?, &self.desired.reference))
    }

    /// What to do with `live`, which has the hook's name now. An error says why the hook cannot run.
    pub fn judge(&self, live: &Arc<Live>, rules: &Rules) -> Result<Option<Deletion>, String> {
        if is_precious(&self.desired, Some(live), rules) {
            return Ok(None);
        }
        match (Deletion::of_hook(live, &self.desired, rules), self.due) {
            (None, Due::First) => Err("it is no longer this set's to delete; delete it, or rename the hook".into()),
            (deletion, _) => Ok(deletion),
        }
    }
}
