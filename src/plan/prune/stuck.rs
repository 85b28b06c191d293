//! A StatefulSet replaces a pod only once that is ready, so a bad release's pod stays until somebody deletes it.

use std::sync::Arc;

use super::guards;
use crate::{
    health::{self, Health},
    model::Deletion,
    object::{Live, text},
};

/// Those of `pods` that are not ready, and are neither of the `kept` revisions nor of the one that the StatefulSet has
/// `now` that its controller has seen it go back.
pub(crate) fn pods(kept: &[String], now: &Live, pods: &[Arc<Live>]) -> Vec<Deletion> {
    let content = now.value();
    let kept = Vec::from_iter(kept.iter().map(String::as_str).chain([text(&content, "/status/updateRevision")]));
    let unready = pods.iter().filter(|pod| health::assess("", "Pod", &pod.value()) != Health::Ready);
    unready.filter_map(|pod| guards::of_stuck_pod(pod, now, &kept)).collect()
}
