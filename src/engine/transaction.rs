//! The course of every verb that writes: plan, lock, widen, execute, unlock.
//!
//! The lock comes after the plan, so that a run with nothing to do writes nothing. It is taken by compare-and-swap on
//! the parent as it was before the observation, so holding it proves that no other run has written since. If that
//! fails, the lock is taken first and the plan is made anew.

use std::sync::Arc;

use super::{call::Call, undo::undo};
use crate::{
    cluster::Cluster,
    exec::{self, Ending, Waiter},
    object::Live,
    observe::{self, parent::Opened},
    options::DryRun,
    parent::{self, Lock, Queue, Writer},
    plan::Plan,
    report::{Error, ErrorKind},
    spec::{Hints, keys},
};

/// How often to start over because another run created or deleted the parent at the same moment.
const ROUNDS: usize = 8;

/// Carries out what `make_plan` makes of the parent, and returns that plan.
pub(super) async fn transact<F: Future<Output = Result<Plan, Error>>>(
    call: &Call<'_>,
    opened: &Opened,
    dry_run: DryRun,
    make_plan: impl Fn(Option<Arc<Live>>) -> F,
) -> Result<Plan, Error> {
    let cluster = &call.cluster;
    if dry_run != DryRun::None {
        let plan = make_plan(opened.live.clone()).await?;
        return preview(cluster, opened, &plan).await.map(|()| plan);
    }
    let (mut lock, mut written) = (None, Hints::default());
    let result = under_lock(call, opened, make_plan, &mut lock, &mut written).await;
    if let Some(lock) = lock {
        parent::unlock(cluster, lock, &written, &call.engine.field_manager, &call.engine.tooling).await;
    }
    result
}

/// Follows the plan of a dry run.
pub(super) async fn preview(cluster: &Cluster, opened: &Opened, plan: &Plan) -> Result<(), Error> {
    // A parent that needs more than its record cannot be checked before that exists.
    let plain = plan
        .parent_creation
        .as_ref()
        .filter(|parent_creation| parent_creation.containers.is_empty() && parent_creation.manifest.is_none());
    if let Some(parent_creation) = plain.filter(|_| plan.rules.options.dry_run == DryRun::Server) {
        parent::parent_creation::create_plain(cluster, &parent_creation.record, &plan.rules).await?;
    }
    let waiter = Waiter::of(cluster, &opened.catalog, &plan.rules);
    exec::execute(plan, cluster, &opened.catalog, &Writer::unlocked(cluster, plan), &waiter).await.result
}

async fn under_lock<F: Future<Output = Result<Plan, Error>>>(
    call: &Call<'_>,
    opened: &Opened,
    make_plan: impl Fn(Option<Arc<Live>>) -> F,
    lock: &mut Option<Lock>,
    written: &mut Hints,
) -> Result<Plan, Error> {
    let (cluster, Opened { catalog, target, live }) = (&call.cluster, opened);
    let mut queue =
        Queue::new(cluster, target, call.engine.lock_timeout, call.engine.break_lock).outlasting(call.is_atomic);
    let mut parent = queue.wait(live.clone()).await?;
    // The lock's last holder may have been writing until now.
    let mut lock_first = parent.as_ref().is_some_and(|parent| parent.annotation(keys::LOCK).is_some());
    for _ in 0..ROUNDS {
        if lock_first {
            *lock = queue.lock(parent).await?;
            parent = lock.as_ref().map(|lock| lock.taken_on.clone());
        }
        let unlocked = parent
            .as_deref()
            .map(|parent| (parent, lock.as_ref().map_or(&*parent.meta.resource_version, |lock| &lock.taken_at)));
        if call.occasion.get().is_some_and(|occasion| !occasion.is_current(unlocked)) {
            let message =
                format!("another run has changed the set {} since the input was rendered; run again", target.object);
            return Err(Error::new(ErrorKind::Outdated, message));
        }
        let plan = make_plan(parent.clone()).await?;
        let waiter = Waiter::of(cluster, catalog, &plan.rules);
        if let Some(parent_creation) = &plan.parent_creation {
            parent = exec::found(cluster, parent_creation, &plan.rules, &waiter).await?;
        }
        let was_beaten = plan.parent_creation.is_some() && parent.is_none();
        if let (None, Some(parent), true) = (&lock, &parent, plan.needs_lock) {
            *lock = queue.try_lock(parent).await?;
        }
        let writer = match lock {
            Some(lock) if plan.needs_lock => {
                written.clone_from(&plan.written);
                Writer::locked(cluster, lock, &plan).await?
            }
            _ if !plan.needs_lock && !was_beaten => Writer::unlocked(cluster, &plan),
            _ => {
                (parent, lock_first) = (observe::parent::read(cluster, target).await?, true);
                continue;
            }
        };
        let Ending { result, undo_log } = exec::execute(&plan, cluster, catalog, &writer, &waiter).await;
        drop(waiter);
        match undo_log {
            Some(undo_log) => undo(cluster, opened, &plan, undo_log, writer, &call.engine.tooling).await,
            None => drop(writer),
        }
        return result.map(|()| plan);
    }
    Err(Error::new(ErrorKind::Locked, format!("other runs keep creating and deleting {}; run again", target.object)))
}
