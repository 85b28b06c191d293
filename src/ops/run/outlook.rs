//! One look at the cluster and the plan that follows from it, with all that must stop a run before its first write.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Run,
    blind::Blind,
    converge::{Job, Verb},
    parent::not_found,
    recorded::Recorded,
    scan::Reach,
};
use crate::{
    DryRun, Error, ErrorKind,
    cluster::{Detail, Target},
    manifest::Problem,
    object::{Catalog, Live, ObjectRef, Section},
    plan::{
        Action, Plan, Set, Step, containers,
        guards::{Deletion, Goal, Rules},
        ownership::{self, Claim},
        secrecy::Secrecy,
    },
    spec::{Hints, Record, SetId, keys},
};

/// What one observation showed, and what is to be done about it.
pub(super) struct Outlook {
    pub frame: Frame,
    pub plan: Plan,
    pub recorded: Recorded,
    pub blind: Vec<Blind>,
    /// For a diff, which fields to mask.
    pub secrecy: Option<Secrecy>,
}

/// What the guards know besides the job.
pub(super) struct Frame {
    pub set: Set,
    goal: Goal,
    homes: Vec<ObjectRef>,
}

impl Frame {
    pub fn rules<'a>(&'a self, job: &Job<'a>) -> Rules<'a> {
        Rules { set: &self.set, options: job.options, prepared: job.prepared, goal: self.goal, homes: &self.homes }
    }
}

impl Outlook {
    /// The hints while the run writes.
    pub fn wide(&self) -> Hints {
        self.recorded.hints.union(&self.plan.wanted).union(&self.plan.staying)
    }

    /// The hints that no listing could narrow.
    pub fn needed(&self) -> Hints {
        let mut hints = self.plan.wanted.clone();
        self.blind.iter().for_each(|blind| blind.keep_in(&mut hints, &self.recorded.hints));
        hints
    }

    pub fn record(&self, hints: Hints) -> Record {
        Record { hints: self.recorded.record.hints.as_ref().map(|_| hints), ..self.recorded.record.clone() }
    }
}

impl Run {
    /// Observes the cluster and makes the plan. Whatever must stop the run before its first write does so here.
    pub(super) async fn look(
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
                    "the parent {} is being deleted; once it is gone, run `kubectl applyset fsck {} --fix` so that its \
                     members stay tracked, then run again",
                    target.object,
                    target.object.arguments()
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
        if observed.may_delete(&set, job.prepared, job.options) {
            observed.lineage = self.trace_owners(catalog, observed.ours(&set).cloned().collect()).await;
        }
        let frame = Frame { set, goal, homes: containers::of(&target.object, Some(&target.resource)).collect() };
        let mut plan = Plan::new(job.prepared, &observed, &frame.rules(job));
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
        Ok(Outlook { frame, plan, recorded, blind, secrecy })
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
}
