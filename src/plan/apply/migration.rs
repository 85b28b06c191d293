//! Takes over the fields that an earlier kind of apply left behind, so that a field dropped from the manifest goes.
//!
//! Only the managers that wrote the last-applied annotation are folded into ours. Taking any other manager's fields
//! would remove what controllers set, such as a claim's `volumeName`.

use serde_json::{Value, json};

use crate::{
    object::{
        Live, Section,
        fields::{Fields, Manager, drop_owned, unite},
        remove,
    },
    spec::keys,
};

fn is_client_side(entry: &Manager) -> bool {
    !entry.is_apply()
        && entry.name != keys::LAST_APPLIED_MANAGER
        && entry.subresource.is_empty()
        && entry.owns(Section::Annotations, keys::LAST_APPLIED)
}

/// The managers that a migration folds into ours.
pub(crate) fn client_side_managers(live: &Live) -> impl Iterator<Item = &Manager> {
    let annotated = live.annotation(keys::LAST_APPLIED).is_some();
    live.meta.managed_fields.iter().filter(move |entry| annotated && is_client_side(entry))
}

/// The fields that `manager` is to own before its next apply, and their API version, if they differ from what it owns.
fn inherited(live: &Live, manager: &str) -> Option<(String, Fields)> {
    let ours = live.applied_by(manager);
    let mut legacy = client_side_managers(live).peekable();
    let is_secret = live.reference.group_kind.is_secret();
    if legacy.peek().is_none() && !(is_secret && ours?.fields().contains_key("f:stringData")) {
        return None;
    }
    let api_version = ours.or(legacy.peek().copied())?.api_version.clone();
    let mut fields = ours.map(Manager::fields).unwrap_or_default();
    // Fields recorded in another version may have other names, so they are let go instead, as kubectl does.
    legacy.filter(|entry| entry.api_version == api_version).for_each(|entry| unite(&mut fields, entry.fields()));
    if let Some(metadata) = fields.get_mut("f:metadata") {
        remove(metadata, "/f:annotations", &format!("f:{}", keys::LAST_APPLIED));
        // To own the map itself is to delete all of it, the last-applied annotation too, with the last key of ours.
        remove(metadata, "/f:annotations", ".");
        if metadata["f:annotations"] == json!({}) {
            remove(metadata, "", "f:annotations");
        }
    }
    // kubectl applies `stringData` as it is, and then nobody owns the keys that the server made of it.
    if let Some(keys) = fields.remove("f:stringData").filter(|_| is_secret) {
        unite(&mut fields, Fields::from_iter([("f:data".into(), keys)]));
    }
    Some((api_version, fields))
}

/// The `managedFields` that `live` must get before `manager` applies it, if it needs any.
pub(crate) fn pending(live: &Live, manager: &str) -> Option<Vec<Manager>> {
    let (api_version, fields) = inherited(live, manager)?;
    let time = live.meta.managed_fields.iter().filter_map(|entry| entry.time.clone()).max();
    let replaced = |entry: &Manager| {
        entry.is_apply_of(manager) || entry.is_apply_of(keys::LAST_APPLIED_MANAGER) || is_client_side(entry)
    };
    let mut entries: Vec<Manager> = live.meta.managed_fields.iter().filter(|entry| !replaced(entry)).cloned().collect();
    entries.push(Manager::applying(manager, &api_version, time.clone(), &fields));
    // The annotation stays, under the manager that kubectl gives it to, so that a client-side apply still works.
    if live.annotation(keys::LAST_APPLIED).is_some() {
        let annotation = json!({"f:annotations": {format!("f:{}", keys::LAST_APPLIED): {}}});
        let fields = Fields::from_iter([("f:metadata".into(), annotation)]);
        entries.push(Manager::applying(keys::LAST_APPLIED_MANAGER, &api_version, time, &fields));
    }
    Some(entries)
}

/// What an apply after the migration would make of `before`, given `after`, the result of one without it. A dry run
/// cannot take two steps, so the second is worked out here. Defaults that it removes are not put back.
pub(crate) fn foresee(before: &Live, after: &Live, manager: &str) -> Value {
    without_inherited(before, after, manager, |entry| !is_client_side(entry))
}

/// Like [`foresee`], where an apply without the migration is invalid: a probe with its old handler and its new one,
/// say. Without a schema, the items of a list can only be matched by name.
pub(crate) fn estimate(live: &Live, manifest: &Value, manager: &str) -> Value {
    let mut object =
        without_inherited(live, live, manager, |entry| !is_client_side(entry) && !entry.is_apply_of(manager));
    overlay(&mut object, manifest);
    object
}

/// `object` without the fields that `manager` inherits in `before`, unless a manager that `keeps` them owns them too.
fn without_inherited(before: &Live, object: &Live, manager: &str, keeps: impl Fn(&Manager) -> bool) -> Value {
    let mut content = object.value();
    if let Some((_, inherited)) = inherited(before, manager) {
        let mut spared = Fields::new();
        let keepers = object.meta.managed_fields.iter().filter(|entry| keeps(entry));
        keepers.for_each(|entry| unite(&mut spared, entry.fields()));
        drop_owned(&mut content, &inherited, &spared);
    }
    content
}

fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(top)) if top.iter().all(|item| item["name"].is_string()) => {
            let mut rest = std::mem::take(base);
            for item in top {
                let mut merged = rest.extract_if(.., |old| old["name"] == item["name"]).next().unwrap_or_default();
                overlay(&mut merged, item);
                base.push(merged);
            }
            base.append(&mut rest);
        }
        (base, _) => base.clone_from(top),
    }
}
