//! Carries out the verdicts on stale members. One that has changed since it was listed is judged again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;

use super::{Execution, set::report};
use crate::{
    object::{Live, ObjectRef},
    observe::{contents::contents, kinds::reread, users::users},
    plan::{
        Blocked, Id, State, WriteFailure,
        apply::decide::ATTEMPTS,
        prune::{
            Removal, Stale,
            guards::Verdict,
            review::{self, Again},
        },
    },
    report::{Event, ObjectResult, Outcome},
    spec::keys,
};

/// A CRD with no instances goes in an instant, and waiting for that lets the hints be narrowed in the same run.
const CRD_MOMENT: Duration = Duration::from_secs(2);

/// How long a controller gets to begin deleting the pods that it no longer wants.
const CONTROLLER_LAG: Duration = Duration::from_secs(5);
const POD_POLL: Duration = Duration::from_millis(500);

pub(super) async fn await_unused(x: &Execution<'_>, config: &HashSet<ObjectRef>) -> State {
    let (recorder, started, deadline, mut awaited) = (x.cluster.recorder(), Instant::now(), x.waiter.deadline(), None);
    let spared = loop {
        let found = users(x.cluster, x.catalog, config).await;
        let spared = review::still_used(x.plan, &x.journal().progress, config, &found);
        let Some((pod, are_going)) = spared.pod.clone() else { break spared };
        if awaited.is_none() {
            let reason = "it uses configuration that is to be pruned".into();
            recorder.emit(Event::Waiting { set: None, object: awaited.insert(pod).clone(), reason });
        }
        let end = if are_going { deadline } else { deadline.min(started + CONTROLLER_LAG) };
        if Instant::now() >= end || x.cluster.pause(POD_POLL).await.is_err() {
            break spared;
        }
    };
    awaited.into_iter().for_each(|object| recorder.emit(Event::Waited { set: None, object }));
    x.journal().progress.note_spared(x.plan, spared);
    State::Done
}

pub(super) async fn review(x: &Execution<'_>, inspect: &[Id]) -> State {
    if !std::mem::take(&mut x.journal().progress.needs_review) && inspect.is_empty() {
        return State::Done;
    }
    let containers: Vec<_> = review::inspected(x.plan, inspect)
        .filter(|removal| x.journal().progress.latest(removal).is_deleted())
        .map(|removal| removal.stale.live.clone())
        .collect();
    let retired = review::retired_apis(x.plan, &x.journal().progress);
    let contents = contents(x.cluster, &containers, &retired).await;
    let progress = &mut x.journal().progress;
    let spared = review::review(x.plan, progress, inspect, &contents);
    progress.stale.extend(spared);
    State::Done
}

pub(super) async fn remove(x: &Execution<'_>, id: Id, removal: &Removal, blocked: Option<Blocked>) -> State {
    let mut stale = x.journal().progress.latest(removal).clone();
    let plain = |outcome| ObjectResult::about(removal.position, &removal.stale.live, outcome);
    match blocked {
        Some(Blocked::Held(obstacle)) if stale.is_deleted() => {
            stale.verdict = review::held_up(&obstacle);
            report(x, review::result(x.plan, removal.position, &stale));
            return State::Held(obstacle);
        }
        Some(Blocked::Failed(why) | Blocked::Missing(why)) => {
            report(x, plain(Outcome::Skipped).because(why));
            return State::Failed;
        }
        Some(Blocked::Held(_)) | None => {}
    }
    let (result, lingers) = match carry_out(x, removal.position, &mut stale).await {
        Ok(carried_out) => carried_out,
        Err(WriteFailure::Stopped) => return State::Failed,
        Err(WriteFailure::Skipped(why)) => (plain(Outcome::Skipped).because(why), None),
        Err(WriteFailure::Failed(why, status)) => {
            (ObjectResult { status, ..plain(Outcome::Failed).because(why) }, None)
        }
    };
    let result = review::naming_successor(removal, result);
    let mut journal = x.journal();
    journal.progress.note_removal(removal, stale, &result);
    if let Some(live) = lingers {
        journal.lingering.insert(id, (live, result));
        return State::Done;
    }
    drop(journal);
    report(x, result)
}

