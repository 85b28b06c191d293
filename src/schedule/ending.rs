//! The end of a set: its last members, then its parent.

use std::sync::Arc;

use super::{
    hooks,
    layout::Layout,
    operation::{Narrowing, Task},
    waves::{self, Removal},
};
use crate::{
    model::{ChangeSet, Edge, Intent, Membership, Need, Phase, Stale, Verdict},
    object::{ListResult, Live, Unread, listed},
    options::Guard,
    plan::warnings::stays_in_the_hints,
    spec::{Hints, Record, keys},
};

/// Adds the operations that delete every member, and remove the parent once nothing is left for it to track. The hooks
/// are `written` to those places. The parent gets the record `middle` before the first member goes.
///
/// The parent's Namespace goes after all other members are gone, but before the parent, so that an interruption
/// between the two leaves a set that can be deleted again.
pub(super) fn add(layout: &mut Layout<'_>, mut waves: Vec<Vec<Removal>>, middle: Option<Record>, written: &Hints) {
    let ChangeSet { intent, snapshot, stale, hooks, .. } = layout.changes;
    let hints = snapshot.recorded.hints.union(written);
    hooks::add(layout, Phase::Before);
    for removal in waves.iter_mut().flatten() {
        removal.position = layout.position;
        layout.position += 1;
    }
    let mut errors = unread_errors(snapshot.hidden());
    let is_left = |stale: &&Stale| matches!(&stale.verdict, Verdict::Leave(why) if ![Guard::Unread, Guard::Whole].contains(&why.guard));
    errors.extend(still_has(stale.iter().filter(is_left).map(|stale| &stale.live)));
    let last_wave =
        waves.pop_if(|wave| wave.iter().all(|removal| is_parent_namespace(&stale[removal.index].live, intent)));

    let start = layout.add_after(middle.map_or(Task::Join, Task::Note), Need::Phase, 0);
    let needed = Hints::empty(&intent.set.parent).union(written);
    let narrowing = Narrowing { record: snapshot.recorded.record.clone(), wide: hints.clone(), needed };
    let unawaited = waves::add(layout, waves, Edge { to: start, need: Need::Success }, Some(narrowing));
    waves::finish(layout, start, unawaited);
    if !snapshot.recorded.gaps.is_empty() {
        let gaps = listed(&snapshot.recorded.gaps);
        errors.push(format!(
            "members may be hidden in {gaps}; run `fsck --fix` to write the hints from what can be seen"
        ));
    }
    for message in errors {
        layout.add_after(Task::Fail(message), Need::After, 0);
    }
    if hooks.runs.iter().any(|run| run.phase == Phase::After) {
        layout.next_phase();
        hooks::add(layout, Phase::After);
    }
    let empty = layout.add_after(Task::VerifyEmpty(hints.clone()), Need::Success, 0);
    let unawaited = waves::add(layout, Vec::from_iter(last_wave), Edge { to: empty, need: Need::Gone }, None);
    layout.add_after(Task::DeleteHistory, Need::Success, empty);
    let removed = layout.add_after(Task::RemoveParent { hints, position: layout.position }, Need::Success, empty);
    waves::finish(layout, removed, unawaited);
}

/// What fails a run that could not see all of its set.
pub(super) fn unread_errors<'a>(unread: impl Iterator<Item = &'a Unread>) -> Vec<String> {
    unread.filter(|unread| unread.fails_a_run()).map(stays_in_the_hints).collect()
}

fn is_parent_namespace(live: &Live, intent: &Intent) -> bool {
    live.reference.is_namespace_of(&intent.set.parent)
}

fn still_has<'a>(members: impl Iterator<Item = &'a Arc<Live>>) -> Option<String> {
    let members = listed(members.map(|live| &live.reference));
    (!members.is_empty()).then(|| format!("the set still has {members}; release or delete that, and run again"))
}

/// Why the set is not empty, by a fresh list of its label.
pub(crate) fn leftovers(labelled: &ListResult, intent: &Intent) -> Vec<String> {
    let counts = |live: &&Arc<Live>| {
        intent.set.membership(live) == Membership::Member
            && !is_parent_namespace(live, intent)
            && !(live.is_terminating() && live.is_marked(keys::SKIP_WAITING, "true"))
    };
    let mut errors = unread_errors(labelled.unread.iter());
    errors.extend(still_has(labelled.objects.iter().filter(counts)));
    errors
}
