//! Rewrites a parent from what the scan found. It deletes nothing.

use std::sync::Arc;

use serde_json::json;

use super::{KeyChange, Repair, census::Census};
use crate::{
    DryRun, Engine, Error, Tooling,
    cluster::{Class, Target},
    object::{Live, ObjectRef},
    ops::run::{
        Run,
        lock::{Edit, Lock},
        record::Scribe,
        relabel::Relabel,
    },
    plan::{Membership, findings::Evidence},
    spec::{Hints, Record, Stamp, StoredHints, keys},
};

/// Where nothing says which tool made the set, it is stamped so that both kubectl and we can work on it.
fn tooling_for(run: &Run, parent: Option<&Live>) -> Tooling {
    let is_known = parent
        .and_then(|parent| parent.annotation(keys::TOOLING))
        .is_some_and(|stamp| run.engine.tooling.may_write(Stamp(stamp)));
    if run.engine.tooling == Tooling::Auto && !is_known { Tooling::Kubectl } else { run.engine.tooling.clone() }
}

fn changes(record: &Record, parent: &ObjectRef, live: Option<&Live>) -> Vec<KeyChange> {
    record
        .differences(parent, live)
        .into_iter()
        .map(|(_, key, before, after)| KeyChange { key, before, after })
        .collect()
}

/// Mends one set, in a run of its own since it takes a lock of its own.
pub(super) async fn mend(
    engine: &Engine,
    census: &Census,
    evidence: &Evidence<'_>,
    dry_run: DryRun,
) -> Result<Repair, Error> {
    let (run, mut lock) = (Run::new(engine), None);
    let result = mend_locking(&run, census, evidence, dry_run, &mut lock).await;
    run.let_go(lock).await;
    run.finish(result).map(|(repair, _)| repair)
}

async fn mend_locking(
    run: &Run,
    census: &Census,
    evidence: &Evidence<'_>,
    dry_run: DryRun,
    lock: &mut Option<Lock>,
) -> Result<Repair, Error> {
    let (set, seen, target) = (&evidence.set, evidence.parent, Target::of(evidence.parent));
    run.announce(&target, dry_run);
    if dry_run == DryRun::None {
        *lock = run.lock(&target, run.read_parent(&target).await?).await?;
        let identity = |live: &Live| {
            (
                live.meta.uid.clone(),
                live.label(keys::ID).map(str::to_owned),
                live.annotation(keys::TOOLING).map(|stamp| Stamp(stamp).name().to_owned()),
            )
        };
        if lock.as_ref().is_none_or(|lock| identity(&lock.taken_on) != identity(seen)) {
            return Err(Error::refused(format!("the parent {} changed during the check; run again", set.parent)));
        }
    }
    let stored = run.stored_hints(&census.catalog, &set.parent, &StoredHints::read(&set.parent, &seen.meta)).await?;
    let (minimal, wide) = (evidence.minimal(), stored.hints.union(&evidence.minimal()));
    // The scan was made without the lock, so what is to be dropped is listed again.
    let hints = if census.is_complete() { run.narrowed(&census.catalog, set, &wide, &minimal).await? } else { wide };
    let own_label = seen.label(keys::PART_OF).filter(|_| set.labels(seen));

    let record = Record { hints: Some(hints.clone()), tooling: tooling_for(run, Some(seen)), ..stored.record };
    let mut changes = changes(&record, &set.parent, Some(seen));
    changes.extend(own_label.map(|id| KeyChange { key: keys::PART_OF, before: Some(id.into()), after: None }));
    // The members first: the parent's wrong id is what shows that they are its own, should this be interrupted.
    run.relabel(&evidence.strays, Relabel::Set(&set.id, keys::LABEL_MANAGER), dry_run).await;
    run.go_on()?;
    match lock {
        _ if run.recorder.has_failures() => {}
        Some(lock) => {
            lock.update(|parent| set.labels(parent).then(|| Edit::Patch(json!({"labels": {keys::PART_OF: null}}))))
                .await?;
            Scribe::new(record, seen).write(lock, &hints).await?;
        }
        None if dry_run == DryRun::Server => run.check_write(seen, &record).await?,
        None => {}
    }
    Ok(Repair {
        parent: set.parent.clone(),
        changes,
        relabelled: evidence.strays.iter().map(|live| live.reference.clone()).collect(),
    })
}

/// Creates a lost parent whose hints cover its orphans.
pub(super) async fn rebuild(
    run: &Run,
    target: &Target,
    orphans: &[Arc<Live>],
    dry_run: DryRun,
) -> Result<Repair, Error> {
    run.announce(target, dry_run);
    let (set, mut hints) = (run.set(target, None), Hints::empty(&target.object));
    orphans
        .iter()
        .filter(|live| set.membership(live) == Membership::Member)
        .for_each(|live| hints.cover(&live.reference));
    let record = Record { hints: Some(hints), keep_deprecated: false, tooling: tooling_for(run, None) };
    let class = if dry_run == DryRun::None { Class::Parent } else { Class::Read };
    if dry_run != DryRun::Client && run.create_from_record(target, &record, class).await?.is_none() {
        return Err(Error::refused(format!("the parent {} was created during the check; run again", target.object)));
    }
    Ok(Repair {
        parent: target.object.clone(),
        changes: changes(&record, &target.object, None),
        relabelled: Vec::new(),
    })
}
