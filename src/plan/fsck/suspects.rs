//! Objects that may have lost the member label to somebody's `kubectl apply --server-side`.
//!
//! That apply has our field manager and not the label, so the server removes it. No trace of the set is left.

use std::sync::Arc;

use crate::{
    object::Live,
    report::Suspect,
    spec::{Hints, Record, StoredHints, keys},
};

/// Where the sets of `parents` have members, and so may have lost some.
pub(crate) fn scope(parents: &[Arc<Live>]) -> Hints {
    parents.iter().fold(Hints::default(), |mut scope, parent| {
        let hints = StoredHints::read(&parent.reference, &parent.meta).hints;
        scope.kinds.extend(hints.kinds);
        scope.namespaces.extend(hints.namespaces);
        scope
    })
}

/// Those of the `unlabelled` objects that `manager` has applied within the hints of a set, since that was made.
pub(crate) fn among(unlabelled: &[Arc<Live>], parents: &[Arc<Live>], manager: &str) -> Vec<Suspect> {
    let hinted = parents.iter().map(|parent| (parent, StoredHints::read(&parent.reference, &parent.meta).hints));
    let hinted: Vec<_> = hinted.collect();
    let suspect = |live: &Arc<Live>| {
        let applied =
            live.applied_by(manager).filter(|_| live.meta.owner_references.is_empty() && !Record::is_on(live))?;
        let is_near = |(parent, hints): &&(&Arc<Live>, Hints)| {
            hints.covers(&live.reference) && applied.time >= parent.meta.creation_timestamp
        };
        let parents: Vec<_> = hinted.iter().filter(is_near).map(|(parent, _)| parent.reference.clone()).collect();
        let is_founding = live.annotation(keys::CREATED_FOR).is_some();
        (!parents.is_empty() && !is_founding).then(|| Suspect {
            object: live.reference.clone(),
            parents,
            time: applied.time.clone(),
        })
    };
    unlabelled.iter().filter_map(suspect).collect()
}
