//! Finds the pods that use some configuration.

use std::collections::{BTreeSet, HashSet};

use super::{listing::in_places, owner_graph};
use crate::{
    cluster::{Cluster, Detail, Query},
    object::{Catalog, ListResult, Live, ObjectRef, OwnerGraph, Resource},
    plan::prune::in_use,
};

/// The live pods that use any of `config`, and their owners.
pub(crate) async fn users(
    cluster: &Cluster,
    catalog: &Catalog,
    config: &HashSet<ObjectRef>,
) -> (ListResult, OwnerGraph) {
    let namespaces = Vec::from_iter(BTreeSet::from_iter(config.iter().map(|object| object.namespace.as_deref())));
    let query = Query {
        fields: "status.phase!=Succeeded,status.phase!=Failed",
        ..Query::new(&Resource::pods(), None, "", Detail::Whole)
    };
    let uses_any = |pod: &Live| in_use::used_by(pod).iter().any(|used| config.contains(used));
    let found = in_places(cluster, &query, &namespaces, &uses_any).await;
    let owner_graph = owner_graph::trace(cluster, catalog, found.objects.clone()).await;
    (found, owner_graph)
}
