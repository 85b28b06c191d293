//! The names of the rules that can hold a change back.

use std::fmt;

use serde::Serialize;

/// A rule that can keep an object from being deleted or adopted. It is shown and serialized by its name in the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Guard {
    /// A mark or an option says to leave the object alone.
    Skip,
    /// The prune is off, or is limited to other kinds.
    Narrowed,
    /// It is the set's parent, or holds it.
    Parent,
    /// It has a keep key.
    Keep,
    /// Another set or tool has taken it over.
    Claimed,
    /// A hook made it, and it may hold data.
    Hook,
    /// It is a Namespace that holds something which stays.
    Namespace,
    /// It is a CRD with an instance that stays.
    Crd,
    /// It is the parent of another set.
    Nested,
    /// Another object owns it.
    Owned,
    /// An object that stays needs it.
    Dependency,
    /// A pod still uses it.
    InUse,
    /// Something that could not be read may need it.
    Unread,
    /// Another member of the set cannot be deleted, so none is.
    Whole,
    /// The plan or the prompt did not show this change.
    Shown,
    /// Another member must be gone first.
    Order,
    /// It was replaced or left the set during the run.
    Changed,
    /// An undo would lose data, or an edit by hand, with it.
    Undo,
    /// It exists outside the set, and may not be taken in.
    Adopt,
    /// Its kind is protected.
    Protect,
    /// The run would delete too many members.
    MaxPrune,
    /// The input looks incomplete.
    Input,
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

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
