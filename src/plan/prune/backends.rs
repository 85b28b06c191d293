//! The Services and workloads behind a webhook or an APIService. Without them it turns every request away.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    model::{Stale, Step},
    object::{GroupKind, Live, ObjectRef},
    plan::input::implied,
};

/// Whether the guards look beyond the metadata of a stale member of this kind.
pub(crate) fn reads_content(kind: &GroupKind) -> bool {
    may_call(kind)
        || matches!(kind.parts(), ("", "Service") | ("networking.k8s.io", "Ingress"))
        || kind.pod_template().is_some()
        || kind.is_volume()
}

fn may_call(kind: &GroupKind) -> bool {
    kind.is_admission() || kind.is_api_service() || kind.is_crd()
}

#[derive(Default)]
pub(crate) struct Backends {
    selectors: HashMap<ObjectRef, Value>,
    /// The workloads of the input, each with the labels of its pods.
    remaining: Vec<(ObjectRef, Value)>,
    stale: Vec<(ObjectRef, Value)>,
}

impl Backends {
    pub fn new(stale: &[Stale], steps: &[&Step]) -> Self {
        let mut backends = Self::default();
        let is_backend = |kind: &GroupKind| kind.parts() == ("", "Service") || kind.pod_template().is_some();
        let mut lives = stale.iter().map(|stale| &stale.live).filter(|live| is_backend(&live.reference.group_kind));
        if !stale.iter().any(|stale| stale.verdict.is_going() && is_backend(&stale.live.reference.group_kind)) {
            return backends;
        }
        for live in &mut lives {
            let pods = backends.note(&live.reference, &live.value());
            backends.stale.extend(pods);
        }
        for step in steps.iter().filter(|step| is_backend(&step.desired.reference.group_kind)) {
            let pods = match step.seen.alive() {
                _ if step.is_applied() => backends.note(&step.desired.reference, &step.desired.body),
                Some(live) => backends.note(&live.reference, &live.value()),
                None => None,
            };
            backends.remaining.extend(pods);
        }
        backends
    }

    /// Keeps the selector of a Service, or returns the labels of a workload's pods.
    fn note(&mut self, object: &ObjectRef, content: &Value) -> Option<(ObjectRef, Value)> {
        if object.group_kind.pod_template().is_none() {
            self.selectors.insert(object.clone(), content["spec"]["selector"].clone());
        }
        implied::pod_labels(&object.group_kind, content).map(|labels| (object.clone(), labels.clone()))
    }

    pub fn of_live(&self, caller: &Live) -> Vec<ObjectRef> {
        if self.is_empty() || !may_call(&caller.reference.group_kind) {
            return Vec::new();
        }
        self.of(&caller.reference.group_kind, &caller.value())
    }

    /// The Services that `caller` calls, and the stale workloads behind those that no remaining workload serves.
    pub fn of(&self, kind: &GroupKind, caller: &Value) -> Vec<ObjectRef> {
        let mut needed = Vec::new();
        for service in implied::called_services(caller).filter(|_| may_call(kind)) {
            let selector = self.selectors.get(&service).unwrap_or(&Value::Null);
            let serves = |(workload, labels): &&(ObjectRef, Value)| {
                workload.namespace == service.namespace && implied::selects(selector, labels)
            };
            if !self.remaining.iter().any(|workload| serves(&workload)) {
                needed.extend(self.stale.iter().filter(serves).map(|(workload, _)| workload.clone()));
            }
            needed.push(service);
        }
        needed
    }

    fn is_empty(&self) -> bool {
        self.selectors.is_empty() && self.stale.is_empty()
    }
}
