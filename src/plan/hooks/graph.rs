//! The operations for the hooks of one turn.

use super::{Clearing, Due, Run};
use crate::plan::{Action, Edge, Goal, Id, Need, layout::Layout};

/// Adds `runs`, each after the one before it. Returns the deletions that Argo CD leaves to the end of the whole run.
pub(in crate::plan) fn add(layout: &mut Layout<'_>, runs: Vec<Run>) -> Vec<Clearing> {
    let (rules, need) = (layout.rules, layout.turn_need());
    let (mut before, mut together): (Vec<Edge>, Vec<Id>) = (layout.opening(), Vec::new());
    let (mut now, mut later) = (Vec::new(), Vec::new());
    let mut runs = runs.into_iter().peekable();
    while let Some(run) = runs.next() {
        let is_last_of_its_rank = runs.peek().is_none_or(|next| !run.goes_with(next));
        let Run { step, object, is_argos, deleted, clears_first, .. } = run;
        let desired = step.desired.clone();
        let mut edges = before.clone();
        let links = object.map(|index| layout.links(index)).unwrap_or_default();
        edges.extend(links.into_iter().filter(|edge| matches!(edge.need, Need::Container | Need::Ready)));
        if clears_first {
            let clearing = Clearing { desired: desired.clone(), due: Due::First };
            edges.push(Edge { to: layout.graph.add(Action::Clear(clearing), edges.clone()), need: Need::Turn });
        }
        let applied = layout.add_apply(step, edges);
        let kind = &desired.reference.group_kind;
        let mut ended = applied;
        if !rules.is_dry() && (is_argos || kind.runs_once() || kind.is_crd()) {
            ended = layout.graph.add(Action::AwaitReady { of: applied, is_needed: true }, Need::After.of([applied]));
        }
        object.into_iter().for_each(|index| layout.note_end(index, applied, ended));

        let is_farewell = rules.goal != Goal::Apply;
        let (on_success, on_failure) = (deleted.on_success || is_farewell, deleted.on_failure);
        if on_success || on_failure {
            let clearing = Clearing { desired, due: Due::Afterwards { applied, ended, on_success, on_failure } };
            if is_argos && !is_farewell { &mut later } else { &mut now }.push(clearing);
        }
        together.push(ended);
        if is_last_of_its_rank {
            before = layout.opening().into_iter().chain(need.of(std::mem::take(&mut together))).collect();
        }
    }
    add_clearings(layout, now);
    later
}

/// Adds `clearings` after all that is there. The last hook goes first, since it may still need the earlier ones.
pub(in crate::plan) fn add_clearings(layout: &mut Layout<'_>, clearings: Vec<Clearing>) {
    let mut after = 0..layout.graph.next_id();
    for clearing in clearings.into_iter().rev() {
        let id = layout.graph.add(Action::Clear(clearing), Need::After.of(after));
        after = id..id + 1;
    }
}
