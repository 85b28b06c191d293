//! What a chart's `lookup` sees: the cluster as it would be under Helm.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    object::{GroupKind, ObjectRef, Path, Section, items, secret, text},
    spec::{SetId, keys},
};

/// The release that the members of a set pass for.
pub struct Release {
    pub name: String,
    pub namespace: String,
    /// `None` if the set does not exist yet.
    pub set: Option<SetId>,
}

impl Release {
    /// Gives the object or the list in `reply` Helm's marks in place of ours, and takes our own records out of a list.
    pub(super) fn disguise(&self, reply: &mut Value, resource: &str) {
        match reply.get_mut("items").and_then(Value::as_array_mut) {
            Some(objects) => {
                objects.retain(|object| !is_record(object, resource));
                objects.iter_mut().for_each(|object| self.mark(object));
            }
            None => self.mark(reply),
        }
    }

    fn mark(&self, object: &mut Value) {
        if self.set.as_ref().is_none_or(|id| Section::Labels.get(object, keys::PART_OF) != Some(id.as_str())) {
            return;
        }
        let annotation = |key| Section::Annotations.get(object, key);
        let is_helms = annotation(keys::HELM_HOOK).is_none() && annotation(keys::SOURCE) != Some(keys::FROM_CRDS);
        label(keys::PART_OF).remove(object);
        Path::annotation(keys::SOURCE).remove(object);
        if is_helms {
            label(keys::MANAGED_BY).set(object, "Helm".into());
            Path::annotation(keys::HELM_RELEASE).set(object, self.name.as_str().into());
            Path::annotation(keys::HELM_NAMESPACE).set(object, self.namespace.as_str().into());
        }
    }
}

fn label(key: &str) -> Path {
    Path::plain(&format!("/metadata/labels/{}", key.replace('/', "~1")))
}

/// Whether `object` is a part of a revision, or a parent and nothing else.
pub(super) fn is_record(object: &Value, resource: &str) -> bool {
    let has_label = |key| Section::Labels.get(object, key).is_some();
    ["secrets", "configmaps"].contains(&resource)
        && (has_label(keys::HISTORY_OF) || (has_label(keys::ID) && !secret::has_data(object)))
}

/// What a chart has read.
#[derive(Clone, Default)]
pub struct Lookups {
    /// The resourceVersion of each Secret and ConfigMap that it read by name, or `None` if that did not exist.
    pub versions: BTreeMap<ObjectRef, Option<String>>,
    /// The values of the Secrets, read by name or in a list, each with its namespace.
    pub secrets: Vec<(String, String)>,
    /// The uids of the hooks' objects.
    pub hooks: BTreeSet<String>,
}

impl Lookups {
    /// Records the `reply` to a GET of `path`: an object, a list, or that there is no such object.
    pub(super) fn record(&mut self, path: &[&str], resource: &str, reply: &Value) {
        for found in items(reply, "/items").iter().chain([reply]) {
            if Section::Annotations.get(found, keys::HELM_HOOK).is_some() {
                self.hooks.insert(text(found, "/metadata/uid").into());
            }
            let values = if resource == "secrets" { secret::texts(&found["data"]) } else { Vec::new() };
            self.secrets.extend(values.into_iter().map(|value| (text(found, "/metadata/namespace").into(), value)));
        }
        let ["api", "v1", "namespaces", namespace, "secrets" | "configmaps", name] = *path else { return };
        let kind = GroupKind::new("", if resource == "secrets" { "Secret" } else { "ConfigMap" });
        let version = reply["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        self.versions.insert(ObjectRef::new(kind, Some(namespace), name), version);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_has_helms_marks_on_ordinary_members_and_none_of_our_records() {
        let object = |labels: Value, annotations: Value, data: Value| json!({"metadata": {"labels": labels, "annotations": annotations}, "data": data});
        let (member, none) = (json!({keys::PART_OF: "ours"}), json!({}));
        let mut list = json!({"items": [
            object(member.clone(), none.clone(), none.clone()),
            object(member.clone(), json!({keys::HELM_HOOK: "pre-install"}), none.clone()),
            object(member, json!({keys::SOURCE: keys::FROM_CRDS}), none.clone()),
            object(json!({keys::PART_OF: "theirs"}), none.clone(), none.clone()),
            object(json!({keys::ID: "shared"}), none.clone(), json!({"password": "eA=="})),
            object(json!({keys::ID: "ours"}), none.clone(), none.clone()),
            object(json!({keys::HISTORY_OF: "ours"}), none, json!({"content": "eA=="})),
        ]});
        let release = Release { name: "shop".into(), namespace: "prod".into(), set: Some(SetId::from_label("ours")) };
        release.disguise(&mut list, "secrets");
        let owners = items(&list, "/items").iter().map(|it| Section::Annotations.get(it, "meta.helm.sh/release-name"));
        assert_eq!(Vec::from_iter(owners), [Some("shop"), None, None, None, None]);
    }
}
