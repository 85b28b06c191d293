//! Tells a set's leaked members from those of its clone.
//!
//! A namespace that is copied whole has a parent and members with the original's id. To take them for a leak would
//! have the original prune them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::{
    object::Live,
    spec::{SetId, StoredHints, keys},
};

type ById = BTreeMap<SetId, Vec<Arc<Live>>>;

fn is_outside_hints_of(parent: &Live) -> impl Fn(&Live) -> bool + use<> {
    let hinted = StoredHints::on(parent).hints.namespaces;
    move |live| live.reference.namespace.as_ref().is_some_and(|namespace| !hinted.contains(namespace))
}

/// Whether the id of `parent` is on objects in a namespace that its hints leave out.
pub(crate) fn has_strayed(parent: &Live, labelled: &ById) -> bool {
    let is_outside = is_outside_hints_of(parent);
    labelled.get(&SetId::of(&parent.reference)).into_iter().flatten().any(|live| is_outside(live))
}

/// Takes out of `labelled` the objects outside their hints that lie beside a copy of their parent. Returns them by the
/// uid of that copy.
pub(crate) fn extract(parents: &[Arc<Live>], labelled: &mut ById) -> HashMap<String, Vec<Arc<Live>>> {
    let originals: HashMap<SetId, &Arc<Live>> =
        parents.iter().map(|parent| (SetId::of(&parent.reference), parent)).collect();
    let mut cloned: HashMap<String, Vec<Arc<Live>>> = HashMap::new();
    for copy in parents {
        let Some(id) = copy.label(keys::ID).map(SetId::from_label) else { continue };
        if let (Some(original), Some(objects)) = (originals.get(&id), labelled.get_mut(&id))
            && is_outside_hints_of(original)(copy)
        {
            let beside = objects.extract_if(.., |live| live.reference.namespace == copy.reference.namespace);
            cloned.entry(copy.meta.uid.clone()).or_default().extend(beside);
        }
    }
    cloned
}
