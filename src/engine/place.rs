//! Tells whether a saved plan is for this set in this cluster.

use super::call::Call;
use crate::{
    cluster::Class,
    object::{Live, Resource, Target},
    report::Error,
    store::content::{ClusterMarks, PlanContent},
};

/// Refuses a plan for another set or another cluster.
pub(super) async fn check(
    call: &Call<'_>,
    saved: &PlanContent,
    parent: &Target,
    live: Option<&Live>,
) -> Result<(), Error> {
    let is_same_parent = live.is_some_and(|live| saved.parent_uid.as_ref() == Some(&live.meta.uid));
    let here = if is_same_parent { ClusterMarks::default() } else { marks(call, &saved.namespace).await };
    saved.check_place(&parent.object, live, &here)
}

/// A user who may read neither object has only the server's address to go by.
pub(super) async fn marks(call: &Call<'_>, namespace: &str) -> ClusterMarks {
    let targets = [
        Target::named(Resource::namespaces(), None, "kube-system"),
        Target::named(Resource::config_maps(), Some(namespace), "kube-root-ca.crt"),
    ];
    let found = call.cluster.each(targets.len(), |index| call.cluster.get(&targets[index], Class::Read)).await;
    let uids = found.into_iter().flatten().flatten().map(|live| (live.reference.short(), live.meta.uid.clone()));
    ClusterMarks { server: call.engine.server.clone(), uids: uids.collect() }
}
