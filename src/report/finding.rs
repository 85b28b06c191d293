//! What `fsck` reports.

use std::fmt;

use serde::Serialize;

use crate::object::ObjectRef;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The set works, but something is untidy or needs a decision.
    Warning,
    /// Objects can leak, or runs are refused.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// One thing that is wrong with a set.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// A stable name for this kind of finding, such as `leak`.
    pub code: &'static str,
    /// How bad it is.
    pub severity: Severity,
    /// The set's parent. Orphans may have none that is known.
    pub parent: Option<ObjectRef>,
    /// The set's id.
    pub id: String,
    /// The objects concerned.
    pub objects: Vec<ObjectRef>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
    /// Whether a fix mends it.
    pub fixable: bool,
    /// Whether that fix changes the set's id, and so needs [`change_ids`](crate::FsckOptions::change_ids).
    pub changes_id: bool,
    /// Whether this run mended it.
    pub fixed: bool,
}

/// An object with no member label that the members' field manager has applied, where a set has members of its kind.
///
/// A plain `kubectl apply --server-side` of a member leaves it so. A release does too, so this is no finding.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suspect {
    /// The object.
    pub object: ObjectRef,
    /// The parents of the sets that it may have been a member of.
    pub parents: Vec<ObjectRef>,
    /// When it was last applied, in RFC 3339.
    pub time: Option<String>,
}
