//! The course of `apply`, `diff` and `delete`: observe, plan, lock, widen, apply, prune, narrow.
//!
//! The lock comes after the plan, so that a run with nothing to do writes nothing. It is taken by compare-and-swap on
//! the parent as it was before the observation, so holding it proves that no other run has written since. If that
//! fails, the lock is taken first and everything is observed again.

use std::sync::Arc;

use super::{Run, execute::Execution, lock::Lock, outlook::Outlook, parent::Opened, record::Scribe, waiter::Waiter};
use crate::{
    ApplyOptions, DryRun, Error, ErrorKind, Event,
    cluster::Class,
    object::{Catalog, Live},
    plan::{Action, Plan, Prepared},
    report::listed,
    spec::{Hints, keys},
};

/// How often to start over because another run created or deleted the parent at the same moment.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum Verb {
    Apply,
    Diff,
    Delete,
}

pub(in crate::ops) struct Job<'a> {
    pub verb: Verb,
    pub prepared: &'a Prepared,
    pub options: &'a ApplyOptions,
    /// For objects that name none.
    pub namespace: &'a str,
}

impl Run {
    pub async fn converge(&self, opened: Opened, job: &Job<'_>) -> Result<(), Error> {
        let (mut lock, mut written) = (None, Hints::default());
        let result = self.converge_locking(opened, job, &mut lock, &mut written).await;
        if let Some(lock) = lock {
            self.release(lock, &written).await;
        }
        result
    }

    async fn converge_locking(
        &self,
        opened: Opened,
        job: &Job<'_>,
        lock: &mut Option<Lock>,
        written: &mut Hints,
    ) -> Result<(), Error> {
        let Opened { catalog, target, live: mut parent } = opened;
        let waiter = Waiter::new(self, job.options.timeout);
        parent.iter().try_for_each(|parent| self.check_record(parent))?;
        if job.options.dry_run != DryRun::None {
            let mut outlook = self.look(&catalog, &target, parent.as_ref(), job).await?;
            if parent.is_none()
                && job.options.dry_run == DryRun::Server
                && !outlook.plan.steps.iter().any(|step| step.desired.is_parent || step.desired.holds_parent)
            {
                self.create_from_record(&target, &outlook.record(outlook.wide()), Class::Read).await?;
            }
            return self.follow(&catalog, &mut outlook, job, &waiter, parent.as_ref(), &mut None).await;
        }
        let is_locked =
            |parent: &Option<Arc<Live>>| parent.as_ref().is_some_and(|parent| parent.annotation(keys::LOCK).is_some());
        parent = self.wait_for_lock(&target, parent).await?;
        // The lock's last holder may have been writing until now.
        let mut lock_first = is_locked(&parent);
        for _ in 0..ROUNDS {
            if lock_first {
                *lock = self.lock(&target, parent).await?;
                parent = lock.as_ref().map(|lock| lock.taken_on.clone());
            }
            let mut outlook = self.look(&catalog, &target, parent.as_ref(), job).await?;
            if lock.is_none() {
                if job.verb == Verb::Apply && self.has_nothing_to_write(&mut outlook, parent.as_deref(), job).await {
                    return self.follow(&catalog, &mut outlook, job, &waiter, None, lock).await;
                }
                if parent.is_none() {
                    let record = outlook.record(outlook.wide());
                    parent = self
                        .create_parent(&target, &record, &mut outlook.plan, &outlook.frame.rules(job), &waiter)
                        .await?;
                }
                if let Some(parent) = &parent {
                    *lock = self.try_lock(parent).await?;
                }
            }
            if let Some(held) = lock {
                outlook.frame.set.parent_uid = Some(held.taken_on.meta.uid.clone());
                let sent =
                    outlook.plan.steps.iter().filter(|step| step.action == Action::Send && !step.desired.is_parent);
                sent.for_each(|step| written.cover(&step.desired.reference));
                return self.follow(&catalog, &mut outlook, job, &waiter, parent.as_ref(), lock).await;
            }
            (parent, lock_first) = (self.read_parent(&target).await?, true);
        }
        Err(Error::new(
            ErrorKind::Locked,
            format!("other runs keep creating and deleting {}; run again", target.object),
        ))
    }

