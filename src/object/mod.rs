//! Kubernetes objects as this crate sees them: their identity, their kinds, who owns their fields, and what was and
//! was not seen of them. Pure.

mod catalog;
mod criterion;
mod definitions;
mod failure;
pub(crate) mod fields;
mod identity;
mod immutable;
mod listing;
mod live;
pub(crate) mod path;
mod pattern;
mod quotation;
mod schema;
pub(crate) mod secret;
mod selector;
mod snapshot;
pub(crate) mod yaml;

use serde_json::Value;

pub(crate) use catalog::{Catalog, Resource, Target, Verbs};
pub(crate) use criterion::Criterion;
pub(crate) use definitions::{Absence, Definitions};
pub use failure::ServerStatus;
pub(crate) use failure::{ClientError, Failure};
pub use identity::{GroupKind, ObjectName, ObjectRef, ParseError};
pub(crate) use identity::{is_namespace_name, is_path_segment};
pub(crate) use listing::{ListResult, Place, Unread, UnreadCause};
pub(crate) use live::{Live, Metadata, OwnerReference, Section, revision};
pub(crate) use path::Path;
pub(crate) use pattern::FieldPattern;
pub(crate) use schema::Schema;
pub use selector::Selector;
pub(crate) use snapshot::{Ancestry, Lookup, OwnerGraph, Snapshot};

/// The text at a JSON pointer, or nothing but an empty string.
pub(crate) fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    at(value, pointer).and_then(Value::as_str).unwrap_or_default()
}

/// [`Value::pointer`] allocates for each step in order to unescape it, which shows in a run of many objects.
fn at<'a>(value: &'a Value, pointer: &str) -> Option<&'a Value> {
    if pointer.contains('~') {
        return value.pointer(pointer);
    }
    pointer
        .split('/')
        .skip(1)
        .try_fold(value, |value, step| value.get(step).or_else(|| value.get(step.parse::<usize>().ok()?)))
}

/// The items of the list at a JSON pointer, if there is one.
pub(crate) fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Removes `key` from the map at a JSON pointer, if there is one.
pub(crate) fn remove(value: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    value.pointer_mut(pointer)?.as_object_mut()?.remove(key)
}
