//! The data that the stages of a run hand to each other. It decides nothing.

mod guard;
mod hint;

pub use guard::Guard;

pub(crate) use guard::Reason;
pub(crate) use hint::{Hint, OptionNames};