    async fn has_nothing_to_write(&self, outlook: &mut Outlook, parent: Option<&Live>, job: &Job<'_>) -> bool {
        let settled = outlook.record(outlook.needed().union(&outlook.plan.staying));
        // After a failure the hints would not be narrowed anyway.
        let will_fail = outlook.plan.steps.iter().any(|step| matches!(step.action, Action::Fail(_)));
        let record = if will_fail { outlook.record(outlook.wide()) } else { settled };
        if !record.differences(&outlook.frame.set.parent, parent).is_empty() {
            return false;
        }
        self.settle_doubts(&mut outlook.plan, &outlook.frame.rules(job)).await;
        !outlook.plan.writes()
    }

    fn warn_of_idle_flags(&self, catalog: &Catalog, plan: &Plan, job: &Job<'_>) {
        for (name, _) in
            job.prepared.skipped.iter().filter(|(name, kind)| !plan.names_any(|object| name.matches(kind, object)))
        {
            self.recorder.warn(format!("--skip {name} matches no object of the input and no stale member"));
        }
        for kind in job.options.prune_allowlist.iter().filter(|kind| catalog.preferred(kind).is_none()) {
            self.recorder
                .warn(format!("--prune-allowlist names {kind}, which the server does not have; check its spelling"));
        }
    }

    /// Follows the plan. Without `lock` it holds no write, or is a dry run.
    async fn follow(
        &self,
        catalog: &Catalog,
        outlook: &mut Outlook,
        job: &Job<'_>,
        waiter: &Waiter,
        parent: Option<&Arc<Live>>,
        lock: &mut Option<Lock>,
    ) -> Result<(), Error> {
        let diffs = outlook.secrecy.take();
        let (outlook, plan) = (&*outlook, &outlook.plan);
        let execution = Execution {
            run: self,
            rules: outlook.frame.rules(job),
            plan,
            waiter,
            namespace: job.namespace,
            diffs,
            latest_kinds: Default::default(),
        };
        let objects = plan.steps.iter().filter(|step| step.action != Action::Ignore).count();
        self.recorder.emit(Event::Planned { objects, stale: plan.removals().count() });
        plan.unproven.iter().for_each(|warning| self.recorder.warn(warning));
        self.warn_of_idle_flags(catalog, plan, job);
        if let (Verb::Delete, Some(parent)) = (job.verb, parent) {
            return execution.end_set(catalog, outlook, parent, lock).await;
        }

        let mut scribe = lock.as_ref().map(|lock| (lock, Scribe::new(outlook.recorded.record.clone(), &lock.taken_on)));
        if let Some((lock, scribe)) = &mut scribe {
            scribe.write(lock, &outlook.wide()).await?;
        }
        let unapplied = execution.apply_all().await;
        self.go_on()?;
        if self.recorder.has_failures() {
            execution.prune_nothing("nothing is pruned after a failure");
        } else {
            // The applies took time, in which the lock may have been broken.
            let has_applied = plan.steps.iter().any(|step| step.action == Action::Send);
            if let Some((lock, _)) = scribe.as_ref().filter(|_| has_applied && plan.prunes()) {
                lock.confirm().await?;
            }
            let revised = (!unapplied.is_empty()).then(|| plan.waves_without(&unapplied, &execution.rules));
            let waves = revised.as_ref().unwrap_or(&plan.waves);
            let mut pruning = execution.start_pruning(waves);
            execution.prune(&mut pruning, waves).await;
            execution.finish_pruning(&mut pruning).await;
            self.go_on()?;
            if let Some((lock, scribe)) = &mut scribe {
                let hints = self.narrowed(catalog, &outlook.frame.set, &outlook.wide(), &outlook.needed()).await?;
                scribe.write(lock, &hints).await?;
            }
        }
        self.report_blind(&outlook.blind);
        if !outlook.recorded.gaps.is_empty() {
            let gaps = listed(&outlook.recorded.gaps);
            self.recorder.warn(format!(
                "members may be hidden in {gaps}, so the hints stay as wide as they were; `fsck --fix` writes them \
                 from what can be seen"
            ));
        }
        plan.refusal.as_ref().map_or(Ok(()), |why| Err(Error::refused(why)))
    }
}
