//! The stale members as a whole: which of them the remaining ones need, and the order in which the rest go.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

use super::{
    Action, Lineage, Membership, Step, containers, dependencies,
    guards::{MAY_BE_MEANT, Reason, Rules, Verdict, loose_name},
    order::component_of,
};
use crate::object::{GroupKind, Live, ObjectRef};

/// One stale member.
pub(crate) struct Removal {
    pub live: Arc<Live>,
    pub verdict: Verdict,
    /// It may need what later waves delete, so they wait until it is gone.
    pub awaited: bool,
    /// Its place among the results.
    pub position: usize,
}

type Judged = (Arc<Live>, Verdict);

/// Leaves the members that an `invalid` object may be meant for, were its namespace or its name spelt right.
pub(super) fn spare_namesakes(stale: &mut [Judged], invalid: &[Step]) {
    let likeness = |object: &ObjectRef| (object.group_kind.clone(), loose_name(object));
    let invalid: HashSet<_> = invalid.iter().map(|step| likeness(&step.desired.reference)).collect();
    for (live, verdict) in stale {
        if verdict.leaves_the_set() && invalid.contains(&likeness(&live.reference)) {
            *verdict = Verdict::Leave(Reason::new("skip", MAY_BE_MEANT));
        }
    }
}

/// Refuses the deletion of what the parent or a remaining object is in, depends on or is owned by.
pub(super) fn protect_what_remains(
    stale: &mut [Judged],
    steps: &[Step],
    parent: Option<&Live>,
    lineage: &Lineage,
    rules: &Rules<'_>,
) {
    let doomed = || stale.iter().enumerate().filter(|(_, (_, verdict))| matches!(verdict, Verdict::Delete(_)));
    let mut protector = Protector {
        by_name: doomed().map(|(index, (live, _))| (live.reference.clone(), index)).collect(),
        by_uid: doomed().map(|(index, (live, _))| (live.meta.uid.clone(), index)).collect(),
        refusals: Vec::new(),
        lineage,
        rules,
    };
    if protector.by_name.is_empty() {
        return;
    }
    parent.iter().for_each(|parent| protector.owners_of(parent));
    for step in steps {
        let applied = matches!(step.action, Action::Send | Action::Unchanged);
        if applied {
            protector.containers_of(&step.desired.reference, step.desired.resource.as_deref());
        }
        match &step.live {
            Some(live) if applied || !rules.set.has_member(live) => protector.owners_of(live),
            Some(live) => protector.all_that_is_needed_by(live),
            None => {}
        }
    }
    for (live, verdict) in stale.iter().filter(|(live, _)| rules.set.membership(live) == Membership::Member) {
        match verdict {
            Verdict::Delete(_) | Verdict::Terminating => {}
            Verdict::Release(_) if live.reference == rules.set.parent => {}
            Verdict::Release(_) => {
                protector.containers_of(&live.reference, Some(&live.resource));
                protector.owners_of(live);
            }
            _ => protector.all_that_is_needed_by(live),
        }
    }
    // A refused member remains too, and needs things in its turn.
    while let Some((index, reason)) = protector.refusals.pop() {
        if matches!(stale[index].1, Verdict::Delete(_)) {
            stale[index].1 = Verdict::Refuse(reason);
            protector.all_that_is_needed_by(&stale[index].0);
        }
    }
}

struct Protector<'a> {
    by_name: HashMap<ObjectRef, usize>,
    by_uid: HashMap<String, usize>,
    refusals: Vec<(usize, Reason)>,
    lineage: &'a Lineage,
    rules: &'a Rules<'a>,
}

