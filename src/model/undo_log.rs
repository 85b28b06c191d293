//! What a run has written, as far as it takes to undo that.

use std::sync::Arc;

use super::patch::Patch;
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
