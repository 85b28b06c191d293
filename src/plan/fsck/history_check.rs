//! Compares the index of a set's history with the chunks that exist.

use std::{collections::HashSet, sync::Arc};

use crate::{
    object::Live,
    spec::{Chunks, HistoryIndex, IndexEntry, IndexError, RevisionOutcome, SetId, keys},
};

#[derive(Default)]
pub(crate) struct HistoryCheck {
    pub is_damaged: bool,
    /// The revisions that lack a chunk.
    pub lost: Vec<u32>,
    /// The chunks that the index does not name.
    pub stray: Vec<Arc<Live>>,
    /// The index that has none of these faults, if the parent's has any.
    pub mended: Option<HistoryIndex>,
}

/// `chunks` are all that have the label of the set of `parent`.
pub(crate) fn check(parent: &Live, chunks: &[Arc<Live>]) -> HistoryCheck {
    let (id, read) = (SetId::of(&parent.reference), HistoryIndex::on(parent));
    // What a later release has written is not ours to judge.
    if matches!(read, Err(IndexError::Newer(_))) {
        return HistoryCheck::default();
    }
    let (is_damaged, mut index) = (read.is_err(), read.unwrap_or_default());
    let existing = HashSet::<_>::from_iter(chunks.iter().map(|live| &live.meta.name));
    let is_whole = |chunks: Chunks| chunks.names(&id).all(|name| existing.contains(&name));
    let is_lost = |entry: &&IndexEntry| !entry.is_unfinished() && entry.chunks.is_some_and(|chunks| !is_whole(chunks));
    let lost = Vec::from_iter(index.revisions.iter().filter(is_lost).map(IndexEntry::number));
    let named = index.revisions.iter().flat_map(|entry| &entry.chunks).chain(&index.expired);
    let named = HashSet::<_>::from_iter(named.flat_map(|chunks| chunks.names(&id)));
    let is_stray = |live: &&Arc<Live>| !named.contains(&live.meta.name) && !live.is_terminating();
    let stray = Vec::from_iter(
        chunks.iter().filter(is_stray).filter(|it| Chunks::up_to(&it.meta.name, &id).is_some()).cloned(),
    );
    if !is_damaged && lost.is_empty() && stray.is_empty() {
        return HistoryCheck::default();
    }

    lost.iter().for_each(|&number| index.expire(number));
    if parent.reference.namespace.is_none() && index.namespace.is_none() {
        index.namespace = stray.first().and_then(|live| live.reference.namespace.clone());
    }
    // Beside other entries, nothing says where a revision that turns up belongs.
    if index.revisions.is_empty() {
        let entries = stray.iter().filter_map(|live| serde_json::from_str(live.annotation(keys::HISTORY_ENTRY)?).ok());
        let is_sound = |entry: &IndexEntry| {
            let alone = HistoryIndex { revisions: vec![entry.clone()], ..HistoryIndex::default() };
            alone.is_sound() && entry.chunks.is_some_and(is_whole)
        };
        let mut entries = Vec::from_iter(entries.filter(is_sound));
        entries.sort_by(|a, b| (a.number(), &b.summary.time).cmp(&(b.number(), &a.summary.time)));
        entries.dedup_by_key(|entry| entry.number());
        for entry in &mut entries {
            // How a run ended is only in the index. A baseline is no run.
            entry.summary.outcome =
                if entry.summary.source.baseline { RevisionOutcome::Applied } else { RevisionOutcome::Interrupted };
        }
        index.revisions = entries;
    }
    let restored =
        HashSet::<_>::from_iter(index.revisions.iter().flat_map(|it| it.chunks).map(|it| (it.revision, it.token)));
    let rest = stray.iter().filter_map(|live| Chunks::up_to(&live.meta.name, &id));
    index.expired.extend(rest.filter(|chunks| !restored.contains(&(chunks.revision, chunks.token))));
    HistoryCheck { is_damaged, lost, stray, mended: Some(index) }
}
