//! Kubernetes objects as this crate sees them: their identity, their kinds and who owns their fields. Pure.

mod catalog;
pub(crate) mod fields;
mod identity;
mod live;
pub(crate) mod secret;
mod selector;
pub(crate) mod yaml;

pub(crate) use catalog::{Catalog, Resource, Verbs};
pub use identity::{GroupKind, ObjectName, ObjectRef, ParseError};
pub(crate) use identity::{is_namespace_name, is_path_segment};
pub(crate) use live::{Live, Metadata, OwnerReference, Section};
pub use selector::Selector;

use serde_json::Value;

/// The text at a JSON pointer, or nothing but an empty string.
pub(crate) fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items of the list at a JSON pointer, if there is one.
pub(crate) fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Removes `key` from the map at a JSON pointer, if there is one.
pub(crate) fn remove(value: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    value.pointer_mut(pointer)?.as_object_mut()?.remove(key)
}
