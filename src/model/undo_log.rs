//! What a run has written, as far as it takes to undo that.

use std::sync::Arc;

use super::{patch::Patch, step::Step};
use crate::object::Live;

#[derive(Default)]
pub(crate) struct UndoLog {
    pub writes: Vec<LoggedWrite>,
    /// The stale members, and the old objects of hooks, that were deleted to make way.
    pub replaced: Vec<Arc<Live>>,
}

/// A write that was stored, or may have been.
pub(crate) struct LoggedWrite {
    /// As it was last sent.
    pub patch: Arc<Patch>,
    /// The server's reply, if one came.
    pub after: Option<Arc<Live>>,
    /// The old object was deleted first.
    pub is_recreated: bool,
}

impl LoggedWrite {
    /// This write, with all that hooks have done to its object since `planned` was decided on. `None` if it has only
    /// put that right, which is nothing to undo.
    pub fn since_before_hooks(mut self, planned: &Step) -> Option<Self> {
        let Some(then) = planned.patch()?.before.as_ref().filter(|_| planned.desired.hook.is_none()) else {
            return Some(self);
        };
        self.is_recreated |= self.patch.before.as_ref().is_none_or(|now| now.meta.uid != then.meta.uid);
        Arc::make_mut(&mut self.patch).before = Some(then.clone());
        Some(self)
    }
}
