//! An object that has the set's label and is not in the input, with the verdict on it.

use std::sync::Arc;

use super::{
    guard::Reason,
    saved::{ChangeCondition, SavedChange},
};
use crate::object::{Live, ObjectRef};

#[derive(Clone)]
pub(crate) struct Stale {
    pub live: Arc<Live>,
    pub verdict: Verdict,
    pub condition: Option<ChangeCondition>,
    /// Groups of objects of the input, by their places. One of each must be ready before it goes.
    pub awaits: Vec<Vec<usize>>,
    /// It stays if a person turns out to have edited it.
    pub keeps_hand_edits: bool,
    /// It goes before all applies, since it could block them.
    pub goes_first: bool,
    /// The object of the input that cannot be applied until this one is gone.
    pub successor: Option<ObjectRef>,
    /// The change that was approved. A new verdict during the run must lie within it.
    pub approved: Option<Arc<SavedChange>>,
}

impl Stale {
    pub fn new(live: Arc<Live>, verdict: Verdict) -> Self {
        Self {
            live,
            verdict,
            condition: None,
            awaits: Vec::new(),
            keeps_hand_edits: false,
            goes_first: false,
            successor: None,
            approved: None,
        }
    }

    pub fn is_deleted(&self) -> bool {
        matches!(self.verdict, Verdict::Delete(_))
    }
}

#[derive(Clone)]
pub(crate) enum Verdict {
    Delete(Deletion),
    /// It is deleted already, before this run or by it.
    Terminating,
    /// It loses the label and goes on running.
    Release(Reason),
    /// It stays a member.
    Leave(Reason),
    /// It stays a member, and the run fails.
    Refuse(Reason),
    Unproven,
    /// It is none of this run's business.
    Ignore,
}

impl Verdict {
    pub fn leaves_the_set(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Release(_))
    }

    pub fn is_going(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Terminating)
    }
}

/// Permission to delete one object, exactly as it was seen. The cluster deletes nothing without one.
#[derive(Clone)]
pub(crate) struct Deletion(Arc<Live>);

impl Deletion {
    /// Only the guards call this.
    pub fn permit(live: &Arc<Live>) -> Self {
        Self(live.clone())
    }

    pub fn object(&self) -> &Arc<Live> {
        &self.0
    }
}
