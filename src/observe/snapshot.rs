//! Looks at all that a plan needs: the members, whatever has the name of an object of the input, and the answers to
//! the planner's questions.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    contents::contents,
    dry_run::dry_run_all,
    hints,
    listing::{Reading, list_in},
    owner_graph,
    scan::{self, Reach},
    schemas,
    users::users,
};
use crate::{
    cluster::{Class, Cluster, Detail, Prefetch, Query},
    object::{Catalog, GroupKind, ListResult, Live, Lookup, ObjectRef, Resource, Snapshot, Target, is_namespace_name},
    plan::{Desired, Plan, Planner, Question, Rules, Set, apply::scaling, prune},
    report::Error,
    spec::{Hints, Tooling, keys},
};

/// How many objects of a list cost the server about as much as one more request.
const ITEMS_PER_REQUEST: usize = 20;

/// Observes the set of `parent` until the planner has nothing more to ask, and returns what that decides.
pub(crate) async fn plan(
    cluster: &Cluster,
    catalog: &Catalog,
    parent: Option<Arc<Live>>,
    rules: Rules,
    tooling: &Tooling,
    prefetch: Prefetch,
) -> Result<Plan, Error> {
    let prefetch = prefetch.after(parent.as_deref());
    let recorded = hints::recorded(cluster, catalog, &rules.set, parent.as_ref(), tooling).await?;
    let mut snapshot = Snapshot { parent, ..take(cluster, catalog, &recorded.hints, &rules, prefetch).await? };
    if rules.options.create_namespace && snapshot.parent.is_none() {
        let home = Target::named(Resource::namespaces(), None, &rules.namespace);
        snapshot.home = Some(cluster.get(&home, Class::Read).await.into());
    }
    for hook in &rules.prepared.hooks {
        if let Some(resource) = catalog.version(&hook.reference.group_kind, hook.version()) {
            let read = cluster.get(&Target::new(resource, &hook.reference), Class::Read).await;
            snapshot.hooks.insert(hook.reference.clone(), read.into());
        }
    }
    let mut planner = Planner::new(rules, recorded, &snapshot);
    while let Some(question) = planner.question(&snapshot) {
        match question {
            Question::Schemas(kinds) => {
                snapshot.schemas = Some(schemas::fetch(cluster, &kinds, &planner.rules.prepared).await)
            }
            Question::Autoscalers(namespaces) => {
                let kinds = scaling::KINDS.into_iter().map(|(group, kind)| GroupKind::new(group, kind));
                let kinds = kinds.filter(|kind| catalog.preferred(kind).is_some()).collect();
                snapshot.autoscalers =
                    Some(list_in(cluster, catalog, "", &Hints { kinds, namespaces }, &Reading::whole()).await?);
            }
            Question::Contents(containers, retired) => {
                snapshot.contents = Some(contents(cluster, &containers, &retired).await)
            }
            Question::Users(config) => snapshot.users = Some(users(cluster, catalog, &config).await),
            Question::Claims(places) => snapshot.claims = Some(owner_graph::of_claims(cluster, catalog, &places).await),
            Question::OwnerGraph(ours) => snapshot.owner_graph = Some(owner_graph::trace(cluster, catalog, ours).await),
            Question::OtherParents(namespaces) => {
                let parents = scan::parents(cluster, catalog, Reach::Cluster(&namespaces), &[]).await?;
                snapshot.other_parents = Some(parents.objects);
            }
            Question::DryRuns(patches) => {
                snapshot.dry_runs.extend(dry_run_all(cluster, &patches, &planner.rules).await)
            }
            Question::Trials(patches) => snapshot.trials = Some(dry_run_all(cluster, &patches, &planner.rules).await),
        }
        cluster.check_stopped()?;
    }
    planner.finish(snapshot)
}

/// `recorded` is where the parent says that members may be.
async fn take(
    cluster: &Cluster,
    catalog: &Catalog,
    recorded: &Hints,
    rules: &Rules,
    prefetch: Prefetch,
) -> Result<Snapshot, Error> {
    let needs_all = rules.diffs || rules.reviewed.is_some() || rules.undo.is_some() || rules.options.skip_if.is_some();
    let mut reading =
        if needs_all { Reading::whole() } else { Reading { is_whole: prune::reads_content, ..Reading::metadata() } };
    reading.prefetch = Some(Arc::new(prefetch));
    let mut scope = recorded.clone();
    let can_exist = |desired: &&Arc<Desired>| {
        let ObjectRef { group_kind, namespace, .. } = &desired.reference;
        (desired.resource.is_some() || catalog.preferred(group_kind).is_some())
            && namespace.as_deref().is_none_or(is_namespace_name)
    };
    let possible: Vec<_> = rules.prepared.objects.iter().filter(can_exist).collect();
    for desired in possible.iter().filter(|desired| !desired.is_parent) {
        scope.cover(&desired.reference);
        if !reading.versions.contains_key(&desired.reference.group_kind) {
            reading.versions.insert(desired.reference.group_kind.clone(), desired.version().into());
        }
    }
    let found = list_in(cluster, catalog, &rules.set.id.selector(), &scope, &reading).await?;

    // An object whose kind is not served counts as absent. Its apply holds the server to that.
    let all = rules.prepared.objects.iter().map(|desired| (desired.reference.clone(), Lookup::Absent));
    let mut named: HashMap<ObjectRef, Lookup> = all.collect();
    for live in &found.objects {
        if let Some(lookup) = named.get_mut(&live.reference) {
            *lookup = Lookup::Present(live.clone());
        }
    }
    let (mut to_get, unsettled) = sort_out(&possible, catalog, &found, &mut named);
    let suspects = cluster.each(unsettled.len(), |index| may_exist(cluster, &unsettled[index], &rules.set)).await;
    to_get.extend(suspects.into_iter().flatten());
    let reads = cluster.each(to_get.len(), |index| cluster.get(&to_get[index], Class::Read)).await;
    named.extend(to_get.into_iter().zip(reads).map(|(target, read)| (target.object, read.into())));
    cluster.check_stopped().map(|()| Snapshot {
        labelled: found.objects,
        unread: found.unread,
        named,
        ..Snapshot::default()
    })
}

/// The objects to get one by one, and by kind and namespace those that are no members and may exist all the same.
fn sort_out(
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
            // It will be left alone, and what it needs with it.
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
