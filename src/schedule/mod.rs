//! Turns a change set into a graph of operations, and says what the end of each means for the others. Pure.

mod applies;
pub(crate) mod build;
pub(crate) mod ending;
mod hooks;
pub(crate) mod layout;
pub(crate) mod operation;
pub(crate) mod outcome;
pub(crate) mod parent_creation;
pub(crate) mod progress;
pub(crate) mod waves;
