//! What a run has to do with its set's history: whether it makes a revision, what that holds, and how the index changes.
//!
//! No prune is decided here. A revision is only ever an input.

pub(crate) mod baseline;
pub(crate) mod changed;
pub(crate) mod compare;
pub(crate) mod contents;
pub(crate) mod entries;
pub(crate) mod recall;
pub(crate) mod values;
