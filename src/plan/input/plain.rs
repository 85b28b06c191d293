//! Gives a manifest the meaning that it has for client-side apply, where server-side apply would refuse or misread it.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    fields::ports,
    model::Desired,
    object::{GroupKind, Schema, at_mut, items, text},
    options::Validation,
};

/// Removes each null that is the value of a field and is not `spared`. Returns their JSON pointers.
pub(super) fn drop_nulls(value: &mut Value, spared: &impl Fn(&str) -> bool) -> Vec<String> {
    fn has_null(value: &Value) -> bool {
        match value {
            Value::Object(map) => map.values().any(|value| value.is_null() || has_null(value)),
            Value::Array(list) => list.iter().any(has_null),
            _ => false,
        }
    }
    fn walk(value: &mut Value, place: &str, spared: &impl Fn(&str) -> bool, dropped: &mut Vec<String>) {
        match value {
            Value::Object(map) => map.retain(|key, value| {
                let place = format!("{place}/{}", key.replace('~', "~0").replace('/', "~1"));
                walk(value, &place, spared, dropped);
                let stays = !value.is_null() || spared(&place);
                dropped.extend((!stays).then_some(place));
                stays
            }),
            Value::Array(list) => {
                for (index, item) in list.iter_mut().enumerate() {
                    walk(item, &format!("{place}/{index}"), spared, dropped);
                }
            }
            _ => {}
        }
    }
    let mut dropped = Vec::new();
    if has_null(value) {
        walk(value, "", spared, &mut dropped);
    }
    dropped
}

/// Whether a `caBundle` holds no certificate, and only keeps the place for an injector's.
pub(in crate::plan) fn is_placeholder(bundle: &Value) -> bool {
    const SHORTEST_CERTIFICATE: usize = 64;
    let decoded = bundle.as_str().map(|text| STANDARD.decode(text.trim()));
    decoded.is_some_and(|bytes| bytes.is_ok_and(|bytes| bytes.trim_ascii().len() < SHORTEST_CERTIFICATE))
}

/// Removes each such `caBundle` that is not `spared`, since with one the server trusts nobody. Returns their pointers.
pub(super) fn drop_placeholders(body: &mut Value, kind: &GroupKind, spared: &impl Fn(&str) -> bool) -> Vec<String> {
    let holders = match kind {
        _ if kind.is_admission() => {
            (0..items(body, "/webhooks").len()).map(|index| format!("/webhooks/{index}/clientConfig")).collect()
        }
        _ if kind.is_crd() => vec!["/spec/conversion/webhook/clientConfig".into()],
        _ if kind.is_api_service() => vec!["/spec".into()],
        _ => Vec::new(),
    };
    let mut dropped = Vec::new();
    for holder in holders {
        let pointer = format!("{holder}/caBundle");
        if body.pointer(&pointer).is_some_and(is_placeholder) && !spared(&pointer) {
            crate::object::remove(body, &holder, "caBundle");
            dropped.push(pointer);
        }
    }
    dropped
}

/// Of the items that share a key, keeps the last. Returns what was repeated, or why that would change the meaning.
///
/// These are the keyed lists in which the server's validation lets a key repeat. No schema tells which they are.
pub(super) fn drop_repeats(body: &mut Value, kind: &GroupKind) -> Result<Vec<String>, String> {
    let mut lists = vec!["/metadata/finalizers".to_owned()];
    if kind.parts() == ("", "Service") {
        drop_blank_protocols(at_mut(body, "/spec/ports"));
    } else if kind.parts() == ("", "ServiceAccount") {
        lists.push("/secrets".to_owned());
    }
    if let Some(pod) = kind.pod_template().map(|template| format!("{template}/spec")) {
        for group in ["containers", "initContainers"].map(|group| format!("{pod}/{group}")) {
            let containers = 0..items(body, &group).len();
            lists.extend(containers.map(|index| format!("{group}/{index}/env")));
        }
        lists.extend(["imagePullSecrets", "hostAliases"].map(|list| format!("{pod}/{list}")));
    }
    for pointer in ports::lists(body, kind) {
        drop_blank_protocols(at_mut(body, &pointer));
        if let Some(Value::Array(list)) = at_mut(body, &pointer) {
            keep_repeated_ports(list)?;
        }
    }
    let mut repeated = Vec::new();
    for pointer in lists {
        let name = pointer.rsplit('/').next().unwrap_or_default();

        let Some(Value::Array(list)) = at_mut(body, &pointer) else { continue };
        // Such an entry means nothing, and before Kubernetes 1.30 no apply can follow it.
        list.retain(|item| name != "imagePullSecrets" || !text(item, "/name").is_empty());
        let mut at = 0;
        while at < list.len() {
            let key = key_of(name, &list[at]);
            let is_repeat = |other: &Value| !key.is_null() && key_of(name, other) == key;
            let Some(distance) = list[at + 1..].iter().position(is_repeat) else {
                at += 1;
                continue;
            };
            let earlier = list.remove(at);
            match name {
                "env" => inline(&earlier, &mut list[at..=at + distance])?,
                "hostAliases" => {
                    let later = &mut list[at + distance];
                    later["hostnames"] = json!([items(&earlier, "/hostnames"), items(later, "/hostnames")].concat());
                }
                _ => {}
            }
            repeated.push(format!("{name} names {} twice", key.as_str().map_or(key.to_string(), str::to_owned)));
        }
    }
    Ok(repeated)
}

