//! Reads revisions.

use std::sync::Arc;

use futures::StreamExt;

use crate::{
    cluster::{Class, Cluster, Detail, Query},
    model::StoredRevision,
    object::{Catalog, Failure, GroupKind, Live, ObjectRef, Resource, Target},
    spec::{Chunks, HistoryIndex, IndexEntry, SetId, keys},
    store::revision::EncodedRevision,
};

/// So few that a revision is never in memory as the server sends it.
const AT_ONCE: usize = 8;

/// The Secrets of `chunks`. There are none if the index does not say where they are.
pub(crate) fn targets(chunks: Chunks, index: &HistoryIndex, parent: &ObjectRef) -> Vec<Target> {
    let Some(home) = index.home(parent) else { return Vec::new() };
    chunks.names(&SetId::of(parent)).map(|name| Target::named(Resource::secrets(), Some(home), &name)).collect()
}

/// The content of the revision `entry`. The error is the end of a sentence about that.
pub(crate) async fn read(
    cluster: &Cluster,
    parent: &ObjectRef,
    index: &HistoryIndex,
    entry: &IndexEntry,
) -> Result<StoredRevision, String> {
    let targets = targets(entry.chunks.ok_or("was not stored, or is no longer kept")?, index, parent);
    let get = |place: usize| cluster.get(&targets[place], Class::Read);
    let mut reads = futures::stream::iter(0..targets.len()).map(get).buffered(AT_ONCE).enumerate();
    let (mut encoded, mut checksum) = (EncodedRevision::default(), Vec::new());
    while let Some((place, read)) = reads.next().await {
        let secret = read.map_err(|failure| format!("cannot be read: {failure}"))?;
        let secret = secret.ok_or_else(|| format!("has lost its {}", targets[place].object.short()))?;
        checksum = encoded.push(&secret.value()).map_err(|error| error.to_string())?;
    }
    encoded.decode(&checksum).map_err(|error| error.to_string())
}

/// The metadata of the chunks of the set `id`, or of all sets, in `namespace` or everywhere.
pub(crate) async fn chunks(
    cluster: &Cluster,
    namespace: Option<&str>,
    id: Option<&SetId>,
) -> Result<Vec<Arc<Live>>, Failure> {
    let labels = id.map_or(keys::HISTORY_OF.into(), |id| format!("{}={id}", keys::HISTORY_OF));
    cluster.list(&Query::new(&Resource::secrets(), namespace, &labels, Detail::Metadata)).await
}

/// The user as the server knows them. Servers before 1.28 do not say.
pub(crate) async fn user(cluster: Cluster, catalog: Arc<Catalog>) -> Option<String> {
    cluster.user_name(catalog.preferred(&GroupKind::new("authentication.k8s.io", "SelfSubjectReview"))?).await
}
