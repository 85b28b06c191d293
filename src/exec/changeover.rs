//! Carries out a change of the members' field manager.

use std::sync::Arc;

use super::execution::Execution;
use crate::{
    model::{ATTEMPTS, WriteFailure},
    object::{Live, listed},
    observe::{self, kinds::reread},
    plan::changeover::{self, Changeover},
    report::Error,
    schedule::progress::State,
    spec::Hints,
};

pub(super) async fn change_over(x: &Execution<'_>, direction: Changeover, wide: &Hints) -> Result<State, Error> {
    let (set, hints) = (&x.changes.intent.set, x.journal().hints_or(wide));
    let found = observe::hints::members(x.cluster, x.catalog, set, &hints).await?;
    let objects = Vec::from_iter(found.objects.iter().chain(&x.changes.snapshot.parent));
    let results = x.cluster.each(objects.len(), |index| rename(x, objects[index])).await;
    x.cluster.check_stopped()?;

    let unread = found.unread.iter().filter(|unread| unread.fails_a_run());
    let (mut now, mut problems) = (Vec::new(), Vec::from_iter(unread.map(ToString::to_string)));
    for (object, result) in objects.iter().map(|live| &live.reference).zip(results) {
        match result {
            Ok(live) => now.extend(live),
            Err(WriteFailure::Failed(why, _) | WriteFailure::Skipped(why)) => problems.push(format!("{object}: {why}")),
            Err(WriteFailure::Stopped) => return Ok(State::Failed),
        }
    }
    if !problems.is_empty() {
        let message = format!("not every member has the field manager {} yet: {}", set.manager, listed(problems));
        if direction == Changeover::Back {
            x.cluster.recorder().error(format!("{message}; run again before kubectl does"));
            return Ok(State::Failed);
        }
        x.cluster.recorder().warn(format!("{message}; the next run that writes tries again"));
    } else if let Some(record) = direction.record(&now, x.changes) {
        x.writer.write_record(&record.with(hints)).await?;
    }
    Ok(State::Done)
}

/// Returns the object as it is afterwards, unless it is gone.
async fn rename(x: &Execution<'_>, listed: &Arc<Live>) -> Result<Option<Arc<Live>>, WriteFailure> {
    let mut live = listed.clone();
    for _ in 0..ATTEMPTS {
        let Some(metadata) = changeover::patch(&live, &x.changes.intent.set) else { return Ok(Some(live)) };
        match x.writer.rename_manager(&live, metadata).await {
            Err(failure) if failure.is_stale() || failure.is_not_found() => x.writer.doubt_lock(),
            written => return Ok(Some(written?)),
        }
        let Some(now) = reread(x.cluster, &live).await? else { return Ok(None) };
        live = now;
    }
    Err(WriteFailure::changes_too_fast("written"))
}
