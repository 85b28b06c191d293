//! Manifests and live objects for the tables, and the kinds that they have.

use serde_json::{Value, json};

use crate::{
    model::Set,
    object::{Catalog, GroupKind, Resource},
    spec::keys,
};

const KINDS: [(&str, &str, bool); 16] = [
    ("storage.k8s.io/v1", "StorageClass", false),
    ("apps/v1", "StatefulSet", true),
    ("v1", "PersistentVolume", false),
    ("v1", "Pod", true),
    ("batch/v1", "Job", true),
    ("rbac.authorization.k8s.io/v1", "Role", true),
    ("v1", "ConfigMap", true),
    ("v1", "Secret", true),
    ("v1", "Service", true),
    ("v1", "PersistentVolumeClaim", true),
    ("v1", "Namespace", false),
    ("apps/v1", "Deployment", true),
    ("example.com/v1", "Widget", true),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
    ("apiregistration.k8s.io/v1", "APIService", false),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", false),
];

/// A manifest, from `Kind/name`. It is in the parent's namespace, if in any.
pub fn doc(reference: &str) -> Value {
    let (kind, name) = reference.split_once('/').unwrap();
    let (api_version, _, namespaced) = KINDS.into_iter().find(|known| known.1 == kind).unwrap();
    let doc = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if namespaced { doc.with("/metadata/namespace", "home") } else { doc }
}

pub trait Edit {
    /// Sets the value at a JSON pointer, making the maps above it.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;
    fn marked(self, key: &str, value: &str) -> Self;
    /// The uid of an object is its name.
    fn owned_by(self, uid: &str) -> Self;
    fn terminating(self) -> Self;
}

impl Edit for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        *pointer.split('/').skip(1).fold(&mut self, |place, key| &mut place[key]) = value.into();
        self
    }

    fn marked(mut self, key: &str, value: &str) -> Self {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn owned_by(self, uid: &str) -> Self {
        self.with(
            "/metadata/ownerReferences",
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": uid, "uid": uid}]),
        )
    }

    fn terminating(self) -> Self {
        self.with("/metadata/deletionTimestamp", "2030-01-01T00:00:00Z")
    }
}

fn fields(value: &Value) -> Value {
    let tracked = |key: &&String| !["apiVersion", "kind", "name", "namespace"].contains(&key.as_str());
    let keys = value.as_object().into_iter().flat_map(|map| map.keys()).filter(tracked);
    keys.map(|key| (format!("f:{key}"), fields(&value[key]))).collect()
}

/// `doc` with the set's label, as `manager` left it by `operation`.
pub fn labelled_by(mut doc: Value, manager: &str, operation: &str) -> Value {
    doc["metadata"]["labels"][keys::PART_OF] = set().id.as_str().into();
    let entry =
        json!({"manager": manager, "operation": operation, "apiVersion": doc["apiVersion"], "fieldsV1": fields(&doc)});
    doc.with("/metadata/managedFields", json!([entry]))
}

/// `doc` as an earlier run applied it. What is added afterwards is somebody else's.
pub fn member(doc: Value) -> Value {
    labelled_by(doc, &set().manager, "Apply")
}

pub fn set() -> Set {
    crate::model::set::tests::set()
}

/// `live`, after `manager` has set its `field` of `holder` to `value`.
pub fn written(live: Value, manager: &str, (holder, field): (&str, &str), value: impl Into<Value>) -> Value {
    let mut live = live.with(&format!("/{holder}/{field}"), value);
    let (holder, field) = (format!("f:{holder}"), format!("f:{field}"));
    let entries = live["metadata"]["managedFields"].as_array_mut().unwrap();
    entries[0]["fieldsV1"][&holder].as_object_mut().unwrap().remove(&field);
    entries.push(json!({"manager": manager, "operation": "Update", "fieldsV1": {holder: {field: {}}}}));
    live
}

pub fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    for (api_version, kind, namespaced) in KINDS {
        let (group_kind, plural) =
            (GroupKind::from_api_version(api_version, kind), format!("{}s", kind.to_lowercase()));
        catalog.add(Resource { group_kind, plural, namespaced, ..Resource::secrets().as_ref().clone() });
    }
    catalog
}

pub fn cm(name: &str) -> Value {
    doc(&format!("ConfigMap/{name}")).with("/data/key", "one")
}

pub fn changed(name: &str) -> Value {
    cm(name).with("/data/key", "two")
}

pub fn depending(doc: Value, on: &str) -> Value {
    doc.marked(keys::DEPENDS_ON, &on.replacen('/', "/namespaces/home/", 1))
}

/// A webhook configuration `hook`, its Service `svc`, the Deployment `pods` behind that, and its ConfigMap `config`.
pub fn webhook() -> [Value; 4] {
    let call = json!([{"clientConfig": {"service": {"namespace": "home", "name": "svc"}}}]);
    let pod = json!({"metadata": {"labels": {"app": "x"}}, "spec": {"volumes": [{"configMap": {"name": "config"}}]}});
    [
        doc("ValidatingWebhookConfiguration/hook").with("/webhooks", call),
        doc("Service/svc").with("/spec/selector/app", "x"),
        doc("Deployment/pods").with("/spec/template", pod),
        cm("config"),
    ]
}

pub fn widget_crd() -> Value {
    let names = json!({"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}});
    doc("CustomResourceDefinition/widgets.example.com").with("/spec", names)
}

pub fn helm(doc: Value, events: &str) -> Value {
    doc.marked(keys::HELM_HOOK, events)
}
