//! What a change set may do: limits, protection and consent. A rule here refuses a change set or takes changes out of
//! it, and never adds one.

mod adopt;
pub(crate) mod approval;
mod comparison;
mod data;
mod input;
mod limit;
mod mass;
pub(crate) mod preflight;
pub(crate) mod protect;

use crate::{
    manifest::Problem,
    model::{Change, ChangeSet, Decision, Intent, Step, Verdict},
    options::Policy,
};

/// Every rule that `changes` break. A rule that the caller has lifted leaves a warning in them instead.
///
/// Each apply that may turn out to need a recreation keeps that branch only if `policy` allows it and has room for it.
pub(crate) fn enforce(changes: &mut ChangeSet, policy: &Policy) -> Vec<Problem> {
    limit::spare_if_owners_are_unknown(changes, policy);
    let mut violations = Vec::new();
    for (violation, is_lifted) in broken_rules(changes, policy) {
        match is_lifted {
            true => changes.warnings.push(format!("{} (lifted): {}", violation.origin, violation.cause)),
            false => violations.push(violation),
        }
    }
    data::forbid_recreations(changes);
    protect::forbid_recreations(changes);
    limit::ration_recreations(changes, policy);
    violations
}

/// Each with whether the caller has lifted it.
fn broken_rules(changes: &ChangeSet, policy: &Policy) -> Vec<(Problem, bool)> {
    let mut firm = input::foreign_objects(changes);
    firm.extend(changes.takeover.problems.iter().cloned());
    firm.extend(input::only_hooks(changes, policy));
    firm.extend(input::idle_skips(changes));
    firm.extend(protect::violation(changes));
    firm.extend(limit::violation(changes, policy));
    let firm = firm.into_iter().map(|violation| (violation, false));
    let mut broken = Vec::from_iter(firm.chain(adopt::violations(changes)).chain(data::violations(changes)));
    if !policy.is_size_reviewed && !changes.parent.ends_set() {
        broken.extend(input::gaps(changes, policy).into_iter().chain(mass::violation(changes, policy)).map(|it| {
            let is_lifted = it.guard.is_some_and(|guard| changes.intent.options.lifts_all(guard));
            (it, is_lifted)
        }));
    }
    broken
}

/// Whether `changes`, whose prune is not fully judged yet, look as if they will be refused.
pub(crate) fn foresees_refusal(changes: &ChangeSet, policy: &Policy) -> bool {
    changes.stale.iter().any(|stale| matches!(stale.verdict, Verdict::Refuse(_)))
        || changes.steps.iter().any(|step| matches!(step.decision, Decision::Refuse(_)))
        || broken_rules(changes, policy).iter().any(|(_, is_lifted)| !is_lifted)
}

/// Fails `step`, a new decision during the run, if it goes beyond what was approved or allowed.
pub(crate) fn hold(step: &mut Step, intent: &Intent) {
    approval::hold_step(step, intent);
    if let Some((violation, false)) = adopt::violation(step, Change::of_step(step), intent) {
        step.decision = Decision::fail(format!("{}; {}", violation.cause, violation.next_step));
    }
}
