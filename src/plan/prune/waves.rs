//! The order of a prune, as waves of operations. A wave starts when the one before it is done.

use std::collections::{BTreeMap, HashMap};

use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

use super::{Stale, backends::Backends, containers, guards::Verdict};
use crate::{
    object::{GroupKind, ObjectRef, OwnerGraph},
    options::{Hooks, Wait},
    plan::{
        apply::Step,
        input::{change_rules, dependencies, order::component_of},
        operation::{Edge, Graph, Id, Need, Task},
        rules::Rules,
    },
};

/// One stale member that gets a result.
pub(crate) struct Removal {
    pub stale: Stale,
    /// Its place among all that is stale.
    pub index: usize,
    /// It may need what later waves delete, so they wait until it is gone.
    pub awaited: bool,
    /// Its place among the results.
    pub position: usize,
    /// The object of the input that needs it gone.
    pub successor: Option<ObjectRef>,
    pub(super) stage: Stage,
}

/// The reverse of the order of applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// First, so that a webhook whose backend is down cannot block its own removal or the rest.
    Admission,
    /// While their operator, its rights and its configuration are still there to run their finalizers.
    Custom,
    /// Before its backend: with a dead APIService, no Namespace finishes terminating.
    ApiService,
    Workload,
    Other,
    Crd,
    Namespace,
    /// The run may be using them.
    Rights,
    /// The parent's Namespace. Only `delete` gets this far.
    ParentNamespace,
}

impl Stage {
    pub fn of(kind: &GroupKind) -> Self {
        match kind {
            _ if kind.is_admission() => Self::Admission,
            _ if kind.is_namespace() => Self::Namespace,
            _ if !kind.is_built_in() => Self::Custom,
            _ if kind.is_api_service() => Self::ApiService,
            _ if kind.pod_template().is_some() => Self::Workload,
            _ if kind.is_crd() => Self::Crd,

            _ if kind.group == "rbac.authorization.k8s.io" || kind.parts() == ("", "ServiceAccount") => Self::Rights,
            _ => Self::Other,
        }
    }
}

/// Sorts the stale members into waves, and numbers them from `first_position`. A member goes before what it needs, even
/// where its kind would go later, so that what it needs can still be spared if it turns out to stay.
pub(in crate::plan) fn arrange(
    stale: &[Stale],
    steps: &[Step],
    owner_graph: &OwnerGraph,
    first_position: usize,
    rules: &Rules,
) -> Vec<Vec<Removal>> {
    let stage = |index: usize| {
        let object = &stale[index].live.reference;
        if object.is_namespace_of(&rules.set.parent) { Stage::ParentNamespace } else { Stage::of(&object.group_kind) }
    };
    let going = || stale.iter().enumerate().filter(|(_, stale)| stale.verdict.is_going());
    let by_name: HashMap<_, _> = going().map(|(index, stale)| (&stale.live.reference, index)).collect();
    let by_uid: HashMap<_, _> = going().map(|(index, stale)| (stale.live.meta.uid.as_str(), index)).collect();
    let (backends, kinds) = (Backends::new(stale, &Vec::from_iter(steps)), super::kinds_of(stale));
    // The weight says whether the member must be gone, and not only deleted, before what it needs.
    let mut needs = DiGraph::<(), bool>::new();
    for _ in stale {
        needs.add_node(());
    }
    // The parent goes with its Namespace, so nothing brings that forward.
    for (index, Stale { live, .. }) in going().filter(|(index, _)| stage(*index) != Stage::ParentNamespace) {
        let named = dependencies::of_live(live, &kinds, &rules.namespace).into_iter().chain(backends.of_live(live));
        let named = named.filter_map(|target| Some((*by_name.get(&target)?, true)));
        let holders = containers::of(&live.reference, Some(&live.resource));
        let holders = holders.filter_map(|holder| by_name.get(&holder).copied());
        let owners = owner_graph.of(live).uids.into_iter().filter_map(|uid| by_uid.get(uid).copied());
        let owners = owners.filter(|&owner| stage(owner) == stage(index));
        for (target, must_be_gone) in named.chain(holders.chain(owners).map(|target| (target, false))) {
            needs.add_edge(NodeIndex::new(index), NodeIndex::new(target), must_be_gone);
        }
    }
    if rules.options.hooks != Hooks::Plain {
        let (places, lives): (Vec<_>, Vec<_>) =
            going().map(|(index, stale)| (NodeIndex::new(index), &*stale.live)).unzip();
        let mut declared = needs.clone();
        declared
            .extend_with_edges(change_rules::deletions(&lives).into_iter().map(|(a, b)| (places[a], places[b], true)));
        // They give way to what keeps a deletion safe.
        let components = component_of(&declared);
        let added = declared.raw_edges()[needs.edge_count()..].iter().map(|edge| (edge.source(), edge.target(), true));
        needs.extend_with_edges(added.filter(|(a, b, _)| components[a.index()] != components[b.index()]));
    }
    // Live annotations can be edited into a cycle, which must not block a prune.
    let components = component_of(&needs);
    needs.retain_edges(|graph, edge| {
        graph.edge_endpoints(edge).is_some_and(|(a, b)| components[a.index()] != components[b.index()])
    });
    let ranks = ranks(&needs, stage);

    let mut reported: Vec<usize> = (0..stale.len()).collect();
    reported.retain(|&index| !matches!(stale[index].verdict, Verdict::Ignore | Verdict::Unproven));
    reported.sort_by_key(|&index| &stale[index].live.reference);
    let mut waves: BTreeMap<_, Vec<Removal>> = BTreeMap::new();
    for index in reported {
        let stale = stale[index].clone();
        let has_needs = needs.edges(NodeIndex::new(index)).any(|edge| *edge.weight());
        let awaited = stale.verdict.is_going() && (has_needs || !stale.live.reference.group_kind.is_built_in());
        let removal = Removal { stale, index, awaited, position: 0, successor: None, stage: ranks[index].0 };
        waves.entry(ranks[index]).or_default().push(removal);
    }
    let mut waves: Vec<_> = waves.into_values().collect();
    waves.iter_mut().flatten().zip(first_position..).for_each(|(removal, position)| removal.position = position);
    waves
}

