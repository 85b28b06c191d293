//! What was seen of a set, and what could not be.

use std::{collections::HashMap, sync::Arc};

use crate::{
    object::{ListResult, Live, Lookup, ObjectRef, Unread},
    spec::Recorded,
};

pub(crate) struct Snapshot {
    pub parent: Option<Arc<Live>>,
    /// Where the parent says that members may be.
    pub recorded: Recorded,
    /// Everything that carries the set's label.
    pub labelled: Vec<Arc<Live>>,
    /// Where that label could not be looked for.
    pub unread: Vec<Unread>,
    /// What has the names of the input's objects and hooks, member or not.
    pub named: HashMap<ObjectRef, Lookup>,
    /// The set's namespace does not exist, and may be created.
    pub lacks_namespace: bool,
}

impl Snapshot {
    /// With only what a list of the set's label has `found`.
    pub fn new(parent: Option<Arc<Live>>, recorded: Recorded, found: ListResult) -> Self {
        let (labelled, unread) = (found.objects, found.unread);
        Self { parent, recorded, labelled, unread, named: HashMap::new(), lacks_namespace: false }
    }

    pub fn lookup(&self, object: &ObjectRef) -> Lookup {
        self.named.get(object).cloned().unwrap_or_else(Lookup::never_made)
    }

    /// The places where members may be that were not seen.
    pub fn hidden(&self) -> impl Iterator<Item = &Unread> {
        self.unread.iter().filter(|unread| self.recorded.hints.reaches(unread))
    }
}
