//! One write to a parent.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    cluster::{Apply, Detail, Writes},
    model::{Deletion, Precondition},
    object::{Failure, Live, Target},
    options::{DeletionOptions, Validation},
    spec::keys,
};

/// One change to a parent.
pub(super) enum Edit {
    /// Applied as kubectl does.
    Apply(Value),
    /// Merged into its metadata.
    Patch(Value),
    Delete(Deletion, DeletionOptions),
}

impl Edit {
    /// Makes the change to a parent that is still exactly as seen. `None` if that deleted it.
    pub async fn make(self, writes: Writes<'_>, live: &Live) -> Result<Option<Arc<Live>>, Failure> {
        match self {
            Self::Apply(body) => {
                apply_record(writes, &Target::of(live), &body, Precondition::Exactly(live)).await.map(Some)
            }
            Self::Patch(metadata) => writes.patch_metadata(live, metadata, keys::LOCK_MANAGER).await.map(Some),
            Self::Delete(deletion, options) => writes.delete(&deletion, options).await,
        }
    }
}

pub(super) async fn apply_record(
    writes: Writes<'_>,
    target: &Target,
    body: &Value,
    precondition: Precondition<'_>,
) -> Result<Arc<Live>, Failure> {
    let (manager, validation, reply) = (keys::PARENT_MANAGER, Validation::Strict, Detail::Whole);
    writes.apply(Apply { target, body, manager, force: true, validation, precondition, reply, secrets: &[] }).await
}
