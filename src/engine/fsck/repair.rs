//! Rewrites a parent from what the scan found. It deletes nothing. Each set takes a lock, and so a call, of its own.

use std::sync::Arc;

use super::{KeyChange, Repair};
use crate::{
    engine::{Engine, call::Call, transaction::transact},
    object::{Live, ObjectRef},
    observe::{hints, parent::Opened},
    options::DryRun,
    plan::{Membership, Plan, Rules, Task, fsck::findings::Evidence, relabel},
    report::Error,
    spec::{Hints, Record, Stamp, StoredHints, Tooling, keys},
};

/// `may_narrow` says that the scan saw everything.
pub(super) async fn mend(
    engine: &Engine,
    opened: &Opened,
    evidence: &Evidence<'_>,
    may_narrow: bool,
    dry_run: DryRun,
) -> Result<Repair, Error> {
    let (call, set) = (&Call::new(engine), &evidence.set);
    let (cluster, catalog) = (&call.cluster, &opened.catalog);
    call.announce(&opened.target, dry_run);
    let plan = |parent: Option<Arc<Live>>| async move {
        let Some(parent) = parent.filter(|parent| identity(parent) == identity(evidence.parent)) else {
            return Err(Error::refused(format!("the parent {} changed during the check; run again", set.parent)));
        };
        let stored = StoredHints::read(&set.parent, &parent.meta);
        let stored = hints::as_stored(cluster, catalog, &set.parent, &stored, &engine.tooling).await?;
        let minimal = evidence.minimal();
        let mut hints = stored.hints.union(&minimal);
        if may_narrow {
            // The scan is older than this look at the parent, so what is to be dropped is listed again.
            hints = hints::narrowed(cluster, catalog, set, &hints, &minimal).await?;
        }
        let record = Record { hints: Some(hints), tooling: tooling_for(engine, Some(&parent)), ..stored.record };
        Ok(relabel::repair(parent, &evidence.strays, record, Rules::new(set.clone(), &opened.target, dry_run)))
    };
    call.finish(transact(call, opened, dry_run, plan).await).map(|(plan, _)| describe(&plan))
}

/// Creates a lost parent whose hints cover its orphans.
pub(super) async fn rebuild(
    engine: &Engine,
    lost: &Opened,
    orphans: &[Arc<Live>],
    dry_run: DryRun,
) -> Result<Repair, Error> {
    let (call, target) = (&Call::new(engine), &lost.target);
    call.announce(target, dry_run);
    let plan = |parent: Option<Arc<Live>>| async move {
        if parent.is_some() {
            return Err(Error::refused(format!(
                "the parent {} was created during the check; run again",
                target.object
            )));
        }
        let (set, mut hints) = (call.set(target, None), Hints::empty(&target.object));
        for live in orphans.iter().filter(|live| set.membership(live) == Membership::Member) {
            hints.cover(&live.reference);
        }
        let record = Record::new(hints, false, tooling_for(engine, None));
        Ok(relabel::rebuild(record, Rules::new(set, target, dry_run)))
    };
    call.finish(transact(call, lost, dry_run, plan).await).map(|(plan, _)| describe(&plan))
}

/// What must be as the scan saw it.
fn identity(parent: &Live) -> (&str, Option<&str>, Option<&str>) {
    (&parent.meta.uid, parent.label(keys::ID), parent.annotation(keys::TOOLING).map(|stamp| Stamp(stamp).name()))
}

/// Where nothing says which tool made the set, it is stamped so that both kubectl and we can work on it.
fn tooling_for(engine: &Engine, parent: Option<&Live>) -> Tooling {
    let stamp = parent.and_then(|parent| parent.annotation(keys::TOOLING));
    let is_known = stamp.is_some_and(|stamp| engine.tooling.may_write(Stamp(stamp)));
    if engine.tooling == Tooling::Auto && !is_known { Tooling::Kubectl } else { engine.tooling.clone() }
}

fn describe(plan: &Plan) -> Repair {
    let set = &plan.rules.set;
    let mut repair = Repair { parent: set.parent.clone(), changes: Vec::new(), relabelled: Vec::new() };
    if let Some(parent_creation) = &plan.parent_creation {
        repair.changes = changes(&parent_creation.record, &set.parent, None);
    }
    for operation in &plan.operations {
        match &operation.task {
            Task::Relabel(relabel) => repair.relabelled.push(relabel.live.reference.clone()),
            Task::Repair { parent, record } => {
                repair.changes = changes(record, &set.parent, Some(parent));
                let before = set.labels(parent).then(|| set.id.to_string());
                repair.changes.extend(before.map(|id| KeyChange { key: keys::PART_OF, before: Some(id), after: None }));
            }
            _ => {}
        }
    }
    repair
}

fn changes(record: &Record, parent: &ObjectRef, live: Option<&Live>) -> Vec<KeyChange> {
    let differences = record.differences(parent, live).into_iter();
    differences.map(|(_, key, before, after)| KeyChange { key, before, after }).collect()
}
