//! What to do with each object of the input.

mod conflict;
pub(crate) mod decide;
pub(super) mod exclusive;
pub(super) mod graph;
mod job_selector;
mod kapp;
pub(crate) mod leftovers;
pub(super) mod listable;
pub(crate) mod local;
pub(crate) mod outcome;
pub(crate) mod ownership;
mod patch;
pub(crate) mod reaction;
pub(crate) mod recreation;
mod render;
pub(crate) mod scaling;
pub(crate) mod sharing;

use std::sync::Arc;

use self::ownership::Claim;
use super::{input::Desired, progress::WriteFailure};
use crate::{fields::hand_edits::EditedField, object::Lookup};

pub(super) use job_selector::drop_generated;
pub(crate) use patch::{Patch, Precondition};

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
    Apply(Box<Patch>),
    /// An apply would change nothing. It holds these values from Secrets, and has these edits by hand.
    Unchanged(Vec<String>, Vec<EditedField>),
    /// It is skipped, or has failed.
    Leave(WriteFailure),
    /// It exists outside the set and may not be taken, so the run does not start.
    Refuse(Option<Claim>),
    /// It is outside the selector: not touched, and not mentioned.
    Ignore,
}

impl Step {
    pub fn patch(&self) -> Option<&Patch> {
        match &self.decision {
            Decision::Apply(patch) => Some(patch),
            _ => None,
        }
    }

    /// The same, once it has turned out not to be applied.
    pub fn skipped(self) -> Self {
        Self { decision: Decision::Leave(WriteFailure::Skipped(String::new())), ..self }
    }

    pub fn hand_edits(&self) -> &[EditedField] {
        match &self.decision {
            Decision::Apply(patch) => &patch.hand_edits,
            Decision::Unchanged(_, edits) => edits,
            _ => &[],
        }
    }

    pub fn is_ignored(&self) -> bool {
        matches!(self.decision, Decision::Ignore)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.decision, Decision::Leave(WriteFailure::Failed(..)))
    }

    /// Whether the cluster is to have the object as its manifest says.
    pub fn is_applied(&self) -> bool {
        matches!(self.decision, Decision::Apply(_) | Decision::Unchanged(..))
    }
}
