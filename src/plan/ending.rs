//! The end of a set: its last members, then its parent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    hooks::{self, HookRun},
    input::order::Phase,
    layout::Layout,
    membership::Membership,
    operation::{Edge, Graph, Id, Narrowing, Need, Task},
    prune::{
        Removal,
        guards::{Deletion, Verdict},
        waves,
    },
    rules::Rules,
};
use crate::{
    model::Guard,
    object::{ListResult, Live, Section, Unread, listed},
    options::Cascade,
    report::{ObjectResult, Outcome},
    spec::{Hints, Recorded, keys},
};

pub(crate) struct ParentRemoval {
    pub parent: Arc<Live>,
    /// Where its former members are, which it may own.
    pub hints: Hints,
    /// Its place among the results.
    pub position: usize,
}

/// What becomes of a parent.
pub(crate) enum Fate {
    Delete(Deletion),
    /// It is more than the record of its set. This patch to its metadata takes the record off it.
    Strip(Value),
}

/// Adds the operations that delete every member, and the parent once nothing is left for it to track.
///
/// The parent's Namespace goes after all other members are gone, but before the parent, so that an interruption
/// between the two leaves a set that can be deleted again.
pub(super) fn add_deletion(
    graph: &mut Graph,
    mut waves: Vec<Vec<Removal>>,
    mut runs: Vec<HookRun>,
    parent: &Arc<Live>,
    unread: &[Unread],
    recorded: &Recorded,
    rules: &Rules,
) {
    let removals: usize = waves.iter().map(Vec::len).sum();
    let mut needed = Hints::empty(&parent.reference);
    runs.iter().for_each(|run| needed.cover(&run.step.desired.reference));
    let mut layout = Layout::new(graph, rules);
    hooks::graph::add(&mut layout, runs.extract_if(.., |run| run.phase == Phase::Before).collect());
    let first_position = layout.position;
    waves.iter_mut().flatten().zip(first_position..).for_each(|(removal, position)| removal.position = position);
    let position = first_position + removals + runs.len();
    let mut errors = unread_errors(unread);
    let is_left = |removal: &&Removal| matches!(&removal.stale.verdict, Verdict::Leave(reason) if ![Guard::Unread, Guard::Whole].contains(&reason.guard));
    errors.extend(still_has(waves.iter().flatten().filter(is_left).map(|removal| &removal.stale.live)));
    let home = waves.pop_if(|wave| wave.iter().all(|removal| is_parent_namespace(&removal.stale.live, rules)));

    let start = graph.add(Task::Join, Need::Phase.of(0..graph.next_id()));
    let narrow = Narrowing { record: recorded.record.clone(), wide: recorded.hints.clone(), needed };
    let narrow = (!rules.is_dry()).then_some(Task::Narrow(narrow));
    let unawaited = waves::add(graph, waves, Edge { to: start, need: Need::Success }, narrow, rules);
    waves::finish(graph, start, unawaited, rules);
    if !runs.is_empty() {
        for message in errors.drain(..) {
            graph.add(Task::Fail(message), Need::After.of(0..graph.next_id()));
        }
        let mut layout = Layout::new(graph, rules);
        layout.position = first_position + removals;
        layout.next_phase();
        hooks::graph::add(&mut layout, runs);
    }
    let empty = add_emptiness(graph, errors, parent, recorded, rules);
    let unawaited = waves::add(graph, Vec::from_iter(home), Edge { to: empty, need: Need::Gone }, None, rules);
    let removed = add_parent(graph, empty, parent, recorded, position);
    waves::finish(graph, removed, unawaited, rules);
}

/// Adds an operation that succeeds only if all before it have, and the set has no member left.
pub(super) fn add_emptiness(
    graph: &mut Graph,
    mut errors: Vec<String>,
    parent: &Live,
    recorded: &Recorded,
    rules: &Rules,
) -> Id {
    if !recorded.gaps.is_empty() {
        let gaps = listed(&recorded.gaps);
        errors.push(format!(
            "members may be hidden in {gaps}; run `fsck --fix` to write the hints from what can be seen"
        ));
    }
    if !rules.agreed_to(parent, &[Outcome::Pruned, Outcome::Kept, Outcome::Skipped]) {
        errors.push(format!("the parent {} is not the one that was shown; run again", parent.reference));
    }
    for message in errors {
        graph.add(Task::Fail(message), Need::After.of(0..graph.next_id()));
    }
    let check = if rules.is_dry() { Task::Join } else { Task::VerifyEmpty(recorded.hints.clone()) };
    graph.add(check, Need::Success.of(0..graph.next_id()))
}

