//! The objects that one names, and that the server, a kubelet or a controller looks up for it. This table orders the
//! applies, and says what a remaining object keeps from being pruned.

use serde_json::Value;

use crate::object::{GroupKind, ObjectRef, items, secret, text};

/// All that `object` names when it has `body`.
pub(crate) fn referenced(object: &ObjectRef, body: &Value) -> Vec<ObjectRef> {
    references(object, body).into_iter().map(|(named, _)| named).collect()
}

/// Those, and for a custom resource a Secret for each text of its `spec`, since it may name one in any field.
pub(crate) fn loosely_named(object: &ObjectRef, body: &Value) -> Vec<ObjectRef> {
    let texts = if object.group_kind.is_built_in() { Vec::new() } else { secret::texts(&body["spec"]) };
    let secret = |name| ObjectRef::new(GroupKind::new("", "Secret"), object.namespace.as_deref(), name);
    referenced(object, body).into_iter().chain(texts.into_iter().map(secret)).collect()
}

/// Those that it cannot do without: all but the `optional` ones.
pub(crate) fn needed(object: &ObjectRef, body: &Value) -> Vec<ObjectRef> {
    references(object, body).into_iter().filter(|(_, is_optional)| !is_optional).map(|(named, _)| named).collect()
}

const RBAC: &str = "rbac.authorization.k8s.io";

/// The kind of object that a field of this name refers to, with whether that kind is namespaced.
fn kind_in(field: &str) -> Option<(&'static str, &'static str, bool)> {
    Some(match field {
        "configMap" | "configMapRef" | "configMapKeyRef" => ("", "ConfigMap", true),
        "secret" | "secretRef" | "secretKeyRef" | "imagePullSecrets" | "nodePublishSecretRef" | "azureFile" | "tls" => {
            ("", "Secret", true)
        }
        "serviceAccount" | "serviceAccountName" => ("", "ServiceAccount", true),
        "persistentVolumeClaim" => ("", "PersistentVolumeClaim", true),
        "volumeName" => ("", "PersistentVolume", false),
        "storageClassName" => ("storage.k8s.io", "StorageClass", false),
        "volumeAttributesClassName" => ("storage.k8s.io", "VolumeAttributesClass", false),
        "priorityClassName" => ("scheduling.k8s.io", "PriorityClass", false),
        "runtimeClassName" => ("node.k8s.io", "RuntimeClass", false),
        "ingressClassName" => ("networking.k8s.io", "IngressClass", false),
        _ => return None,
    })
}

/// Each with whether it is optional.
fn references(object: &ObjectRef, body: &Value) -> Vec<(ObjectRef, bool)> {
    let named = |(group, kind, is_namespaced), name| {
        ObjectRef::new(GroupKind::new(group, kind), object.namespace.as_deref().filter(|_| is_namespaced), name)
    };
    let mut pending = match (object.group_kind.parts(), object.group_kind.pod_template()) {
        ((RBAC, "RoleBinding" | "ClusterRoleBinding"), _) => {
            let role = text(body, "/roleRef/kind");
            let accounts = items(body, "/subjects").iter().filter(|subject| subject["kind"] == "ServiceAccount");
            let accounts = accounts.map(|subject| {
                let namespace = subject["namespace"].as_str().or(object.namespace.as_deref());
                ObjectRef::new(GroupKind::new("", "ServiceAccount"), namespace, text(subject, "/name"))
            });
            let role = named((RBAC, role, role == "Role"), text(body, "/roleRef/name"));
            return accounts.chain([role]).map(|named| (named, false)).collect();
        }
        (("", "Secret"), _) => {
            vec![("serviceAccountName", &body["metadata"]["annotations"]["kubernetes.io/service-account.name"])]
        }
        (("", "ServiceAccount"), _) => vec![("imagePullSecrets", &body["imagePullSecrets"])],
        (("", "PersistentVolume"), _) => vec![("storageClassName", &body["spec"]["storageClassName"])],
        (("", "PersistentVolumeClaim") | ("networking.k8s.io", "Ingress"), _) => vec![("", &body["spec"])],
        (_, Some(template)) => {
            let claims = items(body, "/spec/volumeClaimTemplates").iter();
            claims.chain(body.pointer(template)).map(|template| ("", &template["spec"])).collect()
        }
        _ => Vec::new(),
    };
    let mut found = Vec::new();
    while let Some((field, value)) = pending.pop() {
        let name =
            [&value["name"], &value["secretName"], &value["claimName"], value].into_iter().find_map(Value::as_str);
        found.extend(kind_in(field).zip(name).map(|(kind, name)| (named(kind, name), value["optional"] == true)));
        match value {
            Value::Object(map) => pending.extend(map.iter().map(|(field, value)| (field.as_str(), value))),
            Value::Array(list) => pending.extend(list.iter().map(|item| (field, item))),
            _ => {}
        }
    }
    found
}
