//! Who owns a member, however indirectly. The garbage collector deletes it after any of them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::object::Live;

/// The owners that were looked up, by uid.
#[derive(Clone, Default)]
pub(crate) struct Lineage(pub HashMap<String, Arc<Live>>);

impl Lineage {
    /// The uids of the owners of `live`, of their owners, and so on.
    pub fn owners_of<'a>(&'a self, live: &'a Live) -> BTreeSet<&'a String> {
        let (mut owners, mut pending) = (BTreeSet::new(), vec![live]);
        while let Some(live) = pending.pop() {
            let new = live.meta.owner_references.iter().filter(|owner| owners.insert(&owner.uid));
            pending.extend(new.filter_map(|owner| self.0.get(&owner.uid).map(Arc::as_ref)));
        }
        owners
    }
}
