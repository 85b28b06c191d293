//! The links that follow from what objects are, with no annotation.

use std::collections::HashMap;

use serde_json::Value;

use super::references::referenced;
use crate::{
    model::{Desired, Need},
    object::{GroupKind, ObjectRef, Resource, items},
};

/// Calls `link` with each object and one that it goes after. The node past the objects stands for all that a webhook
/// goes after.
pub(super) fn links(
    objects: &[&Desired],
    positions: &HashMap<ObjectRef, usize>,
    link: &mut impl FnMut(usize, usize, Need),
) {
    let mut crds = HashMap::new();
    let mut limits: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, desired) in objects.iter().enumerate() {
        let ObjectRef { group_kind: kind, namespace, .. } = &desired.reference;
        if kind.is_crd() {
            crds.insert(Resource::kind_of_crd(&desired.body), index);
        } else if kind.sets_limits() {
            limits.entry(namespace).or_default().push(index);
        }
    }
    let barrier = objects.len();
    let parent = objects.iter().position(|desired| desired.is_parent);
    for (index, desired) in objects.iter().enumerate() {
        let ObjectRef { group_kind: kind, namespace, .. } = &desired.reference;
        let containers = namespace.as_deref().into_iter().flat_map(ObjectRef::of_namespace);
        let in_namespace = containers.filter_map(|namespace| positions.get(&namespace));
        in_namespace.chain(crds.get(kind)).for_each(|&to| link(index, to, Need::Container));

        let mut before: Vec<usize> = referenced(&desired.reference, &desired.body)
            .iter()
            .filter_map(|object| positions.get(object).copied())
            .collect();
        before.extend(limits.get(namespace).filter(|_| kind.pod_template().is_some()).into_iter().flatten());
        before.extend(parent.filter(|_| !desired.is_parent && !desired.holds_parent));
        before.into_iter().for_each(|to| link(index, to, Need::After));

        // Until its backend runs, a webhook turns requests away and an APIService breaks discovery.
        if kind.is_admission() || kind.is_api_service() {
            link(index, barrier, Need::After);
            backends(desired, objects, positions).into_iter().for_each(|to| link(index, to, Need::Backend));
        } else {
            link(barrier, index, Need::After);
        }
    }
}

/// The Services that a webhook configuration, an APIService or a CRD's conversion calls.
pub(in crate::plan) fn called_services(caller: &Value) -> impl Iterator<Item = ObjectRef> {
    let webhooks = items(caller, "/webhooks").iter().chain([&caller["spec"]["conversion"]["webhook"]]);
    let services = webhooks.map(|webhook| &webhook["clientConfig"]["service"]).chain([&caller["spec"]["service"]]);
    services.filter_map(|service| {
        Some(ObjectRef::new(GroupKind::new("", "Service"), service["namespace"].as_str(), service["name"].as_str()?))
    })
}

/// The labels of a workload's pods.
pub(in crate::plan) fn pod_labels<'a>(kind: &GroupKind, workload: &'a Value) -> Option<&'a Value> {
    Some(&workload.pointer(kind.pod_template()?)?["metadata"]["labels"])
}

/// Whether a Service with `selector` sends traffic to pods with `labels`.
pub(in crate::plan) fn selects(selector: &Value, labels: &Value) -> bool {
    selector.as_object().is_some_and(|keys| !keys.is_empty() && keys.iter().all(|(key, value)| labels[key] == *value))
}

/// The Services of the input that `desired` calls, and the workloads behind them.
fn backends(desired: &Desired, objects: &[&Desired], positions: &HashMap<ObjectRef, usize>) -> Vec<usize> {
    let mut backends = Vec::new();
    for index in called_services(&desired.body).filter_map(|service| positions.get(&service).copied()) {
        let service = objects[index];
        let is_selected = |workload: &Desired| {
            workload.reference.namespace == service.reference.namespace
                && pod_labels(&workload.reference.group_kind, &workload.body)
                    .is_some_and(|labels| selects(&service.body["spec"]["selector"], labels))
        };
        backends.push(index);
        backends.extend((0..objects.len()).filter(|&index| is_selected(objects[index])));
    }
    backends
}
