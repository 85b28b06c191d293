//! The operations for the hooks of one phase.

use super::{
    layout::Layout,
    operation::{Due, Id, Task},
};
use crate::{
    model::{Desired, Edge, Need, Phase, Step, StepId},
    object::ObjectRef,
};

/// Adds the runs of `phase`, each after the one before it. Returns those whose deletion is left to the end of the run,
/// each with its apply.
pub(super) fn add(layout: &mut Layout<'_>, phase: Phase) -> Vec<(usize, Id)> {
    // Argo CD applies a wave kind by kind, and what a pod may need comes first.
    let is_for_pods = |step: &Step| {
        let Desired { reference: ObjectRef { group_kind: kind, .. }, hook, .. } = &*step.desired;
        let comes_later =
            kind.pod_template().is_some() || !kind.is_built_in() || kind.is_admission() || kind.is_api_service();
        step.desired.phase == phase && hook.is_none() && !comes_later
    };
    let has_runs = layout.changes.hooks.runs.iter().any(|run| run.phase == phase);
    let for_pods = if has_runs { layout.applies(is_for_pods) } else { Vec::new() };
    let (mut before, mut together): (Vec<Edge>, Vec<Id>) = (layout.opening(), Vec::new());
    let (mut now, mut later) = (Vec::new(), Vec::new());
    let mut runs = layout.changes.hooks.runs.iter().enumerate().filter(|(_, run)| run.phase == phase).peekable();
    while let Some((index, run)) = runs.next() {
        let mut edges = before.clone();
        edges.extend(Need::After.of(for_pods.iter().copied().filter(|_| run.step.desired.runs())));
        run.object.into_iter().for_each(|object| layout.add_groups(object));
        let links = run.object.map(|object| layout.links(object)).unwrap_or_default();
        edges.extend(links.into_iter().filter(|edge| matches!(edge.need, Need::Container | Need::Ready)));
        if run.deletes_first {
            let deleted = layout.add(Task::DeleteHook { run: index, due: Due::First }, edges.clone());
            edges.push(Edge { to: deleted, need: Need::Phase });
        }
        let applied = layout.add_apply(StepId::Hook(index), true, edges);
        layout.has_run_hook |= run.step.desired.runs();
        layout.hook_objects.insert(&run.step.desired.reference);
        let (kind, mut ended) = (&run.step.desired.reference.group_kind, applied);
        if run.is_argos() || kind.runs_once() || kind.is_crd() {
            ended = layout.add(Task::AwaitReady { of: applied, is_needed: true }, Need::After.of([applied]));
        }
        run.object.into_iter().for_each(|object| layout.note_end(object, applied, ended));
        match (run.deleted.on_success || run.deleted.on_failure) && !run.is_needed {
            true if run.is_deleted_last => later.push((index, applied)),
            true => now.push(Task::DeleteHook { run: index, due: Due::Afterwards { applied, ended } }),
            false => {}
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

pub(super) fn add_last_deletions(layout: &mut Layout<'_>, runs: Vec<(usize, Id)>) {
    let before = layout.operations.len();
    let deletion = |(run, applied)| Task::DeleteHook { run, due: Due::AtEnd { applied, before } };
    add_deletions(layout, runs.into_iter().map(deletion).collect());
}

/// Adds `deletions` after all that is there. The last hook goes first, since it may still need the earlier ones.
fn add_deletions(layout: &mut Layout<'_>, deletions: Vec<Task>) {
    deletions.into_iter().rev().fold(0, |first, deletion| layout.add_after(deletion, Need::After, first));
}
