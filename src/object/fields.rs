//! `managedFields`: which manager owns which field, in the `FieldsV1` encoding.
//!
//! A set of fields is a tree of JSON objects. A key is `f:NAME` for a field, `k:{KEYS}` for an item of a keyed list,
//! `v:VALUE` for an item of a set, or `.` for the node itself. A node with no children is owned whole.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};

use super::Section;

pub(crate) type Fields = Map<String, Value>;

/// One entry of `managedFields`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Manager {
    #[serde(rename = "manager")]
    pub name: String,
    pub operation: String,
    pub api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subresource: String,
    pub time: Option<String>,
    fields_type: String,
    fields_v1: Option<Box<RawValue>>,
}

impl Manager {
    /// An entry that says that `name` applied `fields`.
    pub fn applying(name: &str, api_version: &str, time: Option<String>, fields: &Fields) -> Self {
        Self {
            name: name.into(),
            operation: "Apply".into(),
            api_version: api_version.into(),
            subresource: String::new(),
            time,
            fields_type: "FieldsV1".into(),
            fields_v1: serde_json::value::to_raw_value(fields).ok(),
        }
    }

    pub fn is_apply(&self) -> bool {
        self.operation == "Apply"
    }

    pub fn is_apply_of(&self, manager: &str) -> bool {
        self.name == manager && self.is_apply() && self.subresource.is_empty()
    }

    /// Whether both are the record of one writer, perhaps at different times.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.operation, &self.subresource) == (&other.name, &other.operation, &other.subresource)
    }

    fn text(&self) -> &str {
        self.fields_v1.as_deref().map_or("{}", RawValue::get)
    }

    pub fn fields(&self) -> Fields {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    pub fn owns(&self, section: Section, key: &str) -> bool {
        // Skipping all but the metadata keeps this cheap on large objects.
        #[derive(Default, Deserialize)]
        struct Top {
            #[serde(default, rename = "f:metadata")]
            metadata: Value,
        }
        let top: Top = serde_json::from_str(self.text()).unwrap_or_default();
        top.metadata[format!("f:{}", section.name())][format!("f:{key}")].is_object()
    }
}

/// The children of a node, which leave out the node itself.
pub(crate) fn children(fields: &Fields) -> impl Iterator<Item = (&str, &Fields)> {
    fields.iter().filter(|(key, _)| *key != ".").filter_map(|(key, node)| Some((key.as_str(), node.as_object()?)))
}

/// Adds `other` to `fields`.
pub(crate) fn unite(fields: &mut Fields, other: Fields) {
    for (key, node) in other {
        match (fields.get_mut(&key), node) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => unite(ours, theirs),
            (_, node) => drop(fields.insert(key, node)),
        }
    }
}

/// How a set of fields names one item of a list.
pub(crate) enum ItemKey {
    Keys(Map<String, Value>),
    Value(Value),
}

impl ItemKey {
    pub fn parse(key: &str) -> Option<Self> {
        match key.split_once(':')? {
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Keys),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Value),
            _ => None,
        }
    }

    pub fn names(&self, item: &Value) -> bool {
        match self {
            Self::Keys(keys) => keys.iter().all(|(field, value)| item[field] == *value),
            Self::Value(value) => item == value,
        }
    }
}

/// Removes from `value` what `doomed` owns and `spared` does not, as the server does when a manager lets go.
pub(crate) fn drop_owned(value: &mut Value, doomed: &Fields, spared: &Fields) {
    let nothing = Fields::new();
    for (key, node) in children(doomed) {
        let spared = spared.get(key).and_then(Value::as_object);
        let whole = spared.is_none() && (node.is_empty() || node.contains_key("."));
        let spared = spared.unwrap_or(&nothing);
        match (&mut *value, key.strip_prefix("f:"), ItemKey::parse(key)) {
            (Value::Object(map), Some(field), _) if whole => drop(map.remove(field)),
            (Value::Object(map), Some(field), _) => {
                map.get_mut(field).into_iter().for_each(|v| drop_owned(v, node, spared))
            }
            (Value::Array(list), _, Some(key)) if whole => list.retain(|item| !key.names(item)),
            (Value::Array(list), _, Some(key)) => {
                list.iter_mut().filter(|item| key.names(item)).for_each(|item| drop_owned(item, node, spared));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_fields_that_nobody_else_owns_are_dropped() {
        let mut value = json!({"data": {"a": 1, "b": 2}, "env": [{"name": "x"}, {"name": "y"}], "extra": {"c": 3}});
        let doomed = json!({
            "f:data": {".": {}, "f:a": {}, "f:b": {}},
            "f:env": {".": {}, r#"k:{"name":"x"}"#: {".": {}}, r#"k:{"name":"y"}"#: {".": {}}},
            "f:extra": {".": {}, "f:c": {}},
        });
        let spared = json!({"f:data": {"f:a": {}}, "f:env": {r#"k:{"name":"y"}"#: {".": {}}}});
        drop_owned(&mut value, doomed.as_object().unwrap(), spared.as_object().unwrap());
        assert_eq!(value, json!({"data": {"a": 1}, "env": [{"name": "y"}]}));
    }
}
