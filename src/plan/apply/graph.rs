//! The operations for the input: an apply for each object, and a wait where something needs it ready.

use std::{collections::BTreeMap, sync::Arc};

use super::Step;
use crate::{
    fields::restoration::RevertedWrite,
    health::{self, Health, ReadinessRule},
    object::{Resource, Section},
    options::Wait,
    plan::{
        hooks::{self, HookRun},
        input::order::Phase,
        layout::Layout,
        operation::{Graph, Need, Task},
        prune::Removal,
        rules::Rules,
        undo::stuck,
    },
    spec::keys,
};

/// Adds `steps`, which are in the order of the input, each after the removal of those that it has `replaced`, and the
/// `runs` of hooks in their turns.
pub(in crate::plan) fn add(
    graph: &mut Graph,
    steps: Vec<Step>,
    mut replaced: Vec<Removal>,
    mut runs: Vec<HookRun>,
    rules: &Rules,
) {
    let (order, depended_on) = (&rules.prepared.order, depended_on(&steps, &runs, rules));
    let barrier = steps.len();
    let (mut layout, mut last_deletions) = (Layout::new(graph, rules), Vec::new());
    let mut phases = BTreeMap::from_iter(runs.iter().map(|run| (run.phase, Vec::new())));
    let mut steps: Vec<Option<Step>> = steps.into_iter().map(Some).collect();
    for (index, step) in order.sequence.iter().filter_map(|&index| Some((index, steps[index].take()?))) {
        match step.desired.hook {
            Some(_) => drop(layout.add_apply(step, Vec::new())),
            None => phases.entry(step.desired.phase).or_default().push((index, step)),
        }
    }
    for (number, (phase, steps)) in phases.into_iter().enumerate() {
        if number > 0 {
            layout.next_phase();
        }
        let mut has_barrier = false;
        for (index, step) in steps {
            if !has_barrier && order.links[index].iter().any(|link| link.to == barrier) {
                let join = layout.graph.add(Task::Join, layout.links(barrier));
                layout.note_end(barrier, join, join);
                has_barrier = true;
            }
            let is_replaced = |removal: &mut Removal| removal.successor.as_ref() == Some(&step.desired.reference);
            let replaced = replaced.extract_if(.., is_replaced).collect();
            add_object(&mut layout, index, step, replaced, depended_on[index]);
        }
        last_deletions.extend(hooks::graph::add(&mut layout, runs.extract_if(.., |run| run.phase == phase).collect()));
    }
    hooks::graph::add_deletions(&mut layout, last_deletions);
}

fn add_object(layout: &mut Layout<'_>, index: usize, mut step: Step, replaced: Vec<Removal>, is_depended_on: bool) {
    let wait = wait(&step, is_depended_on, layout.rules);
    let is_crd = step.desired.reference.group_kind.is_crd();
    step.is_read_back = is_depended_on || (wait.is_some() && !is_crd);
    let links = [layout.links(index), layout.opening()].concat();
    let mut needs = links.clone();
    for removal in replaced {
        let removed = layout.graph.add(Task::Remove(removal), links.clone());
        let gone = Task::AwaitGone { of: vec![removed], wait: layout.rules.options.wait != Wait::None };
        needs.extend(Need::Gone.of([removed, layout.graph.add(gone, Need::After.of([removed]))]));
    }
    let may_be_stuck = stuck::is_possible(&step);
    let of = layout.add_apply(step, needs);
    let last = if may_be_stuck { layout.graph.add(Task::Unstick { of }, Need::After.of([of])) } else { of };
    let ready = wait.map(|is_needed| layout.graph.add(Task::AwaitReady { of, is_needed }, Need::After.of([last])));
    layout.note_end(index, of, ready.filter(|_| wait == Some(true)).unwrap_or(of));
}

/// The objects that something to be sent depends on, however indirectly, or waits for because it is in a later wave.
fn depended_on(steps: &[Step], runs: &[HookRun], rules: &Rules) -> Vec<bool> {
    let order = &rules.prepared.order;
    // Helm's hooks do not wait for what went before them to be ready.
    let waiting = steps.iter().filter(|step| step.patch().is_some()).map(|step| step.desired.phase);
    let last = waiting.chain(runs.iter().filter(|run| run.is_argos).map(|run| run.phase)).max();
    let is_in_earlier_wave =
        |step: &Step| matches!(step.desired.phase, Phase::Wave(_)) && Some(step.desired.phase) < last;
    let mut depended_on = Vec::from_iter(steps.iter().map(is_in_earlier_wave));
    for &index in order.sequence.iter().rev() {
        if depended_on[index] || steps[index].patch().is_some() || runs.iter().any(|run| run.object == Some(index)) {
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
    let rule = |resource: &Arc<Resource>| {
        ReadinessRule::new(resource, |key| Section::Annotations.get(&desired.body, key), &rules.options.rollout)
    };
    let has_own_rule = desired.resource.as_ref().is_some_and(|resource| rule(resource).has_custom_conditions());
    let was_unready = |written: &Arc<RevertedWrite>| {
        ReadinessRule::of(&written.before, &rules.options.rollout).health(&written.before) != Health::Ready
    };
    // A controller that deploys for its own resource, the parent, sets that ready afterwards.
    let is_exempt = rules.is_dry()
        || desired.exclusion.is_some()
        || desired.is_parent
        || desired.is_marked(keys::SKIP_WAITING, "true")
        || (health::always_ready(group, kind) && !has_own_rule)
        || desired.undoes.as_ref().is_some_and(was_unready);
    let for_instances = desired.reference.group_kind.is_crd() && step.is_applied();
    let is_needed = for_instances || (is_depended_on && wait != Wait::None);
    (!is_exempt && (is_needed || wait == Wait::All)).then_some(is_needed)
}
