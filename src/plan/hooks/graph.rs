//! The operations for the hooks of one turn.

use super::{
    HookRun,
    deletion::{Due, HookDeletion},
};
use crate::plan::{
    layout::Layout,
    operation::{Edge, Id, Need, Task},
    rules::Goal,
};

/// Adds `runs`, each after the one before it. Returns the deletions that Argo CD leaves to the end of the whole run.
pub(in crate::plan) fn add(layout: &mut Layout<'_>, runs: Vec<HookRun>) -> Vec<HookDeletion> {
    let (rules, need) = (layout.rules, layout.phase_need());
    let (mut before, mut together): (Vec<Edge>, Vec<Id>) = (layout.opening(), Vec::new());
    let (mut now, mut later) = (Vec::new(), Vec::new());
    let mut runs = runs.into_iter().peekable();
    while let Some(run) = runs.next() {
        let is_last_of_its_rank = runs.peek().is_none_or(|next| !run.goes_with(next));
        let HookRun { step, object, is_argos, deleted, deletes_first, .. } = run;
        let desired = step.desired.clone();
        let mut edges = before.clone();
        let links = object.map(|index| layout.links(index)).unwrap_or_default();
        edges.extend(links.into_iter().filter(|edge| matches!(edge.need, Need::Container | Need::Ready)));
        if deletes_first {
            let deletion = HookDeletion { desired: desired.clone(), due: Due::First };
            edges.push(Edge { to: layout.graph.add(Task::Clear(deletion), edges.clone()), need: Need::Phase });
        }
        let applied = layout.add_apply(step, edges);
        let kind = &desired.reference.group_kind;
        let mut ended = applied;
        if !rules.is_dry() && (is_argos || kind.runs_once() || kind.is_crd()) {
            ended = layout.graph.add(Task::AwaitReady { of: applied, is_needed: true }, Need::After.of([applied]));
        }
        object.into_iter().for_each(|index| layout.note_end(index, applied, ended));

        let ends_set = rules.goal != Goal::Apply;
        let (on_success, on_failure) = (deleted.on_success || ends_set, deleted.on_failure);
        if on_success || on_failure {
            let deletion = HookDeletion { desired, due: Due::Afterwards { applied, ended, on_success, on_failure } };
            if is_argos && !ends_set { &mut later } else { &mut now }.push(deletion);
        }
        together.push(ended);
        if is_last_of_its_rank {
            before = layout.opening().into_iter().chain(need.of(std::mem::take(&mut together))).collect();
        }
    }
    add_deletions(layout, now);
    later
}

/// Adds `deletions` after all that is there. The last hook goes first, since it may still need the earlier ones.
pub(in crate::plan) fn add_deletions(layout: &mut Layout<'_>, deletions: Vec<HookDeletion>) {
    let mut after = 0..layout.graph.next_id();
    for deletion in deletions.into_iter().rev() {
        let id = layout.graph.add(Task::Clear(deletion), Need::After.of(after));
        after = id..id + 1;
    }
}