/// Keeps all ports of one number that say something of their own, such as a name that a Service may target.
fn keep_repeated_ports(list: &mut Vec<Value>) -> Result<(), String> {
    let says_all = |other: &Value, port: &Value| {
        let mut fields = port.as_object().into_iter().flatten();
        ports::key(port).is_some()
            && ports::key(other) == ports::key(port)
            && fields.all(|(field, value)| field == "protocol" || value.is_null() || other[field] == *value)
    };
    let mut place = 0;
    while place < list.len() {
        if (0..list.len()).any(|other| other != place && says_all(&list[other], &list[place])) {
            list.remove(place);
        } else {
            place += 1;
        }
    }
    for place in 0..list.len() {
        let Some((number, protocol)) = ports::key(&list[place]) else { continue };
        let repeats = ports::repeats(list, place);
        if repeats > if protocol == "TCP" { ports::spellings().len() } else { 0 } {
            return Err(format!(
                "ports has {number}/{protocol} {} times, which server-side apply cannot store",
                repeats + 1
            ));
        }
    }
    Ok(())
}

/// The server stores an empty protocol as TCP, and would then take the port of each apply for a new one.
fn drop_blank_protocols(ports: Option<&mut Value>) {
    for port in ports.and_then(Value::as_array_mut).into_iter().flatten().filter(|port| port["protocol"] == "") {
        crate::object::remove(port, "", "protocol");
    }
}

fn key_of(list: &str, item: &Value) -> Value {
    match list {
        "hostAliases" => item["ip"].clone(),
        "finalizers" => item.clone(),
        _ => item["name"].clone(),
    }
}

/// Writes the value of the variable `earlier` where its `readers` have `$(NAME)`, since they will no longer see it.
fn inline(earlier: &Value, readers: &mut [Value]) -> Result<(), String> {
    let name = earlier["name"].as_str().unwrap_or_default();
    let reference = format!("$({name})");
    for reader in readers {
        // `$$` is an escaped dollar.
        let parts: Vec<&str> = reader["value"].as_str().unwrap_or_default().split("$$").collect();
        if !parts.iter().any(|part| part.contains(&reference)) {
            continue;
        }
        if earlier["valueFrom"].is_object() {
            return Err(format!("env names {name} twice, and {} reads the first, which has valueFrom", reader["name"]));
        }
        let value = earlier["value"].as_str().unwrap_or_default();
        reader["value"] = Vec::from_iter(parts.iter().map(|part| part.replace(&reference, value))).join("$$").into();
    }
    Ok(())
}

/// Whether what to send for `desired` depends on the schema of its kind. `is_sent` is false if it is proved unchanged.
pub(in crate::plan) fn needs_schema(desired: &Desired, is_sent: bool, validation: Validation) -> bool {
    desired.exclusion.is_none() && (!desired.nulls.is_empty() || (is_sent && validation != Validation::Strict))
}

/// `desired` with the nulls that its `schema` can store, and unless `validation` is strict without the fields that it
/// lacks. Returns the warnings too.
pub(in crate::plan) fn conform(
    desired: &Desired,
    schema: Option<&Schema>,
    validation: Validation,
) -> (Desired, Vec<String>) {
    let (mut desired, mut warnings) = (desired.clone(), Vec::new());
    let Some(schema) = schema else {
        let kind = &desired.reference.group_kind;
        let warning = format!("the schema of {kind} cannot be read, so each null in its objects counts as not set");
        warnings.extend((!desired.nulls.is_empty()).then_some(warning));
        return (desired, warnings);
    };
    for pointer in desired.nulls.iter().filter(|pointer| schema.is_nullable(pointer)) {
        let Some((holder, key)) = pointer.rsplit_once('/') else { continue };
        if let Some(Value::Object(map)) = at_mut(&mut desired.body, holder) {
            map.insert(key.replace("~1", "/").replace("~0", "~"), Value::Null);
        }
    }
    if validation != Validation::Strict {
        for field in schema.drop_unknown(&mut desired.body).iter().filter(|_| validation == Validation::Warn) {
            warnings.push(format!(
                "{}: {}: unknown field {field} is left out",
                desired.origin,
                desired.reference.short()
            ));
        }
    }
    (desired, warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn env(entries: Value) -> Result<Value, String> {
        let mut pod = json!({"spec": {"containers": [{"env": entries}]}});
        drop_repeats(&mut pod, &GroupKind::new("", "Pod")).map(|_| pod["spec"]["containers"][0]["env"].take())
    }

    #[test]
    fn an_overridden_variable_lives_on_in_those_that_read_it() {
        let entry = |name, value| json!({"name": name, "value": value});
        assert_eq!(
            env(json!([entry("A", "1"), entry("B", "$(A) $$(A)"), entry("A", "$(A):2"), entry("C", "$(A)")])),
            Ok(json!([entry("B", "1 $$(A)"), entry("A", "1:2"), entry("C", "$(A)")]))
        );
        let taken = json!({"name": "A", "valueFrom": {"fieldRef": {}}});
        assert_eq!(env(json!([taken, entry("A", "2")])), Ok(json!([entry("A", "2")])));
        assert!(env(json!([taken, entry("A", "$(A)")])).unwrap_err().contains("valueFrom"));
    }
}
