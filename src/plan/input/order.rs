//! The order of applies, as links between objects. Within a phase an object waits only for what it needs, so independent
//! objects go at once.

use std::collections::HashMap;

use petgraph::{
    algo::{astar, kosaraju_scc},
    graph::{DiGraph, NodeIndex},
    visit::{EdgeFiltered, EdgeRef},
};

use super::{change_rules, draft::Draft, implied, mutation};
use crate::{
    model::{Edge, Need, Order, Phase},
    object::ObjectRef,
};

type Graph = DiGraph<(), Need>;

/// Orders the objects. A cycle, or a dependency outside the input, becomes a defect. `namespace` is for objects that
/// name none.
pub(super) fn arrange(drafts: &mut [Draft], namespace: &str, has_change_rules: bool) -> Order {
    // Where a hook has the name of an ordinary object, that is meant.
    let (hooks, others): (Vec<_>, Vec<_>) = drafts.iter().enumerate().partition(|(_, it)| it.desired.hook.is_some());
    let positions: HashMap<ObjectRef, usize> =
        hooks.into_iter().chain(others).map(|(index, draft)| (draft.desired.reference.clone(), index)).collect();
    let ruled = drafts.iter().map(|draft| &draft.desired).filter(|_| has_change_rules);
    let (rules, mut graph) = (change_rules::applies(ruled, drafts.len() + 1), Graph::new());
    for _ in 0..rules.nodes {
        graph.add_node(());
    }
    let mut link = |from: usize, to: usize, need| {
        graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), need);
    };
    for (index, draft) in drafts.iter_mut().enumerate() {
        declared(draft, &positions, namespace).into_iter().for_each(|to| link(index, to, Need::Ready));
    }
    rules.pairs.into_iter().for_each(|(first, then)| link(then, first, Need::Ready));
    implied::links(&drafts.iter().map(|draft| &draft.desired).collect::<Vec<_>>(), &positions, &mut link);

    // What we inferred gives way to what the user declared.
    let barrier = NodeIndex::new(drafts.len());
    let components = component_of(&graph);
    graph.retain_edges(|graph, edge| {
        let in_cycle = graph
            .edge_endpoints(edge)
            .is_some_and(|(from, to)| to != barrier && components[from.index()] == components[to.index()]);
        !in_cycle || matches!(graph[edge], Need::Container | Need::Ready)
    });
    break_cycles(&mut graph, drafts);

    // A webhook does not go after what waits for readiness: its backend may need it to become ready.
    let in_order: Vec<NodeIndex> = kosaraju_scc(&graph).into_iter().flatten().collect();
    let mut waits = vec![false; graph.node_count()];
    for &node in in_order.iter().filter(|&&node| node != barrier) {
        waits[node.index()] =
            graph.edges(node).any(|edge| *edge.weight() == Need::Ready || waits[edge.target().index()]);
    }
    graph.retain_edges(|graph, edge| {
        graph.edge_endpoints(edge).is_some_and(|(from, to)| from != barrier || !waits[to.index()])
    });

    // What an object is in, or says that it needs, is brought forward to its phase.
    let mut phases = Vec::from_iter(drafts.iter().map(|draft| draft.desired.phase));
    phases.resize(graph.node_count(), Phase::After);
    for &node in in_order.iter().rev().filter(|&&node| node != barrier) {
        let latest = Some(phases[node.index()]).filter(|phase| *phase != Phase::Before).unwrap_or(Phase::Early);
        for edge in graph.edges(node).filter(|edge| matches!(edge.weight(), Need::Container | Need::Ready)) {
            phases[edge.target().index()] = phases[edge.target().index()].min(latest);
        }
    }
    drafts.iter_mut().zip(phases).for_each(|(draft, phase)| draft.desired.phase = phase);
    let mut depth = vec![0; graph.node_count()];
    for node in in_order {
        depth[node.index()] = graph.neighbors(node).map(|to| depth[to.index()] + 1).max().unwrap_or(0);
    }
    let mut sequence: Vec<usize> = (0..drafts.len()).collect();
    sequence.sort_by_key(|&index| {
        (drafts[index].desired.phase, depth[index], !drafts[index].desired.reference.group_kind.is_container())
    });
    let links_of =
        |node| graph.edges(node).map(|edge| Edge { to: edge.target().index(), need: *edge.weight() }).collect();
    Order { links: graph.node_indices().map(links_of).collect(), sequence }
}

/// For each node, a number that it shares only with the nodes on a cycle with it.
pub(crate) fn component_of<E>(graph: &DiGraph<(), E>) -> Vec<usize> {
    let mut components = vec![0; graph.node_count()];
    for (number, nodes) in kosaraju_scc(graph).into_iter().enumerate() {
        nodes.into_iter().for_each(|node| components[node.index()] = number);
    }
    components
}

fn break_cycles(graph: &mut Graph, drafts: &mut [Draft]) {
    let components = component_of(graph);
    let on_cycle = |from: NodeIndex, to: NodeIndex| components[from.index()] == components[to.index()];
    let mut explained: HashMap<usize, String> = HashMap::new();
    for node in graph.node_indices().take(drafts.len()) {
        let Some(next) = graph.neighbors(node).find(|&next| on_cycle(node, next)) else { continue };
        let cause = explained.entry(components[node.index()]).or_insert_with(|| {
            let within = EdgeFiltered::from_fn(&*graph, |edge| on_cycle(edge.source(), edge.target()));
            let (_, back) = astar(&within, next, |found| found == node, |_| 1, |_| 0).unwrap_or_default();
            let path = [node]
                .into_iter()
                .chain(back)
                .filter_map(|node| Some(drafts.get(node.index())?.desired.reference.short()));
            let path: Vec<_> = path.take(20).collect();
            format!("it is part of a dependency cycle: {}", path.join(" -> "))
        });
        drafts[node.index()].fault(cause.clone(), "remove one of these dependencies");
    }
    graph.retain_edges(|graph, edge| graph.edge_endpoints(edge).is_some_and(|(from, to)| !on_cycle(from, to)));
}

/// The objects that `draft` says it depends on. Sources with no namespace get theirs here.
fn declared(draft: &mut Draft, positions: &HashMap<ObjectRef, usize>, namespace: &str) -> Vec<usize> {
    let desired = &mut draft.desired;
    // An object whose kind appears during the run has not been given the default namespace yet.
    let sources = desired.substitutions.iter_mut().map(|substitution| &mut substitution.source);
    for target in desired.depends_on.iter_mut().chain(sources) {
        if target.namespace.as_deref() == Some(namespace) && !positions.contains_key(target) {
            let unplaced = ObjectRef { namespace: None, ..target.clone() };
            if positions.contains_key(&unplaced) {
                *target = unplaced;
            }
        }
    }
    for substitution in &mut desired.substitutions {
        let [in_namespace, as_written] = mutation::candidates(&substitution.source, &desired.reference);
        substitution.source = if positions.contains_key(&as_written) { as_written } else { in_namespace };
    }
    let sources = desired.substitutions.iter().map(|substitution| &substitution.source);
    let targets: Vec<ObjectRef> = desired.depends_on.iter().chain(sources).cloned().collect();
    for target in targets.iter().filter(|target| !positions.contains_key(target)) {
        draft.fault(
            format!("it depends on {target}, which is not in the input"),
            "add that object, or remove the dependency",
        );
    }
    targets.iter().filter_map(|target| positions.get(target).copied()).collect()
}