/// The stage of each member, and its wave within that. One that is brought forward goes after those that belong there.
fn ranks(needs: &DiGraph<(), bool>, own_stage: impl Fn(usize) -> Stage) -> Vec<(Stage, usize)> {
    let mut ranks: Vec<_> = (0..needs.node_count()).map(|index| (own_stage(index), 0)).collect();
    let needed_first: Vec<NodeIndex> = kosaraju_scc(needs).into_iter().flatten().collect();
    for &node in &needed_first {
        let earliest = needs.neighbors(node).map(|target| ranks[target.index()].0).min();
        if let Some(stage) = earliest.filter(|stage| *stage < ranks[node.index()].0) {
            ranks[node.index()] = (stage, 1);
        }
    }
    for &node in needed_first.iter().rev() {
        let (stage, wave) = ranks[node.index()];
        for target in needs.neighbors(node) {
            ranks[target.index()] = ranks[target.index()].max((stage, wave + 1));
        }
    }
    ranks
}

/// Splits off the waves from the first that takes rights away, if members go before it too. The hints are narrowed in
/// between, since afterwards the run may no longer list the kinds that it has emptied.
fn split_at_rights(waves: &mut Vec<Vec<Removal>>) -> Vec<Vec<Removal>> {
    let deletes = |wave: &Vec<Removal>| wave.iter().any(|removal| removal.stale.is_deleted());
    let first =
        waves.iter().position(|wave| deletes(wave) && wave.iter().all(|removal| removal.stage == Stage::Rights));
    first.filter(|&first| waves[..first].iter().any(deletes)).map(|first| waves.split_off(first)).unwrap_or_default()
}

/// Adds `waves`, of which nothing is deleted unless `gate` is met, with `narrow` before those that take rights away.
/// Returns the operations whose member may linger without anything having waited for it.
pub(in crate::plan) fn add(
    graph: &mut Graph,
    mut waves: Vec<Vec<Removal>>,
    gate: Edge,
    narrow: Option<Task>,
    rules: &Rules,
) -> Vec<Id> {
    let (rights, mut before) = (split_at_rights(&mut waves), vec![gate]);
    let unawaited = add_in_order(graph, waves, gate, &mut before, !rights.is_empty(), rules);
    if rights.is_empty() {
        return unawaited;
    }
    let mut last = finish(graph, gate.to, unawaited, rules);
    if let Some(narrow) = narrow {
        last = graph.add(narrow, Need::After.of([last]).chain([gate]));
    }
    before.extend(Need::After.of([last]));
    add_in_order(graph, rights, gate, &mut before, false, rules)
}

/// `before` are the edges of the next wave. `more_go` says that later waves delete too.
fn add_in_order(
    graph: &mut Graph,
    waves: Vec<Vec<Removal>>,
    gate: Edge,
    before: &mut Vec<Edge>,
    more_go: bool,
    rules: &Rules,
) -> Vec<Id> {
    let last_to_delete = waves.iter().rposition(|wave| wave.iter().any(|removal| removal.stale.is_deleted()));
    let mut unawaited = Vec::new();
    for (number, wave) in waves.into_iter().enumerate() {
        let is_inspected = |removal: &Removal| {
            removal.stale.is_deleted()
                && removal.stale.live.reference.group_kind.is_container()
                && !rules.options.deletion.force
        };
        let ids = (graph.next_id() + 1..).zip(&wave);
        let inspect = ids.filter(|(_, removal)| is_inspected(removal)).map(|(id, _)| id).collect();
        let review = graph.add(Task::Review { inspect }, std::mem::take(before));
        let opened = Edge { to: review, need: Need::Gone };
        let (mut awaited, mut ids) = (Vec::new(), Vec::new());
        for removal in wave {
            let is_awaited = removal.awaited && (more_go || Some(number) < last_to_delete);
            let id = graph.add(Task::Remove(removal), [gate, opened]);
            if is_awaited { &mut awaited } else { &mut unawaited }.push(id);
            ids.push(id);
        }
        *before = [gate, opened].into_iter().chain(Need::After.of(ids)).collect();
        if !awaited.is_empty() {
            let edges = [opened].into_iter().chain(Need::Gone.of(awaited.clone()));
            let gone = graph.add(
                Task::AwaitGone { of: awaited, wait: rules.options.wait != Wait::None },
                edges.collect::<Vec<_>>(),
            );
            before.push(Edge { to: gone, need: Need::Gone });
        }
    }
    unawaited
}

/// Adds the report on the members that still linger, after every operation from `first` on.
pub(in crate::plan) fn finish(graph: &mut Graph, first: Id, unawaited: Vec<Id>, rules: &Rules) -> Id {
    let task = Task::AwaitGone { of: unawaited, wait: rules.options.wait == Wait::All };
    graph.add(task, Need::After.of(first..graph.next_id()))
}
