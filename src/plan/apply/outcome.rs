//! How the operation on an object of the input ends: its result, and the state that it passes on.

use std::sync::Arc;

use super::{Decision, Step, ownership};
use crate::{
    model::{Guard, OptionNames},
    object::{Live, listed},
    options::DryRun,
    plan::{
        Plan,
        progress::{Applied, Blocked, State, WriteFailure},
        prune::review::ExecutionState,
    },
    report::{ObjectResult, Outcome},
    spec::keys,
};

pub(crate) struct Ended {
    pub state: State,
    pub result: Option<ObjectResult>,
}

/// The end of a step that sends nothing, whether by its decision or because it is `blocked`.
pub(crate) fn unsent(step: &Step, blocked: Option<&Blocked>, names: &OptionNames) -> Ended {
    match (&step.decision, blocked) {
        (Decision::Ignore, _) => Ended { state: as_it_is(step, Outcome::Skipped, &[]), result: None },
        (Decision::Leave(write_failure), _) => not_written(step, write_failure.clone()),
        (Decision::Refuse(claim), _) => {
            let (cause, next_step) = ownership::refusal(claim.as_ref(), names);
            let why = format!("it {cause}, so the run would write nothing; {next_step}");
            let result = ObjectResult { guard: Some(Guard::Adopt), ..result(step, Outcome::Failed).because(why) };
            Ended { state: State::Failed, result: Some(result) }
        }
        // The reply to the last write of an undo may have been lost.
        (Decision::Unchanged(..), _) if step.desired.undoes.as_ref().is_some_and(|written| written.reply.is_some()) => {
            Ended { state: as_it_is(step, Outcome::Configured, &[]), result: Some(result(step, Outcome::Configured)) }
        }
        (Decision::Unchanged(secrets, _), _) => {
            let has_failed = matches!(blocked, Some(Blocked::Failed(_)));
            let state = if has_failed { State::Failed } else { as_it_is(step, Outcome::Unchanged, secrets) };
            Ended { state, result: Some(result(step, Outcome::Unchanged)) }
        }
        (Decision::Apply(_), Some(Blocked::Missing(why))) => not_written(step, WriteFailure::Skipped(why.clone())),
        (Decision::Apply(_), Some(Blocked::Failed(why) | Blocked::Held(why))) => {
            Ended { state: State::Failed, result: Some(result(step, Outcome::Skipped).because(why)) }
        }
        (Decision::Apply(_), None) => not_written(step, WriteFailure::Stopped),
    }
}

pub(crate) fn not_written(step: &Step, write_failure: WriteFailure) -> Ended {
    match write_failure {
        WriteFailure::Skipped(why) => Ended {
            state: as_it_is(step, Outcome::Skipped, &[]),
            result: Some(result(step, Outcome::Skipped).because(why)),
        },
        WriteFailure::Failed(why, status) => Ended {
            state: State::Failed,
            result: Some(ObjectResult { status, ..result(step, Outcome::Failed).because(why) }),
        },
        WriteFailure::Stopped => Ended { state: State::Failed, result: None },
    }
}

/// What to make of how a step was `sent` after this run had deleted its object, which must never go unsaid.
pub(crate) fn after_deletion(
    step: &Step,
    sent: Result<Option<Applied>, WriteFailure>,
) -> Result<Option<Applied>, WriteFailure> {
    let write_failure = match (sent, &step.decision) {
        (Ok(Some(applied)), _) => return Ok(Some(Applied { outcome: Outcome::Recreated, ..applied })),
        (Err(write_failure), _) => write_failure,
        (Ok(None), Decision::Leave(write_failure)) => write_failure.clone(),
        (Ok(None), _) => WriteFailure::Stopped,
    };
    let (why, status) = match write_failure {
        WriteFailure::Failed(why, status) => (why, status),
        WriteFailure::Skipped(why) => (why, None),
        WriteFailure::Stopped => ("the run was stopped; run again to create it".into(), None),
    };
    Err(WriteFailure::Failed(format!("it was deleted, but could not be created again: {why}"), status))
}

/// Says which stale members are gone, if the object that was to replace them has failed.
pub(crate) fn after_replacement(step: &Step, progress: &ExecutionState, write_failure: WriteFailure) -> WriteFailure {
    let replaced = step
        .patch()
        .iter()
        .flat_map(|patch| &patch.replaces)
        .filter(|old| progress.has_deleted(old))
        .map(|old| old.short())
        .collect::<Vec<_>>();
    let gone = format!("{} was deleted to make way for it", listed(&replaced));
    match write_failure {
        _ if replaced.is_empty() => write_failure,
        WriteFailure::Failed(why, status) => {
            WriteFailure::Failed(format!("{gone}, but it was not applied: {why}"), status)
        }
        WriteFailure::Skipped(why) => WriteFailure::failed(format!("{gone}, but it was not applied: {why}")),
        WriteFailure::Stopped => {
            WriteFailure::failed(format!("{gone}, and the run was stopped; run again to apply it"))
        }
    }
}

/// In a diff, `result` with the edits by hand that the decision on `step` has met.
pub(crate) fn with_hand_edits(plan: &Plan, step: &Step, result: ObjectResult) -> ObjectResult {
    let edits = step.hand_edits().iter().filter(|_| plan.rules.diffs);
    ObjectResult { hand_edits: edits.map(|edit| edit.report()).collect(), ..result }
}

/// `before` is the object as the plan saw it.
pub(crate) fn applied(plan: &Plan, step: &Step, before: Option<&Arc<Live>>, applied: Applied) -> Ended {
    let (mut result, desired) = (result(step, applied.outcome), &step.desired);
    result.not_validated = !applied.validated && plan.rules.options.dry_run == DryRun::Server;
    result.detail = step.patch().and_then(|patch| patch.ownership.claim()).map(|claim| format!("from {claim}"));
    if let Some(kept) = step.patch().and_then(|patch| patch.restoration.as_ref()).filter(|it| !it.kept.is_empty()) {
        result.detail = Some(format!("but for {}, which somebody has changed since", listed(&kept.kept)));
    }
    if let Some(differ) = plan.basis.differ.as_ref().filter(|_| applied.outcome.is_change()) {
        let before = before.map(Arc::as_ref);
        result.diff = Some(differ.diff(&desired.reference, desired.resource.as_deref(), before, applied.content()));
    }
    Ended { state: State::There(Box::new(applied)), result: Some(result) }
}

/// The object to wait for, now that its apply has ended. Some exemptions show only then.
pub(crate) fn awaited<'a>(step: &Step, applied: &'a Applied) -> Option<&'a Arc<Live>> {
    let is_left_out = applied.outcome == Outcome::Skipped && !step.desired.is_create_only();
    applied.live.as_ref().filter(|live| !is_left_out && !live.is_marked(keys::SKIP_WAITING, "true"))
}

fn as_it_is(step: &Step, outcome: Outcome, secrets: &[String]) -> State {
    match step.seen.alive() {
        Some(live) => {
            State::There(Box::new(Applied { secrets: secrets.to_vec(), ..Applied::new(outcome, Some(live.clone())) }))
        }
        None => State::Missing,
    }
}

fn result(step: &Step, outcome: Outcome) -> ObjectResult {
    let (origin, hook) = (Some(step.desired.origin.clone()), step.desired.trigger.map(|trigger| trigger.name));
    ObjectResult { origin, hook, ..ObjectResult::new(step.position, &step.desired.reference, outcome) }
}
