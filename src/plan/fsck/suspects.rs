//! Objects that may have lost the member label to somebody's `kubectl apply --server-side`.
//!
//! Where the members have kubectl's field manager, that apply removes the label. No trace of the set is left.

use std::sync::Arc;

use crate::{
    object::Live,
    report::Suspect,
    spec::{Hints, Record, StoredHints, keys},
};

/// Those of the `unlabelled` objects that `manager` has applied within the hints of a set, since that set was created.
pub(crate) fn among(unlabelled: &[Arc<Live>], parents: &[Arc<Live>], manager: &str) -> Vec<Suspect> {
    let hinted = Vec::from_iter(parents.iter().map(|parent| (parent, StoredHints::on(parent).hints)));
    let suspect = |live: &Arc<Live>| {
        if !live.meta.owner_references.is_empty() || Record::is_on(live) || live.annotation(keys::CREATED_FOR).is_some()
        {
            return None;
        }
        let applied = live.applied_by(manager)?;
        let is_near = |(parent, hints): &&(&Arc<Live>, Hints)| {
            hints.covers(&live.reference) && applied.time >= parent.meta.creation_timestamp
        };
        let parents: Vec<_> = hinted.iter().filter(is_near).map(|(parent, _)| parent.reference.clone()).collect();
        (!parents.is_empty()).then(|| Suspect { object: live.reference.clone(), parents, time: applied.time.clone() })
    };
    unlabelled.iter().filter_map(suspect).collect()
}
