//! A stale workload keeps serving its Service until a workload of the input does.

use std::sync::Arc;

use serde_json::Value;

use super::exclusive::is_service;
use crate::{
    health::{Health, ReadinessRule},
    model::{ChangeCondition, ChangeSet, Desired, Stale, Step},
    object::{Live, ObjectRef},
    options::{RolloutOptions, Wait},
    plan::input::implied,
};

/// The labels of the pods of `workload`, if those run until they are replaced.
fn served_labels<'a>(workload: &ObjectRef, content: &'a Value) -> Option<&'a Value> {
    implied::pod_labels(&workload.group_kind, content).filter(|_| workload.group_kind.group != "batch")
}

/// Notes in each stale workload which workloads of the input must take its traffic before it goes.
pub(crate) fn plan(ChangeSet { intent, steps, stale, .. }: &mut ChangeSet) {
    // A run that waits for everything has seen them ready before it prunes.
    if intent.options.wait != Wait::Dependencies {
        return;
    }
    let services = steps.iter().filter(|step| step.is_applied() && is_service(&step.desired.reference));
    let services = Vec::from_iter(services.map(|step| &step.desired));
    let is_workload = |stale: &&mut Stale| stale.live.reference.group_kind.pod_template().is_some();
    for stale in stale.iter_mut().filter(|stale| stale.is_deleted()).filter(is_workload) {
        let (live, content) = (stale.live.clone(), stale.live.value());
        for service in services.iter().filter(|service| selects(service, &live.reference, &content)) {
            let is_behind =
                |step: &Step| step.is_applied() && selects(service, &step.desired.reference, &step.desired.body);
            let behind = Vec::from_iter((0..steps.len()).filter(|&index| is_behind(&steps[index])));
            if !behind.is_empty() && !behind.iter().any(|&index| counts_as_ready(&steps[index])) {
                stale.awaits.push(behind);
                stale.condition = Some(ChangeCondition::SuccessorReady);
            }
        }
    }
}

fn selects(service: &Desired, workload: &ObjectRef, content: &Value) -> bool {
    workload.namespace == service.reference.namespace
        && served_labels(workload, content)
            .is_some_and(|labels| implied::selects(&service.body["spec"]["selector"], labels))
}

/// It is ready and stays as it is, or is never waited for.
fn counts_as_ready(step: &Step) -> bool {
    let is_ready = |live: &Arc<Live>| ReadinessRule::of(live, &RolloutOptions::default()).health(live) == Health::Ready;
    !step.desired.is_awaited || (step.patch().is_none() && step.seen.alive().is_some_and(is_ready))
}
