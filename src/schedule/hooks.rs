//! The operations for the hooks of one phase.

use super::{
    layout::Layout,
    operation::{Due, Id, Task},
};
use crate::model::{Edge, Need, Phase, StepId};

/// Adds the runs of `phase`, each after the one before it. Returns the deletions that are left to the end of the run.
pub(super) fn add(layout: &mut Layout<'_>, phase: Phase) -> Vec<Task> {
    let (mut before, mut together): (Vec<Edge>, Vec<Id>) = (layout.opening(), Vec::new());
    let (mut now, mut later) = (Vec::new(), Vec::new());
    let mut runs = layout.changes.hooks.runs.iter().enumerate().filter(|(_, run)| run.phase == phase).peekable();
    while let Some((index, run)) = runs.next() {
        let mut edges = before.clone();
        let links = run.object.map(|object| layout.links(object)).unwrap_or_default();
        edges.extend(links.into_iter().filter(|edge| matches!(edge.need, Need::Container | Need::Ready)));
        if run.deletes_first {
            let deleted = layout.add(Task::DeleteHook { run: index, due: Due::First }, edges.clone());
            edges.push(Edge { to: deleted, need: Need::Phase });
        }
        let applied = layout.add_apply(StepId::Hook(index), true, edges);
        let (kind, mut ended) = (&run.step.desired.reference.group_kind, applied);
        if run.is_argos() || kind.runs_once() || kind.is_crd() {
            ended = layout.add(Task::AwaitReady { of: applied, is_needed: true }, Need::After.of([applied]));
        }
        run.object.into_iter().for_each(|object| layout.note_end(object, applied, ended));
        if run.deleted.on_success || run.deleted.on_failure {
            let deletion = Task::DeleteHook { run: index, due: Due::Afterwards { applied, ended } };
            if run.is_deleted_last { &mut later } else { &mut now }.push(deletion);
        }
        together.push(ended);
        if !runs.peek().is_some_and(|(_, next)| run.is_argos() && run.rank() == next.rank()) {
            let ended = layout.unless_continuing(Need::Phase).of(std::mem::take(&mut together));
            before = layout.opening().into_iter().chain(ended).collect();
        }
    }
    add_deletions(layout, now);
    later
}

/// Adds `deletions` after all that is there. The last hook goes first, since it may still need the earlier ones.
pub(super) fn add_deletions(layout: &mut Layout<'_>, deletions: Vec<Task>) {
    deletions.into_iter().rev().fold(0, |first, deletion| layout.add_after(deletion, Need::After, first));
}
