//! Deletes the object of a hook.

use super::{execution::Execution, rollout::WaitError};
use crate::{
    cluster::Class,
    model::{ATTEMPTS, HookRun, WriteFailure},
    object::Target,
    options::DeletionOptions,
    plan::hooks,
    schedule::{
        operation::Due,
        outcome,
        progress::{self, State},
    },
};

pub(super) async fn delete(x: &Execution<'_>, run: &HookRun, due: Due) -> State {
    let desired = &run.step.desired;
    let Some(resource) = desired.resource.as_ref().filter(|_| progress::is_due(run, due, &x.journal().states)) else {
        return State::Done;
    };
    match delete_and_wait(x, run, due, &Target::new(resource, &desired.reference)).await {
        Ok(()) => State::Done,
        Err(WriteFailure::Stopped) => State::Failed,
        Err(WriteFailure::Failed(why, _) | WriteFailure::Skipped(why)) => {
            x.cluster.recorder().error(format!("cannot delete the hook {}: {why}", desired.reference));
            State::Failed
        }
    }
}

async fn delete_and_wait(x: &Execution<'_>, run: &HookRun, due: Due, target: &Target) -> Result<(), WriteFailure> {
    for _ in 0..ATTEMPTS {
        let mut live = match x.cluster.get(target, Class::Read).await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(()),
            // Its CRD is among the writes that were not stored.
            Err(failure) if failure.is_not_found() && x.writer.is_dry_run() => return Ok(()),
            Err(failure) => return Err(failure.into()),
        };
        if !live.is_terminating() {
            let deletion = match (hooks::deletion(run, &live, &x.changes.intent), due) {
                (Ok(Some(deletion)), _) => deletion,
                (Err(why), Due::First) => return Err(WriteFailure::failed(why)),
                (Err(why), _) => {
                    x.cluster.recorder().warn(format!("the hook {} is not deleted: {why}", live.reference));
                    return Ok(());
                }
                (Ok(None), _) => return Ok(()),
            };
            // The object was read just now, so it may be one that a run which broke the lock has made.
            x.writer.doubt_lock();
            let lingering = match x.writer.delete(&deletion, DeletionOptions::default()).await {
                Err(failure) if failure.is_stale() => continue,
                deleted => deleted.map_err(|failure| outcome::not_removed(&failure))?,
            };
            x.journal().note_hook_deleted(&live);
            let Some(lingering) = lingering else { return Ok(()) };
            live = lingering;
        }
        return x.gone(&live).await.map_err(|error| match error {
            WaitError::Stopped => WriteFailure::Stopped,
            WaitError::Failed(why) | WaitError::TimedOut(why) => {
                WriteFailure::failed(format!("{why}; run again once it is gone"))
            }
        });
    }
    Err(WriteFailure::changes_too_fast("removed"))
}
