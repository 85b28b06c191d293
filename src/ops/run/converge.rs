//! The course of `apply`, `diff` and `delete`: observe, plan, lock, widen, apply, prune, narrow.
//!
//! The lock comes after the plan, so that a run with nothing to do writes nothing. It is taken by compare-and-swap on
//! the parent as it was before the observation, so holding it proves that no other run has written since. If that
//! fails, the lock is taken first and everything is observed again.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Run,
    execute::Execution,
    lock::Lock,
    parent::{Opened, not_found},
    record::Scribe,
    scan::Reach,
    survey::{Blind, Recorded},
    waiter::Waiter,
};
use crate::{
    ApplyOptions, DryRun, Error, ErrorKind, Event,
    cluster::{Class, Detail, Target},
    manifest::Problem,
    object::{Catalog, Live, ObjectRef, Section},
    plan::{
        Action, Plan, Prepared, Set, Step, containers,
        guards::{Deletion, Goal, Rules},
        mutation::Secrecy,
        ownership::{self, Claim},
    },
    report::listed,
    spec::{Hints, Record, SetId, keys},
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

/// What one observation showed, and what is to be done about it.
pub(super) struct Outlook {
    pub set: Set,
    pub plan: Plan,
    pub recorded: Recorded,
    pub blind: Vec<Blind>,
    goal: Goal,
    homes: Vec<ObjectRef>,
    secrecy: Option<Secrecy>,
}

impl Outlook {
    /// The hints while the run writes.
    fn wide(&self) -> Hints {
        self.recorded.hints.union(&self.plan.wanted).union(&self.plan.staying)
    }

    /// The hints that no listing could narrow.
    fn needed(&self) -> Hints {
        let mut hints = self.plan.wanted.clone();
        self.blind.iter().for_each(|blind| blind.keep_in(&mut hints, &self.recorded.hints));
        hints
    }

    fn record(&self, hints: Hints) -> Record {
        Record { hints: self.recorded.record.hints.as_ref().map(|_| hints), ..self.recorded.record.clone() }
    }
}

macro_rules! rules {
    ($outlook:expr, $job:expr) => {
        Rules {
            set: &$outlook.set,
            options: $job.options,
            prepared: $job.prepared,
            goal: $outlook.goal,
            homes: &$outlook.homes,
        }
    };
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
                    parent =
                        self.create_parent(&target, &record, &mut outlook.plan, &rules!(outlook, job), &waiter).await?;
                }
                if let Some(parent) = &parent {
                    *lock = self.try_lock(parent).await?;
                }
            }
            if let Some(held) = lock {
                outlook.set.parent_uid = Some(held.taken_on.meta.uid.clone());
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
        if !record.differences(&outlook.set.parent, parent).is_empty() {
            return false;
        }
        self.settle_doubts(&mut outlook.plan, &rules!(outlook, job)).await;
        !outlook.plan.writes()
    }

    /// Observes the cluster and makes the plan. Whatever must stop the run before its first write does so here.
    async fn look(
        &self,
        catalog: &Catalog,
        target: &Target,
        parent: Option<&Arc<Live>>,
        job: &Job<'_>,
    ) -> Result<Outlook, Error> {
        let goal = match (job.verb, parent.filter(|parent| Record::is_on(parent))) {
            (Verb::Delete, None) => return Err(not_found(target)),
            (Verb::Delete, Some(parent)) if Deletion::of_parent(parent).is_some() => Goal::Delete,
            (Verb::Delete, _) => Goal::DeleteMembers,
            _ if parent.is_some_and(|parent| parent.is_terminating()) => {
                return Err(Error::refused(format!(
                    "the parent {} is being deleted; run again once it is gone",
                    target.object
                )));
            }
            _ => Goal::Apply,
        };
        parent.iter().try_for_each(|parent| self.check_record(parent))?;
        let set = self.set(target, parent);
        let recorded = self.recorded(catalog, &set, parent).await?;
        let detail =
            if job.verb == Verb::Diff || job.options.skip_if.is_some() { Detail::Whole } else { Detail::Metadata };
        let (mut observed, blind) = self.observe(catalog, &set, &recorded.hints, job.prepared, detail).await?;
        observed.parent = parent.cloned();
        let homes: Vec<_> = containers::of(&target.object, Some(&target.resource)).collect();
        let rules = Rules { set: &set, options: job.options, prepared: job.prepared, goal, homes: &homes };
        let mut plan = Plan::new(job.prepared, &observed, &rules);
        // A kind that appears during the run may turn out to be namespaced.
        if plan.steps.iter().any(|step| step.action == Action::Send && step.desired.resource.is_none()) {
            plan.wanted.namespaces.insert(job.namespace.into());
        }

        self.refuse_claimed(catalog, &mut plan, job).await?;
        if let Some(why) = job.options.max_prune.and_then(|limit| plan.exceeds(limit)) {
            if job.options.dry_run == DryRun::None { return Err(Error::refused(why)) } else { plan.refusal = Some(why) }
        }
        if parent.is_none() {
            self.check_can_create(target, &plan)?;
        }
        let live = observed.labelled.iter().map(|live| (&live.reference, live.annotation(keys::APPLY_TIME_MUTATION)));
        let input =
            job.prepared.objects.iter().map(|desired| {
                (&desired.reference, Section::Annotations.get(&desired.body, keys::APPLY_TIME_MUTATION))
            });
        let secrecy = (job.verb == Verb::Diff).then(|| Secrecy::among(live.chain(input)));
        Ok(Outlook { set, plan, recorded, blind, goal, homes, secrecy })
    }

    /// Fails the run if the input names objects that it may not take, and names their owners.
    async fn refuse_claimed(&self, catalog: &Catalog, plan: &mut Plan, job: &Job<'_>) -> Result<(), Error> {
        let is_refused =
            |step: &&mut Step| step.action == Action::Send && !step.standing.is_allowed_by(job.options.adopt);
        let refused: Vec<&mut Step> = plan.steps.iter_mut().filter(is_refused).collect();
        let mut parents = Vec::new();
        if refused.iter().any(|step| matches!(step.standing.claim(), Some(Claim::Set(_)))) {
            let namespaces = refused.iter().filter_map(|step| step.desired.reference.namespace.clone());
            let namespaces: BTreeSet<String> = namespaces.chain([job.namespace.into()]).collect();
            parents = self.scan_parents(catalog, Reach::Cluster(&namespaces), &[]).await?.found.objects;
        }
        let owner =
            |claim: &Claim| match parents.iter().find(|parent| *claim == Claim::Set(SetId::of(&parent.reference))) {
                Some(parent) => format!("the set {} ({})", parent.reference, SetId::of(&parent.reference)),
                None => claim.to_string(),
            };
        let mut problems = Vec::new();
        for step in refused {
            let (cause, next_step) = ownership::refusal(step.standing.claim().map(owner));
            step.action = Action::Refuse(format!("it {cause}, so the run would write nothing; {next_step}"));
            problems.push(Problem::new(
                step.desired.origin.clone(),
                format!("{} {cause}", step.desired.reference),
                next_step,
            ));
        }
        if problems.is_empty() || job.options.dry_run != DryRun::None {
            Ok(())
        } else {
            Err(Error::with_problems(ErrorKind::Refused, problems))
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
            rules: rules!(outlook, job),
            plan,
            waiter,
            namespace: job.namespace,
            diffs,
            latest_kinds: Default::default(),
        };
        let objects = plan.steps.iter().filter(|step| step.action != Action::Ignore).count();
        self.recorder.emit(Event::Planned { objects, stale: plan.removals().count() });
        plan.unproven.iter().for_each(|warning| self.recorder.warn(warning));
        for (name, _) in
            job.prepared.skipped.iter().filter(|(name, kind)| !plan.names_any(|object| name.matches(kind, object)))
        {
            self.recorder.warn(format!("--skip {name} matches no object of the input and no stale member"));
        }
        if let (Verb::Delete, Some(parent)) = (job.verb, parent) {
            return execution.end_set(catalog, outlook, parent, lock).await;
        }

        let mut scribe = lock.as_ref().map(|lock| (lock, Scribe::new(outlook.recorded.record.clone(), &lock.taken_on)));
        if let Some((lock, scribe)) = &mut scribe {
            scribe.write(lock, &outlook.wide()).await?;
        }
        execution.apply_all().await;
        self.go_on()?;
        if self.recorder.has_failures() {
            execution.prune_nothing("nothing is pruned after a failure");
        } else {
            if let Some((lock, _)) =
                scribe.as_ref().filter(|_| plan.prunes() && plan.steps.iter().any(|step| step.action == Action::Send))
            {
                lock.confirm().await?;
            }
            let mut pruning = execution.start_pruning();
            execution.prune(&mut pruning, &plan.waves).await;
            execution.finish_pruning(&mut pruning).await;
            self.go_on()?;
            if let Some((lock, scribe)) = &mut scribe {
                scribe
                    .write(lock, &self.narrowed(catalog, &outlook.set, &outlook.wide(), &outlook.needed()).await?)
                    .await?;
            }
        }
        self.report_blind(&outlook.blind);
        if !outlook.recorded.gaps.is_empty() {
            let gaps = listed(&outlook.recorded.gaps);
            self.recorder.warn(format!("members may be hidden in {gaps}, so the hints stay as wide as they were; `fsck --fix` writes them from what can be seen"));
        }
        plan.refusal.as_ref().map_or(Ok(()), |why| Err(Error::refused(why)))
    }
}
