//! A schedule in the making: it lays applies out in phases, and numbers the results.

use std::collections::HashSet;

use super::operation::{ApplyTask, Id, Operation, Task};
use crate::{
    model::{ChangeSet, Edge, Need, Step, StepId},
    object::ObjectRef,
    options::RolloutOptions,
};

pub(super) struct Layout<'a> {
    pub changes: &'a ChangeSet,
    pub rollout: RolloutOptions,
    pub on_failure: OnFailure,
    pub operations: Vec<Operation>,
    /// Whether a stale workload waits for one of the input.
    pub has_successors: bool,
    /// Whether a hook that runs has been added.
    pub has_run_hook: bool,
    /// The objects of the other hooks so far.
    pub hook_objects: HashSet<&'a ObjectRef>,
    /// The place of the next result.
    pub position: usize,
    /// For each node of the input's order, the operation after which it is applied, and the one after which it is as
    /// ready as is needed.
    ends: Vec<Option<(Id, Id)>>,
    /// The last of the operations that all others come after.
    prelude: Option<Id>,
    /// The operation that stands for all earlier phases.
    opening: Option<Id>,
}

/// What becomes of the operations after one that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnFailure {
    /// No later phase starts, and nothing is pruned.
    Stop,
    /// As much is done as can be.
    Continue,
}

impl<'a> Layout<'a> {
    pub fn new(changes: &'a ChangeSet, rollout: RolloutOptions, on_failure: OnFailure) -> Self {
        let ends = vec![None; changes.intent.input.order.links.len()];
        let has_successors = changes.stale.iter().any(|stale| !stale.awaits.is_empty());
        Self {
            changes,
            rollout,
            on_failure,
            has_successors,
            has_run_hook: false,
            hook_objects: HashSet::new(),
            operations: Vec::new(),
            position: 0,
            ends,
            prelude: None,
            opening: None,
        }
    }

    pub fn add(&mut self, task: Task, edges: impl IntoIterator<Item = Edge>) -> Id {
        let mut edges = Vec::from_iter(edges);
        if edges.is_empty() {
            edges.extend(Need::After.of(self.prelude));
        }
        self.operations.push(Operation { task, edges });
        self.operations.len() - 1
    }

    /// Adds `task`, which all later operations come after.
    pub fn add_prelude(&mut self, task: Task) {
        self.prelude = Some(self.add(task, []));
    }

    /// The applies so far whose step is `wanted`.
    pub fn applies(&self, wanted: impl Fn(&Step) -> bool) -> Vec<Id> {
        let is_wanted = |task: &Task| matches!(task, Task::Apply(task) if wanted(self.changes.step(task.step)));
        (0..self.operations.len()).filter(|&id| is_wanted(&self.operations[id].task)).collect()
    }

    /// Adds `task` with `need` of every operation from `first` on.
    pub fn add_after(&mut self, task: Task, need: Need, first: Id) -> Id {
        self.add(task, need.of(first..self.operations.len()))
    }

    /// `need`, unless a failure is to hold nothing up.
    pub fn unless_continuing(&self, need: Need) -> Need {
        if self.on_failure == OnFailure::Continue { Need::After } else { need }
    }

    /// The edges that every operation of this phase has.
    pub fn opening(&self) -> Vec<Edge> {
        self.unless_continuing(Need::Phase).of(self.opening).collect()
    }

    /// Starts a phase after all that is there.
    pub fn next_phase(&mut self) {
        self.opening = Some(self.add_after(Task::Join, self.unless_continuing(Need::Phase), self.opening.unwrap_or(0)));
    }

    /// The edges for the links of `node`. One to a later phase, or to a hook that does not run, gives none.
    pub fn links(&self, node: usize) -> Vec<Edge> {
        let edge = |link: &Edge| {
            let ((applied, ready), target) = (self.ends[link.to]?, self.changes.steps.get(link.to));
            let is_crd = target.is_some_and(|step| step.desired.reference.group_kind.is_crd());
            let needs_readiness = link.need == Need::Ready || (link.need == Need::Container && is_crd);
            // What exists is there even if its update fails.
            let exists = target.is_some_and(|step| step.seen.alive().is_some());
            let need = if exists { self.unless_continuing(link.need) } else { link.need };
            Some(Edge { to: if needs_readiness { ready } else { applied }, need })
        };
        self.changes.intent.input.order.links[node].iter().filter_map(edge).collect()
    }

    /// Adds an operation for each change group that `node` goes after, unless that has one.
    pub fn add_groups(&mut self, node: usize) {
        let changes = self.changes;
        for link in changes.intent.input.order.links[node].iter().filter(|link| link.to > changes.steps.len()) {
            if self.ends[link.to].is_none() {
                let join = self.add(Task::Join, self.links(link.to));
                self.note_end(link.to, join, join);
            }
        }
    }

    /// The operation that applies an object of the input.
    pub fn apply_of(&self, node: usize) -> Option<Id> {
        self.ends[node].map(|(applied, _)| applied)
    }

    pub fn note_end(&mut self, node: usize, applied: Id, ready: Id) {
        self.ends[node] = Some((applied, ready));
    }

    pub fn add_apply(&mut self, step: StepId, needs_reply: bool, edges: Vec<Edge>) -> Id {
        let follows_hooks = self.has_run_hook || self.hook_objects.contains(&self.changes.step(step).desired.reference);
        let task = Task::Apply(ApplyTask { step, position: self.position, needs_reply, follows_hooks });
        self.position += usize::from(!self.changes.step(step).is_ignored());
        self.add(task, edges)
    }

    pub fn add_relabels(&mut self) {
        for index in 0..self.changes.relabels.len() {
            self.add(Task::Relabel { index, position: self.position }, []);
            self.position += 1;
        }
    }
}
