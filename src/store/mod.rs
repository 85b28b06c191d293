//! Plan files: a change set that is reviewed, and applied later.
//!
//! A file holds the changes that the reviewer saw, and the manifests. To apply it is to plan again from those, and to
//! hold the new change set to the saved one.

pub(crate) mod content;
mod file;
pub(crate) mod options;
pub(crate) mod record;
mod saved_plan;
mod seal;

pub use saved_plan::SavedPlan;
