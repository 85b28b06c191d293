//! Reads and edits objects as JSON.

use serde_json::Value;

/// The text at a JSON pointer, or an empty string if there is none.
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

/// The two maps of `metadata` that hold keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Labels,
    Annotations,
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    /// The value of `key` in a manifest.
    pub fn get<'a>(self, object: &'a Value, key: &str) -> Option<&'a str> {
        object["metadata"][self.name()][key].as_str()
    }
}
