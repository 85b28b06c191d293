//! Picks the readiness rule for a kind.

use serde_json::Value;

use super::{
    conditions, gateway, infrastructure, pods,
    status::{Health, entries},
    workloads,
};

/// The group and kind are arguments because the items of a list reply may lack them.
pub(crate) fn assess(group: &str, kind: &str, object: &Value) -> Health {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return terminating(group, kind, object);
    }
    if let Some(health) = conditions::in_any_kind(object) {
        return health;
    }
    match (group, kind) {
        ("apps", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps", "DaemonSet") => workloads::daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set(object),
        ("", "Pod") => pods::pod(object),
        ("batch", "Job") => pods::job(object),
        ("argoproj.io", "Workflow") => pods::workflow(object),
        ("", "PersistentVolumeClaim") => infrastructure::claim(object),
        ("", "PersistentVolume") => infrastructure::volume(object),
        ("", "Service") => infrastructure::service(object),
        ("policy", "PodDisruptionBudget") => conditions::unobserved(object).unwrap_or(Health::Ready),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => infrastructure::definition(object),
        ("apiregistration.k8s.io", "APIService") => infrastructure::api_service(object),
        ("gateway.networking.k8s.io", _) => gateway::assess(kind, object),
        _ => conditions::ready(object),
    }
}

/// Built-in kinds that are ready as soon as they exist, and so need no watch.
pub(crate) fn always_ready(group: &str, kind: &str) -> bool {
    match group {
        "" => matches!(
            kind,
            "ConfigMap" | "Endpoints" | "LimitRange" | "PodTemplate" | "ResourceQuota" | "Secret" | "ServiceAccount"
        ),
        "admissionregistration.k8s.io" => kind.ends_with("WebhookConfiguration") || kind.ends_with("PolicyBinding"),
        "apps" => kind == "ControllerRevision",
        "batch" => kind == "CronJob",
        "coordination.k8s.io" => kind == "Lease",
        "discovery.k8s.io" => kind == "EndpointSlice",
        "flowcontrol.apiserver.k8s.io" | "rbac.authorization.k8s.io" => true,
        "networking.k8s.io" => matches!(kind, "Ingress" | "IngressClass" | "NetworkPolicy"),
        "node.k8s.io" => kind == "RuntimeClass",
        "scheduling.k8s.io" => kind == "PriorityClass",
        "storage.k8s.io" => matches!(kind, "CSIDriver" | "StorageClass" | "VolumeAttributesClass"),
        _ => false,
    }
}

fn terminating(group: &str, kind: &str, object: &Value) -> Health {
    // A Namespace keeps the finalizer that stands for its contents in its spec.
    let in_spec = if (group, kind) == ("", "Namespace") { entries(&object["spec"]["finalizers"]) } else { &[] };
    let names: Vec<&str> =
        entries(&object["metadata"]["finalizers"]).iter().chain(in_spec).filter_map(Value::as_str).collect();
    Health::Terminating(match names.as_slice() {
        [] => "being deleted".into(),
        [name] => format!("waiting for finalizer {name}"),
        names => format!("waiting for finalizers {}", names.join(", ")),
    })
}
