//! Deletes the object of a hook.

use super::{Execution, waiter::WaitError};
use crate::{
    cluster::Class,
    object::Target,
    options::DeletionOptions,
    plan::{
        State, WriteFailure,
        apply::decide::ATTEMPTS,
        hooks::{Due, HookDeletion},
        prune::review,
    },
};

pub(super) async fn clear(x: &Execution<'_>, deletion: &HookDeletion) -> State {
    let Some(target) = deletion.target(&x.journal().states) else { return State::Done };
    // In a dry run, only what was there before it exists.
    if x.plan.rules.is_dry() && !matches!(deletion.due, Due::First) {
        return State::Done;
    }
    match delete(x, deletion, &target).await {
        Ok(()) => State::Done,
        Err(WriteFailure::Stopped) => State::Failed,
        Err(WriteFailure::Failed(why, _) | WriteFailure::Skipped(why)) => {
            x.cluster.recorder().error(format!("cannot delete the hook {}: {why}", target.object));
            State::Failed
        }
    }
}

async fn delete(x: &Execution<'_>, deletion: &HookDeletion, target: &Target) -> Result<(), WriteFailure> {
    for _ in 0..ATTEMPTS {
        let mut live = match x.cluster.get(target, Class::Read).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(()),
            // Its CRD is among the writes that were not made.
            Err(failure) if failure.is_not_found() && x.plan.rules.is_dry() => return Ok(()),
            Err(failure) => return Err(failure.into()),
        };
        if !live.is_terminating() {
            let Some(deletion) = deletion.judge(&live, &x.plan.rules).map_err(WriteFailure::failed)? else {
                return Ok(());
            };
            let lingering = match x.writer.delete(&deletion, DeletionOptions::default()).await {
                Err(failure) if failure.is_stale() => continue,
                deleted => deleted.map_err(|failure| review::write_failure(&failure))?,
            };
            x.journal().note_cleared(&live);
            let Some(lingering) = lingering else { return Ok(()) };
            live = lingering;
        }
        if x.plan.rules.is_dry() {
            return Ok(());
        }
        return x.waiter.gone(&live, x.waiter.deadline()).await.map_err(|error| match error {
            WaitError::Stopped => WriteFailure::Stopped,
            WaitError::Failed(why) | WaitError::TimedOut(why) => {
                WriteFailure::failed(format!("{why}; run again once it is gone"))
            }
        });
    }
    Err(WriteFailure::failed("it changes too fast to be removed; stop what writes to it, and run again"))
}
