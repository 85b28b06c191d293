//! Creates a set's parent, after what it needs: its CRD and its Namespace, if the input has them.
//!
//! Those two are created without the member label, since no hint could cover them yet. They get it with the rest.

use std::sync::Arc;

use super::{Run, waiter::Waiter};
use crate::{
    Error, ErrorKind, Wait,
    cluster::{Apply, Class, Detail, Failure, Precondition, Target},
    object::{Live, remove},
    plan::{Action, Plan, Step, guards::Rules},
    spec::{Record, keys},
};

impl Run {
    /// Refuses a parent that does not exist and cannot be made.
    pub(super) fn check_can_create(&self, target: &Target, plan: &Plan) -> Result<(), Error> {
        if target.object.group_kind.is_built_in()
            || plan.steps.iter().any(|step| step.desired.is_parent && step.action == Action::Send)
        {
            return Ok(());
        }
        Err(Error::refused(format!("the parent {} does not exist; create it, or add it to the input", target.object)))
    }

    /// Returns the new parent, or `None` if somebody else was faster.
    pub(super) async fn create_parent(
        &self,
        target: &Target,
        record: &Record,
        plan: &mut Plan,
        rules: &Rules<'_>,
        waiter: &Waiter,
    ) -> Result<Option<Arc<Live>>, Error> {
        let is_missing = |step: &Step| step.action == Action::Send && step.is_new();
        for step in plan.steps.iter_mut().filter(|step| step.desired.holds_parent && is_missing(step)) {
            let unmet = |live: &Live, wanted, unmet| waiter.error(live, wanted, &unmet);
            if let Some(terminating) = step.live.as_ref().filter(|_| rules.options.wait != Wait::None) {
                waiter.gone(terminating, waiter.deadline()).await.map_err(|why| unmet(terminating, "gone", why))?;
            }
            let Some(created) = self.create_ahead(step, rules).await? else { return Ok(None) };
            step.live = Some(waiter.ready(&created, &[]).await.map_err(|why| unmet(&created, "ready", why))?);
        }
        if let Some(step) = plan.steps.iter_mut().find(|step| step.desired.is_parent && is_missing(step)) {
            step.live = self.create_ahead(step, rules).await?;
            return Ok(step.live.clone());
        }
        self.create_from_record(target, record, Class::Parent).await
    }

    /// Creates a Secret or ConfigMap that holds nothing but `record`. `None` if it exists.
    pub async fn create_from_record(
        &self,
        target: &Target,
        record: &Record,
        class: Class,
    ) -> Result<Option<Arc<Live>>, Error> {
        let body = record.body(&target.resource, &target.object, None);
        match self.apply_record(target, &body, Precondition::Absent, class).await {
            // There is no manifest to correct.
            Err(failure) if failure.is_invalid() && failure.says("metadata.name") => Err(Error::new(
                ErrorKind::Input,
                format!(
                    "{:?} cannot be the name of a set; use lower-case letters, digits, hyphens and dots",
                    target.object.name
                ),
            )),
            result => created(result, target),
        }
    }

    async fn create_ahead(&self, step: &Step, rules: &Rules<'_>) -> Result<Option<Arc<Live>>, Error> {
        let desired = &step.desired;
        let Some(resource) = &desired.resource else { return Ok(None) };
        let (target, mut body) = (Target::new(resource, &desired.reference), desired.body.clone());
        if remove(&mut body, "/metadata/labels", keys::PART_OF).is_some() {
            body["metadata"]["annotations"][keys::CREATED_FOR] = rules.set.id.as_str().into();
        }
        let apply = Apply {
            target: &target,
            body: &body,
            manager: rules.set.manager_of(desired),
            force: false,
            validation: rules.options.validation,
            precondition: Precondition::Absent,
            class: Class::Write,
            reply: Detail::Whole,
            secrets: &[],
        };
        created(self.cluster.apply(apply).await, &target)
    }
}

fn created(result: Result<Arc<Live>, Failure>, target: &Target) -> Result<Option<Arc<Live>>, Error> {
    match result {
        Err(failure) if failure.is_stale() => Ok(None),
        result => result.map(Some).map_err(|failure| failure.while_trying_to(format_args!("create {}", target.object))),
    }
}
