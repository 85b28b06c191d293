//! An object of the input while it is read, with the faults found in it.

use crate::{manifest::Problem, model::Desired};

/// An object with what is wrong with it so far.
pub(super) struct Draft {
    pub desired: Desired,
    pub defects: Vec<Problem>,
    pub warnings: Vec<String>,
}

impl Draft {
    pub fn fault(&mut self, cause: impl std::fmt::Display, next_step: impl Into<String>) {
        let cause = format!("{}: {cause}", self.desired.reference.short());
        self.defects.push(Problem::new(self.desired.origin.clone(), cause, next_step));
    }
}
