//! Whether a value says which object it is. One that does not can be neither applied nor safely skipped.

use std::path::Path;

use serde_json::Value;

use super::problem::Fault;
use crate::spec::keys;

pub(super) fn check(value: &Value, source: &str) -> Result<(), Fault> {
    if !value.is_object() {
        let next_step = match value {
            Value::Array(_) => "separate the objects with `---`, or make them the items of a `kind: List`",
            _ => "remove it, or turn it into a comment",
        };
        return Err(Fault::new(format!("expected a Kubernetes object but found {}", describe(value)), next_step));
    }
    if is_kustomization(value, source) {
        return Err(Fault::new("this is a kustomization, not a manifest", "pass its folder with -k instead of -f"));
    }
    if value["apiVersion"].is_null() && value["kind"].is_null() {
        return Err(Fault::new(
            "apiVersion and kind are missing",
            "add them, or keep this out of the input if it is not a manifest",
        ));
    }
    if !is_api_version(required(&value["apiVersion"], "apiVersion")?) {
        return Err(Fault::new("apiVersion is malformed", "write it as GROUP/VERSION, such as apps/v1, or as v1"));
    }
    if !required(&value["kind"], "kind")?.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Fault::new("kind is malformed", "write it as one word, such as Deployment"));
    }
    if value.get("items").is_some() {
        return Err(Fault::new(
            "the object has a top-level items field, so kubectl would take it for a list and drop it",
            "indent items under the field it belongs to, or use `kind: List`",
        ));
    }
    check_metadata(&value["metadata"])
}

fn check_metadata(metadata: &Value) -> Result<(), Fault> {
    if !metadata.is_object() && !metadata.is_null() {
        let cause = format!("metadata is {}, not a map", describe(metadata));
        return Err(Fault::new(cause, "write `name: NAME` on an indented line below it"));
    }
    let is_hook = [keys::HELM_HOOK, keys::ARGO_HOOK].iter().any(|key| metadata["annotations"][key].is_string());
    let is_generated = metadata["name"].is_null() && !metadata["generateName"].is_null();
    if is_generated && !is_hook {
        return Err(Fault::new(
            "metadata.generateName cannot be applied, as a later run could not find the object again",
            "set metadata.name",
        ));
    }
    let name = if is_generated { "generateName" } else { "name" };
    required(&metadata[name], &format!("metadata.{name}"))?;
    match &metadata["namespace"] {
        Value::Null | Value::String(_) => Ok(()),
        other => Err(not_a_string("metadata.namespace", other)),
    }
}

fn required<'a>(value: &'a Value, field: &str) -> Result<&'a str, Fault> {
    match value {
        Value::String(text) if !text.is_empty() => Ok(text),
        Value::String(_) | Value::Null => Err(Fault::new(format!("{field} is missing"), "add it")),
        other => Err(not_a_string(field, other)),
    }
}

fn is_api_version(text: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    text.splitn(2, '/').all(is_part)
}

/// Flux has a real kind named Kustomization, so the file's name counts only when there is no apiVersion.
fn is_kustomization(value: &Value, source: &str) -> bool {
    match value["apiVersion"].as_str() {
        Some(api_version) => api_version.starts_with("kustomize.config.k8s.io/"),
        None => Path::new(source).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization")),
    }
}

pub(super) fn not_a_string(field: &str, value: &Value) -> Fault {
    Fault::new(format!("{field} is {}, not a string", describe(value)), "put the value in quotes")
}

/// Names a value's type, for messages that must not show the value.
pub(super) fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
