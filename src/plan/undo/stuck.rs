//! A StatefulSet replaces a pod only once that is ready, so a bad release's pod stays until somebody deletes it.

use std::sync::Arc;

use crate::{
    health::{self, Health},
    object::{Live, text},
    plan::{apply::Step, prune::guards::Deletion},
};

/// Whether `step` takes back a write to a StatefulSet.
pub(in crate::plan) fn is_possible(step: &Step) -> bool {
    step.desired.reference.group_kind.is_stateful_set() && step.desired.undoes.is_some() && step.patch().is_some()
}

/// Those of `pods` that the run has made and that are not ready. The StatefulSet is given as it was `before`, and
/// `now` that its controller has seen the undo.
pub(crate) fn pods(before: &Live, now: &Live, pods: &[Arc<Live>]) -> Vec<Deletion> {
    let versions = [before.value(), now.value()];
    let kept = [(0, "/status/currentRevision"), (0, "/status/updateRevision"), (1, "/status/updateRevision")];
    let kept = kept.map(|(version, pointer)| text(&versions[version], pointer));
    let unready = pods.iter().filter(|pod| health::assess("", "Pod", &pod.value()) != Health::Ready);
    unready.filter_map(|pod| Deletion::of_stuck_pod(pod, now, &kept)).collect()
}
