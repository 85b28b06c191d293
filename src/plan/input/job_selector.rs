//! The selector, and the labels to match, that the server makes of a Job's uid.
//!
//! A new Job with those of an old one is invalid, and so is an update that removes them.

use serde_json::{Map, Value};

use crate::{
    fields::content::drop_empty_maps,
    model::Set,
    object::{Live, remove},
};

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

/// `body` with as much of them as the set owns in `live`, if it leaves that out.
///
/// The set owns the selector where kubectl once applied an export, and the template's whole `metadata` where a
/// manifest had it empty, as those of `kubectl create job` do.
pub(crate) fn keep_owned(body: &Value, live: &Live, set: &Set) -> Option<Value> {
    if live.reference.group_kind.parts() != ("batch", "Job") || body.pointer("/spec/selector").is_some() {
        return None;
    }
    let appliers = live.meta.managed_fields.iter().filter(|manager| set.is_applier(manager, live));
    let owned: Vec<Value> = appliers.map(|manager| manager.fields().into()).collect();
    let owns = |pointer| owned.iter().any(|fields| fields.pointer(pointer).is_some());
    let old = owns("/f:spec/f:template/f:metadata").then(|| live.value()).filter(is_generated)?;

    let mut body = body.clone();
    let metadata = child(child(child(body.as_object_mut()?, "spec")?, "template")?, "metadata")?;
    if owns("/f:spec/f:selector") {
        let (labels, generated) = (child(metadata, "labels")?, &old["spec"]["template"]["metadata"]["labels"]);
        let keys = UID_KEYS.into_iter().chain(NAME_KEYS);
        labels.extend(keys.filter_map(|key| Some((key.into(), generated.get(key)?.clone()))));
        body["spec"]["selector"] = old["spec"]["selector"].clone();
    }
    Some(body)
}

fn child<'a>(map: &'a mut Map<String, Value>, key: &str) -> Option<&'a mut Map<String, Value>> {
    map.entry(key).or_insert_with(|| Map::new().into()).as_object_mut()
}
