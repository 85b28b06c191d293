//! A revision in a few words, for `history`, `list` and `status`.

use kubectl_applyset::{Revision, RevisionOutcome};

use crate::cli::{
    console::{GREEN, RED, YELLOW},
    table::{Cell, age},
};

/// `applied`, or `running (renewed 2s ago)`.
pub(super) fn outcome(revision: &Revision) -> Cell {
    let style = match revision.outcome {
        RevisionOutcome::Applied | RevisionOutcome::Ready => GREEN,
        RevisionOutcome::Running | RevisionOutcome::Reverted => YELLOW,
        _ => RED,
    };
    let renewed = revision.renewed.as_deref().map(|time| format!(" (renewed {} ago)", age(Some(time))));
    (style, format!("{}{}", revision.outcome, renewed.unwrap_or_default()))
}

/// One line on a revision.
pub(super) fn summary(revision: &Revision) -> String {
    let Revision { revision: number, time, user, source, note, .. } = revision;
    let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    format!("revision {number}, {}, {source}, by {user} at {time}{note}", outcome(revision).1)
}
