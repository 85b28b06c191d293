//! Finds the chunks of the histories that are checked.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    cluster::Cluster,
    object::Live,
    observe,
    plan::fsck::history_check::{self, HistoryCheck},
    report::Finding,
    spec::{HistoryIndex, SetId, keys},
};

pub(super) struct FoundChunks {
    by_id: BTreeMap<SetId, Vec<Arc<Live>>>,
    /// The namespaces that were listed, where `None` is all of them.
    seen: Vec<Option<String>>,
}

impl FoundChunks {
    /// Lists `namespace`, or the whole cluster, and wherever else the indexes of `parents` say. What could not be read
    /// and may hold a chunk is added to `unseen`.
    pub async fn list(
        cluster: &Cluster,
        namespace: Option<&str>,
        parents: &[Arc<Live>],
        unseen: &mut Vec<String>,
    ) -> Self {
        let (mut found, mut pending) =
            (Self { by_id: BTreeMap::new(), seen: Vec::new() }, vec![(namespace.map(str::to_owned), false)]);
        for parent in parents {
            let index = HistoryIndex::on(parent).unwrap_or_default();
            let is_stored = index.revisions.iter().any(|entry| entry.chunks.is_some());
            pending.extend(index.home(&parent.reference).filter(|_| is_stored).map(|home| (Some(home.into()), true)));
        }
        let mut failed = BTreeMap::new();
        for (place, is_needed) in pending {
            if !found.covers(place.as_deref()) && !failed.contains_key(&place) {
                match observe::history::chunks(cluster, place.as_deref(), None).await {
                    Ok(chunks) => found.add(place.clone(), chunks),
                    Err(failure) => drop(failed.insert(place.clone(), failure)),
                }
            }
            if let (Some(failure), Some(place), true) = (failed.get(&place), &place, is_needed) {
                let line = format!("the history in the namespace {place}: {failure}");
                unseen.extend((!unseen.contains(&line)).then_some(line));
            }
        }
        found
    }

    fn add(&mut self, place: Option<String>, chunks: Vec<Arc<Live>>) {
        self.seen.push(place);
        for live in chunks {
            self.by_id
                .entry(SetId::from_label(live.label(keys::HISTORY_OF).unwrap_or_default()))
                .or_default()
                .push(live);
        }
    }

    fn covers(&self, place: Option<&str>) -> bool {
        self.seen.iter().any(|seen| seen.is_none() || seen.as_deref() == place)
    }

    /// Takes the chunks of the set of `parent` out, and checks its index against them.
    pub fn check(&mut self, parent: &Live) -> HistoryCheck {
        let index = HistoryIndex::on(parent).unwrap_or_default();
        let (home, mut chunks) =
            (index.home(&parent.reference), self.by_id.remove(&SetId::of(&parent.reference)).unwrap_or_default());
        chunks.retain(|live| home.is_none() || live.reference.namespace.as_deref() == home);
        if home.is_none() || self.covers(home) {
            history_check::check(parent, &chunks)
        } else {
            HistoryCheck::default()
        }
    }

    /// The rest, as far as the garbage collector will not delete it.
    pub fn orphans(self) -> impl Iterator<Item = Finding> {
        let unowned =
            self.by_id.into_iter().filter(|(_, chunks)| chunks.iter().all(|it| it.meta.owner_references.is_empty()));
        unowned.map(|(id, chunks)| Finding::orphaned_chunks(&id, &chunks))
    }
}
