//! Words the refusal of a run, with all that stands in its way.

use std::collections::BTreeSet;

use crate::{
    manifest::Problem,
    model::{ChangeSet, Stale, Step, Verdict, WriteFailure},
    object::{counted, listed},
    options::Guard,
    report::{Error, ErrorKind, ObjectResult, Recorder},
    schedule::outcome,
};

/// The stale members that a guard refuses. A set that ends is not refused for those: its schedule reports them.
fn refused(changes: &ChangeSet) -> impl Iterator<Item = (&Stale, Guard)> {
    changes.stale.iter().filter_map(|stale| match &stale.verdict {
        Verdict::Refuse(reason) if !changes.parent.ends_set() => Some((stale, reason.guard)),
        _ => None,
    })
}

/// The error, if `changes` have `violations` or a refused member.
pub(super) fn of(changes: &ChangeSet, violations: Vec<Problem>) -> Option<Error> {
    let guards = violations.iter().filter_map(|problem| problem.guard).chain(refused(changes).map(|(_, guard)| guard));
    let guards = BTreeSet::from_iter(guards.map(|guard| guard.to_string()));
    let noun = if guards.len() == 1 { "guard" } else { "guards" };
    let message = format!("the run is refused by the {noun} {}; nothing was written", listed(&guards));
    (!guards.is_empty())
        .then(|| Error::with_problems(ErrorKind::Refused, violations).restated(ErrorKind::Refused, message))
}

/// Refuses a real run if anything stands in its way, with a result for each refused member and each of the `failures`
/// of its preflight.
pub(super) fn report(
    recorder: &Recorder,
    changes: &ChangeSet,
    violations: Vec<Problem>,
    failures: Vec<(&Step, WriteFailure)>,
) -> Result<(), Error> {
    let by_preflight = (!failures.is_empty()).then(|| of_preflight(failures.len()));
    let failed = failures.into_iter().filter_map(|(step, failure)| outcome::not_written(step, failure).0);
    for (position, result) in failed.chain(refused(changes).map(|(stale, _)| outcome::of_stale(0, stale))).enumerate() {
        recorder.result(ObjectResult { position, ..result });
    }
    of(changes, violations).or(by_preflight).map_or(Ok(()), Err)
}

pub(super) fn of_preflight(failures: usize) -> Error {
    Error::refused(format!("preflight found {}; nothing was written", counted(failures, "failure")))
}
