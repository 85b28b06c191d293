//! Whether the garbage collector would delete a PersistentVolumeClaim after some other object.

use crate::object::{ListResult, Live, OwnerGraph};

/// Whether `live` is a StatefulSet whose claims are deleted with it. `live` must be the whole object.
pub(crate) fn go_with(live: &Live) -> bool {
    live.reference.group_kind.is_stateful_set()
        && live.value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

/// Whether the deletion of `owner` may delete one of `claims`.
pub(in crate::plan) fn may_follow(owner: &Live, (claims, owner_graph): &(ListResult, OwnerGraph)) -> bool {
    let mut ancestries = claims.objects.iter().map(|claim| owner_graph.of(claim));
    !claims.unread.is_empty()
        || ancestries.any(|above| above.uids.contains(&*owner.meta.uid) || above.unknown.is_some())
}
