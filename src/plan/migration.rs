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
    !entry.is_apply() && entry.subresource.is_empty() && entry.owns(Section::Annotations, keys::LAST_APPLIED)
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
    let mut object = after.value();
    if let Some((_, inherited)) = inherited(before, manager) {
        let mut spared = Fields::new();
        after
            .meta
            .managed_fields
            .iter()
            .filter(|entry| !is_client_side(entry))
            .for_each(|entry| unite(&mut spared, entry.fields()));
        drop_owned(&mut object, &inherited, &spared);
    }
    object
}
