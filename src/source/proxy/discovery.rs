//! The kinds that a rendering sees: the server's, and those that the run is about to define.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};

use crate::{
    manifest::Input,
    object::{items, text},
};

/// A CRD of the input, which the cluster may not have yet.
#[derive(Clone)]
pub struct PendingCrd {
    group: String,
    versions: Vec<String>,
    plural: String,
    kind: String,
    scope: String,
    pub(super) manifest: Arc<Value>,
}

impl PendingCrd {
    pub fn all_in(input: &Input) -> Vec<Self> {
        let objects = input.objects().map(|(object, _)| object);
        objects.filter(|object| object["kind"] == "CustomResourceDefinition").filter_map(Self::of).collect()
    }

    fn of(crd: &Value) -> Option<Self> {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let served = spec["versions"].as_array()?.iter().filter(|version| version["served"] == true);
        Some(Self {
            group: spec["group"].as_str()?.into(),
            versions: served.filter_map(|version| Some(version["name"].as_str()?.into())).collect(),
            plural: names["plural"].as_str()?.into(),
            kind: names["kind"].as_str()?.into(),
            scope: text(spec, "/scope").into(),
            manifest: Arc::new(crd.clone()),
        })
    }

    pub(super) fn is_in(&self, group: &str, version: &str) -> bool {
        self.group == group && self.versions.iter().any(|served| served == version)
    }
}

/// The item of the list `holder[key]` that has the value of `new` at `pointer`. If there is none, `new` is added.
fn entry<'a>(holder: &'a mut Value, key: &str, pointer: &str, new: Value) -> &'a mut Value {
    if !holder.is_object() {
        *holder = json!({});
    }
    let mut list = if let Value::Array(list) = holder[key].take() { list } else { Vec::new() };
    let place = list.iter().position(|item| item.pointer(pointer) == new.pointer(pointer)).unwrap_or(list.len());
    list.extend((place == list.len()).then_some(new));
    holder[key] = list.into();
    &mut holder[key][place]
}

/// Adds `pending` to the reply for `/apis`, in either of its forms.
pub(super) fn add_groups(reply: &mut Value, pending: &[PendingCrd]) {
    let is_aggregated = reply["kind"] == "APIGroupDiscoveryList";
    for crd @ PendingCrd { group, plural, kind, scope, .. } in pending {
        for version in &crd.versions {
            if is_aggregated {
                let listed = entry(reply, "items", "/metadata/name", json!({"metadata": {"name": group}}));
                let listed = entry(listed, "versions", "/version", json!({"version": version, "freshness": "Current"}));
                let resource = json!({
                    "resource": plural, "singularResource": "", "scope": scope, "verbs": ["get", "list"],
                    "responseKind": {"group": group, "version": version, "kind": kind},
                });
                entry(listed, "resources", "/resource", resource);
            } else {
                let version = json!({"groupVersion": format!("{group}/{version}"), "version": version});
                let listed = entry(reply, "groups", "/name", json!({"name": group, "preferredVersion": version}));
                entry(listed, "versions", "/version", version);
            }
        }
    }
}

/// Adds `pending` to a list of CRDs.
pub(super) fn add_definitions(list: &mut Value, pending: &[PendingCrd]) {
    pending.iter().for_each(|crd| _ = entry(list, "items", "/metadata/name", Value::clone(&crd.manifest)));
}

/// The reply for `/apis/GROUP/VERSION`, with those of `pending` that are in it.
pub(super) fn with_resources(reply: &Value, group: &str, version: &str, pending: &[PendingCrd]) -> Value {
    let mut list = json!({
        "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/{version}"),
        "resources": items(reply, "/resources"),
    });
    for PendingCrd { plural, kind, scope, .. } in pending.iter().filter(|crd| crd.is_in(group, version)) {
        let resource = json!({
            "name": plural, "kind": kind, "singularName": "", "namespaced": scope == "Namespaced", "verbs": ["get", "list"],
        });
        entry(&mut list, "resources", "/name", resource);
    }
    list
}

/// Helm drops an API whose server does not answer, though it is known to exist. This keeps each such `GROUP/VERSION` in
/// the aggregated `reply`, and returns them.
pub(super) fn keep_stale(reply: &mut Value) -> BTreeSet<String> {
    let mut stale = BTreeSet::new();
    for group in reply.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = text(group, "/metadata/name").to_owned();
        let versions = group.get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten();
        for version in versions.filter(|version| version["freshness"] == "Stale") {
            version["freshness"] = "Current".into();
            stale.insert(format!("{name}/{}", text(version, "/version")).trim_start_matches('/').into());
        }
    }
    stale
}