impl Protector<'_> {
    fn all_that_is_needed_by(&mut self, live: &Live) {
        self.containers_of(&live.reference, Some(&live.resource));
        self.owners_of(live);
        for index in dependencies::of_live(live).iter().filter_map(|target| self.by_name.remove(target)) {
            let why = format!("{} stays and depends on it; prune both, or remove the dependency", live.reference);
            self.refusals.push((index, Reason::new("dependency", why)));
        }
    }

    fn containers_of(&mut self, object: &ObjectRef, resource: Option<&crate::object::Resource>) {
        for container in containers::of(object, resource) {
            let reason = || containers::holds_what_stays(&container, object, self.rules.set);
            self.refusals.extend(self.by_name.remove(&container).map(|index| (index, reason())));
        }
    }

    /// The garbage collector would delete `live` after its owner.
    fn owners_of(&mut self, live: &Live) {
        if self.rules.options.deletion.cascade == crate::Cascade::Orphan {
            return;
        }
        for index in self.lineage.owners_of(live).into_iter().filter_map(|owner| self.by_uid.remove(owner)) {
            let why = if live.reference == self.rules.set.parent {
                format!("it owns the set's parent, {}; release it, or use --cascade=orphan", live.reference.short())
            } else {
                format!("it owns {}, which stays; prune both, or use --cascade=orphan", live.reference)
            };
            self.refusals.push((index, Reason::new("dependency", why)));
        }
    }
}

/// The reverse of the order of applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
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
    /// Only `delete` gets this far.
    Home,
}

fn stage(kind: &GroupKind) -> Stage {
    match kind {
        _ if kind.is_admission() => Stage::Admission,
        _ if !kind.is_built_in() => Stage::Custom,
        _ if kind.is_api_service() => Stage::ApiService,
        _ if kind.pod_template().is_some() => Stage::Workload,
        _ if kind.is_crd() => Stage::Crd,
        _ if kind.is_namespace() => Stage::Namespace,
        _ => Stage::Other,
    }
}

/// Sorts the stale members into waves, and numbers them from `first_position`. A dependent goes before what it depends
/// on, even where its kind would go later.
pub(super) fn waves(mut stale: Vec<Judged>, first_position: usize, parent: &ObjectRef) -> Vec<Vec<Removal>> {
    stale.retain(|(_, verdict)| !matches!(verdict, Verdict::Ignore | Verdict::Unproven));
    stale.sort_by(|(a, _), (b, _)| a.reference.cmp(&b.reference));
    let going = || stale.iter().enumerate().filter(|(_, (_, verdict))| verdict.is_going());
    let positions: HashMap<&ObjectRef, usize> = going().map(|(index, (live, _))| (&live.reference, index)).collect();
    let mut graph = DiGraph::<(), ()>::new();
    for _ in &stale {
        graph.add_node(());
    }
    for (index, (live, _)) in going() {
        for &target in dependencies::of_live(live).iter().filter_map(|target| positions.get(target)) {
            graph.add_edge(NodeIndex::new(index), NodeIndex::new(target), ());
        }
    }
    // Live annotations can be edited into a cycle, which must not block a prune.
    let components = component_of(&graph);
    graph.retain_edges(|graph, edge| {
        graph.edge_endpoints(edge).is_some_and(|(a, b)| components[a.index()] != components[b.index()])
    });

    let home = parent.namespace.as_deref().map(ObjectRef::of_namespace);
    let own_stage = |live: &Live| {
        if Some(&live.reference) == home.as_ref() { Stage::Home } else { stage(&live.reference.group_kind) }
    };
    let mut ranks: Vec<(Stage, isize)> = stale.iter().map(|(live, _)| (own_stage(live), 0)).collect();
    for node in kosaraju_scc(&graph).into_iter().flatten() {
        let before_targets =
            graph.neighbors(node).map(|target| ranks[target.index()]).map(|(stage, depth)| (stage, depth - 1));
        ranks[node.index()] = before_targets.fold(ranks[node.index()], Ord::min);
    }

    let mut waves: BTreeMap<_, Vec<Removal>> = BTreeMap::new();
    for (index, (live, verdict)) in stale.into_iter().enumerate() {
        let has_dependencies = graph.neighbors(NodeIndex::new(index)).next().is_some();
        let awaited = verdict.is_going() && (has_dependencies || !live.reference.group_kind.is_built_in());
        waves.entry(ranks[index]).or_default().push(Removal { live, verdict, awaited, position: 0 });
    }
    let mut waves: Vec<_> = waves.into_values().collect();
    waves.iter_mut().flatten().zip(first_position..).for_each(|(removal, position)| removal.position = position);
    waves
}
