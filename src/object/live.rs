//! An object as the server returned it.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    catalog::{Resource, Target},
    fields::Manager,
    identity::ObjectRef,
    value::{Section, parse_without},
};

/// The part of `metadata` that decisions rest on.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub deletion_grace_period_seconds: Option<i64>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<Manager>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// A resourceVersion as a number, which is 0 for one of another form.
pub(crate) fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

/// A live object. Its content stays as the server's text until it is needed, since parsed it is ten times the size.
pub(crate) struct Live {
    pub reference: ObjectRef,
    pub resource: Arc<Resource>,
    pub meta: Metadata,
    json: Box<RawValue>,
}

/// An object's text and its metadata. To read those takes no knowledge of its kind, so it can be done as a list arrives.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub(crate) struct ListItem {
    meta: Metadata,
    json: Box<RawValue>,
}

impl TryFrom<Box<RawValue>> for ListItem {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: Metadata,
        }
        Ok(Self { meta: serde_json::from_str::<Envelope>(json.get())?.metadata, json })
    }
}

impl Live {
    pub fn new(resource: &Arc<Resource>, ListItem { meta, json }: ListItem) -> Arc<Self> {
        let namespace = meta.namespace.as_deref().filter(|_| resource.namespaced);
        let reference = ObjectRef::new(resource.group_kind.clone(), namespace, &meta.name);
        Arc::new(Self { reference, resource: resource.clone(), meta, json })
    }

    pub fn parse(resource: &Arc<Resource>, json: Box<RawValue>) -> serde_json::Result<Arc<Self>> {
        Ok(Self::new(resource, json.try_into()?))
    }

    /// All that was read of the object, with the `apiVersion` and `kind` that list items lack.
    pub fn value(&self) -> Value {
        self.value_without(&[])
    }

    /// Its [`value`](Self::value) without the `managedFields`, which take longer to parse than all the rest.
    pub fn value_without_owners(&self) -> Value {
        self.value_without(&["metadata", "managedFields"])
    }

    fn value_without(&self, path: &[&str]) -> Value {
        let mut object = parse_without(self.json.get(), path);
        object.insert("apiVersion".into(), self.resource.api_version().into());
        object.insert("kind".into(), self.resource.group_kind.kind.as_str().into());
        object.into()
    }

    /// Whether `text` occurs anywhere in it. That is far cheaper to find out than its content.
    pub fn mentions(&self, text: &str) -> bool {
        self.json.get().contains(text)
    }

    pub fn get(&self, section: Section, key: &str) -> Option<&str> {
        let map = match section {
            Section::Labels => &self.meta.labels,
            Section::Annotations => &self.meta.annotations,
        };
        map.get(key).map(String::as_str)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.get(Section::Labels, key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.get(Section::Annotations, key)
    }

    /// Whether `key` has `value` as a label or as an annotation.
    pub fn is_marked(&self, key: &str, value: &str) -> bool {
        [self.annotation(key), self.label(key)].into_iter().flatten().any(|found| found.eq_ignore_ascii_case(value))
    }

    /// Its labels and annotations.
    pub fn marks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.meta.labels.iter().chain(&self.meta.annotations).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    /// An owner reference to it.
    pub fn as_owner(&self) -> Value {
        let (api_version, kind) = (self.resource.api_version(), &self.reference.group_kind.kind);
        json!({"apiVersion": api_version, "kind": kind, "name": self.meta.name, "uid": self.meta.uid})
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.meta.owner_references.iter().any(|owner| owner.uid == uid)
    }

    /// What keeps a deleted object in the cluster.
    pub fn why_terminating(&self) -> String {
        match &self.meta.finalizers[..] {
            [] => "terminating".into(),
            finalizers => format!("terminating, held by the finalizer {}", finalizers.join(", ")),
        }
    }

    /// The managers that own a label or an annotation.
    pub fn owners_of<'a>(&'a self, section: Section, key: &'a str) -> impl Iterator<Item = &'a Manager> {
        self.meta.managed_fields.iter().filter(move |manager| manager.owns(section, key))
    }

    /// The record of what `manager` last applied.
    pub fn applied_by(&self, manager: &str) -> Option<&Manager> {
        self.meta.managed_fields.iter().find(|entry| entry.is_apply_of(manager))
    }
}

#[cfg(test)]
impl Live {
    /// A live object for the tests of pure rules. Its uid is its name unless it has one.
    pub fn of(mut object: Value) -> Arc<Self> {
        use crate::object::{GroupKind, text};
        let api_version = text(&object, "/apiVersion");
        let resource = Resource {
            group_kind: GroupKind::from_api_version(api_version, text(&object, "/kind")),
            version: api_version.rsplit('/').next().unwrap().into(),
            plural: format!("{}s", text(&object, "/kind").to_lowercase()),
            namespaced: object["metadata"]["namespace"].is_string(),
            ..Resource::secrets().as_ref().clone()
        };
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = object["metadata"]["name"].clone();
        }
        Self::parse(&Arc::new(resource), serde_json::value::to_raw_value(&object).unwrap()).unwrap()
    }
}

impl Target {
    pub fn of(live: &Live) -> Self {
        Self::new(&live.resource, &live.reference)
    }
}
