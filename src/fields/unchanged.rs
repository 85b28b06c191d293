//! Proves that an apply would change nothing, so that none is sent.
//!
//! Three things are walked together: the manifest, the fields that our manager owns, and the live object. The manifest
//! must name exactly the owned fields, and each must have its live value. In any doubt, there is no proof.

use serde_json::{Map, Value};

use super::{
    content,
    manager::{applied, applied_fields, holder, unlabelled},
    owners,
    stored::is_stored_as,
};
use crate::{
    object::{
        Live,
        fields::{Fields, ItemKey, children},
        remove, text,
    },
    spec::keys,
};

pub(crate) fn is_proved(manifest: &Value, live: &Live, manager: &str) -> bool {
    let manager = holder(live, manager);
    let (Some(applied), Some(fields)) = (live.applied_by(manager), applied_fields(live, manager)) else { return false };
    let api_version = text(manifest, "/apiVersion");
    if applied.api_version != api_version
        || live.resource.api_version() != api_version
        || live.is_terminating()
        || owners::is_overdue(live, manager)
        || !last_applied_is_current(manifest, live, manager)
    {
        return false;
    }
    let others = live.meta.managed_fields.iter().filter(|entry| !entry.is_apply_of(manager) && !entry.is_status());
    let others: Vec<Fields> = others.map(|entry| entry.fields()).collect();
    let proof = Proof { is_go_struct: live.reference.group_kind.is_go_struct() };
    let node = Node { fields: &fields, others: others.iter().collect() };
    manifest.as_object().is_some_and(|manifest| proof.map(Level::Root, manifest, &node, &live.value_without_owners()))
}

/// The last-applied annotation as it is and as it should be, if `manager` has just applied `body` and the two differ.
///
/// For kubectl's manager the server rewrites it, with preconditions that would break the next client-side apply. For ours
/// it leaves the old manifest there, and with it a Secret's old values.
pub(crate) fn last_applied_repair<'a>(live: &'a Live, body: &Value, manager: &str) -> Option<(&'a str, String)> {
    let old = live.annotation(keys::LAST_APPLIED)?;
    let mut recorded: Value = serde_json::from_str(old).ok()?;
    if manager == keys::OWN_MANAGER {
        let wanted = unlabelled(body.clone());
        return (wanted != recorded).then(|| (old, format!("{wanted}\n")));
    }
    let removed = ["uid", "resourceVersion"].map(|key| remove(&mut recorded, "/metadata", key));
    removed.iter().any(Option::is_some).then(|| (old, format!("{recorded}\n")))
}

/// Where the annotation exists, the server rewrites it at each apply by the manager `kubectl`.
fn last_applied_is_current(manifest: &Value, live: &Live, manager: &str) -> bool {
    let Some(recorded) = live.annotation(keys::LAST_APPLIED) else { return true };
    let is_manifest = |recorded| unlabelled(recorded) == unlabelled(manifest.clone());
    manager != keys::KUBECTL_MANAGER || serde_json::from_str(recorded).is_ok_and(is_manifest)
}

/// Whether an apply, real or dry, left the object as it was. The resourceVersion cannot tell: some applies that change
/// nothing raise it, and a dry run never does.
pub(crate) fn is_same(before: &Live, after: &Live, manager: &str) -> bool {
    let owned =
        |live: &Live| applied(live, manager).map(|entry| (entry.api_version.clone(), applied_fields(live, manager)));
    let content = |live: &Live| {
        let mut content = content::essence(live.value(), after.resource.has_status);
        // Its writers escape and order it differently.
        let recorded = remove(&mut content, "/metadata/annotations", keys::LAST_APPLIED);
        (content, recorded.and_then(|recorded| serde_json::from_str::<Value>(recorded.as_str()?).ok()))
    };
    owned(before) == owned(after) && content(before) == content(after)
}

/// Whether a dry run that gave `after` shows that the real apply would leave the object as it is.
pub(crate) fn would_stay(live: &Live, after: &Live, manager: &str) -> bool {
    !owners::is_overdue(live, manager) && is_same(live, after, manager)
}

struct Proof {
    is_go_struct: bool,
}

/// One node of our fields, and the same node of the other managers that have it.
struct Node<'a> {
    fields: &'a Fields,
    others: Vec<&'a Fields>,
}

