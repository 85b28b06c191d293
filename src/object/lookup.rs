//! What single reads have found. No type here lets a failed read pass for an absent object.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    failure::Failure,
    live::{Live, OwnerReference},
};

/// The answer to a question about one object.
#[derive(Clone)]
pub(crate) enum Lookup {
    Present(Arc<Live>),
    /// The server said that there is none.
    Absent,
    Unknown(Arc<Failure>),
}

impl Lookup {
    /// The object, if it was seen. `None` is no proof that there is none.
    pub fn seen(&self) -> Option<&Arc<Live>> {
        match self {
            Self::Present(live) => Some(live),
            Self::Absent | Self::Unknown(_) => None,
        }
    }

    /// The object, if it was seen and is not terminating.
    pub fn alive(&self) -> Option<&Arc<Live>> {
        self.seen().filter(|live| !live.is_terminating())
    }

    pub fn never_made() -> Self {
        Self::Unknown(Arc::new(Failure::Permanent("it was not looked up".into())))
    }
}

impl From<Result<Option<Arc<Live>>, Failure>> for Lookup {
    fn from(read: Result<Option<Arc<Live>>, Failure>) -> Self {
        match read {
            Ok(Some(live)) => Self::Present(live),
            Ok(None) => Self::Absent,
            Err(failure) => Self::Unknown(Arc::new(failure)),
        }
    }
}

/// Owners by uid. The garbage collector deletes an object after any of its owners, however indirect.
#[derive(Clone, Default)]
pub(crate) struct OwnerGraph(pub HashMap<String, Lookup>);

/// The owners of one object, their owners, and so on.
#[derive(Default)]
pub(crate) struct Ancestry<'a> {
    pub uids: BTreeSet<&'a str>,
    /// An owner that could not be read, so that anything may be above it.
    pub unknown: Option<(&'a OwnerReference, Arc<Failure>)>,
}

impl OwnerGraph {
    pub fn of<'a>(&'a self, live: &'a Live) -> Ancestry<'a> {
        let mut ancestry = Ancestry::default();
        let mut pending: Vec<_> = live.meta.owner_references.iter().collect();
        while let Some(owner) = pending.pop() {
            if !ancestry.uids.insert(&owner.uid) {
                continue;
            }
            match self.0.get(&owner.uid) {
                Some(Lookup::Present(owner)) => pending.extend(&owner.meta.owner_references),
                Some(Lookup::Absent) => {}
                other => {
                    if let Lookup::Unknown(failure) = other.cloned().unwrap_or_else(Lookup::never_made) {
                        ancestry.unknown = Some((owner, failure));
                    }
                }
            }
        }
        ancestry
    }
}
