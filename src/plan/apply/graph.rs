//! The operations for the input: an apply for each object, and a wait where something needs it ready.

use std::sync::Arc;

use super::Step;
use crate::{
    Health, Wait,
    health::{self, Standard},
    object::{Resource, Section},
    plan::{Action, Edge, Id, Need, Rules, operation::Graph, prune::Removal, undo::Written},
    spec::keys,
};

/// Adds `steps`, which are in the order of the input, each after the removal of those that it has `replaced`.
pub(in crate::plan) fn add(graph: &mut Graph, steps: Vec<Step>, mut replaced: Vec<Removal>, rules: &Rules) {
    let (order, depended_on) = (&rules.prepared.order, depended_on(&steps, rules));
    let barrier = steps.len();
    // For each object, the operation after which it is applied, and the one after which it is as ready as is needed.
    let mut ends: Vec<Option<(Id, Id)>> = vec![None; barrier + 1];
    let mut steps: Vec<Option<Step>> = steps.into_iter().map(Some).collect();
    let edges = |node: usize, ends: &[Option<(Id, Id)>]| -> Vec<Edge> {
        let edge = |link: &Edge| {
            let (applied, ready) = ends[link.to]?;
            let is_crd = rules.prepared.objects.get(link.to).is_some_and(|to| to.reference.group_kind.is_crd());
            let needs_readiness = link.need == Need::Ready || (link.need == Need::Container && is_crd);
            Some(Edge { to: if needs_readiness { ready } else { applied }, need: link.need })
        };
        order.links[node].iter().filter_map(edge).collect()
    };
    for &index in &order.sequence {
        let Some(mut step) = steps[index].take() else { continue };
        if ends[barrier].is_none() && order.links[index].iter().any(|link| link.to == barrier) {
            let join = graph.add(Action::Join, edges(barrier, &ends));
            ends[barrier] = Some((join, join));
        }
        let wait = wait(&step, depended_on[index], rules);
        let is_crd = step.desired.reference.group_kind.is_crd();
        step.is_read_back = depended_on[index] || (wait.is_some() && !is_crd);
        let mut needs = edges(index, &ends);
        for removal in replaced.extract_if(.., |removal| removal.successor.as_ref() == Some(&step.desired.reference)) {
            let removed = graph.add(Action::Remove(removal), edges(index, &ends));
            let gone = Action::AwaitGone { of: vec![removed], wait: rules.options.wait != Wait::None };
            needs.extend(Need::Gone.of([removed, graph.add(gone, Need::After.of([removed]))]));
        }
        let of = graph.add(Action::Apply(step), needs);
        let ready =
            wait.map(|is_needed| (graph.add(Action::AwaitReady { of, is_needed }, Need::After.of([of])), is_needed));
        ends[index] = Some((of, ready.filter(|(_, is_needed)| *is_needed).map_or(of, |(ready, _)| ready)));
    }
}

/// The objects that something to be sent depends on, however indirectly.
fn depended_on(steps: &[Step], rules: &Rules) -> Vec<bool> {
    let order = &rules.prepared.order;
    let mut depended_on = vec![false; steps.len()];
    for &index in order.sequence.iter().rev() {
        if depended_on[index] || steps[index].change().is_some() {
            for link in order.links[index].iter().filter(|link| link.need == Need::Ready) {
                depended_on[link.to] = true;
            }
        }
    }
    depended_on
}

/// `Some` if the run waits until the object is ready, with whether other applies need that.
fn wait(step: &Step, is_depended_on: bool, rules: &Rules) -> Option<bool> {
    let (desired, wait) = (&step.desired, rules.options.wait);
    let (group, kind) = desired.reference.group_kind.parts();
    let standard = |resource: &Arc<Resource>| {
        Standard::new(resource, |key| Section::Annotations.get(&desired.body, key), &rules.options.rollout)
    };
    let has_own_standard = desired.resource.as_ref().is_some_and(|resource| standard(resource).is_stated());
    let was_unready = |written: &Arc<Written>| {
        Standard::of(&written.before, &rules.options.rollout).health(&written.before) != Health::Ready
    };
    // A controller that deploys for its own resource, the parent, sets that ready afterwards.
    let is_exempt = rules.is_dry()
        || desired.exclusion.is_some()
        || desired.is_parent
        || desired.is_marked(keys::SKIP_WAITING, "true")
        || (health::always_ready(group, kind) && !has_own_standard)
        || desired.undoes.as_ref().is_some_and(was_unready);
    let for_instances = desired.reference.group_kind.is_crd() && step.is_applied();
    let is_needed = for_instances || (is_depended_on && wait != Wait::None);
    (!is_exempt && (is_needed || wait == Wait::All)).then_some(is_needed)
}
