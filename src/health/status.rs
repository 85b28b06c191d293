//! The health of an object, and readers for the fields of its `status`.

use serde::Serialize;
use serde_json::Value;

/// The state of a live object. Each state but `Ready` carries a short reason, such as `1 of 3 replicas ready`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[serde(tag = "state", content = "reason", rename_all = "camelCase")]
pub enum Health {
    /// There is nothing left to wait for.
    Ready,
    /// Not ready yet.
    Progressing(String),
    /// Its controller has given up, so waiting will not help.
    Failed(String),
    /// It is being deleted. The reason names the finalizers that hold it.
    Terminating(String),
}

pub(super) fn entries(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The server leaves out a counter that is zero.
pub(super) fn count(counter: &Value) -> u64 {
    counter.as_u64().unwrap_or(0)
}
