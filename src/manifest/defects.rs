//! What the server would refuse in an object whose identity is known.

use base64::{
    Engine,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use serde_json::Value;

use super::{
    identity::{describe, not_a_string},
    limits,
    problem::Fault,
};
use crate::object::{is_namespace_name, is_path_segment, secret::MASK};

pub(super) fn find(object: &Value) -> Vec<Fault> {
    let mut faults = Vec::new();
    match least_json_bytes(object, limits::DEPTH) {
        None => faults.push(limits::too_deep()),
        // Do not check an oversize object's entries, which could add a million more faults.
        Some(bytes) if bytes > limits::OBJECT_BYTES => return vec![limits::too_large()],
        Some(_) => {}
    }
    let metadata = &object["metadata"];
    let name = metadata["name"].as_str().or(metadata["generateName"].as_str());
    if let Some(name) = name.filter(|name| !is_path_segment(name) || name.contains(char::is_control)) {
        faults.push(Fault::new(
            format!("metadata.name {name:?} cannot name an object"),
            "choose a name other than `.` and `..`, without `/`, `%` or control characters",
        ));
    }
    let namespace = metadata["namespace"].as_str().unwrap_or_default();
    if !namespace.is_empty() && !is_namespace_name(namespace) {
        faults.push(Fault::new(
            format!("metadata.namespace {namespace:?} cannot name a namespace"),
            "use up to 63 lower-case letters, digits and inner hyphens",
        ));
    }
    check_strings(&metadata["labels"], "metadata.labels", Payload::Text, &mut faults);
    check_strings(&metadata["annotations"], "metadata.annotations", Payload::Text, &mut faults);
    let payloads: &[_] = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("v1"), Some("Secret")) => &[("data", Payload::Base64), ("stringData", Payload::Text)],
        (Some("v1"), Some("ConfigMap")) => &[("binaryData", Payload::Base64), ("data", Payload::Text)],
        _ => &[],
    };
    for &(field, content) in payloads {
        check_strings(&object[field], field, content, &mut faults);
    }
    faults
}

#[derive(Clone, Copy, PartialEq)]
enum Payload {
    Text,
    Base64,
}

/// Null passes, as the map or as a value in it: templates often leave one, and the server takes it.
fn check_strings(map: &Value, field: &str, content: Payload, faults: &mut Vec<Fault>) {
    let Some(entries) = map.as_object() else {
        if !map.is_null() {
            let cause = format!("{field} is {}, not a map", describe(map));
            faults.push(Fault::new(cause, "write it as `key: value` lines"));
        }
        return;
    };
    for (key, value) in entries {
        match value {
            Value::String(text) if content == Payload::Base64 && text == MASK => {
                faults.push(Fault::new(
                    format!("{field}[{key:?}] is masked"),
                    "export it again with `view --show-secrets`",
                ));
            }
            Value::String(text) if content == Payload::Base64 && decode_base64(text).is_none() => {
                faults.push(Fault::new(
                    format!("{field}[{key:?}] is not base64"),
                    "encode it, or put plain text under a Secret's stringData or a ConfigMap's data",
                ));
            }
            Value::String(_) | Value::Null => {}
            other => faults.push(not_a_string(&format!("{field}[{key:?}]"), other)),
        }
    }
}

/// Decodes as Go does, which skips line breaks and ignores the last character's spare bits.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const GO: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    GO.decode(text.replace(['\r', '\n'], "")).ok()
}

/// A lower bound on the length of `value` as JSON, or `None` if it nests more than `depth` levels.
fn least_json_bytes(value: &Value, depth: usize) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.len() + 2),
        Value::Array(items) => {
            let depth = depth.checked_sub(1)?;
            items.iter().try_fold(1, |sum, item| Some(sum + least_json_bytes(item, depth)? + 1))
        }
        Value::Object(fields) => {
            let depth = depth.checked_sub(1)?;
            fields.iter().try_fold(1, |sum, (key, value)| Some(sum + key.len() + least_json_bytes(value, depth)? + 4))
        }
        _ => Some(1),
    }
}
