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
    let runs = changes.hooks.runs.iter().filter_map(|run| run.step.desired.hook.as_ref());
    let due = runs.map(|hook| hook.digest.clone()).filter(|digest| history.digests.has_hook(digest));
    let is_plain = changes.intent.options.hooks == Hooks::Plain;
    let owed = history.owed.iter().cloned().chain(due).filter(|_| !is_plain).collect();
    let Some(Signature { user, time, chunks, baseline_chunks }) = signature else {
        if let Some(current) = index.current_mut().filter(|_| !matches!(history.novelty, Novelty::None)) {
            current.owed = owed;
            if history.rewrites_index {
                index.trim(history.keep);
            }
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
        let mut hooks = input.objects.iter().chain(&input.dormant).filter_map(|it| it.declared_hook());
        !is_plain && hooks.any(|hook| hook.is_for(lifecycle))
    };
    let note = changes.note.as_ref().map(|note| note.text.clone());
    let mut entry = IndexEntry {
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
        has_test_hooks: has_hooks(Lifecycle::Test),
        extends: BTreeSet::new(),
        incomplete: input.provenance.is_incomplete,
        owed,
    };
    entry.extends = match &input.provenance.recalled {
        Some(recalled) => index.get(recalled.number).map(|it| it.extends.clone()).unwrap_or_default(),
        None if history.is_partial && !input.is_chart => extended(&entry, &index),
        None => BTreeSet::new(),
    };
    index.revisions.push(entry);
    index.trim(history.keep);
    index
}

/// The revisions that have what `entry` lacks of the release, since its input is only a part of that.
fn extended(entry: &IndexEntry, index: &HistoryIndex) -> BTreeSet<u32> {
    let parts: [fn(&IndexEntry) -> bool; 4] =
        [|it| it.rendered.is_some(), |it| it.has_delete_hooks, |it| it.has_rollback_hooks, |it| it.has_test_hooks];
    let holders = parts.into_iter().filter(|has| !has(entry)).filter_map(|has| index.holder(index.current()?, has));
    holders.map(IndexEntry::number).collect()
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
    // What a hook has done for a run that was undone is to be done again.
    for entry in index.revisions.iter_mut().filter(|_| ending.outcome != RevisionOutcome::Reverted) {
        entry.owed.retain(|digest| !ending.hooks.contains(digest));
    }
    let Some(entry) = index.revisions.last_mut().filter(|entry| Some(entry.number()) == number) else { return };
    (entry.summary.outcome, entry.summary.counts) = (ending.outcome, ending.counts);

    index.trim(history.keep);
}
