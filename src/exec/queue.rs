//! Which operation may start next.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::schedule::operation::{Id, Operation};

/// Yields the operations whose edges all lead to ones that have ended, the earliest in the plan first.
pub(super) struct ReadyQueue {
    unfinished: Vec<usize>,
    followers: Vec<Vec<Id>>,
    runnable: BinaryHeap<Reverse<Id>>,
}

impl ReadyQueue {
    pub fn new(operations: &[Operation]) -> Self {
        let mut followers = vec![Vec::new(); operations.len()];
        for (id, operation) in operations.iter().enumerate() {
            operation.edges.iter().for_each(|edge| followers[edge.to].push(id));
        }
        let unfinished: Vec<usize> = operations.iter().map(|operation| operation.edges.len()).collect();
        let runnable = (0..operations.len()).filter(|&id| unfinished[id] == 0).map(Reverse).collect();
        Self { unfinished, followers, runnable }
    }

    pub fn next(&mut self) -> Option<Id> {
        self.runnable.pop().map(|Reverse(id)| id)
    }

    /// Notes that `id` has ended, whether or not it went well.
    pub fn end(&mut self, id: Id) {
        for follower in std::mem::take(&mut self.followers[id]) {
            self.unfinished[follower] -= 1;
            if self.unfinished[follower] == 0 {
                self.runnable.push(Reverse(follower));
            }
        }
    }
}
