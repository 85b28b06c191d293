//! kapp puts its own labels into fields that cannot change. An object that came from kapp keeps them there.

use serde_json::Value;

use crate::object::{Live, Path, items};

const PREFIX: &str = "kapp.k14s.io/";

/// `body` with those labels, if `live` has any that it lacks.
pub(super) fn keep_labels(body: &Value, live: &Live) -> Option<Value> {
    live.reference.group_kind.pod_template().filter(|_| live.mentions(PREFIX))?;
    let (content, mut kept) = (live.value(), body.clone());
    let claims = 0..items(body, "/spec/volumeClaimTemplates").len();
    let claims = claims.map(|index| format!("/spec/volumeClaimTemplates/{index}/metadata/labels"));
    for pointer in claims.chain(["/spec/selector/matchLabels".into(), "/spec/template/metadata/labels".into()]) {
        let labels = content.pointer(&pointer).and_then(Value::as_object).into_iter().flatten();
        for (key, value) in labels.filter(|(key, _)| key.starts_with(PREFIX)) {
            let path = Path::locate(&format!("{pointer}/{}", key.replace('/', "~1")), body, &Default::default());
            let is_selected = !pointer.contains("selector") || body["spec"]["selector"].is_object();
            if path.get(body).is_none() && is_selected {
                path.set(&mut kept, value.clone());
            }
        }
    }
    (kept != *body).then_some(kept)
}
