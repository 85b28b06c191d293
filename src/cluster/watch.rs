//! Follows the objects of one kind as they change.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    client::{Cluster, next_chunk, refusal},
    read::Query,
};
use crate::object::{Failure, Live};

pub(crate) enum Update {
    Seen(Arc<Live>),
    /// The object's last state.
    Gone(Arc<Live>),
}

#[derive(Deserialize)]
struct WatchEvent {
    r#type: String,
    object: Box<RawValue>,
}

/// The server ends a watch after this long, so a longer silence means a dead connection.
const LIFETIME: Duration = Duration::from_secs(60);

/// Reports the changes after `version`, until the watch reaches the end of its life or fails.
pub(crate) async fn watch(
    cluster: &Cluster,
    query: &Query,
    version: &str,
    mut report: impl FnMut(Update),
) -> Result<(), Failure> {
    let request = query.request().replying(query.detail).with("watch", "true").with("resourceVersion", version);
    let request = request.with("timeoutSeconds", LIFETIME.as_secs().to_string());
    let (head, mut body) =
        cluster.open(&request, cluster.shared.request_timeout.unwrap_or(LIFETIME / 4)).await?.into_parts();
    tracing::debug!("GET {} {}", request.uri(), head.status.as_u16());
    if !head.status.is_success() {
        return Err(refusal(&head, &[]));
    }
    let (opened, mut pending) = (tokio::time::Instant::now(), Vec::new());
    while let Some(chunk) = next_chunk(&mut body, LIFETIME + LIFETIME / 4).await? {
        let Some(last_newline) = chunk.iter().rposition(|&byte| byte == b'\n') else {
            pending.extend_from_slice(&chunk);
            continue;
        };
        pending.extend_from_slice(&chunk[..last_newline]);
        for event in serde_json::Deserializer::from_slice(&pending).into_iter::<WatchEvent>() {
            let WatchEvent { r#type, object } = event?;
            if r#type == "ERROR" {
                return Err(Failure::from_watch_event(object.get()));
            }
            let live = Live::parse(&query.resource, object)?;
            report(if r#type == "DELETED" { Update::Gone(live) } else { Update::Seen(live) });
        }
        pending = chunk[last_newline..].to_vec();
    }
    if opened.elapsed() < LIFETIME / 2 { Err(Failure::Broken("the watch was closed".into())) } else { Ok(()) }
}
