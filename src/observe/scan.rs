//! Searches every kind that the server has, trusting no hint. Requests grow with kinds, not with sets.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    kinds,
    listing::{ScanProgress, in_places, read_kind},
};
use crate::{
    cluster::{Cluster, Detail, Query},
    object::{Absence, Catalog, Definitions, ListResult, Live, Place, Resource, Unread, UnreadCause},
    report::Error,
    spec::{Record, keys},
};

/// Where to search.
#[derive(Clone, Copy)]
pub(crate) enum Reach<'a> {
    /// The namespaced kinds in one namespace.
    Namespace(&'a str),
    /// Everything; or, where that is forbidden, these namespaces.
    Cluster(&'a BTreeSet<String>),
}

type Wanted<'a> = &'a (dyn Fn(&Live) -> bool + Sync);

/// Lists the metadata of what matches `labels` anywhere and is `wanted`, also of the CRDs that discovery leaves out.
/// Returns those CRDs too.
pub(crate) async fn everything(
    cluster: &Cluster,
    catalog: &Catalog,
    labels: &str,
    fallback: &BTreeSet<String>,
    wanted: Wanted<'_>,
) -> Result<(ListResult, Definitions), Error> {
    let mut resources: Vec<_> = catalog.stored().cloned().collect();
    let (definitions, mut unread) = (kinds::unlisted(cluster, catalog, |_| true).await, Vec::new());
    if let Err(failure) = &definitions.0 {
        unread.push(Unread::everywhere(&Resource::crds().group_kind, UnreadCause::Failed(failure.clone())));
    }
    for crd in definitions.0.iter().flatten() {
        match Absence::of_crd(crd) {
            Absence::Served(mut served) => resources.push(Arc::new(served.swap_remove(0))),
            Absence::Unserved { kind: Some(kind), why } => {
                unread.push(Unread::everywhere(&kind, UnreadCause::Unserved(why)))
            }
            _ => {}
        }
    }
    let queries = resources.iter().map(|resource| Query::new(resource, None, labels, Detail::Metadata)).collect();
    let mut found = scan(cluster, catalog, queries, Reach::Cluster(fallback), wanted).await?;
    found.unread.extend(unread);
    Ok((found, definitions))
}

/// Finds parents among Secrets, ConfigMaps and custom resources. In the `damaged` kinds it also finds those with no id
/// label, which takes reading the metadata of every object.
pub(crate) async fn parents(
    cluster: &Cluster,
    catalog: &Catalog,
    reach: Reach<'_>,
    damaged: &[Arc<Resource>],
) -> Result<ListResult, Error> {
    let can_be_parent = |it: &&Arc<Resource>| !it.group_kind.is_built_in() || it.group_kind.is_built_in_parent();
    let query = |resource: &Arc<Resource>| {
        let is_unfiltered = damaged.iter().any(|other| other.group_kind == resource.group_kind);
        Query::new(resource, None, if is_unfiltered { "" } else { keys::ID }, Detail::Metadata)
    };
    scan(cluster, catalog, catalog.stored().filter(can_be_parent).map(query).collect(), reach, &Record::is_on).await
}

pub(super) async fn scan(
    cluster: &Cluster,
    catalog: &Catalog,
    mut queries: Vec<Query>,
    reach: Reach<'_>,
    wanted: Wanted<'_>,
) -> Result<ListResult, Error> {
    queries.retain(|query| query.resource.namespaced || matches!(reach, Reach::Cluster(_)));
    let (queries, progress) = (&queries, &ScanProgress::new(queries.len()));
    let read = |index: usize| async move {
        let query = &queries[index];
        let read = |resource| within(cluster, Query { resource, ..query.clone() }, reach, wanted);
        read_kind(cluster, &query.resource, &read, Some(progress)).await
    };
    let mut found = ListResult::default();
    cluster.each(queries.len(), read).await.into_iter().for_each(|one| found.absorb(one));
    // Discovery has dropped such a kind since, and a scan that began now would not look for it.
    found.unread.retain(Unread::fails_a_run);
    found.note_silent_apis(catalog);
    cluster.check_stopped().map(|()| found)
}

async fn within(cluster: &Cluster, query: Query, reach: Reach<'_>, wanted: Wanted<'_>) -> ListResult {
    let fallback = match reach {
        Reach::Namespace(namespace) => return in_places(cluster, &query, &[Some(namespace)], wanted).await,
        Reach::Cluster(fallback) => fallback,
    };
    let mut found = in_places(cluster, &query, &[None], wanted).await;
    if query.resource.namespaced
        && !fallback.is_empty()
        && let Some(forbidden) = found.unread.iter_mut().find(|unread| unread.is_forbidden())
    {
        forbidden.place = Place::Elsewhere;
        let namespaces: Vec<_> = fallback.iter().map(|namespace| Some(namespace.as_str())).collect();
        found.absorb(in_places(cluster, &query, &namespaces, wanted).await);
    }
    found
}
