//! What was seen of a cluster, and what could not be. No type here lets a failed read pass for an empty one.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    failure::Failure,
    identity::{GroupKind, ObjectRef},
    listing::{ListResult, Unread},
    live::{Live, OwnerReference},
    schema::Schema,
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

    /// The object, if it was seen and is not on its way out.
    pub fn alive(&self) -> Option<&Arc<Live>> {
        self.seen().filter(|live| !live.is_terminating())
    }

    fn never_made() -> Self {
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

/// All that a plan for one set rests on.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub parent: Option<Arc<Live>>,
    /// Everything that carries the set's label.
    pub labelled: Vec<Arc<Live>>,
    /// Where that label could not be looked for.
    pub unread: Vec<Unread>,
    /// The objects that the input names, members or not.
    pub named: HashMap<ObjectRef, Lookup>,
    /// What has the names of the hooks of an undo or a deletion.
    pub hooks: HashMap<ObjectRef, Lookup>,
    /// The namespace of a new set, if the run is to create it.
    pub home: Option<Lookup>,
    /// The rest is fetched only if the planner asks.
    pub owner_graph: Option<OwnerGraph>,
    /// The parents of other sets.
    pub other_parents: Option<Vec<Arc<Live>>>,
    /// By kind and version. One that could not be read is left out.
    pub schemas: Option<HashMap<(GroupKind, String), Schema>>,
    /// The objects that scale workloads.
    pub autoscalers: Option<ListResult>,
    /// The pods that use stale configuration, and their owners.
    pub users: Option<(ListResult, OwnerGraph)>,
    /// The claims that an undo might delete with their owners, and those.
    pub claims: Option<(ListResult, OwnerGraph)>,
    /// What the Namespaces and CRDs that are to go hold, by their uid.
    pub contents: Option<HashMap<String, ListResult>>,
    /// What the server answered to dry runs of the objects that may have to replace a stale member.
    pub trials: Option<HashMap<ObjectRef, Result<Arc<Live>, Failure>>>,
    /// What the server answered to dry runs of applies.
    pub dry_runs: HashMap<ObjectRef, Result<Arc<Live>, Failure>>,
}

impl Snapshot {
    pub fn lookup(&self, object: &ObjectRef) -> Lookup {
        self.named.get(object).cloned().unwrap_or_else(Lookup::never_made)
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