/// Returns the result, and the object if it is deleted and still there. `stale` is replaced by each new judgement.
async fn carry_out(
    x: &Execution<'_>,
    position: usize,
    stale: &mut Stale,
) -> Result<(ObjectResult, Option<Arc<Live>>), WriteFailure> {
    let mut last = WriteFailure::Stopped;
    for attempt in 0..ATTEMPTS {
        let written = match &stale.verdict {
            Verdict::Delete(deletion) => x.writer.delete(deletion, x.plan.rules.options.deletion).await,
            Verdict::Release(_) => x.writer.relabel(&stale.live, None, keys::LABEL_MANAGER).await.map(|()| None),
            Verdict::Terminating if attempt > 0 => {
                return Ok((ObjectResult::about(position, &stale.live, Outcome::Pruned), Some(stale.live.clone())));
            }
            Verdict::Terminating => Ok(Some(stale.live.clone())),
            _ => Ok(None),
        };
        last = match written {
            Ok(lingers) => return Ok((review::result(x.plan, position, stale), lingers)),
            Err(failure) if failure.is_stale() => {
                WriteFailure::failed("it changes too fast to be removed; stop what writes to it, and run again")
            }
            Err(failure) if failure.is_not_found() => review::write_failure(&failure),
            Err(failure) => return Err(review::write_failure(&failure)),
        };
        let now = reread(x.cluster, &stale.live).await.map_err(|failure| review::write_failure(&failure))?;
        match review::judge_again(stale, now, &x.plan.rules) {
            Again::Judged(judged) => *stale = judged,
            Again::Gone => return Ok((ObjectResult::about(position, &stale.live, Outcome::Pruned), None)),
            Again::Released => return Ok((review::result(x.plan, position, stale), None)),
        }
    }
    Err(last)
}

/// Reports the members that the operations `of` left lingering.
pub(super) async fn await_gone(x: &Execution<'_>, of: &[Id], wait: bool, blocked: Option<Blocked>) -> State {
    let lingering: Vec<_> = of.iter().filter_map(|id| x.journal().lingering.remove(id)).collect();
    let waits: Vec<_> = lingering
        .into_iter()
        .map(|(live, result)| await_one_gone(x, live, result, wait && blocked.is_none()))
        .collect();
    let obstacle = join_all(waits).await.into_iter().flatten().next();
    blocked.map(|blocked| blocked.state()).or(obstacle.map(State::Held)).unwrap_or(State::Done)
}

/// Reports one member, and returns its name if it should have gone and has not.
async fn await_one_gone(x: &Execution<'_>, live: Arc<Live>, result: ObjectResult, wait: bool) -> Option<String> {
    let is_awaited = review::is_awaited(&live, &x.plan.rules);
    let is_gone = if !is_awaited {
        false
    } else if wait {
        let gone = x.waiter.gone(&live, x.waiter.deadline()).await;
        gone.inspect_err(|error| x.waiter.report(&live, "gone", error)).is_ok()
    } else {
        let is_new_crd_deletion = live.reference.group_kind.is_crd() && result.outcome == Outcome::Pruned;
        is_new_crd_deletion && x.waiter.gone(&live, Instant::now() + CRD_MOMENT).await.is_ok()
    };
    report(x, if is_gone { ObjectResult { outcome: Outcome::Pruned, ..result } } else { still_there(&live, result) });
    (is_awaited && !is_gone).then(|| live.reference.short())
}

fn still_there(live: &Live, result: ObjectResult) -> ObjectResult {
    let why = live.why_terminating();
    if result.outcome == Outcome::Pruned {
        result.because(format!("still {why}"))
    } else {
        result.because(why.trim_start_matches("terminating").trim_start_matches(", "))
    }
}

pub(super) fn report_lingering(x: &Execution<'_>) {
    let lingering = std::mem::take(&mut x.journal().lingering);
    for (live, result) in lingering.into_values() {
        report(x, still_there(&live, result));
    }
}
