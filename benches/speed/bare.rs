//! The wire's limit: the lists and writes that a step needs, for curl to send all at once.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::{
    Result,
    workload::{RESOURCES, Workload},
};

pub const ARGUMENTS: &str = "--parallel --parallel-max 64 --fail-early --no-progress-meter --config requests";

/// curl's configuration for turning `before` into `after`. `access` holds the lines that let it in at `server`.
pub fn requests(server: &str, access: &str, namespace: &str, before: Workload, after: Workload) -> Result<String> {
    let (mut text, old, new) = (String::new(), before.all(), after.all());
    let mut send = |place: usize, rest: &str, more: &str| {
        let (root, resource) = RESOURCES[place % RESOURCES.len()];
        let url = json!(format!("{server}{root}/namespaces/{namespace}/{resource}{rest}"));
        write!(text, "next\nurl = {url}\nhttp2\ncompressed\nfail\noutput = /dev/null\n{access}{more}")
    };
    let path = |object: &Value| format!("/{}", object["metadata"]["name"].as_str().unwrap_or_default());
    for place in 0..RESOURCES.len() {
        send(place, "?labelSelector=app", "")?;
    }
    for (place, object) in new.iter().enumerate().filter(|&(place, object)| old.get(place) != Some(object)) {
        let body = json!(object.to_string());
        let apply =
            format!("request = PATCH\nheader = \"Content-Type: application/apply-patch+yaml\"\ndata = {body}\n");
        send(place, &format!("{}?fieldManager=bare", path(object)), &apply)?;
    }
    for (place, object) in old.iter().enumerate().skip(new.len()) {
        send(place, &path(object), "request = DELETE\n")?;
    }
    Ok(text.replacen("next\n", "", 1))
}
