//! Reads and edits objects as JSON.

use std::{collections::BTreeMap, fmt};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};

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

/// Like [`at`], for [`Value::pointer_mut`].
pub(crate) fn at_mut<'a>(value: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    if pointer.contains('~') {
        return value.pointer_mut(pointer);
    }
    pointer.split('/').skip(1).try_fold(value, |value, step| match value {
        Value::Array(list) => list.get_mut(step.parse::<usize>().ok()?),
        _ => value.get_mut(step),
    })
}

/// The version in the `apiVersion` of a manifest.
pub(crate) fn version_of(manifest: &Value) -> &str {
    text(manifest, "/apiVersion").rsplit('/').next().unwrap_or_default()
}

/// The items of the list at a JSON pointer, if there is one.
pub(crate) fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    at(value, pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Removes `key` from the map at a JSON pointer, if there is one.
pub(crate) fn remove(value: &mut Value, pointer: &str, key: &str) -> Option<Value> {
    at_mut(value, pointer)?.as_object_mut()?.remove(key)
}

/// The JSON object in `json`, without the field at `path`, which is only skipped. A top-level field that is nested too
/// deep to parse is null, so that a controller's `status` cannot hide the rest.
pub(crate) fn parse_without(json: &str, path: &[&str]) -> Map<String, Value> {
    let field = |(key, json): (String, &RawValue)| {
        let value = match path.strip_prefix(&[key.as_str()]) {
            Some([]) => return None,
            Some(rest) => parse_without(json.get(), rest).into(),
            None => serde_json::from_str(json.get()).unwrap_or_default(),
        };
        Some((key, value))
    };
    Without(path).deserialize(&mut serde_json::Deserializer::from_str(json)).unwrap_or_else(|_| {
        serde_json::from_str::<BTreeMap<_, _>>(json).unwrap_or_default().into_iter().filter_map(field).collect()
    })
}

struct Without<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Without<'_> {
    type Value = Map<String, Value>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Without<'_> {
    type Value = Map<String, Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            match self.0.strip_prefix(&[key.as_str()]) {
                Some([]) => _ = entries.next_value::<IgnoredAny>()?,
                Some(rest) => _ = map.insert(key.clone(), entries.next_value_seed(Without(rest))?.into()),
                None => _ = map.insert(key, entries.next_value()?),
            }
        }
        Ok(map)
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_field_at_the_path_is_left_out() {
        let whole = json!({"a": {"b": [{"c": 1}], "c": {"b": 2}}, "b": {"a": {"b": 3}}});
        let parsed = |path| Value::from(parse_without(&whole.to_string(), path));
        assert_eq!(parsed(&["a", "b"]), json!({"a": {"c": {"b": 2}}, "b": {"a": {"b": 3}}}));
        assert_eq!([parsed(&[]), parsed(&["c"]), parsed(&["a", "a"])], [(); 3].map(|()| whole.clone()));
    }

    #[test]
    fn a_field_that_is_too_deep_hides_no_other() {
        let json = format!(r#"{{"a": {{"b": 1, "c": 2}}, "deep": {}{}}}"#, "[".repeat(200), "]".repeat(200));
        assert_eq!(Value::from(parse_without(&json, &["a", "b"])), json!({"a": {"c": 2}, "deep": null}));
    }

    #[test]
    fn a_pointer_finds_what_serde_finds() {
        let whole = json!({"a": [{"0": 1}, 2], "b/c": {"~": 3}, "": 4});
        for pointer in ["", "/", "/a", "/a/0/0", "/a/1", "/a/2", "/a/x", "/a/1/0", "/b~1c/~0", "/b/c"] {
            assert_eq!(at(&whole, pointer), whole.pointer(pointer), "{pointer}");
            assert_eq!(at_mut(&mut whole.clone(), pointer).as_deref(), whole.pointer(pointer), "{pointer}");
        }
    }
}
