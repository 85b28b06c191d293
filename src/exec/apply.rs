//! Carries out the decision on one object of the input.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures::FutureExt;

use super::{Awaited, Execution, Waiter, waiter::Unmet};
use crate::{
    Outcome,
    cluster::Class,
    object::{Live, Lookup, Target},
    observe::rehearsal::check_recreation,
    plan::{
        Applied, Blocked, Change, Id, Setback, State, Step, Upstream,
        apply::{
            decide::{self, Prelude},
            outcome,
            reaction::{self, Next, Written},
            recreation::Recreation,
        },
    },
};

/// How long a stopped run still waits for an object that it has deleted in order to create it again.
const OWED_PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn apply(x: &Execution<'_>, id: Id, planned: &Step, upstream: Result<Upstream, Blocked>) -> State {
    let mut step = Cow::Borrowed(planned);
    let ended = match &upstream {
        Ok(upstream)
            if planned.change().is_some() || decide::prelude(planned, upstream, &x.plan.rules) != Prelude::Nothing =>
        {
            let mut is_deleted = false;
            let sent = send(x, id, &mut step, upstream, &mut is_deleted).boxed().await;
            x.journal().note_end(id, sent.as_ref().ok().and_then(Option::as_ref), is_deleted);
            match if is_deleted { outcome::after_deletion(&step, sent) } else { sent } {
                Ok(Some(applied)) => outcome::applied(x.plan, &step, planned.seen.alive(), applied),
                Ok(None) => outcome::unsent(&step, None),
                Err(setback) => {
                    outcome::set_back(&step, outcome::after_replacement(planned, &x.journal().news, setback))
                }
            }
        }
        _ => outcome::unsent(planned, upstream.as_ref().err()),
    };
    if let Some(result) = ended.result {
        if planned.is_applied() && matches!(result.outcome, Outcome::Skipped | Outcome::Failed) {
            x.journal().news.note_skipped(id, step.into_owned());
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
) -> Result<Option<Applied>, Setback> {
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
    while let Some(change) = step.change() {
        let answer = if rules.is_dry() && !reaction::can_be_rehearsed(change, upstream) {
            Ok(Written::Unchecked)
        } else {
            if let Some(old) = &change.predecessor {
                await_predecessor(x.waiter, old).boxed().await?;
            }
            x.journal().note_sending(id, change);
            x.writer.apply(change, step.is_read_back).await
        };
        let mut found = None;
        let seen = match reaction::react(change, answer, upstream, rules) {
            Next::Done(applied) => return Ok(Some(*applied)),
            Next::GiveUp(setback) => return Err(setback),
            Next::LookAgain => look(x, step).await?,
            Next::Clear(leftovers) => {
                found = Some(leftovers);
                step.seen.clone()
            }
            Next::Continue(live) => Lookup::Present(live),
            Next::Retry(pause) => x.cluster.pause(pause).await.map(|()| step.seen.clone())?,
            Next::Recreate(recreation) => match recreate(x, change, recreation, is_deleted).boxed().await? {
                Some(applied) => return Ok(Some(applied)),
                None => look(x, step).await?,
            },
        };
        *step = Cow::Owned(decide::again(x.plan, step, seen, upstream, change.attempts + 1, found));
    }
    Ok(None)
}

async fn look(x: &Execution<'_>, step: &Step) -> Result<Lookup, Setback> {
    let resource = step.desired.resource.as_ref().ok_or_else(Change::no_kind)?;
    Ok(Ok(x.cluster.get(&Target::new(resource, &step.desired.reference), Class::Read).await?).into())
}

async fn await_predecessor(waiter: &Waiter, old: &Live) -> Result<(), Setback> {
    waiter.gone(old, waiter.deadline()).await.map_err(|unmet| match unmet {
        Unmet::Stopped => Setback::Stopped,
        Unmet::Failed(why) | Unmet::TimedOut(why) => {
            Setback::failed(format!("the old object is not gone: {why}; run again once it is, or raise `timeout`"))
        }
    })
}

/// `None` if the object changed meanwhile, and must be looked at again.
async fn recreate(
    x: &Execution<'_>,
    change: &Change,
    recreation: &Recreation,
    is_deleted: &mut bool,
) -> Result<Option<Applied>, Setback> {
    let options =
        recreation.approve(check_recreation(x.cluster, x.catalog, change, recreation, &x.plan.rules).await, x.plan)?;
    let lingering = match x.writer.delete_to_recreate(&recreation.deletion, options).await {
        Err(failure) if failure.is_stale() => return Ok(None),
        Err(failure) if failure.code().is_none_or(|code| code >= 500) => {
            return Err(Setback::of(&failure, |failure| {
                format!("it may have been deleted to be recreated, and was not created: {}", failure.explain())
            }));
        }
        deleted => deleted?,
    };
    *is_deleted = true;
    // From here the create is owed, even if the run is stopped.
    if let Some(lingering) = lingering {
        let waiter = Waiter::plain(&x.cluster.unstoppable(), x.plan.rules.options.timeout);
        let patience = async {
            x.cluster.stop().cancelled().await;
            tokio::time::sleep(OWED_PATIENCE).await;
            Err(Unmet::TimedOut(lingering.why_terminating()))
        };
        let gone = tokio::select! {
            gone = waiter.gone(&lingering, x.waiter.deadline()) => gone,
            late = patience => late,
        };
        if let Err(Unmet::Failed(why) | Unmet::TimedOut(why)) = gone {
            return Err(Setback::failed(format!("the old object is still {why}; run again to create it")));
        }
    }
    match x.writer.create_again(change, recreation).await {
        Ok(created) => Ok(Some(reaction::recreated(change, created))),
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
        Err(unmet) => {
            x.journal().laggards.push((live.clone(), unmet));
            State::NotReady
        }
    }
}
