//! Decides what a run does, from the input and a snapshot of the cluster. Pure.
//!
//! A [`Plan`] is a graph of operations that nothing changes. A diff, a dry run and a run all follow the same one. Where
//! the cluster turns out to differ from the snapshot, the executor brings the news back here for a new decision.

pub(crate) mod apply;
mod converge;
mod diff;
pub(crate) mod ending;
pub(crate) mod fsck;
mod hints;
pub(crate) mod hooks;
pub(crate) mod input;
mod inquiry;
mod layout;
pub(crate) mod legacy;
pub(crate) mod membership;
mod operation;
pub(crate) mod parent;
mod planner;
mod progress;
pub(crate) mod prune;
pub(crate) mod relabel;
mod rules;
pub(crate) mod saved;
#[cfg(test)]
mod tests;
pub(crate) mod undo;

use std::{collections::HashSet, sync::Arc};

use crate::{
    object::{Live, ObjectRef, OwnerGraph},
    report::{Error, ObjectResult},
    spec::{Hints, Record},
};

pub(crate) use apply::{Patch, Precondition, Step};
pub(crate) use input::{Desired, Prepared};
pub(crate) use inquiry::Question;
pub(crate) use membership::{Membership, Set};
pub(crate) use operation::{Id, Narrowing, Operation, Task};
pub(crate) use planner::Planner;
pub(crate) use progress::{Applied, Blocked, State, Upstream, WriteFailure};
pub(crate) use prune::guards::Deletion;
pub(crate) use rules::{Rules, Shown};

pub(crate) struct Plan {
    pub rules: Rules,
    /// Each comes after those that its edges lead to.
    pub operations: Vec<Operation>,
    /// How to create the parent, if there is none.
    pub parent_creation: Option<parent::ParentCreation>,
    /// Whether following the plan writes anything, once the parent exists.
    pub needs_lock: bool,
    /// What the parent must say before the first write to a member, if the plan can add members.
    pub widened: Option<Record>,
    /// Where the plan writes members.
    pub written: Hints,
    pub warnings: Vec<String>,
    /// How many objects of the input, and how many stale members, will get a result.
    pub size: Option<(usize, usize)>,
    /// In a dry run, why the real one would not start.
    pub refusal: Option<Error>,
    /// The operation after which the prune begins. Once that has succeeded, the run is not undone.
    pub gate: Option<Id>,
    /// Whether it is a run with hooks, so that those for its failure are due too.
    pub has_hooks: bool,
    pub lifecycle: Option<input::hook::Lifecycle>,
    /// The set's namespace, if the plan creates it without making it a member.
    pub new_namespace: Option<String>,
    basis: Basis,
}

/// What the planner needs in order to decide again.
#[derive(Default)]
struct Basis {
    parent: Option<Arc<Live>>,
    stale: Vec<prune::Stale>,
    owner_graph: OwnerGraph,
    bystanders: apply::recreation::Bystanders,
    /// The objects from before the run that the policies of hooks delete.
    cleared: HashSet<ObjectRef>,
    /// Present if results are to carry diffs.
    differ: Option<diff::Differ>,
}

impl Plan {
    /// A plan that writes, and adds no member.
    fn new(rules: Rules, graph: operation::Graph) -> Self {
        Self {
            rules,
            operations: graph.into_operations(),
            parent_creation: None,
            needs_lock: true,
            widened: None,
            written: Hints::default(),
            warnings: Vec::new(),
            size: None,
            refusal: None,
            gate: None,
            has_hooks: false,
            lifecycle: None,
            new_namespace: None,
            basis: Basis::default(),
        }
    }

    /// The objects of the input.
    pub fn steps(&self) -> impl Iterator<Item = (Id, &Step)> {
        self.operations.iter().enumerate().filter_map(|(id, operation)| match &operation.task {
            Task::Apply(step) => Some((id, step)),
            _ => None,
        })
    }

    /// The object of the input that an operation applies or waits for.
    pub fn step(&self, id: Id) -> Option<&Step> {
        match &self.operations[id].task {
            Task::Apply(step) => Some(step),
            Task::AwaitReady { of, .. } => self.step(*of),
            _ => None,
        }
    }

    /// `result` as the caller is to get it.
    pub fn restate(&self, result: ObjectResult) -> ObjectResult {
        match &self.rules.undo {
            Some(undo) => undo.restate(result),
            None => result,
        }
    }

    /// The hooks to run in `lifecycle`, once this plan has failed.
    pub fn hooks_for(&self, lifecycle: input::hook::Lifecycle) -> Vec<Arc<Desired>> {
        let is_due = |desired: &&Arc<Desired>| {
            self.has_hooks && desired.hook.as_ref().is_some_and(|hook| hook.is_for(lifecycle))
        };
        self.rules.prepared.objects.iter().filter(is_due).cloned().collect()
    }

    /// The one object that an operation is about, if there is one.
    fn subject(&self, id: Id) -> Option<&ObjectRef> {
        match &self.operations[id].task {
            Task::Remove(removal) => Some(&removal.stale.live.reference),
            _ => self.step(id).map(|step| &step.desired.reference),
        }
    }
}
