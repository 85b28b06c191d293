//! Deletes the object of a hook.

use super::{Execution, waiter::Unmet};
use crate::{
    DeletionOptions,
    cluster::Class,
    object::Target,
    plan::{
        Setback, State,
        apply::decide::ATTEMPTS,
        hooks::{Clearing, Due},
        prune::review,
    },
};

pub(super) async fn clear(x: &Execution<'_>, clearing: &Clearing) -> State {
    let Some(target) = clearing.target(&x.journal().states) else { return State::Done };
    // In a dry run, only what was there before it exists.
    if x.plan.rules.is_dry() && !matches!(clearing.due, Due::First) {
        return State::Done;
    }
    match delete(x, clearing, &target).await {
        Ok(()) => State::Done,
        Err(Setback::Stopped) => State::Failed,
        Err(Setback::Failed(why, _) | Setback::Skipped(why)) => {
            x.cluster.recorder().error(format!("cannot delete the hook {}: {why}", target.object));
            State::Failed
        }
    }
}

async fn delete(x: &Execution<'_>, clearing: &Clearing, target: &Target) -> Result<(), Setback> {
    for _ in 0..ATTEMPTS {
        let mut live = match x.cluster.get(target, Class::Read).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(()),
            // Its CRD is among the writes that were not made.
            Err(failure) if failure.is_not_found() && x.plan.rules.is_dry() => return Ok(()),
            Err(failure) => return Err(failure.into()),
        };
        if !live.is_terminating() {
            let Some(deletion) = clearing.judge(&live, &x.plan.rules).map_err(Setback::failed)? else { return Ok(()) };
            let lingering = match x.writer.delete(&deletion, DeletionOptions::default()).await {
                Err(failure) if failure.is_stale() => continue,
                deleted => deleted.map_err(|failure| review::setback(&failure))?,
            };
            x.journal().note_cleared(&live);
            let Some(lingering) = lingering else { return Ok(()) };
            live = lingering;
        }
        if x.plan.rules.is_dry() {
            return Ok(());
        }
        return x.waiter.gone(&live, x.waiter.deadline()).await.map_err(|unmet| match unmet {
            Unmet::Stopped => Setback::Stopped,
            Unmet::Failed(why) | Unmet::TimedOut(why) => Setback::failed(format!("{why}; run again once it is gone")),
        });
    }
    Err(Setback::failed("it changes too fast to be removed; stop what writes to it, and run again"))
}
