//! What to do with each object of the input.

pub(super) mod ceded;
mod change;
mod conflict;
pub(crate) mod decide;
pub(crate) mod effect;
pub(super) mod exclusive;
pub(super) mod graph;
pub(crate) mod hand_edits;
pub(crate) mod handover;
mod job_selector;
mod kapp;
pub(crate) mod leftovers;
pub(super) mod listable;
pub(crate) mod local;
pub(crate) mod merge;
pub(crate) mod outcome;
pub(crate) mod ownership;
pub(crate) mod reaction;
pub(crate) mod recreation;
mod render;
pub(crate) mod scaling;
pub(crate) mod sharing;
mod stored;
pub(crate) mod unchanged;
pub(super) mod writers;

use std::sync::Arc;

pub(crate) use change::{Change, Precondition};
pub(super) use job_selector::drop_generated;

use super::{Desired, Setback};
use crate::object::Lookup;
use hand_edits::Edit;
use ownership::Claim;

/// One object of the input, with the decision on it.
#[derive(Clone)]
pub(crate) struct Step {
    pub desired: Arc<Desired>,
    /// What the decision rests on.
    pub seen: Lookup,
    pub decision: Decision,
    /// Its place among the results.
    pub position: usize,
    /// Whether later operations read the object, so that the reply to its apply must be whole.
    pub is_read_back: bool,
}

#[derive(Clone)]
pub(crate) enum Decision {
    Apply(Box<Change>),
    /// An apply would change nothing. It holds these values from Secrets, and has these edits by hand.
    Unchanged(Vec<String>, Vec<Edit>),
    /// It is skipped, or has failed.
    Leave(Setback),
    /// It exists outside the set and may not be taken, so the run does not start.
    Refuse(Option<Claim>),
    /// It is outside the selector: not touched, and not mentioned.
    Ignore,
}

impl Step {
    pub fn change(&self) -> Option<&Change> {
        match &self.decision {
            Decision::Apply(change) => Some(change),
            _ => None,
        }
    }

    /// The same, once it has turned out not to be applied.
    pub fn skipped(self) -> Self {
        Self { decision: Decision::Leave(Setback::Skipped(String::new())), ..self }
    }

    pub fn hand_edits(&self) -> &[Edit] {
        match &self.decision {
            Decision::Apply(change) => &change.hand_edits,
            Decision::Unchanged(_, edits) => edits,
            _ => &[],
        }
    }

    pub fn is_ignored(&self) -> bool {
        matches!(self.decision, Decision::Ignore)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.decision, Decision::Leave(Setback::Failed(..)))
    }

    /// Whether the cluster is to have the object as its manifest says.
    pub fn is_applied(&self) -> bool {
        matches!(self.decision, Decision::Apply(_) | Decision::Unchanged(..))
    }
}
