//! The nodes and the edges of a plan.

use std::{collections::HashSet, sync::Arc};

use super::{apply::Step, ending::ParentRemoval, hooks::HookDeletion, prune::Removal, relabel::Relabel};
use crate::{
    object::{Live, ObjectRef},
    report::ObjectResult,
    spec::{Hints, Record},
};

/// An operation's place in its plan. Of those that can start, the lowest goes first.
pub(crate) type Id = usize;

pub(crate) struct Operation {
    pub task: Task,
    /// It starts once all of these have ended.
    pub edges: Vec<Edge>,
}

pub(crate) enum Task {
    /// Carries out the decision on one object of the input.
    Apply(Step),
    /// Waits until the object of the operation `of` is ready. `is_needed` says that an apply waits for that.
    AwaitReady {
        of: Id,
        is_needed: bool,
    },
    /// Deletes the pods that keep the StatefulSet, which the operation `of` has taken back, from following that.
    Unstick {
        of: Id,
    },
    /// Deletes the object of a hook, and waits until it is gone.
    Clear(HookDeletion),
    /// Does nothing, and stands for all that its edges lead to.
    Join,
    /// Makes sure that the lock is still ours.
    ConfirmLock,
    /// Waits for the old pods that use any of these stale members to go. What some still use is spared.
    AwaitUnused(HashSet<ObjectRef>),
    /// Opens a wave of the prune. The planner judges the stale members again if anything has not gone as planned,
    /// and by what the Namespaces and CRDs of the operations in `inspect` hold right now.
    Review {
        inspect: Vec<Id>,
    },
    /// Carries out the verdict on one stale member.
    Remove(Removal),
    /// Reports the members that the operations `of` deleted and that linger, perhaps after waiting for them.
    AwaitGone {
        of: Vec<Id>,
        wait: bool,
    },
    Relabel(Relabel),

    Narrow(Narrowing),
    /// Gives the parent this record, and takes the member label off it.
    Repair {
        parent: Arc<Live>,
        record: Record,
    },
    /// Fails if a fresh list finds a member. kubectl ignores the lock, and may have added some.
    VerifyEmpty(Hints),
    RemoveParent(ParentRemoval),
    /// Gives a result that takes no request.
    Report(Box<ObjectResult>),
    /// Fails the run, and with it what needs this to succeed.
    Fail(String),
}

/// Cuts the hints from `wide` down to `needed` and whatever else a fresh list finds members in.
#[derive(Clone)]
pub(crate) struct Narrowing {
    pub record: Record,
    pub wide: Hints,
    pub needed: Hints,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub to: Id,
    pub need: Need,
}

/// What one operation needs of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Only to go after it, whatever becomes of it.
    After,
    /// It applies the backend of a webhook or an APIService, which must not have failed.
    Backend,
    /// It applies the Namespace or the CRD.
    Container,
    /// It applies a declared dependency, which must be ready.
    Ready,
    /// It is an earlier hook or wave, which must not have failed.
    Phase,
    /// It must not have failed.
    Success,
    /// What it deletes must be gone before anything more is deleted.
    Gone,
}

impl Need {
    pub(super) fn of(self, others: impl IntoIterator<Item = Id>) -> impl Iterator<Item = Edge> {
        others.into_iter().map(move |to| Edge { to, need: self })
    }
}

/// The operations of a plan in the making.
#[derive(Default)]
pub(super) struct Graph(Vec<Operation>);

impl Graph {
    pub fn add(&mut self, task: Task, edges: impl IntoIterator<Item = Edge>) -> Id {
        self.0.push(Operation { task, edges: edges.into_iter().collect() });
        self.0.len() - 1
    }

    /// The id that the next operation gets.
    pub fn next_id(&self) -> Id {
        self.0.len()
    }

    pub fn into_operations(self) -> Vec<Operation> {
        self.0
    }
}
