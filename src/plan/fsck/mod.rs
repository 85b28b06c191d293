//! What can be wrong with a set.

pub(crate) mod clones;
pub(crate) mod findings;
pub(crate) mod set_index;
pub(crate) mod suspects;

pub(crate) mod history_check;
