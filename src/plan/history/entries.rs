//! How the index changes: with the write that takes the lock, and with the one that releases it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    model::{ChangeSet, HistoryPlan, Hook, Lifecycle, Novelty},
    object::Live,
    options::Hooks,
    spec::{Chunks, HistoryIndex, IndexEntry, Revision, RevisionOutcome, RevisionSource},
};

/// Who makes a revision and when, and where its content and that of its baseline go.
pub(crate) struct Signature {
    pub user: String,
    pub time: String,
    pub chunks: Option<Chunks>,
    pub baseline_chunks: Option<Chunks>,
}

/// The number of the revision that `changes` make. That of a baseline is one less.
pub(crate) fn number(changes: &ChangeSet, index: &HistoryIndex) -> u32 {
    let rendered = changes.intent.input.provenance.rendered.map_or(1, |rendered| rendered.revision);
    index.last().map_or(rendered.max(1 + u32::from(changes.makes_baseline())), |last| last.number() + 1)
}

/// The index while `changes` are carried out. With a `signature` they make a revision.
pub(crate) fn begin(changes: &ChangeSet, history: &HistoryPlan, signature: Option<Signature>) -> HistoryIndex {
    let (mut index, input) = (history.index.clone(), &changes.intent.input);
    if !matches!(history.novelty, Novelty::None) {
        let runs = changes.hooks.runs.iter().filter_map(|run| run.step.desired.hook.as_ref());
        let due = runs.map(|hook| hook.digest.clone()).filter(|digest| history.digests.has_hook(digest));
        let is_plain = changes.intent.options.hooks == Hooks::Plain;
        index.owed = history.owed.iter().cloned().chain(due).filter(|_| !is_plain).collect();
    }
    let Some(Signature { user, time, chunks, baseline_chunks }) = signature else {
        if history.rewrites_index && !matches!(history.novelty, Novelty::None) {
            index.trim(history.keep);
        }
        return index;
    };
    let summary = Revision {
        revision: number(changes, &index),
        outcome: RevisionOutcome::Running,
        time,
        user,
        ..Revision::default()
    };
    let is_ordinary = |live: &&Arc<Live>| changes.intent.set.has_member(live) && !Hook::marks(live);
    if changes.makes_baseline() {
        let source = RevisionSource { baseline: true, ..RevisionSource::default() };
        index.revisions.push(IndexEntry {
            summary: Revision { revision: summary.revision - 1, source, ..summary.clone() },
            chunks: baseline_chunks,
            size: changes.snapshot.labelled.iter().filter(is_ordinary).count(),
            ..IndexEntry::default()
        });
    }
    let staying = changes.stale.iter().filter(|stale| !stale.verdict.leaves_the_set()).map(|stale| &stale.live);
    let has_hooks = |lifecycle| {
        let mut hooks = input.objects.iter().chain(&input.dormant).filter_map(|it| Hook::of(&it.body).ok()?);
        changes.intent.options.hooks != Hooks::Plain && hooks.any(|hook| hook.is_for(lifecycle))
    };
    let note = changes.note.as_ref().map(|note| note.text.clone());
    let entry = IndexEntry {
        summary: Revision { note, source: input.provenance.source.clone(), stored: chunks.is_some(), ..summary },
        chunks,
        digests: Some(history.digests.clone()),
        size: input.objects.iter().filter(|it| it.hook.is_none()).count() + staying.filter(is_ordinary).count(),
        follows: index.current().map(IndexEntry::number),
        place: input.provenance.rollback().map(|rollback| rollback.place),
        rendered: input.provenance.rendered,
        has_values: !input.provenance.values.is_empty(),
        has_delete_hooks: has_hooks(Lifecycle::Delete),
        has_rollback_hooks: has_hooks(Lifecycle::Rollback),
    };
    index.revisions.push(entry);
    index.trim(history.keep);
    index
}

/// How a run has ended.
pub(crate) struct Ending {
    pub outcome: RevisionOutcome,
    pub counts: BTreeMap<String, usize>,
    /// The digests of the hooks that have succeeded.
    pub hooks: BTreeSet<String>,
}

/// Records the `ending` of a run that began from `history`, and made the revision `number`, if any.
pub(crate) fn end(index: &mut HistoryIndex, history: &HistoryPlan, number: Option<u32>, ending: Ending) {
    index.owed.retain(|digest| !ending.hooks.contains(digest));
    let Some(entry) = index.revisions.last_mut().filter(|entry| Some(entry.number()) == number) else { return };
    (entry.summary.outcome, entry.summary.counts) = (ending.outcome, ending.counts);
    if ending.outcome == RevisionOutcome::Reverted {
        index.owed.clone_from(&history.index.owed);
    }
    index.trim(history.keep);
}
