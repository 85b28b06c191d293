//! Takes a snapshot: the members, and whatever has the name of an object of the input.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::listing::{ListOptions, list_in};
use crate::{
    cluster::{Class, Cluster, Detail, Prefetch, Query},
    model::{Desired, Intent, Set, Snapshot},
    object::{Catalog, ListResult, Live, Lookup, ObjectRef, Resource, Target, is_namespace_name},
    plan::prune::backends,
    report::Error,
    spec::{Hints, Recorded, keys},
};

/// How many objects of a list cost the server about as much as one more request.
const ITEMS_PER_REQUEST: usize = 20;

/// Observes the set of `intent`, whose parent is `parent`. Stale members are read with `detail`, or whole if a guard
/// needs that.
pub(crate) async fn take(
    cluster: &Cluster,
    catalog: &Catalog,
    (parent, recorded): (Option<Arc<Live>>, Recorded),
    intent: &Intent,
    detail: Detail,
    prefetch: Prefetch,
) -> Result<Snapshot, Error> {
    let mut options = ListOptions { prefetch: Some(Arc::new(prefetch)), ..ListOptions::whole() };
    if detail == Detail::Metadata && intent.options.skip_if.is_none() {
        // A stale Secret's values are masked too.
        options.is_whole = |kind| kind.is_secret() || backends::reads_content(kind);
    }
    let (found, mut named) = members(cluster, catalog, &recorded.hints, intent, options).await?;
    for hook in &intent.input.hooks {
        let read = match catalog.version(&hook.reference.group_kind, hook.version()) {
            Some(resource) => cluster.get(&Target::new(resource, &hook.reference), Class::Read).await,
            None => Ok(None),
        };
        named.insert(hook.reference.clone(), read.into());
    }
    let namespace = Target::named(Resource::namespaces(), None, &intent.namespace);
    let may_create_namespace = intent.options.create_namespace && parent.is_none();
    let lacks_namespace = may_create_namespace && matches!(cluster.get(&namespace, Class::Read).await, Ok(None));
    Ok(Snapshot { named, lacks_namespace, ..Snapshot::new(parent, recorded, found) })
}

/// Lists what has the label, and looks up what the input names. `recorded` is where the parent says that members may be.
async fn members(
    cluster: &Cluster,
    catalog: &Catalog,
    recorded: &Hints,
    intent: &Intent,
    mut options: ListOptions,
) -> Result<(ListResult, HashMap<ObjectRef, Lookup>), Error> {
    let mut scope = recorded.clone();
    let can_exist = |desired: &&Arc<Desired>| {
        let ObjectRef { group_kind, namespace, .. } = &desired.reference;
        (desired.resource.is_some() || catalog.preferred(group_kind).is_some())
            && namespace.as_deref().is_none_or(is_namespace_name)
    };
    let possible: Vec<_> = intent.input.objects.iter().filter(can_exist).collect();
    for desired in possible.iter().filter(|desired| !desired.is_parent) {
        scope.cover(&desired.reference);
        if !options.versions.contains_key(&desired.reference.group_kind) {
            options.versions.insert(desired.reference.group_kind.clone(), desired.version().into());
        }
    }
    let prefetched = options.prefetch.as_ref().and_then(|prefetch| prefetch.labels.clone());
    let labels = prefetched.unwrap_or_else(|| intent.set.id.selector());
    let mut found = list_in(cluster, catalog, &labels, &scope, &options).await?;
    found.objects.retain(|live| intent.set.labels(live));

    // An object whose kind is not served counts as absent. Its apply holds the server to that.
    let all = intent.input.objects.iter().map(|desired| (desired.reference.clone(), Lookup::Absent));
    let mut named: HashMap<ObjectRef, Lookup> = all.collect();
    for live in &found.objects {
        if let Some(lookup) = named.get_mut(&live.reference) {
            *lookup = Lookup::Present(live.clone());
        }
    }
    let (mut to_get, unsettled) = plan_lookups(&possible, catalog, &found, &mut named);
    let suspects = cluster.each(unsettled.len(), |index| may_exist(cluster, &unsettled[index], &intent.set)).await;
    to_get.extend(suspects.into_iter().flatten());
    let reads = cluster.each(to_get.len(), |index| cluster.get(&to_get[index], Class::Read)).await;
    named.extend(to_get.into_iter().zip(reads).map(|(target, read)| (target.object, read.into())));
    cluster.check_stopped().map(|()| (found, named))
}

/// The objects to get one by one, and by kind and namespace those that are no members and may exist all the same.
fn plan_lookups(
    objects: &[&Arc<Desired>],
    catalog: &Catalog,
    found: &ListResult,
    named: &mut HashMap<ObjectRef, Lookup>,
) -> (Vec<Target>, Vec<Vec<Target>>) {
    let (mut to_get, mut unsettled) = (Vec::new(), BTreeMap::<_, Vec<Target>>::new());
    for desired in objects {
        let (object, kind) = (&desired.reference, &desired.reference.group_kind);
        let listed_by = found.resources.get(kind);
        let served = catalog.version(kind, desired.version()).filter(|_| desired.is_parent || listed_by.is_some());
        let (Some(resource), Some(lookup)) = (served.or(listed_by), named.get_mut(object)) else { continue };
        // A CRD of the input gives the kind another scope, so this name can be nothing's yet.
        if resource.namespaced != object.namespace.is_some() {
            continue;
        }
        let failure = found.unread.iter().filter(|unread| unread.hides(object)).find_map(|unread| unread.failure());
        match (failure, lookup.seen()) {
            _ if desired.is_parent => to_get.push(Target::new(resource, object)),
            // A skipped object is left alone, and so is what it needs.
            (Some(_), _) if desired.exclusion.is_some() => to_get.push(Target::new(resource, object)),
            (Some(failure), _) => *lookup = Err(failure.clone()).into(),
            (None, Some(live)) if live.resource.version != resource.version => {
                to_get.push(Target::new(resource, object))
            }
            (None, Some(_)) => {}
            (None, None) => unsettled.entry((kind, &object.namespace)).or_default().push(Target::new(resource, object)),
        }
    }
    (to_get, unsettled.into_values().collect())
}

/// Which of `targets`, all of one kind and namespace and none a member, are worth a request of their own.
///
/// One list of the names outside the set settles many at once, but is cut short where the namespace is so crowded
/// that asking for each is cheaper.
async fn may_exist(cluster: &Cluster, targets: &[Target], set: &Set) -> Vec<Target> {
    let [first, _, _, ..] = targets else { return targets.to_vec() };
    let outsiders = format!("{}!={}", keys::PART_OF, set.id);
    let query = Query::new(&first.resource, first.object.namespace.as_deref(), &outsiders, Detail::Metadata);
    let names: HashSet<&str> = targets.iter().map(|target| target.object.name.as_str()).collect();
    match cluster.list_some(&query, targets.len() * ITEMS_PER_REQUEST, |live| names.contains(&*live.meta.name)).await {
        Ok(listing) if listing.complete => {
            let existing: HashSet<&str> = listing.objects.iter().map(|live| live.meta.name.as_str()).collect();
            targets.iter().filter(|target| existing.contains(&*target.object.name)).cloned().collect()
        }
        _ => targets.to_vec(),
    }
}
