//! Settles by server dry runs whether members that could not be proved unchanged are so.

use std::{collections::HashMap, sync::Arc};

use super::Run;
use crate::{
    cluster::{Apply, Class, Detail, Precondition, Target},
    object::{Live, ObjectRef},
    plan::{Action, Plan, Step, guards::Rules, migration, mutation, ownership::Standing, unchanged},
    spec::keys,
};

impl Run {
    /// Asks the server about the members that could not be proved unchanged, as long as none turns out to differ.
    /// If none does, the run needs no write, and so no lock.
    pub(super) async fn settle_doubts(&self, plan: &mut Plan, rules: &Rules<'_>) {
        let is_sent = |step: &Step| step.action == Action::Send;
        if rules.options.resend
            || plan.prunes()
            || plan.steps.iter().any(|step| is_sent(step) && step.standing != Standing::Member)
        {
            return;
        }
        // Most often something did change, and a few requests show that as well as all.
        let mut batch = 4;
        loop {
            let settled = plan.steps.iter().filter(|step| !is_sent(step));
            let settled: HashMap<&ObjectRef, &Arc<Live>> =
                settled.filter_map(|step| Some((&step.desired.reference, step.live.as_ref()?))).collect();
            let is_next = |step: &Step| {
                is_sent(step) && step.desired.substitutions.iter().all(|one| settled.contains_key(&one.source))
            };
            let next: Vec<usize> =
                (0..plan.steps.len()).filter(|&index| is_next(&plan.steps[index])).take(batch).collect();
            let same =
                self.each(next.len(), |index| self.changes_nothing(&plan.steps[next[index]], &settled, rules)).await;
            next.iter()
                .zip(&same)
                .filter(|(_, same)| **same)
                .for_each(|(&index, _)| plan.steps[index].action = Action::Unchanged);
            if next.is_empty() || same.contains(&false) {
                return;
            }
            batch = self.width();
        }
    }

    async fn changes_nothing(&self, step: &Step, settled: &HashMap<&ObjectRef, &Arc<Live>>, rules: &Rules<'_>) -> bool {
        let (desired, manager) = (&step.desired, rules.set.manager_of(&step.desired));
        let source = |source: &ObjectRef| {
            settled.get(source).map(|live| (live.value(), live.annotation(keys::APPLY_TIME_MUTATION).is_some()))
        };
        let (Some(live), Some(resource), Ok(mutated)) =
            (&step.live, &desired.resource, mutation::apply(desired, source))
        else {
            return false;
        };
        if migration::pending(live, manager).is_some() {
            return false;
        }
        let apply = Apply {
            target: &Target::new(resource, &desired.reference),
            body: &mutated.body,
            manager,
            force: rules.options.force_conflicts,
            validation: rules.options.validation,
            precondition: Precondition::None,
            class: Class::Read,
            reply: Detail::Whole,
            secrets: &mutated.secrets,
        };
        unchanged::is_proved(&mutated.body, live, manager)
            || self.cluster.apply(apply).await.is_ok_and(|after| unchanged::is_same(live, &after, manager))
    }
}
