//! Lays applies out in turns, and numbers their results.

use super::{
    apply::Step,
    operation::{Edge, Graph, Id, Need, Task},
    rules::Rules,
};

pub(super) struct Layout<'a> {
    pub graph: &'a mut Graph,
    pub rules: &'a Rules,
    /// The place of the next result.
    pub position: usize,
    /// For each node of the input's order, the operation after which it is applied, and the one after which it is as
    /// ready as is needed.
    ends: Vec<Option<(Id, Id)>>,
    /// The operation that stands for all earlier turns.
    opening: Option<Id>,
}

impl<'a> Layout<'a> {
    pub fn new(graph: &'a mut Graph, rules: &'a Rules) -> Self {
        Self { graph, rules, position: 0, ends: vec![None; rules.prepared.objects.len() + 1], opening: None }
    }

    /// What a turn needs of the one before it. An undo does as much as it can.
    pub fn phase_need(&self) -> Need {
        if self.rules.undo.is_some() { Need::After } else { Need::Phase }
    }

    /// The edges that every operation of this turn has.
    pub fn opening(&self) -> Vec<Edge> {
        self.phase_need().of(self.opening).collect()
    }

    /// Starts a turn after all that is there.
    pub fn next_phase(&mut self) {
        let so_far = self.opening.unwrap_or(0)..self.graph.next_id();
        self.opening = Some(self.graph.add(Task::Join, self.phase_need().of(so_far)));
    }

    /// The edges for the links of `node`. One to a later turn, or to a hook that does not run, gives none.
    pub fn links(&self, node: usize) -> Vec<Edge> {
        let prepared = &self.rules.prepared;
        let edge = |link: &Edge| {
            let (applied, ready) = self.ends[link.to]?;
            let is_crd = prepared.objects.get(link.to).is_some_and(|to| to.reference.group_kind.is_crd());
            let needs_readiness = link.need == Need::Ready || (link.need == Need::Container && is_crd);
            Some(Edge { to: if needs_readiness { ready } else { applied }, need: link.need })
        };
        prepared.order.links[node].iter().filter_map(edge).collect()
    }

    pub fn note_end(&mut self, node: usize, applied: Id, ready: Id) {
        self.ends[node] = Some((applied, ready));
    }

    pub fn add_apply(&mut self, mut step: Step, edges: Vec<Edge>) -> Id {
        step.position = self.position;
        self.position += usize::from(!step.is_ignored());
        self.graph.add(Task::Apply(step), edges)
    }
}
