//! Fields that are set at creation and then left to the cluster.

use serde_json::{Map, Value};

use super::owners::FieldOwners;
use crate::{
    object::{
        FieldPattern, Live, Path,
        fields::{Fields, ItemKey, children},
        path::Share,
    },
    spec::keys,
};

/// What `patterns` find in any of the `versions` of `live`.
pub(crate) fn matching(patterns: &[FieldPattern], live: &Live, versions: &[&Value], known: &Fields) -> Vec<Path> {
    let mut paths = Vec::new();
    for (pattern, &version) in patterns.iter().flat_map(|pattern| versions.iter().map(move |one| (pattern, one))) {
        let mut pointers = pattern.pointers(version);
        // What a manifest has under `stringData` is sent as `data`.
        if live.reference.group_kind.is_secret() {
            let texts = pattern.pointers(&serde_json::json!({"stringData": version["data"]}));
            pointers.extend(texts.iter().map(|pointer| pointer.replacen("/stringData", "/data", 1)));
        }
        paths.extend(pointers.iter().map(|pointer| Path::locate(pointer, version, known)));
    }
    paths
}

/// Makes `body` leave each of `paths` as it is in `content`.
///
/// What another writer owns is left out, so that it never conflicts with us. What only we own is sent with its live
/// value, since to leave it out would remove it.
pub(crate) fn leave(body: &mut Value, paths: &[Path], content: &Value, field_owners: &FieldOwners) {
    let (theirs, known) = (field_owners.theirs(), field_owners.known());
    let label = format!("/metadata/labels/{}", keys::PART_OF.replace('/', "~1"));
    let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", &label].map(Path::plain);
    let identity = identity.map(|path| (path.get(body).cloned(), path));
    // An item that is new to its list is created with all that the manifest gives it.
    for path in paths.iter().filter(|path| !path.is_key() && path.holder().get(content).is_some()) {
        let shared = if let Share::At(node) = path.share_of(&theirs) { Some(node) } else { None };
        let sent = path.get(content).and_then(|value| match path.share_of(&field_owners.ours) {
            Share::At(ours) => only_ours(value, ours, shared),
            _ if matches!(path.share_of(&known), Share::Above) => Some(value.clone()),
            // Where nobody owns the map around it, that may be one which an apply replaces whole.
            _ => path.get(body).filter(|_| shared.is_none() && !path.parent().is_in(&known)).map(|_| value.clone()),
        });
        match sent {
            Some(value) => path.set(body, value),
            None => path.remove(body),
        }
    }
    for (value, path) in identity {
        value.into_iter().for_each(|value| path.set(body, value));
    }
}

/// As much of `value` as we own and share with nobody.
pub(crate) fn only_ours(value: &Value, ours: &Fields, theirs: Option<&Fields>) -> Option<Value> {
    let part = |key: &str, value: &Value| {
        only_ours(value, ours.get(key)?.as_object()?, theirs.and_then(|theirs| theirs.get(key)?.as_object()))
    };
    match value {
        _ if children(ours).next().is_none() => theirs.is_none().then(|| value.clone()),
        Value::Object(map) => {
            let kept =
                map.iter().filter_map(|(field, value)| Some((field.clone(), part(&format!("f:{field}"), value)?)));
            Some(Map::from_iter(kept)).filter(|kept| !kept.is_empty()).map(Value::Object)
        }
        Value::Array(list) => {
            let item = |item: &Value| {
                let mut keys = children(ours).filter_map(|(text, _)| Some((text, ItemKey::parse(text)?)));
                let (text, key) = keys.find(|(_, key)| key.names(item))?;
                let mut kept = part(text, item)?;
                if let (ItemKey::Keys(keys), Value::Object(kept)) = (key, &mut kept) {
                    // A key that we do not own is a default.
                    kept.extend(keys.into_iter().filter(|(field, _)| ours[text].get(format!("f:{field}")).is_some()));
                }
                Some(kept)
            };
            Some(Vec::from_iter(list.iter().filter_map(item))).filter(|kept| !kept.is_empty()).map(Value::Array)
        }
        _ => None,
    }
}
