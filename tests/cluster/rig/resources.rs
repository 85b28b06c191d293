//! From a kind's name to its place in the API.

use std::{collections::BTreeMap, sync::Mutex};

use serde_json::Value;

use super::ControlPlane;

#[derive(Clone)]
pub struct Resource {
    api_version: String,
    plural: String,
    namespaced: bool,
}

impl Resource {
    /// Finds `configmap`, `deploy` or `widgets.example.com`. `None` means a custom kind that is not defined.
    #[track_caller]
    pub fn named(plane: &ControlPlane, name: &str) -> Option<Self> {
        // Built-in kinds are the same on every control plane; custom ones come and go.
        static BUILT_IN: Mutex<BTreeMap<String, Resource>> = Mutex::new(BTreeMap::new());
        if let Some(known) = BUILT_IN.lock().unwrap().get(name) {
            return Some(known.clone());
        }
        let (kind, group) = name.split_once('.').map_or((name, None), |(kind, group)| (kind, Some(group)));
        let found = api_versions(plane)
            .iter()
            .filter(|api_version| group.is_none_or(|group| group == group_of(api_version)))
            .find_map(|api_version| Self::served(plane, api_version, kind));
        match found {
            Some(found) if is_built_in(group_of(&found.api_version)) => {
                BUILT_IN.lock().unwrap().insert(name.to_owned(), found.clone());
                Some(found)
            }
            Some(found) => Some(found),
            None => match group {
                Some(group) if !is_built_in(group) => Self::defined(plane, group, kind),
                _ => panic!("the server has no kind {name}"),
            },
        }
    }

    /// Finds a kind in the discovery of one API version.
    pub fn served(plane: &ControlPlane, api_version: &str, kind: &str) -> Option<Self> {
        let (_, list) = plane.request("GET", &root(api_version), &Value::Null);
        let entry = items(&list["resources"]).iter().find(|entry| {
            let mut names = [&entry["kind"], &entry["name"]].into_iter().chain(items(&entry["shortNames"]));
            !text(&entry["name"]).contains('/') && names.any(|name| text(name).eq_ignore_ascii_case(kind))
        })?;
        let plural = text(&entry["name"]).to_owned();
        Some(Self { api_version: api_version.to_owned(), plural, namespaced: entry["namespaced"] == true })
    }

    /// Discovery lags behind a new CRD, and that must not make its objects look absent.
    fn defined(plane: &ControlPlane, group: &str, kind: &str) -> Option<Self> {
        let (_, list) = plane.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &Value::Null);
        let spec = items(&list["items"]).iter().map(|crd| &crd["spec"]).find(|spec| {
            let names = [&spec["names"]["kind"], &spec["names"]["plural"]];
            spec["group"] == group && names.iter().any(|name| text(name).eq_ignore_ascii_case(kind))
        })?;
        let version = items(&spec["versions"]).iter().find(|version| version["served"] == true);
        let version = version.unwrap_or_else(|| panic!("{kind}.{group} is not served, so nothing can be said of it"));
        Some(Self {
            api_version: format!("{group}/{}", text(&version["name"])),
            plural: text(&spec["names"]["plural"]).to_owned(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }

    /// The path of the kind's objects, in `namespace` if it has any.
    pub fn collection(&self, namespace: &str) -> String {
        let scope = if self.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("{}{scope}/{}", root(&self.api_version), self.plural)
    }
}

/// Every API version, the preferred ones of a group first.
fn api_versions(plane: &ControlPlane) -> Vec<String> {
    let (code, list) = plane.request("GET", "/apis", &Value::Null);
    assert_eq!(code, 200, "discovery failed: {list}");
    let versions = items(&list["groups"]).iter().flat_map(|group| items(&group["versions"]));
    ["v1"].into_iter().chain(versions.map(|version| text(&version["groupVersion"]))).map(str::to_owned).collect()
}

fn root(api_version: &str) -> String {
    if api_version.contains('/') { format!("/apis/{api_version}") } else { format!("/api/{api_version}") }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}
