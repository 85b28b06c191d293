//! A StatefulSet replaces a pod only once that is ready, so a bad release's pod stays until somebody deletes it.

use std::sync::Arc;

use super::guards;
use crate::{
    health::{self, Health},
    model::Deletion,
    object::{Live, text},
};

/// Those of `pods` that the run has made and that are not ready. The StatefulSet is given as it was `before`, and
/// `now` that its controller has seen it go back.
pub(crate) fn pods(before: &Live, now: &Live, pods: &[Arc<Live>]) -> Vec<Deletion> {
    let versions = [before.value(), now.value()];
    let kept = [(0, "/status/currentRevision"), (0, "/status/updateRevision"), (1, "/status/updateRevision")];
    let kept = kept.map(|(version, pointer)| text(&versions[version], pointer));
    let unready = pods.iter().filter(|pod| health::assess("", "Pod", &pod.value()) != Health::Ready);
    unready.filter_map(|pod| guards::of_stuck_pod(pod, now, &kept)).collect()
}
