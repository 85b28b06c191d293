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

fn is_far_from(parent: &Live) -> impl Fn(&Live) -> bool + use<> {
    let mut hinted = StoredHints::read(&parent.reference, &parent.meta).hints.namespaces;
    hinted.extend(parent.reference.namespace.clone());
    move |live| live.reference.namespace.as_ref().is_some_and(|namespace| !hinted.contains(namespace))
}

/// Whether the id of `parent` is on objects in a namespace that its hints leave out.
pub(crate) fn has_strayed(parent: &Live, labelled: &ById) -> bool {
    let is_far = is_far_from(parent);
    labelled.get(&SetId::of(&parent.reference)).into_iter().flatten().any(|live| is_far(live))
}

/// Takes out of `labelled` what lies in such a namespace beside a copy of its parent. Returns it by that copy's uid.
pub(crate) fn extract(parents: &[Arc<Live>], labelled: &mut ById) -> HashMap<String, Vec<Arc<Live>>> {
    let originals: HashMap<SetId, &Arc<Live>> =
        parents.iter().map(|parent| (SetId::of(&parent.reference), parent)).collect();
    let mut cloned: HashMap<String, Vec<Arc<Live>>> = HashMap::new();
    for copy in parents {
        let Some(id) = copy.label(keys::ID).map(SetId::from_label) else { continue };
        if let (Some(original), Some(objects)) = (originals.get(&id), labelled.get_mut(&id))
            && is_far_from(original)(copy)
        {
            let beside = objects.extract_if(.., |live| live.reference.namespace == copy.reference.namespace);
            cloned.entry(copy.meta.uid.clone()).or_default().extend(beside);
        }
    }
    cloned
}
