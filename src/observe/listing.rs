//! Lists the kinds and namespaces of some hints, and keeps account of what could not be seen.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::kinds;
use crate::{
    cluster::{Cluster, Detail, Prefetch, Query},
    object::{Absence, Catalog, Failure, GroupKind, ListResult, Live, Place, Resource, Unread, UnreadCause, Verbs},
    report::{Error, Event},
    spec::Hints,
};

/// Above this many namespaces, one list of the whole cluster is tried first.
pub(super) const MANY_NAMESPACES: usize = 8;

/// How to read each kind.
pub(crate) struct ListOptions {
    /// The kinds to read whole, and in which version if it is served.
    pub versions: HashMap<GroupKind, String>,
    /// Whether to read any other kind whole.
    pub is_whole: fn(&GroupKind) -> bool,
    /// Whether to emit progress events.
    pub is_scan: bool,
    /// The lists that have been requested early.
    pub prefetch: Option<Arc<Prefetch>>,
}

impl ListOptions {
    pub fn metadata() -> Self {
        Self { versions: HashMap::new(), is_whole: |_| false, is_scan: false, prefetch: None }
    }

    pub fn whole() -> Self {
        Self { is_whole: |_| true, ..Self::metadata() }
    }
}

/// How many kinds of a scan are read.
pub(super) struct ScanProgress {
    done: AtomicUsize,
    total: usize,
}

impl ScanProgress {
    pub fn new(total: usize) -> Self {
        Self { done: AtomicUsize::new(0), total }
    }
}

/// Lists what matches `labels` in every kind and namespace of `scope`.
pub(crate) async fn list_in(
    cluster: &Cluster,
    catalog: &Catalog,
    labels: &str,
    scope: &Hints,
    options: &ListOptions,
) -> Result<ListResult, Error> {
    let (mut resources, mut missing) = (Vec::new(), Vec::new());
    for kind in &scope.kinds {
        let wanted = options.versions.get(kind).and_then(|version| catalog.version(kind, version));
        match wanted.or(catalog.preferred(kind)) {
            Some(resource) => resources.extend((resource.verbs == Verbs::Stored).then(|| resource.clone())),
            None => missing.push(kind.clone()),
        }
    }
    let read = |resource: Arc<Resource>| async move {
        let is_whole = options.versions.contains_key(&resource.group_kind) || (options.is_whole)(&resource.group_kind);
        let query = Query::new(&resource, None, labels, if is_whole { Detail::Whole } else { Detail::Metadata });
        in_scope(cluster, Query { prefetch: options.prefetch.clone(), ..query }, scope).await
    };
    let unlisted = async {
        let (definitions, mut found) = (kinds::definitions(cluster, catalog, &missing).await, ListResult::default());
        for kind in &missing {
            found.absorb(list_unlisted(kind, definitions.explain(kind, catalog), &read).await);
        }
        found
    };
    let progress = options.is_scan.then(|| ScanProgress::new(resources.len()));
    let listed = cluster.each(resources.len(), |index| read_kind(cluster, &resources[index], &read, progress.as_ref()));
    let (listed, mut found) = futures::join!(listed, unlisted);
    listed.into_iter().for_each(|one| found.absorb(one));
    cluster.check_stopped().map(|()| found)
}

/// Lists one kind by `read`. A 404 says that discovery is out of date about the kind, not that it has no objects.
pub(super) async fn read_kind<F: Future<Output = ListResult>>(
    cluster: &Cluster,
    resource: &Arc<Resource>,
    read: &impl Fn(Arc<Resource>) -> F,
    progress: Option<&ScanProgress>,
) -> ListResult {
    let (kind, mut found) = (&resource.group_kind, read(resource.clone()).await);
    if let Some(ScanProgress { done, total }) = progress {
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        cluster.recorder().emit(Event::Scanning { set: None, done, total: *total });
    }
    if found.unread.iter().filter_map(Unread::failure).any(Failure::is_not_found)
        && let Some(absence) = kinds::after_404(cluster, kind).await
    {
        return list_unlisted(kind, absence, read).await;
    }
    found.resources.insert(kind.clone(), resource.clone());
    found
}

/// Lists a kind that discovery lacks, if `absence` says that it is served after all.
pub(super) async fn list_unlisted<F: Future<Output = ListResult>>(
    kind: &GroupKind,
    absence: Absence,
    read: &impl Fn(Arc<Resource>) -> F,
) -> ListResult {
    match absence {
        Absence::Served(mut served) => {
            let resource = Arc::new(served.swap_remove(0));
            let resources = [(resource.group_kind.clone(), resource.clone())].into();
            ListResult { resources, ..read(resource).await }
        }
        Absence::Gone => ListResult::default(),
        Absence::Unserved { why, .. } => ListResult::failed(kind, UnreadCause::Unserved(why)),
        Absence::Unconfirmed => ListResult::failed(kind, UnreadCause::Unconfirmed),
    }
}

async fn in_scope(cluster: &Cluster, query: Query, scope: &Hints) -> ListResult {
    let is_in_scope =
        |live: &Live| live.reference.namespace.as_ref().is_none_or(|namespace| scope.namespaces.contains(namespace));
    if !query.resource.namespaced || scope.namespaces.len() > MANY_NAMESPACES {
        let found = in_places(cluster, &query, &[None], &is_in_scope).await;
        if found.unread.is_empty() || !query.resource.namespaced {
            return found;
        }
    }
    let namespaces: Vec<_> = scope.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
    in_places(cluster, &query, &namespaces, &is_in_scope).await
}

/// Sends `query` to each of `namespaces`, where `None` is the whole cluster.
pub(super) async fn in_places(
    cluster: &Cluster,
    query: &Query,
    namespaces: &[Option<&str>],
    wanted: &(dyn Fn(&Live) -> bool + Sync),
) -> ListResult {
    let in_one = |namespace: &Option<&str>| Query { namespace: namespace.map(str::to_owned), ..query.clone() };
    let queries: Vec<Query> = namespaces.iter().map(in_one).collect();
    let listings = cluster.each(queries.len(), |index| cluster.list_some(&queries[index], usize::MAX, wanted)).await;
    let mut found = ListResult::default();
    for (query, listing) in queries.into_iter().zip(listings) {
        match listing {
            Ok(listing) => found.objects.extend(listing.objects),
            Err(failure) => found.unread.push(Unread {
                kind: query.resource.group_kind.clone(),
                place: query.namespace.map_or(Place::Everywhere, Place::Namespace),
                cause: UnreadCause::Failed(failure),
            }),
        }
    }
    found
}
