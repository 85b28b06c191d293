//! A write to `managedFields` that comes before an apply, so that the apply can remove fields.

use serde_json::Value;

use super::{merge, owners::FieldOwners};
use crate::object::{Live, fields::Manager};

#[derive(Clone)]
pub(crate) struct OwnershipTransfer {
    pub field_owners: FieldOwners,
    pub entries: Vec<Manager>,
    /// The server would merge the apply wrongly, so the write also gives the object the content that it is to have.
    pub is_merge: bool,
    /// It takes fields in order to remove them, so it is made only once a dry run has shown that the apply passes.
    pub needs_dry_run: bool,
}

impl OwnershipTransfer {
    /// The whole of `live` as the transfer and an apply of `body` are to leave it.
    pub fn merged(&self, live: &Live, body: &Value) -> Value {
        let mut object = merge::merged(live, body, &self.field_owners);
        object["metadata"]["managedFields"] = serde_json::json!(self.entries);
        object
    }
}
