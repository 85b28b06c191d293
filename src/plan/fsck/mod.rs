//! What can be wrong with a set.

pub(crate) mod census;
pub(crate) mod clones;
pub(crate) mod findings;
pub(crate) mod suspects;
