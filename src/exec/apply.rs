//! Carries out the decision on one object of the input.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::FutureExt;

use super::{
    Execution,
    rollout::Awaited,
    waiter::{WaitError, Waiter},
};
use crate::{
    cluster::Class,
    model::Hint,
    object::{Live, Lookup, Target},
    observe::dry_run::check_recreation,
    plan::{
        Applied, Blocked, Id, Patch, State, Step, Upstream, WriteFailure,
        apply::{
            decide::{self, Prelude},
            outcome,
            reaction::{self, Next, Written},
            recreation::Recreation,
        },
    },
    report::Outcome,
};

/// How long a stopped run still waits for an object that it has deleted in order to create it again.
const WAIT_AFTER_STOP: Duration = Duration::from_secs(10);

pub(super) async fn apply(x: &Execution<'_>, id: Id, planned: &Step, upstream: Result<Upstream, Blocked>) -> State {
    let mut step = Cow::Borrowed(planned);
    let ended = match &upstream {
        Ok(upstream)
            if planned.patch().is_some() || decide::prelude(planned, upstream, &x.plan.rules) != Prelude::Nothing =>
        {
            let mut is_deleted = false;
            let sent = send(x, id, &mut step, upstream, &mut is_deleted).boxed().await;
            x.journal().note_end(id, sent.as_ref().ok().and_then(Option::as_ref), is_deleted);
            match if is_deleted { outcome::after_deletion(&step, sent) } else { sent } {
                Ok(Some(applied)) => outcome::applied(x.plan, &step, planned.seen.alive(), applied),
                Ok(None) => outcome::unsent(&step, None, &x.plan.rules.names),
                Err(write_failure) => outcome::not_written(
                    &step,
                    outcome::after_replacement(planned, &x.journal().progress, write_failure),
                ),
            }
        }
        _ => outcome::unsent(planned, upstream.as_ref().err(), &x.plan.rules.names),
    };
    if let Some(result) = ended.result {
        if planned.is_applied() && matches!(result.outcome, Outcome::Skipped | Outcome::Failed) {
            x.journal().progress.note_skipped(id, step.into_owned());
        }
        x.report(outcome::with_hand_edits(x.plan, planned, result));
    }
    ended.state
}

/// Sends `step`, which is replaced by each new decision on it. `None` if the last decision is to send nothing.
/// `is_deleted` is set once the old object has been deleted to be recreated.
async fn send(
    x: &Execution<'_>,
    id: Id,
    step: &mut Cow<'_, Step>,
    upstream: &Upstream,
    is_deleted: &mut bool,
) -> Result<Option<Applied>, WriteFailure> {
    let rules = &x.plan.rules;
    let seen = match decide::prelude(step, upstream, rules) {
        Prelude::Nothing => None,
        Prelude::Sources => Some(step.seen.clone()),
        Prelude::Emptied => Some(Lookup::Absent),
        Prelude::Object => Some(look(x, step).await?),
        Prelude::Kind => {
            let resource = x.late_kinds.wait(x.cluster, &step.desired, x.waiter.deadline()).await?;
            step.to_mut().desired = Arc::new(step.desired.resolved(resource, &rules.namespace));
            Some(step.seen.clone())
        }
    };
    if let Some(seen) = seen {
        *step = Cow::Owned(decide::again(x.plan, step, seen, upstream, 0, None));
    }
    while let Some(patch) = step.patch() {
        let answer = if rules.is_dry() && !reaction::server_can_check(patch, upstream) {
            Ok(Written::Unchecked)
        } else {
            if let Some(old) = &patch.predecessor {
                await_predecessor(x.waiter, old).boxed().await?;
            }
            x.journal().note_sending(id, patch);
            x.writer.apply(patch, step.is_read_back).await
        };
        let mut found = None;
        let seen = match reaction::react(patch, answer, upstream, rules) {
            Next::Done(applied) => return Ok(Some(*applied)),
            Next::GiveUp(write_failure) => return Err(write_failure),
            Next::LookAgain => look(x, step).await?,
            Next::Clear(leftovers) => {
                found = Some(leftovers);
                step.seen.clone()
            }
            Next::Continue(live) => Lookup::Present(live),
            Next::Retry(pause) => x.cluster.pause(pause).await.map(|()| step.seen.clone())?,
            Next::Recreate(recreation) => match recreate(x, patch, recreation, is_deleted).boxed().await? {
                Some(applied) => return Ok(Some(applied)),
                None => look(x, step).await?,
            },
        };
        *step = Cow::Owned(decide::again(x.plan, step, seen, upstream, patch.attempts + 1, found));
    }
    Ok(None)
}

