//! An undo deletes no PersistentVolumeClaim, and so nothing that the garbage collector would delete one after.

use std::collections::BTreeSet;

use crate::{
    model::{Guard, Reason},
    object::{ListResult, Live, OwnerGraph},
    plan::prune::{Stale, guards::Verdict},
};

/// Whether `live` is a StatefulSet whose claims are deleted with it. `live` must be the whole object.
pub(in crate::plan) fn go_with(live: &Live) -> bool {
    live.reference.group_kind.is_stateful_set()
        && live.value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

fn may_own_some(stale: &Stale) -> bool {
    stale.is_deleted() && !stale.live.reference.group_kind.is_built_in()
}

/// The namespaces in which a custom resource that is to go may own claims. `None` is all of them.
pub(in crate::plan) fn in_doubt(stale: &[Stale]) -> BTreeSet<Option<String>> {
    stale.iter().filter(|stale| may_own_some(stale)).map(|stale| stale.live.reference.namespace.clone()).collect()
}

/// Leaves each custom resource that owns one of the claims that were `found`, or may.
pub(in crate::plan) fn spare_owners(stale: &mut [Stale], found: &(ListResult, OwnerGraph)) {
    for Stale { live, verdict } in stale.iter_mut().filter(|stale| may_own_some(stale)) {
        if may_follow(live, found) {
            let why = "not undone: claims may go with it, and may hold data";
            *verdict = Verdict::Leave(Reason::new(Guard::Undo, why));
        }
    }
}

/// Whether the deletion of `owner` may delete one of `claims`.
pub(in crate::plan) fn may_follow(owner: &Live, (claims, owner_graph): &(ListResult, OwnerGraph)) -> bool {
    let mut ancestries = claims.objects.iter().map(|claim| owner_graph.of(claim));
    !claims.unread.is_empty()
        || ancestries.any(|above| above.uids.contains(&*owner.meta.uid) || above.unknown.is_some())
}
