//! Where the members of a set are: by its hints, by a search when it has none, and by a fresh list before they narrow.

use std::sync::Arc;

use super::{
    kinds,
    listing::{ListOptions, list_in},
    scan,
};
use crate::{
    cluster::Cluster,
    model::{Membership, Set},
    object::{Catalog, ListResult, Live, ObjectRef, listed},
    plan::parent_name::is_orphan,
    report::Error,
    spec::{Hints, Record, Recorded, StoredHints, Tooling, keys},
};

/// Where members may be if `stored` is right. Nothing is searched.
pub(crate) async fn as_stored(
    cluster: &Cluster,
    catalog: &Catalog,
    parent: &ObjectRef,
    stored: &StoredHints,
    tooling: &Tooling,
) -> Result<Recorded, Error> {
    let definitions = kinds::definitions(cluster, catalog, &Recorded::unlisted(stored, catalog)).await;
    cluster.check_stopped().map(|()| Recorded::read(parent, stored, catalog, &definitions, tooling))
}

/// Where the members of `set` may be. Without usable hints, every kind is searched.
pub(crate) async fn recorded(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    parent: Option<&Arc<Live>>,
    tooling: &Tooling,
) -> Result<Recorded, Error> {
    let Some(parent) = parent.filter(|parent| Record::is_on(parent)) else {
        return as_stored(cluster, catalog, &set.parent, &StoredHints::default(), tooling).await;
    };
    let stored = StoredHints::read(&set.parent, &parent.meta);
    let recorded = as_stored(cluster, catalog, &set.parent, &stored, tooling).await?;
    let is_namespaced = |kind| catalog.preferred(kind).is_some_and(|resource| resource.namespaced);
    let defect = if stored.absent {
        format!("no {} hint", keys::KINDS)
    } else if !stored.malformed.is_empty() {
        format!("malformed hints ({})", listed(&stored.malformed))
    } else if recorded.hints.namespaces.is_empty() && recorded.hints.kinds.iter().any(is_namespaced) {
        "namespaced kinds but no namespace in its hints".into()
    } else {
        return Ok(recorded);
    };
    searched(cluster, catalog, set, recorded, &defect).await
}

/// Where the members of `set` may be, if `seen` shows that it has lost its parent or the record on it.
pub(crate) async fn of_lost_parent(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    (parent, recorded): (Option<&Live>, &Recorded),
    seen: &[Arc<Live>],
) -> Result<Option<Recorded>, Error> {
    let orphans = Vec::from_iter(seen.iter().filter(|live| is_orphan(live, set, parent)));
    if orphans.is_empty() {
        return Ok(None);
    }
    let mut recorded = recorded.clone();
    orphans.iter().for_each(|live| recorded.hints.cover(&live.reference));
    searched(cluster, catalog, set, recorded, "labelled objects but no parent").await.map(Some)
}

/// `recorded`, widened by a search. If that cannot see everything, the parent is to stay without hints.
async fn searched(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    mut recorded: Recorded,
    defect: &str,
) -> Result<Recorded, Error> {
    cluster.recorder().warn(format!("the set {} has {defect}, so every kind is searched for its members", set.parent));
    let (hints, gaps) = search(cluster, catalog, set, recorded.hints).await?;
    recorded.hints = hints;
    recorded.gaps.extend(gaps);
    recorded.record.hints = recorded.gaps.is_empty().then(|| recorded.hints.clone());
    Ok(recorded)
}

/// Widens `hints` to all of the set that a scan of every kind finds. Also returns the unread places.
pub(crate) async fn search(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    mut hints: Hints,
) -> Result<(Hints, Vec<String>), Error> {
    // An object that only the parent owns may be a member of another tool's set.
    let counts = |live: &Live| {
        let is_the_parents = set.foreign_owner(live).is_none() && !live.meta.owner_references.is_empty();
        !live.reference.group_kind.is_mirror() && (set.membership(live) != Membership::Copy || is_the_parents)
    };
    let (found, _) = scan::everything(cluster, catalog, &set.id.selector(), &hints.namespaces, &counts).await?;
    found.objects.iter().for_each(|live| hints.cover(&live.reference));
    Ok((hints, found.gaps()))
}

/// The metadata of the members and the unproven objects within `scope`, sorted.
pub(crate) async fn members(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    scope: &Hints,
) -> Result<ListResult, Error> {
    let mut found = list_in(cluster, catalog, &set.id.selector(), scope, &ListOptions::metadata()).await?;
    found.objects.retain(|live| set.membership(live) != Membership::Copy);
    found.sort();
    Ok(found)
}

/// `needed`, and as much of `wide` as cannot be shown, by listing it now, to hold no member.
pub(crate) async fn narrowed(
    cluster: &Cluster,
    catalog: &Catalog,
    set: &Set,
    wide: &Hints,
    needed: &Hints,
) -> Result<Hints, Error> {
    let dropped = wide.without(needed);
    let kept_kinds = if dropped.namespaces.is_empty() { Default::default() } else { &wide.kinds & &needed.kinds };
    let scopes = [
        Hints { kinds: dropped.kinds, namespaces: wide.namespaces.clone() },
        Hints { kinds: kept_kinds, namespaces: dropped.namespaces },
    ];
    let mut hints = needed.clone();
    for scope in &scopes {
        let found = members(cluster, catalog, set, scope).await?;
        found.objects.iter().filter(|live| live.reference != set.parent).for_each(|live| hints.cover(&live.reference));
        found.unread.iter().for_each(|unread| hints.keep(unread, scope));
    }
    Ok(hints)
}
