//! The selector, and the labels to match, that the server makes of a Job's uid.
//!
//! A new Job with those of an old one is invalid, and so is an update that removes them.

use serde_json::Value;

use super::{Desired, Set, body::drop_empty_maps};
use crate::object::{Live, remove};

const UID_KEYS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];
const NAME_KEYS: [&str; 2] = ["job-name", "batch.kubernetes.io/job-name"];

fn is_generated(job: &Value) -> bool {
    let selected = &job["spec"]["selector"]["matchLabels"];
    job["spec"]["manualSelector"] != true && UID_KEYS.iter().any(|key| selected.get(key).is_some())
}

/// Removes them from an export.
pub(crate) fn drop_generated(job: &mut Value) {
    if !is_generated(job) {
        return;
    }
    remove(job, "/spec", "selector");
    for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
        UID_KEYS.iter().chain(&NAME_KEYS).for_each(|key| drop(remove(job, labels, key)));
    }
    // To own an empty map is to delete the server's labels in it once a manifest leaves it out.
    if let Some(template) = job.pointer_mut("/spec/template") {
        remove(template, "/metadata", "creationTimestamp");
        drop_empty_maps(template);
        if template.get("metadata").and_then(Value::as_object).is_some_and(|metadata| metadata.is_empty()) {
            remove(template, "", "metadata");
        }
    }
}

/// `desired` with those of `live`, where the set owns them because kubectl once applied an export.
pub(super) fn keep_owned(desired: &Desired, live: &Live, set: &Set) -> Option<Desired> {
    if desired.reference.group_kind.parts() != ("batch", "Job") || desired.body.pointer("/spec/selector").is_some() {
        return None;
    }
    let appliers = live.meta.managed_fields.iter().filter(|manager| set.is_applier(manager));
    appliers.map(|manager| Value::from(manager.fields())).find(|owned| owned["f:spec"]["f:selector"].is_object())?;
    let old = Some(live.value()).filter(is_generated)?;

    let mut desired = desired.clone();
    let spec = desired.body.get_mut("spec")?.as_object_mut()?;
    spec.insert("selector".into(), old["spec"]["selector"].clone());
    let mut labels = spec;
    for field in ["template", "metadata", "labels"] {
        labels = labels.entry(field).or_insert_with(|| Value::Object(Default::default())).as_object_mut()?;
    }
    for key in UID_KEYS.into_iter().chain(NAME_KEYS) {
        labels.extend(old["spec"]["template"]["metadata"]["labels"].get(key).map(|value| (key.into(), value.clone())));
    }
    Some(desired)
}
