//! Finds out what became of kinds that discovery does not list, or whose path is not found.

use std::{collections::HashSet, sync::Arc, time::Duration};

use serde_json::Value;

use crate::{
    cluster::{Class, Cluster, Detail, Query, discover},
    object::{Absence, Catalog, Definitions, Failure, GroupKind, Live, Resource, Target},
};

/// The CRDs that discovery does not list, among the groups that are `relevant`.
pub(super) async fn unlisted(cluster: &Cluster, catalog: &Catalog, relevant: impl Fn(&str) -> bool) -> Definitions {
    let listed: HashSet<String> = catalog.stored().map(|resource| resource.qualified()).collect();
    let is_unlisted =
        |name: &str| !listed.contains(name) && name.split_once('.').is_some_and(|(_, group)| relevant(group));
    let query = Query::new(&Resource::crds(), None, "", Detail::Metadata);
    let targets: Vec<Target> = match cluster.list_some(&query, usize::MAX, |crd| is_unlisted(&crd.meta.name)).await {
        Ok(listing) => listing.objects.iter().map(|crd| Target::of(crd)).collect(),
        Err(failure) => return Definitions(Err(failure)),
    };
    let whole = cluster.each(targets.len(), |index| cluster.get(&targets[index], Class::Read)).await;
    let whole: Result<Vec<Value>, Failure> =
        whole.into_iter().filter_map(Result::transpose).map(|crd| Ok(crd?.value())).collect();
    Definitions(whole)
}

/// The CRDs that explain why discovery lacks each of `missing`.
pub(crate) async fn definitions(cluster: &Cluster, catalog: &Catalog, missing: &[GroupKind]) -> Definitions {
    let custom = missing.iter().filter(|kind| !kind.is_built_in());
    let groups: HashSet<&str> = custom.map(|kind| kind.group.as_str()).collect();
    if groups.is_empty() {
        return Definitions(Ok(Vec::new()));
    }
    unlisted(cluster, catalog, |group| groups.contains(group)).await
}

/// Adds the `kinds` whose CRD is so new that discovery does not list it yet.
pub(crate) async fn catch_up(cluster: &Cluster, catalog: &mut Catalog, mut kinds: Vec<GroupKind>) {
    kinds.retain(|kind| catalog.preferred(kind).is_none());
    let definitions = definitions(cluster, catalog, &kinds).await;
    for kind in &kinds {
        if let Absence::Served(served) = definitions.explain(kind, catalog) {
            served.into_iter().for_each(|resource| catalog.add(resource));
        }
    }
}

/// What became of a kind whose path gave a 404. `None` if nothing bears that out, so that the 404 is a plain failure.
pub(super) async fn after_404(cluster: &Cluster, kind: &GroupKind) -> Option<Absence> {
    const DISCOVERY_LAG: Duration = Duration::from_millis(250);
    if kind.is_built_in() {
        return None;
    }
    let definitions = definitions(cluster, &Catalog::default(), std::slice::from_ref(kind)).await;
    for _ in 0..4 {
        let catalog = discover(cluster).await.ok()?;
        match definitions.explain(kind, &catalog) {
            // An aggregated API has no CRD.
            Absence::Gone | Absence::Unconfirmed | Absence::Unserved { kind: None, .. }
                if catalog.preferred(kind).is_some() => {}
            absence => return Some(absence),
        }
        cluster.pause(DISCOVERY_LAG).await.ok()?;
    }
    None
}

/// Whether a kind whose path gave a 404 has no objects.
pub(super) async fn is_gone(cluster: &Cluster, kind: &GroupKind) -> bool {
    matches!(after_404(cluster, kind).await, Some(Absence::Gone | Absence::Unconfirmed))
}

/// Reads `live` again by its name. This very run may have retired the version that it was read in.
pub(crate) async fn reread(cluster: &Cluster, live: &Live) -> Result<Option<Arc<Live>>, Failure> {
    let failure = match cluster.get(&Target::of(live), Class::Read).await {
        Err(failure) if failure.is_not_found() => failure,
        read => return read,
    };
    match after_404(cluster, &live.reference.group_kind).await {
        Some(Absence::Served(mut served)) => {
            cluster.get(&Target::new(&Arc::new(served.swap_remove(0)), &live.reference), Class::Read).await
        }
        Some(Absence::Gone | Absence::Unconfirmed) => Ok(None),
        Some(Absence::Unserved { why, .. }) => {
            Err(Failure::Permanent(format!("it cannot be reached: {why}; run again once it is served").into()))
        }
        None => Err(failure),
    }
}
