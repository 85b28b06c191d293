//! Reading objects, and telling two apart.

use std::collections::{BTreeMap, BTreeSet};

use crate::{invariants::PART_OF, rig::*};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The value at a pointer, or null.
pub fn at<'a>(object: &'a Value, pointer: &str) -> &'a Value {
    object.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Where a workload has its pod's spec.
pub fn pod(object: &Value) -> &'static str {
    if object["kind"] == "CronJob" { "/spec/jobTemplate/spec/template/spec" } else { "/spec/template/spec" }
}

/// A pointer to each container.
pub fn containers(object: &Value) -> Vec<String> {
    let list = format!("{}/containers", pod(object));
    (0..items(at(object, &list)).len()).map(|index| format!("{list}/{index}")).collect()
}

/// The API path of the objects of a manifest's kind.
pub fn collection(s: &Sandbox, manifest: &Value) -> String {
    let api_version = manifest["apiVersion"].as_str().unwrap();
    let plural = match manifest["kind"].as_str().unwrap() {
        "Ingress" => "ingresses".to_owned(),
        "NetworkPolicy" => "networkpolicies".to_owned(),
        kind => format!("{}s", kind.to_lowercase()),
    };
    format!("/{}/{api_version}/namespaces/{}/{plural}", if api_version == "v1" { "api" } else { "apis" }, s.ns)
}

/// The [`content`] of every object of the manifests' kinds, by name.
pub fn read(s: &Sandbox, manifests: &[Doc]) -> BTreeMap<String, Value> {
    let mut objects = BTreeMap::new();
    for (path, doc) in BTreeMap::from_iter(manifests.iter().map(|doc| (collection(s, &doc.0), doc))) {
        let mut list = Value::Null;
        // A new kind answers 429 until the server's cache of it is filled.
        eventually("the kind can be listed", || {
            list = s.plane.request("GET", &path, &Value::Null).1;
            list["items"].is_array()
        });
        for object in items(&list["items"]) {
            let object = Doc(object.clone()).set("/kind", doc.0["kind"].clone());
            let object = object.set("/apiVersion", doc.0["apiVersion"].clone()).0;
            objects.insert(name(&object).to_owned(), content(object));
        }
    }
    objects
}

/// An object without what the server allots to it, and without either tool's mark.
pub fn content(mut object: Value) -> Value {
    put(&mut object, "/status", None);
    let metadata = object["metadata"].as_object_mut().unwrap();
    for marks in metadata.values_mut().filter_map(Value::as_object_mut) {
        marks.retain(|key, _| ![PART_OF, LAST_APPLIED, "deprecated.daemonset.template.generation"].contains(&&**key));
    }
    metadata.retain(|key, value| ["name", "labels", "annotations"].contains(&&**key) && *value != json!({}));
    if object["kind"] == "Service" {
        let spec = object["spec"].as_object_mut().unwrap();
        if spec.get("clusterIP").is_some_and(|address| address != "None") {
            spec.retain(|key, _| key != "clusterIP" && key != "clusterIPs");
        }
        spec.remove("healthCheckNodePort");
        for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            put(port, "/nodePort", None);
        }
    }
    object
}

/// Sets or removes a key of a map, if that map is there.
pub fn put(object: &mut Value, pointer: &str, value: Option<&Value>) {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    if let Some(Value::Object(map)) = object.pointer_mut(parent) {
        match value {
            Some(value) => map.insert(key.to_owned(), value.clone()),
            None => map.remove(key),
        };
    }
}

/// The deepest pointers at which two values differ.
pub fn differences(a: &Value, b: &Value) -> Vec<String> {
    let below = |step: String, a: Option<&Value>, b: Option<&Value>| match (a, b) {
        (Some(a), Some(b)) => differences(a, b).iter().map(|rest| format!("/{step}{rest}")).collect(),
        _ => vec![format!("/{step}")],
    };
    match (a, b) {
        _ if a == b => Vec::new(),
        (Value::Object(a), Value::Object(b)) => {
            let keys = BTreeSet::from_iter(a.keys().chain(b.keys()));
            keys.into_iter().flat_map(|key| below(key.replace('/', "~1"), a.get(key), b.get(key))).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.iter().map(|a| &a["name"]).eq(b.iter().map(|b| &b["name"])) => {
            (0..a.len()).flat_map(|index| below(index.to_string(), a.get(index), b.get(index))).collect()
        }
        _ => vec![String::new()],
    }
}
