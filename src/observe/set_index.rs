//! Finds the parents and all that carries a member label, once for all sets.
//!
//! Parents are read before members. A run in between can then only make the hints look too narrow, and to widen them is
//! harmless.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    listing::{Reading, list_in},
    scan::{self, Reach},
};
use crate::{
    cluster::{Cluster, Detail, Query},
    object::{Catalog, ListResult, Live, Resource, Target, Unread, UnreadCause},
    plan::{
        fsck::{
            clones,
            set_index::{Seen, SetIndex, by_id, ids_of, keep_hinted_names},
            suspects,
        },
        parent::not_found,
    },
    report::{Error, ErrorKind, Suspect},
    spec::{Record, SetId, StoredHints, keys},
};

/// Which sets to look at.
pub(crate) struct Scope<'a> {
    /// The parent of the one set that was named, and what was found there.
    pub named: Option<(&'a Target, Option<Arc<Live>>)>,
    /// `None` is the whole cluster.
    pub home: Option<&'a str>,
}

/// `manager` is the field manager of this run.
pub(crate) async fn take(
    cluster: &Cluster,
    catalog: &Catalog,
    scope: Scope<'_>,
    manager: &str,
) -> Result<SetIndex, Error> {
    let (Scope { named, home }, nowhere) = (scope, BTreeSet::new());
    let (mut seen, mut crds) = (ListResult::default(), HashMap::new());
    match cluster.list(&Query::new(&Resource::crds(), None, "", Detail::Metadata)).await {
        Ok(all) => {
            crds.extend(all.iter().map(|crd| (crd.meta.name.clone(), crd.label(keys::IS_PARENT_TYPE).is_some())))
        }
        Err(failure) => {
            seen.unread.push(Unread::everywhere(&Resource::crds().group_kind, UnreadCause::Failed(failure)))
        }
    }
    let allowed = catalog.stored().filter(|resource| crds.get(&resource.qualified()) == Some(&true)).cloned();
    let parent_kinds: Vec<_> = allowed.chain([Resource::secrets(), Resource::config_maps()]).collect();
    if let Some((_, live)) = &named {
        seen.objects.extend(live.clone());
    } else {
        let reach = home.map_or(Reach::Cluster(&nowhere), Reach::Namespace);
        seen.absorb(scan::parents(cluster, catalog, reach, &parent_kinds).await?);
        // To find no set is no verdict if the usual kind of parent was not seen.
        if let Some(unread) = seen.missed("Secret").filter(|_| seen.objects.is_empty()) {
            return Err(Error::new(ErrorKind::Cluster, format!("{unread}; or name the set to check")));
        }
    }
    seen.sort();
    let parents = std::mem::take(&mut seen.objects);

    let mut ids: HashSet<SetId> = parents.iter().flat_map(|parent| ids_of(parent)).collect();
    ids.extend(named.iter().map(|(target, _)| SetId::of(&target.object)));
    let mut namespaces: BTreeSet<String> = home.into_iter().map(str::to_owned).collect();
    for parent in &parents {
        namespaces.extend(StoredHints::read(&parent.reference, &parent.meta).hints.namespaces);
    }
    let labels = match named {
        Some(_) => format!("{} in ({})", keys::PART_OF, Vec::from_iter(ids.iter().map(SetId::as_str)).join(",")),
        None => keys::PART_OF.into(),
    };
    let concerns_us = |live: &Live| {
        let id = SetId::from_label(live.label(keys::PART_OF).unwrap_or_default());
        home.is_none() || live.reference.namespace.as_deref() == home || ids.contains(&id)
    };
    let (members, definitions) = scan::everything(cluster, catalog, &labels, &namespaces, &concerns_us).await?;
    seen.absorb(members);
    keep_hinted_names(&mut seen.objects, &parents);
    seen.sort();
    let labelled = by_id(std::mem::take(&mut seen.objects), &parents, manager);

    let mut lost = None;
    if let Some((target, _)) = named {
        let has_members = labelled.contains_key(&SetId::of(&target.object));
        match parents.first() {
            Some(parent) if has_members || Record::is_on(parent) => {}
            None if has_members => lost = Some(target.clone()),
            _ => return Err(not_found(&target.object)),
        }
    }
    // An id that is not explained, or is far from home, may belong to a parent in another namespace, or of any kind.
    let has_wrong_id = parents.iter().any(|parent| ids_of(parent).collect::<HashSet<_>>().len() > 1);
    let may_be_cloned = parents.iter().any(|parent| clones::has_strayed(parent, &labelled));
    if has_wrong_id || may_be_cloned || labelled.keys().any(|id| !ids.contains(id)) {
        if home.is_some() {
            seen.absorb(scan::parents(cluster, catalog, Reach::Cluster(&namespaces), &parent_kinds).await?);
        }
        let others = catalog.stored().filter(|resource| {
            resource.group_kind.is_built_in() && !matches!(resource.group_kind.parts(), ("", "Secret" | "ConfigMap"))
        });
        let others = others.map(|resource| Query::new(resource, None, keys::ID, Detail::Metadata)).collect();
        seen.absorb(scan::scan(cluster, catalog, others, Reach::Cluster(&namespaces), &|_| true).await?);
    }
    Ok(SetIndex::new(Seen { parents, lost, labelled, other_parents: seen, crds, definitions }))
}

/// Looks for objects that the sets of `parents` may have lost. A place that cannot be read only yields none.
pub(crate) async fn suspects(
    cluster: &Cluster,
    catalog: &Catalog,
    parents: &[Arc<Live>],
    manager: &str,
) -> Result<Vec<Suspect>, Error> {
    let mut scope = suspects::scope(parents);
    scope.kinds.retain(|kind| catalog.preferred(kind).is_some());
    let mut found = list_in(cluster, catalog, &format!("!{}", keys::PART_OF), &scope, &Reading::metadata()).await?;
    found.sort();
    Ok(suspects::among(&found.objects, parents, manager))
}
