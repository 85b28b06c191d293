//! The `replicas` of a workload that an autoscaler targets.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use crate::{
    fields::owners::FieldOwners,
    model::{Desired, Intent, Scaling, Step},
    object::{
        GroupKind, ListResult, Live, ObjectRef, Path,
        fields::{Fields, Manager},
        text,
    },
    plan::prune::guards,
};

pub(crate) const KINDS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")];

/// The programs that scale for those kinds.
const MANAGERS: [&str; 4] = ["kube-controller-manager", "k3s", "keda", "keda-operator"];

fn replicas() -> Path {
    Path::plain("/spec/replicas")
}

/// The entries of those programs. They give way where the count is not theirs.
pub(super) fn scalers(live: &Live) -> impl Iterator<Item = &Manager> {
    live.meta.managed_fields.iter().filter(|entry| entry.subresource == "scale" && MANAGERS.contains(&&*entry.name))
}

pub(super) fn is_autoscaled(desired: &Desired, live: &Live) -> bool {
    match desired.scaling {
        Scaling::Unknown => scalers(live).next().is_some(),
        Scaling::Autoscaled => true,
        Scaling::Manual | Scaling::Unreadable(_) => false,
    }
}

/// The count, if it is the autoscaler's. No HPA scales from or to zero, so a manifest does both.
pub(super) fn yielded(desired: &Desired, live: &Live, content: &Value, ours: &Fields) -> Option<Path> {
    let wanted = replicas().get(&desired.body);
    let wakes = wanted.is_some() && content["spec"]["replicas"] == 0 && replicas().is_in(ours);
    (is_autoscaled(desired, live) && wanted.is_none_or(|count| count != 0) && !wakes).then(replicas)
}

/// The workload that an object of one of [`KINDS`] scales.
fn target(scaler: &ObjectRef, content: &Value) -> Option<ObjectRef> {
    let target = content.pointer("/spec/scaleTargetRef").filter(|_| KINDS.contains(&scaler.group_kind.parts()))?;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    let kind = GroupKind::from_api_version(target["apiVersion"].as_str().unwrap_or("apps/v1"), kind);
    Some(ObjectRef::new(kind, scaler.namespace.as_deref(), text(target, "/name")))
}

/// The workloads that the input's own autoscalers target.
pub(in crate::plan) fn targets_of(objects: &[Arc<Desired>]) -> HashSet<ObjectRef> {
    let applied = objects.iter().filter(|desired| desired.exclusion.is_none());
    applied.filter_map(|desired| target(&desired.reference, &desired.body)).collect()
}

/// Whether the run would change the count of the workload of `step`, or leave it, for want of knowing better.
pub(in crate::plan) fn is_in_doubt(step: &Step, intent: &Intent) -> bool {
    let (desired, Some(live)) = (&step.desired, step.seen.alive()) else { return false };
    let matters = step.patch().is_some() || (step.is_applied() && scalers(live).next().is_some());
    if !matters || !matches!(desired.scaling, Scaling::Unknown) || !desired.body["spec"].is_object() {
        return false;
    }
    match replicas().get(&desired.body) {
        Some(wanted) => replicas().get(&live.value()).is_some_and(|count| count != wanted),
        None => replicas().is_in(&FieldOwners::of(live, &intent.set.manager).ours),
    }
}

/// The workloads that the autoscalers in `found` target, of those that the run leaves as they are.
pub(in crate::plan) fn live_targets(found: &ListResult, steps: &[Step], intent: &Intent) -> HashSet<ObjectRef> {
    let applied = steps.iter().filter(|step| step.desired.exclusion.is_none());
    let applied: HashSet<_> = applied.map(|step| &step.desired.reference).collect();
    let named: HashSet<_> = steps.iter().map(|step| &step.desired.reference).collect();
    let stays = |live: &&Arc<Live>| {
        // KEDA's own HPA comes and goes with its ScaledObject.
        let is_derived = live.meta.owner_references.iter().any(|owner| owner.kind == KINDS[1].1);
        let goes = !named.contains(&live.reference) && guards::judge(live, intent).is_going();
        !is_derived && !goes && !live.is_terminating() && !applied.contains(&live.reference)
    };
    found.objects.iter().filter(stays).filter_map(|live| target(&live.reference, &live.value())).collect()
}

/// What a search for autoscalers has shown of `workload`.
pub(in crate::plan) fn of(workload: &ObjectRef, targets: &HashSet<ObjectRef>, found: &ListResult) -> Scaling {
    let here = found
        .unread
        .iter()
        .filter(|unread| unread.namespace().is_none_or(|place| Some(place) == workload.namespace.as_deref()));
    let mut failures = here.filter_map(|unread| unread.failure()).peekable();
    if targets.contains(workload) {
        Scaling::Autoscaled
    } else if failures.peek().is_none() {
        Scaling::Manual
    } else {
        let failure = failures.find(|failure| !failure.is_forbidden());
        failure.map_or(Scaling::Unknown, |failure| Scaling::Unreadable(Arc::new(failure.clone())))
    }
}
