//! Finds the parents and all that carries a member label, once for all sets.
//!
//! Parents are read before members. A run in between can then only make the hints look too narrow, and to widen them is
//! harmless.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    listing::{ListOptions, list_in},
    parent::Opened,
    scan::{self, Reach},
};
use crate::{
    cluster::{Cluster, Detail, Query},
    object::{Catalog, ListResult, Live, Resource, UnreadCause},
    plan::{
        fsck::{
            clones,
            set_index::{Seen, SetIndex, by_id, ids_of, keep_hinted_names},
            suspects,
        },
        parent::not_found,
    },
    report::{Error, ErrorKind, Suspect},
    spec::{Hints, Record, SetId, StoredHints, keys},
};

/// Indexes the one set that is `named`, or else the sets in `namespace`, where `None` is the whole cluster.
/// `manager` is the field manager of this run.
pub(crate) async fn take(
    cluster: &Cluster,
    catalog: &Catalog,
    named: Option<&Opened>,
    namespace: Option<&str>,
    manager: &str,
) -> Result<SetIndex, Error> {
    let (mut seen, mut crds) = (ListResult::default(), HashMap::new());
    match cluster.list(&Query::new(&Resource::crds(), None, "", Detail::Metadata)).await {
        Ok(all) => {
            crds.extend(all.iter().map(|crd| (crd.meta.name.clone(), crd.label(keys::IS_PARENT_TYPE).is_some())))
        }
        Err(failure) => seen = ListResult::failed(&Resource::crds().group_kind, UnreadCause::Failed(failure)),
    }
    let allowed = catalog.stored().filter(|resource| crds.get(&resource.qualified()) == Some(&true)).cloned();
    let parent_kinds: Vec<_> = allowed.chain([Resource::secrets(), Resource::config_maps()]).collect();
    if let Some(named) = named {
        seen.objects.extend(named.live.clone());
    } else {
        let nowhere = BTreeSet::new();
        let reach = namespace.map_or(Reach::Cluster(&nowhere), Reach::Namespace);
        seen.absorb(scan::parents(cluster, catalog, reach, &parent_kinds).await?);
        // To find no set is no verdict if the usual kind of parent was not seen.
        if let Some(unread) = seen.missed("Secret").filter(|_| seen.objects.is_empty()) {
            return Err(Error::new(ErrorKind::Cluster, format!("{unread}; or name the set to check")));
        }
    }
    seen.sort();
    let parents = std::mem::take(&mut seen.objects);

    let mut ids: HashSet<SetId> = parents.iter().flat_map(|parent| ids_of(parent)).collect();
    ids.extend(named.map(|named| SetId::of(&named.target.object)));
    let mut namespaces: BTreeSet<String> = namespace.into_iter().map(str::to_owned).collect();
    for parent in &parents {
        namespaces.extend(StoredHints::on(parent).hints.namespaces);
    }
    let labels = match named {
        Some(_) => format!("{} in ({})", keys::PART_OF, Vec::from_iter(ids.iter().map(SetId::as_str)).join(",")),
        None => keys::PART_OF.into(),
    };
    let concerns_us = |live: &Live| {
        let id = SetId::from_label(live.label(keys::PART_OF).unwrap_or_default());
        namespace.is_none() || live.reference.namespace.as_deref() == namespace || ids.contains(&id)
    };
    let (members, definitions) = scan::everything(cluster, catalog, &labels, &namespaces, &concerns_us).await?;
    seen.absorb(members);
    keep_hinted_names(&mut seen.objects, &parents);
    seen.sort();
    let labelled = by_id(std::mem::take(&mut seen.objects), &parents, manager);

    if let Some(Opened { target, .. }) = named {
        let has_members = labelled.contains_key(&SetId::of(&target.object));
        if !has_members && !parents.first().is_some_and(|parent| Record::is_on(parent)) {
            return Err(not_found(&target.object));
        }
    }
    let is_parent_lost = named.is_some() && parents.is_empty();
    // An id with no parent, or outside its parent's hints, may belong to a parent in another namespace or of any kind.
    let has_wrong_id = parents.iter().any(|parent| ids_of(parent).collect::<HashSet<_>>().len() > 1);
    let may_be_cloned = parents.iter().any(|parent| clones::has_strayed(parent, &labelled));
    if has_wrong_id || may_be_cloned || labelled.keys().any(|id| !ids.contains(id)) {
        if namespace.is_some() {
            seen.absorb(scan::parents(cluster, catalog, Reach::Cluster(&namespaces), &parent_kinds).await?);
        }
        let others = catalog.stored().filter(|it| it.group_kind.is_built_in() && !it.group_kind.is_built_in_parent());
        let others = others.map(|resource| Query::new(resource, None, keys::ID, Detail::Metadata)).collect();
        seen.absorb(scan::scan(cluster, catalog, others, Reach::Cluster(&namespaces), &|_| true).await?);
    }
    Ok(SetIndex::new(Seen { parents, is_parent_lost, labelled, other_parents: seen, crds, definitions }))
}

/// Looks for objects that the sets of `parents` may have lost. A place that cannot be read only yields none.
pub(crate) async fn suspects(
    cluster: &Cluster,
    catalog: &Catalog,
    parents: &[Arc<Live>],
    manager: &str,
) -> Result<Vec<Suspect>, Error> {
    let mut scope = Hints::default();
    for parent in parents {
        let hints = StoredHints::on(parent).hints;
        scope.kinds.extend(hints.kinds);
        scope.namespaces.extend(hints.namespaces);
    }
    scope.kinds.retain(|kind| catalog.preferred(kind).is_some());
    let mut found = list_in(cluster, catalog, &format!("!{}", keys::PART_OF), &scope, &ListOptions::metadata()).await?;
    found.sort();
    Ok(suspects::among(&found.objects, parents, manager))
}
