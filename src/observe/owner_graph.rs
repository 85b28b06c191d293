//! Looks up the objects outside a set through which a member may own another, or an object of the input.

use std::{collections::HashMap, sync::Arc};

use super::listing::in_places;
use crate::{
    cluster::{Class, Cluster, Detail, Query},
    object::{Catalog, Failure, GroupKind, ListResult, Live, Lookup, OwnerGraph, Target},
};

/// The objects of `kinds` in `places` that have owners, and the graph of their owners.
pub(super) async fn of_kinds(
    cluster: &Cluster,
    catalog: &Catalog,
    kinds: &[GroupKind],
    places: &[Option<String>],
) -> (ListResult, OwnerGraph) {
    let is_everywhere = places.contains(&None);
    let places = if is_everywhere { vec![None] } else { places.iter().map(Option::as_deref).collect() };
    // A namespaced object cannot own a cluster-scoped one.
    let kinds = kinds.iter().filter_map(|kind| catalog.preferred(kind)).filter(|kind| kind.namespaced || is_everywhere);
    let queries = Vec::from_iter(kinds.map(|kind| Query::new(kind, None, "", Detail::Metadata)));
    let is_owned = &|live: &Live| !live.meta.owner_references.is_empty();
    let mut owned = ListResult::default();
    for found in cluster.each(queries.len(), |index| in_places(cluster, &queries[index], &places, is_owned)).await {
        owned.objects.extend(found.objects);
        owned.unread.extend(found.unread);
    }
    let owner_graph = trace(cluster, catalog, owned.objects.clone()).await;
    (owned, owner_graph)
}

/// Follows the owner references of `ours` upwards.
pub(crate) async fn trace(cluster: &Cluster, catalog: &Catalog, ours: Vec<Arc<Live>>) -> OwnerGraph {
    let mut owners: HashMap<_, _> =
        ours.iter().map(|live| (live.meta.uid.clone(), Lookup::Present(live.clone()))).collect();
    let mut owned = ours;
    while !owned.is_empty() {
        let mut targets = HashMap::new();
        for live in &owned {
            for owner in &live.meta.owner_references {
                let kind = GroupKind::from_api_version(&owner.api_version, &owner.kind);
                if owners.contains_key(&owner.uid) {
                    continue;
                } else if let Some(resource) = catalog.preferred(&kind) {
                    let target = Target::named(resource.clone(), live.reference.namespace.as_deref(), &owner.name);
                    // A cluster-scoped object cannot have a namespaced owner.
                    if target.object.namespace.is_some() || !resource.namespaced {
                        targets.insert(owner.uid.clone(), target);
                        continue;
                    }
                }
                let silence = || Failure::Permanent(format!("the API group {} does not answer", kind.group).into());
                let read = if catalog.is_stale(&kind.group) { Err(silence()) } else { Ok(None) };
                owners.insert(owner.uid.clone(), read.into());
            }
        }
        let targets = Vec::from_iter(targets);
        let reads = cluster.each(targets.len(), |index| cluster.get(&targets[index].1, Class::Read)).await;
        owned.clear();
        for ((uid, _), read) in targets.into_iter().zip(reads) {
            let lookup = Lookup::from(read.map(|found| found.filter(|found| found.meta.uid == uid)));
            owned.extend(lookup.seen().cloned());
            owners.insert(uid, lookup);
        }
    }
    OwnerGraph(owners)
}
