//! Looks at all that a plan needs: the members, and whatever already has the name of an object of the input.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Run,
    blind::{Blind, Cause},
    survey::Reading,
};
use crate::{
    Error,
    cluster::{Class, Detail, Failure, Query, Target},
    object::{Catalog, ObjectRef, Resource, is_namespace_name},
    plan::{Desired, Exclusion, Observed, Prepared, Set},
    spec::{Hints, keys},
};

/// How many objects of a list cost the server about as much as one more request.
const ITEMS_PER_REQUEST: usize = 20;

const RBAC: &str = "rbac.authorization.k8s.io";

impl Run {
    /// `recorded` is where the parent says that members may be. Returns too what could not be seen of that.
    pub(super) async fn observe(
        &self,
        catalog: &Catalog,
        set: &Set,
        recorded: &Hints,
        prepared: &Prepared,
        stale_detail: Detail,
    ) -> Result<(Observed, Vec<Blind>), Error> {
        let (mut scope, mut reading) = (recorded.clone(), Reading::all(stale_detail));
        let is_readable = |desired: &&Arc<Desired>| {
            let ObjectRef { group_kind, namespace, .. } = &desired.reference;
            (desired.resource.is_some() || catalog.preferred(group_kind).is_some())
                && namespace.as_deref().is_none_or(is_namespace_name)
        };
        let readable: Vec<_> = prepared.objects.iter().filter(is_readable).collect();
        for desired in readable.iter().filter(|desired| !desired.is_parent) {
            scope.cover(&desired.reference);
            if !reading.versions.contains_key(&desired.reference.group_kind) {
                reading.versions.insert(desired.reference.group_kind.clone(), desired.version().into());
            }
        }
        let found = self.read_scope(catalog, &set.id.selector(), &scope, &reading).await?;

        let mut observed = Observed::default();
        let named: HashSet<&ObjectRef> = readable.iter().map(|desired| &desired.reference).collect();
        let members = found.objects.iter().filter(|live| named.contains(&live.reference));
        observed.existing = members.map(|live| (live.reference.clone(), live.clone())).collect();

        let mut unsettled: BTreeMap<_, Vec<Target>> = BTreeMap::new();
        let mut to_get = Vec::new();
        for desired in &readable {
            let (object, kind) = (&desired.reference, &desired.reference.group_kind);
            let served = catalog
                .version(kind, desired.version())
                .filter(|_| desired.is_parent || found.resources.contains_key(kind));
            let resource: Option<&Arc<Resource>> = served.or(found.resources.get(kind));
            let blind = found.blind.iter().find(|blind| matches!(blind.cause, Cause::Failed(_)) && blind.hides(object));
            match (blind, resource, observed.existing.get(object)) {
                (_, Some(resource), _) if desired.is_parent => to_get.push(Target::new(resource, object)),
                (Some(blind), ..) => drop(observed.unreadable.insert(object.clone(), blind.to_string())),
                (None, Some(resource), Some(live)) if live.resource.version != resource.version => {
                    to_get.push(Target::new(resource, object))
                }
                (None, Some(resource), None) => {
                    unsettled.entry((kind, &object.namespace)).or_default().push(Target::new(resource, object))
                }
                _ => {}
            }
        }
        let groups: Vec<Vec<Target>> = unsettled.into_values().collect();
        to_get.extend(self.each(groups.len(), |index| self.may_exist(&groups[index], set)).await.into_iter().flatten());
        let results = self.each(to_get.len(), |index| self.cluster.get(&to_get[index], Class::Read)).await;
        for (target, result) in to_get.into_iter().zip(results) {
            match result {
                Ok(Some(live)) => drop(observed.existing.insert(target.object, live)),
                Ok(None) => drop(observed.existing.remove(&target.object)),
                Err(failure @ Failure::Stopped) => return Err(failure.while_trying_to("read")),
                Err(failure) => drop(observed.unreadable.insert(target.object, failure.explain())),
            }
        }
        refuse_unlistable_hints(&readable, recorded, &found.blind, &mut observed.unreadable);
        observed.labelled = found.objects;
        Ok((observed, found.blind.into_iter().filter(|blind| blind.is_within(recorded)).collect()))
    }

    /// Which of `targets`, all of one kind and namespace and none a member, are worth a request of their own.
    ///
    /// One list of the names outside the set settles many at once, but is cut short where the namespace is so crowded
    /// that asking for each is cheaper.
    async fn may_exist(&self, targets: &[Target], set: &Set) -> Vec<Target> {
        let [first, _, _, ..] = targets else { return targets.to_vec() };
        let outsiders = format!("{}!={}", keys::PART_OF, set.id);
        let query = Query::new(&first.resource, first.object.namespace.as_deref(), &outsiders, Detail::Metadata);
        let names: HashSet<&str> = targets.iter().map(|target| target.object.name.as_str()).collect();
        match self
            .cluster
            .list_some(&query, targets.len() * ITEMS_PER_REQUEST, |live| names.contains(&*live.meta.name))
            .await
        {
            Ok(listing) if listing.complete => {
                let existing: HashSet<&str> = listing.objects.iter().map(|live| live.meta.name.as_str()).collect();
                targets.iter().filter(|target| existing.contains(&*target.object.name)).cloned().collect()
            }
            _ => targets.to_vec(),
        }
    }
}

/// Hints name every kind in every namespace. Marks as `unreadable` the objects that would widen them to a pair which
/// this user may not list, since every later run would fail on it. A RoleBinding there goes ahead, with the Roles,
/// because it may be what grants that right.
fn refuse_unlistable_hints(
    objects: &[&Arc<Desired>],
    recorded: &Hints,
    blind: &[Blind],
    unreadable: &mut HashMap<ObjectRef, String>,
) {
    let hinted = objects
        .iter()
        .filter(|desired| !desired.is_parent && !matches!(desired.exclusion, Some(Exclusion::Unselected)));
    let mut hinted: Vec<&ObjectRef> = hinted.map(|desired| &desired.reference).collect();
    for blind in blind.iter().filter(|blind| blind.is_forbidden() && !blind.is_within(recorded)) {
        hinted.retain(|object| !unreadable.contains_key(object));
        let mut wide = recorded.clone();
        hinted.iter().for_each(|object| wide.cover(object));
        let new_namespace = blind.namespace().filter(|namespace| !recorded.namespaces.contains(*namespace));
        let may_grant = hinted.iter().any(|object| {
            object.group_kind.parts() == (RBAC, "RoleBinding") && object.namespace.as_deref() == new_namespace
        });
        let widens = |object: &&&ObjectRef| match new_namespace {
            Some(_) if may_grant && object.group_kind.group == RBAC => false,
            Some(_) => object.namespace.as_deref() == new_namespace,
            None => object.group_kind == blind.kind,
        };
        for &object in hinted.iter().filter(widens).filter(|_| blind.is_within(&wide)) {
            let why = format!("a set must list each of its kinds in each of its namespaces, and this run {blind}");
            unreadable.insert(object.clone(), why);
        }
    }
}
