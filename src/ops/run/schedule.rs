//! Which object may be applied next.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::plan::Link;

/// How far an object has got.
#[derive(Clone, Copy)]
pub(super) enum Phase {
    Applied,
    Ready,
}

/// Yields the nodes whose links are all met, the earliest in the plan first.
pub(super) struct Schedule {
    unmet: Vec<usize>,
    /// For each node and phase, the nodes that wait for it.
    followers: Vec<[Vec<usize>; 2]>,
    positions: Vec<usize>,
    runnable: BinaryHeap<Reverse<(usize, usize)>>,
}

impl Schedule {
    pub fn new(
        links: &[Vec<Link>],
        needs_readiness: impl Fn(&Link) -> bool,
        position: impl Fn(usize) -> usize,
    ) -> Self {
        let mut followers = vec![[Vec::new(), Vec::new()]; links.len()];
        for (node, links) in links.iter().enumerate() {
            for link in links {
                let phase = if needs_readiness(link) { Phase::Ready } else { Phase::Applied };
                followers[link.to][phase as usize].push(node);
            }
        }
        let positions: Vec<_> = (0..links.len()).map(position).collect();
        let free = (0..links.len()).filter(|&node| links[node].is_empty());
        let runnable = free.map(|node| Reverse((positions[node], node))).collect();
        Self { unmet: links.iter().map(Vec::len).collect(), followers, positions, runnable }
    }

    pub fn next(&mut self) -> Option<usize> {
        self.runnable.pop().map(|Reverse((_, node))| node)
    }

    /// Notes that `node` is past `phase`, whether or not it went well.
    pub fn release(&mut self, node: usize, phase: Phase) {
        for follower in std::mem::take(&mut self.followers[node][phase as usize]) {
            self.unmet[follower] -= 1;
            if self.unmet[follower] == 0 {
                self.runnable.push(Reverse((self.positions[follower], follower)));
            }
        }
    }
}
