//! A stale workload keeps serving its Service until a workload of the input does.

use std::sync::Arc;

use serde_json::Value;

use super::exclusive::is_service;
use crate::{
    health::{Health, ReadinessRule},
    model::{ChangeCondition, ChangeSet, Stale, Step},
    object::{Live, ObjectRef},
    options::{RolloutOptions, Wait},
    plan::input::implied,
};

/// The labels of the pods of `workload`, if it wants any, and they run until they are replaced.
fn served_labels<'a>(workload: &ObjectRef, content: &'a Value) -> Option<&'a Value> {
    let serves = workload.group_kind.group != "batch" && content["spec"]["replicas"] != 0;
    implied::pod_labels(&workload.group_kind, content).filter(|_| serves)
}

/// Notes in each stale workload which workloads of the input must take its traffic before it goes.
pub(crate) fn plan(ChangeSet { intent, steps, stale, .. }: &mut ChangeSet) {
    // A run that waits for everything has seen them ready before it prunes.
    if intent.options.wait != Wait::Dependencies {
        return;
    }
    let is_workload =
        |stale: &&mut Stale| stale.is_deleted() && stale.live.reference.group_kind.pod_template().is_some();
    let mut going = Vec::from_iter(stale.iter_mut().filter(is_workload).map(|stale| (stale.live.value(), stale)));
    if going.is_empty() {
        return;
    }
    for service in steps.iter().filter(|step| step.is_applied() && is_service(&step.desired.reference)) {
        let (object, new) = (&service.desired.reference, &service.desired.body);
        let old = service.seen.alive().map(|live| live.value()).unwrap_or_default();
        let mut served = going
            .iter_mut()
            .filter(|(content, stale)| {
                [new, &old].into_iter().any(|version| selects((object, version), &stale.live.reference, content))
            })
            .peekable();
        if served.peek().is_none() {
            continue;
        }
        let is_behind =
            |step: &Step| step.is_applied() && selects((object, new), &step.desired.reference, &step.desired.body);
        let behind = Vec::from_iter((0..steps.len()).filter(|&index| is_behind(&steps[index])));
        if behind.is_empty() || behind.iter().any(|&index| counts_as_ready(&steps[index])) {
            continue;
        }
        for (_, stale) in served {
            stale.awaits.push(behind.clone());
            stale.condition = Some(ChangeCondition::SuccessorReady);
        }
    }
}

/// Whether a Service, given with its content, sends traffic to the pods of `workload`.
fn selects((service, spec): (&ObjectRef, &Value), workload: &ObjectRef, content: &Value) -> bool {
    workload.namespace == service.namespace
        && served_labels(workload, content).is_some_and(|labels| implied::selects(&spec["spec"]["selector"], labels))
}

/// It is ready and stays as it is, or is never waited for.
fn counts_as_ready(step: &Step) -> bool {
    let is_ready = |live: &Arc<Live>| ReadinessRule::of(live, &RolloutOptions::default()).health(live) == Health::Ready;
    !step.desired.is_awaited || (step.patch().is_none() && step.seen.alive().is_some_and(is_ready))
}