/// Adds the removal of the parent, which needs every operation from `first` on to succeed.
pub(super) fn add_parent(graph: &mut Graph, first: Id, parent: &Arc<Live>, recorded: &Recorded, position: usize) -> Id {
    let removal = ParentRemoval { parent: parent.clone(), hints: recorded.hints.clone(), position };
    graph.add(Task::RemoveParent(removal), Need::Success.of(first..graph.next_id()))
}

fn stays_in_the_hints(unread: &Unread) -> String {
    format!("{unread}; it stays in the hints")
}

/// What fails a run that could not see all of its set.
pub(super) fn unread_errors(unread: &[Unread]) -> Vec<String> {
    unread.iter().filter(|unread| unread.fails_a_run()).map(stays_in_the_hints).collect()
}

pub(super) fn unread_warnings(unread: &[Unread]) -> Vec<String> {
    unread.iter().filter(|unread| !unread.fails_a_run()).map(stays_in_the_hints).collect()
}

fn is_parent_namespace(live: &Live, rules: &Rules) -> bool {
    live.reference.is_namespace_of(&rules.set.parent)
}

fn still_has<'a>(members: impl Iterator<Item = &'a Arc<Live>>) -> Option<String> {
    let members = listed(members.map(|live| &live.reference));
    (!members.is_empty()).then(|| format!("the set still has {members}; release or delete that, and run again"))
}

/// Why the set is not empty, by a fresh list of its label.
pub(crate) fn leftovers(labelled: &ListResult, rules: &Rules) -> Vec<String> {
    let counts = |live: &&Arc<Live>| {
        rules.set.membership(live) == Membership::Member
            && !is_parent_namespace(live, rules)
            && !(live.is_terminating() && live.is_marked(keys::SKIP_WAITING, "true"))
    };
    let mut errors = unread_errors(&labelled.unread);
    errors.extend(still_has(labelled.objects.iter().filter(counts)));
    errors
}

/// What becomes of `parent`, as it is at the moment of the write.
pub(crate) fn fate(parent: &Arc<Live>, rules: &Rules) -> Fate {
    if let Some(deletion) = Deletion::of_parent(parent)
        && rules.agreed_to(parent, &[Outcome::Pruned, Outcome::Skipped])
    {
        return Fate::Delete(deletion);
    }
    let mut metadata = json!({"labels": {keys::ID: null}});
    for key in parent
        .meta
        .annotations
        .keys()
        .filter(|key| key.starts_with(keys::PREFIX) || keys::NOTES.contains(&key.as_str()))
    {
        metadata[Section::Annotations.name()][key] = Value::Null;
    }
    metadata[Section::Annotations.name()][keys::LOCK] = Value::Null;
    Fate::Strip(metadata)
}

/// How to delete `parent` so that the garbage collector leaves its former members alone. `beside` has the objects of
/// their kinds in its namespace, labelled or not, since an interrupted run may have released them.
pub(crate) fn cascade(parent: &Live, beside: &ListResult) -> Cascade {
    let staying = beside.objects.iter().filter(|live| !live.is_terminating());
    let owns_any = staying.flat_map(|live| &live.meta.owner_references).any(|owner| owner.uid == parent.meta.uid);
    if owns_any || !beside.unread.is_empty() { Cascade::Orphan } else { Cascade::Background }
}

/// How the removal of a parent ended.
pub(crate) enum Removed {
    Deleted,
    /// It is deleted, and still there.
    Lingers(Arc<Live>),
    Stripped,
    /// Something before it failed.
    Blocked,
}

impl ParentRemoval {
    pub fn result(&self, removed: &Removed) -> ObjectResult {
        let result = |outcome| ObjectResult::about(self.position, &self.parent, outcome);
        match removed {
            // The garbage collector's own finalizer goes in a moment.
            Removed::Lingers(parent) if parent.meta.finalizers.iter().any(|finalizer| finalizer != "orphan") => {
                result(Outcome::Pruned).because(format!("the parent: still {}", parent.why_terminating()))
            }
            Removed::Deleted | Removed::Lingers(_) => result(Outcome::Pruned).because("the parent"),
            Removed::Stripped => result(Outcome::Kept).because("the parent: it only lost its ApplySet metadata"),
            Removed::Blocked => result(Outcome::Skipped).because("it still tracks members; run again once they can go"),
        }
    }
}
