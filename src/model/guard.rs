//! What a guard has said.

use crate::options::Guard;

/// Which guard spoke, and what it said.
#[derive(Clone, Debug)]
pub(crate) struct Reason {
    pub guard: Guard,
    pub why: String,
}

impl Reason {
    pub fn new(guard: Guard, why: impl Into<String>) -> Self {
        Self { guard, why: why.into() }
    }
}
