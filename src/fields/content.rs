//! The part of an object that its manifest is about.

use serde_json::Value;

use crate::{
    object::{Section, remove},
    spec::keys,
};

/// What the server writes into `metadata`. In a body, it makes an export fail to apply.
pub(crate) const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// An object without what the server and the controllers keep up to date: the part that a person compares.
pub(crate) fn essence(mut object: Value, has_status: bool) -> Value {
    for key in SERVER_METADATA {
        remove(&mut object, "/metadata", key);
    }
    for key in keys::ON_PARENT {
        remove(&mut object, "/metadata/annotations", key);
    }
    if has_status {
        remove(&mut object, "", "status");
    }
    object
}

/// On a custom resource, an empty map makes every apply a write.
pub(crate) fn drop_empty_maps(body: &mut Value) {
    for section in [Section::Labels, Section::Annotations].map(Section::name) {
        let map = body["metadata"].get(section);
        if map.is_some_and(|map| map.is_null() || map.as_object().is_some_and(|map| map.is_empty())) {
            remove(body, "/metadata", section);
        }
    }
}