impl<'a> Node<'a> {
    fn child(&self, key: &str) -> Option<Self> {
        let child = |fields: &'a Fields| fields.get(key)?.as_object();
        Some(Self { fields: child(self.fields)?, others: self.others.iter().copied().filter_map(child).collect() })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level<'a> {
    Root,
    Metadata,
    /// In this field, or in an item of it.
    Inside(&'a str),
}

impl Proof {
    fn value(&self, holder: &str, field: &str, wanted: &Value, node: &Node<'_>, live: &Value) -> bool {
        if children(node.fields).next().is_none() {
            // If others own parts of it, it is not atomic: it was empty when we last applied it.
            let has_parts = node.others.iter().any(|fields| children(fields).next().is_some());
            return !has_parts && (wanted == live || (self.is_go_struct && is_stored_as(holder, field, wanted, live)));
        }
        match (wanted, live) {
            (Value::Object(map), _) => self.map(Level::Inside(field), map, node, live),
            (Value::Array(wanted), Value::Array(live)) => self.list(field, wanted, node, live),
            _ => false,
        }
    }

    fn map(&self, level: Level<'_>, wanted: &Map<String, Value>, node: &Node<'_>, live: &Value) -> bool {
        let mut matched = 0;
        let all_hold = wanted.iter().all(|(field, wanted)| {
            let child = node.child(&["f:", field].concat());
            matched += usize::from(child.is_some());
            match (level, field.as_str(), child, wanted) {
                // The server does not track an object's identity.
                (Level::Root, "apiVersion" | "kind", ..) | (Level::Metadata, "name" | "namespace", ..) => true,
                (Level::Root, "metadata", child, Value::Object(metadata)) => {
                    let nothing = Fields::new();
                    let child = child.unwrap_or(Node { fields: &nothing, others: Vec::new() });
                    self.map(Level::Metadata, metadata, &child, &live[field])
                }
                (Level::Inside(holder), _, Some(child), _) => self.value(holder, field, wanted, &child, &live[field]),
                (.., Some(child), _) => self.value("", field, wanted, &child, &live[field]),
                (.., None, Value::Array(items)) if items.is_empty() => self.is_never_owned(field, node, &live[field]),
                (.., None, _) => false,
            }
        });
        all_hold && matched == children(node.fields).count()
    }

    /// Whether an empty list in `field` is of the keyed kind, of which only items are owned. `node` holds it.
    fn is_never_owned(&self, field: &str, node: &Node<'_>, live: &Value) -> bool {
        const KEYED: [&str; 6] =
            ["env", "hostAliases", "imagePullSecrets", "initContainers", "volumeMounts", "volumes"];
        let is_theirs = node.others.iter().any(|fields| fields.contains_key(&format!("f:{field}")));
        let is_stored = if self.is_go_struct {
            KEYED.contains(&field) && live.is_null()
        } else {
            live.as_array().is_some_and(Vec::is_empty)
        };
        is_stored && !is_theirs
    }

    /// Our items must be there once each and in our order. Other managers' items may stand between them.
    fn list(&self, field: &str, wanted: &[Value], node: &Node<'_>, live: &[Value]) -> bool {
        let mut owned = Vec::new();
        for (text, _) in children(node.fields) {
            let Some(key) = ItemKey::parse(text) else { return false };
            let mut places = (0..live.len()).filter(|&place| key.names(&live[place]));
            let (Some(place), None) = (places.next(), places.next()) else { return false };
            owned.push((place, text, key));
        }
        owned.sort_by_key(|(place, ..)| *place);
        owned.len() == wanted.len()
            && wanted.iter().zip(owned).all(|(item, (place, text, key))| match (key, item, node.child(text)) {
                (ItemKey::Value(value), ..) => value == *item,
                (ItemKey::Keys(_), Value::Object(item), Some(child)) => {
                    self.map(Level::Inside(field), item, &child, &live[place])
                }
                _ => false,
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn manifest(env: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"env": env}})
    }

    /// Whether `wanted` is proved against a live list whose items `a` and `b` we own.
    fn proved(wanted: Value, live: Value) -> bool {
        let item = json!({".": {}, "f:name": {}, "f:value": {}});
        let fields = json!({"f:spec": {"f:env": {r#"k:{"name":"a"}"#: item, r#"k:{"name":"b"}"#: item}}});
        let mut live = manifest(live);
        live["metadata"]["managedFields"] =
            json!([{"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields}]);
        is_proved(&manifest(wanted), &Live::of(live), "m")
    }

    #[test]
    fn a_list_is_proved_only_with_the_same_items_fields_values_and_order() {
        let [a, b, other] = ["a", "b", "other"].map(|name| json!({"name": name, "value": "1"}));
        assert!(proved(json!([a, b]), json!([a, b])));
        assert!(proved(json!([a, b]), json!([a, other, b])));
        assert!(!proved(json!([b, a]), json!([a, b])), "reordered");
        assert!(!proved(json!([a]), json!([a, b])), "an item dropped");
        assert!(!proved(json!([a, other]), json!([a, other, b])), "an item that is not ours");
        assert!(!proved(json!([a, {"name": "b"}]), json!([a, b])), "a field dropped");
        assert!(!proved(json!([a, b]), json!([a, {"name": "b", "value": "2"}])), "drifted");
        assert!(!proved(json!([a, b]), json!([a, b, b])), "repeated");
    }
}
