//! Which runs make a revision, which revisions are kept, and where a rollback goes.

use serde_json::Value;

use super::*;
use crate::{
    options::Hooks,
    spec::{Chunks, HistoryIndex, IndexEntry, Revision, RevisionOutcome, RevisionSource},
};

/// An index from words such as `ok`, `bad`, `undone`, `running`, `lost` for a good one with no content, and `ok>2` for
/// a rollback to revision 2.
fn index(words: &str) -> HistoryIndex {
    let mut index = HistoryIndex::default();
    for (revision, word) in (1..).zip(words.split_whitespace()) {
        let (word, target) = word.split_once('>').map_or((word, None), |(word, to)| (word, to.parse().ok()));
        let outcome = match word {
            "ok" | "lost" => RevisionOutcome::Applied,
            "bad" => RevisionOutcome::Failed,
            "undone" => RevisionOutcome::Reverted,
            _ => RevisionOutcome::Running,
        };
        let source = RevisionSource { rollback_to: target, ..RevisionSource::default() };
        index.revisions.push(IndexEntry {
            summary: Revision { revision, outcome, source, ..Revision::default() },
            chunks: (word != "lost").then_some(Chunks { revision, token: 0, count: 1 }),
            place: target.map(|target| index.get(target).and_then(|it| it.place).unwrap_or(target)),
            ..IndexEntry::default()
        });
    }
    index
}

#[test]
fn a_rollback_goes_to_the_last_good_revision_before_the_place_of_the_current_one() {
    for (words, expected) in [
        ("", None),
        ("ok", None),
        ("ok ok", Some(1)),
        ("ok bad ok", Some(1)),
        ("ok ok undone", Some(1)),
        ("ok ok running", Some(2)),
        ("ok ok ok ok>2", Some(1)),
        ("ok ok ok ok>2 ok>1", None),
        ("ok ok ok running>2", Some(2)),
        ("ok ok ok bad>2 bad>2", Some(2)),
        ("ok ok ok ok>2 ok", Some(4)),
        ("ok ok ok ok>2 ok ok>4", Some(1)),
    ] {
        assert_eq!(index(words).default_target(), expected, "{words}");
    }
}

#[test]
fn the_newest_are_kept_and_among_them_the_last_two_good_ones() {
    for (words, keep, stored, listed) in [
        ("ok ok ok ok", 3, "234", "234"),
        ("ok ok bad bad bad", 4, "1245", "1245"),
        ("ok ok lost lost", 3, "12", "124"),
        ("ok ok running", 2, "123", "123"),
        ("ok ok running", 1, "23", "23"),
        ("ok ok undone", 1, "2", "23"),
        ("ok ok bad", 0, "", "23"),
        ("ok ok ok", 0, "", "3"),
    ] {
        let mut index = index(words);
        let had = index.revisions.iter().filter(|it| it.chunks.is_some()).count();
        index.trim(keep);
        let numbers = |wanted: fn(&&IndexEntry) -> bool| {
            String::from_iter(index.revisions.iter().filter(wanted).map(|it| it.number().to_string()))
        };
        assert_eq!(
            (numbers(|it| it.chunks.is_some()), numbers(|_| true)),
            (stored.into(), listed.into()),
            "{words}, {keep}"
        );
        assert_eq!(index.expired.len() + stored.len(), had, "{words}, {keep}");
    }
}

#[test]
fn an_index_with_long_notes_still_fits_its_parent() {
    let mut index = index(&"ok ".repeat(100));
    index.revisions.iter_mut().for_each(|entry| entry.summary.note = Some("\u{1}".repeat(1024)));
    index.trim(100);
    assert!(index.to_text().len() < 200 << 10 && index.revisions.len() > 10);
}

#[test]
fn a_revision_is_made_by_a_new_input_and_after_one_that_is_not_good() {
    let migration = |name: &str| helm(doc("Job/migrate"), "pre-upgrade").with("/spec/template/metadata/name", name);
    let after = |deployed: Vec<Value>, input: Vec<Value>| Scene {
        deployed: Some(deployed),
        ..Scene::new(input, [member(cm("a"))])
    };
    let login = doc("Secret/login").with("/data/key", "eA==");
    for (row, (scene, is_new, hooks)) in [
        (after(vec![cm("a")], vec![cm("a")]), false, 0),
        (after(vec![cm("a")], vec![changed("a")]), true, 0),
        (after(vec![cm("b"), cm("a")], vec![cm("a"), cm("b")]), false, 0),
        (Scene { outcome: RevisionOutcome::Failed, ..after(vec![cm("a")], vec![cm("a")]) }, true, 0),
        (after(vec![cm("a"), migration("1")], vec![cm("a"), migration("1")]), false, 0),
        (after(vec![cm("a"), migration("1")], vec![cm("a"), migration("2")]), true, 1),
        (after(vec![cm("a"), migration("1")], vec![cm("a"), migration("1"), helm(cm("t"), "test")]), true, 0),
        // Its values cannot be compared, since a scene has no stored revision.
        (after(vec![cm("a"), login.clone()], vec![cm("a"), login]), true, 0),
    ]
    .into_iter()
    .enumerate()
    {
        let changes = scene.with(|o| o.hooks = Hooks::Run).plan();
        assert_eq!((changes.makes_revision(), changes.hooks.runs.len()), (is_new, hooks), "row {row}");
    }
}