async fn look(x: &Execution<'_>, step: &Step) -> Result<Lookup, WriteFailure> {
    let resource = step.desired.resource.as_ref().ok_or_else(Patch::no_kind)?;
    Ok(Ok(x.cluster.get(&Target::new(resource, &step.desired.reference), Class::Read).await?).into())
}

async fn await_predecessor(waiter: &Waiter, old: &Live) -> Result<(), WriteFailure> {
    waiter.gone(old, waiter.deadline()).await.map_err(|error| match error {
        WaitError::Stopped => WriteFailure::Stopped,
        WaitError::Failed(why) | WaitError::TimedOut(why) => WriteFailure::failed(format!(
            "the old object is not gone: {why}; run again once it is, or raise {timeout}",
            timeout = waiter.names().of(Hint::Timeout)
        )),
    })
}

/// `None` if the object changed meanwhile, and must be looked at again.
async fn recreate(
    x: &Execution<'_>,
    patch: &Patch,
    recreation: &Recreation,
    is_deleted: &mut bool,
) -> Result<Option<Applied>, WriteFailure> {
    let options =
        recreation.approve(check_recreation(x.cluster, x.catalog, patch, recreation, &x.plan.rules).await, x.plan)?;
    let lingering = match x.writer.delete_to_recreate(&recreation.deletion, options).await {
        Err(failure) if failure.is_stale() => return Ok(None),
        Err(failure) if failure.code().is_none_or(|code| code >= 500) => {
            return Err(WriteFailure::of(&failure, |failure| {
                format!("it may have been deleted to be recreated, and was not created: {}", failure.explain())
            }));
        }
        deleted => deleted?,
    };
    *is_deleted = true;
    // From here the create is owed, even if the run is stopped.
    if let Some(lingering) = lingering {
        let waiter = Waiter::plain(&x.cluster.unstoppable(), x.plan.rules.options.timeout);
        let policy = async {
            x.cluster.stop().cancelled().await;
            tokio::time::sleep(WAIT_AFTER_STOP).await;
            Err(WaitError::TimedOut(lingering.why_terminating()))
        };
        let gone = tokio::select! {
            gone = waiter.gone(&lingering, x.waiter.deadline()) => gone,
            late = policy => late,
        };
        if let Err(WaitError::Failed(why) | WaitError::TimedOut(why)) = gone {
            return Err(WriteFailure::failed(format!("the old object is still {why}; run again to create it")));
        }
    }
    match x.writer.create_again(patch, recreation).await {
        Ok(created) => Ok(Some(reaction::recreated(patch, created))),
        Err(failure) if failure.is_stale() => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

/// Passes on the state of the operation `of`, once its object is ready.
pub(super) async fn await_ready(x: &Execution<'_>, of: Id) -> State {
    let state = x.journal().states[of].clone();
    let (State::There(applied), Some(step)) = (&state, x.plan.step(of)) else { return state };
    let Some(live) = outcome::awaited(step, applied) else { return state };
    let awaited = Awaited {
        live: live.clone(),
        secrets: applied.secrets.clone(),
        is_changed: applied.outcome.is_change(),
        may_recover: x.plan.needs_lock && !applied.outcome.is_change(),
        is_hook: step.desired.hook.is_some(),
    };
    match x.waiter.ready(&awaited).await {
        Ok(ready) => State::There(Box::new(Applied { live: Some(ready), ..Applied::clone(applied) })),
        Err(error) => {
            x.journal().not_ready.push((live.clone(), error));
            State::NotReady
        }
    }
}
