//! What a change set may do: limits, protection and consent. A rule here refuses a change set or takes changes out of
//! it, and never adds one.

pub(crate) mod approval;
mod comparison;
pub(crate) mod input;
mod limit;
pub(crate) mod protect;

use crate::{
    model::{ChangeSet, Reason},
    options::Policy,
};

/// Why `changes` must not be made, if so. Otherwise each apply that may turn out to need a recreation keeps that branch
/// only if `policy` has room for it.
pub(crate) fn enforce(changes: &mut ChangeSet, policy: &Policy) -> Option<Reason> {
    limit::spare_if_owners_are_unknown(changes, policy);
    let violation = input::only_hooks(changes, policy)
        .or_else(|| protect::violation(changes))
        .or_else(|| limit::violation(changes, policy));
    protect::forbid_recreations(changes);
    limit::ration_recreations(changes, policy);
    violation
}
