//! The guards on a Namespace and a CRD, whose deletion takes other objects with it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    model::{ChangeSet, Hint, Intent, ParentAction, Reason, Set, Stale, Verdict, set::is_made_for_a_service},
    object::{ListResult, Live, ObjectRef, Resource, items, listed, text},
    options::Guard,
    spec::is_chunk,
};

fn guard_of(container: &ObjectRef) -> Guard {
    if container.group_kind.is_namespace() { Guard::Namespace } else { Guard::Crd }
}

/// The Namespace and the CRD that an object would be deleted with.
pub(crate) fn of(object: &ObjectRef, resource: Option<&Resource>) -> impl Iterator<Item = ObjectRef> {
    let crd = resource.map(|resource| ObjectRef::new(Resource::crds().group_kind.clone(), None, resource.qualified()));
    object.namespace.as_deref().into_iter().flat_map(ObjectRef::of_namespace).chain(crd)
}

/// The refusal that nothing overrides.
pub(super) fn holds_what_stays(container: &ObjectRef, inside: &ObjectRef, set: &Set) -> Reason {
    let why = if *inside == set.parent {
        format!("it holds the set's parent, {}; put it back in the input, or release it", inside.short())
    } else {
        format!("it holds {}, which stays; put it back in the input, or release it", inside.short())
    };
    Reason::new(guard_of(container), why)
}

/// Whether `stale` is a Namespace or a CRD whose deletion depends on what it holds.
pub(crate) fn is_inspected(stale: &Stale, intent: &Intent) -> bool {
    stale.is_deleted() && is_guarded(&stale.live, intent)
}

/// Whether `live` is a Namespace or a CRD that may not take other objects along.
pub(crate) fn is_guarded(live: &Live, intent: &Intent) -> bool {
    live.reference.group_kind.is_container() && !intent.options.lifts(guard_of(&live.reference), live)
}

/// The names of the APIServices that go. That their API is silent hides nothing.
pub(crate) fn retired_apis(stale: &[Stale]) -> Vec<String> {
    let retired =
        stale.iter().filter(|stale| stale.verdict.is_going() && stale.live.reference.group_kind.is_api_service());
    retired.map(|stale| stale.live.meta.name.clone()).collect()
}

/// Refuses the deletion of those `containers`, given by their place in `stale`, that hold more than goes.
/// `contents` has what each holds, by its uid.
pub(in crate::plan) fn refuse(
    stale: &mut [Stale],
    containers: &[usize],
    contents: &HashMap<String, ListResult>,
    changes: &ChangeSet,
) {
    let intent = &changes.intent;
    let going = stale.iter().filter(|stale| stale.verdict.is_going()).map(|stale| stale.live.meta.uid.as_str());
    let going = going
        .chain(intent.set.parent_uid.as_deref().filter(|_| matches!(changes.parent, ParentAction::Delete)))
        .collect();
    let is_stateful = |stale: &&Stale| stale.live.reference.group_kind.is_stateful_set();
    let stateful: Vec<&Live> = stale.iter().filter(is_stateful).map(|stale| &*stale.live).collect();
    let refusal = |index: usize| {
        let container = &stale[index].live;
        Some((index, judge(&container.reference, contents.get(&container.meta.uid), &going, &stateful, intent)?))
    };
    let refusals: Vec<_> =
        containers.iter().copied().filter(|&index| stale[index].is_deleted()).filter_map(refusal).collect();
    for (index, reason) in refusals {
        stale[index].verdict = Verdict::Refuse(reason);
    }
}

/// Takes out of `contents` what goes, or is collected after what goes, by way of any of the containers.
pub(super) fn drop_collected(contents: &mut HashMap<String, ListResult>, stale: &[Stale]) {
    let all: Vec<Arc<Live>> = contents.values().flat_map(|held| &held.objects).cloned().collect();
    let going =
        stale.iter().filter(|stale| stale.verdict.is_going()).map(|stale| stale.live.meta.uid.as_str()).collect();
    let staying: HashSet<&str> = staying(&all, &going).into_iter().map(|live| live.meta.uid.as_str()).collect();
    for held in contents.values_mut() {
        held.objects.retain(|live| staying.contains(live.meta.uid.as_str()));
    }
}

/// The StatefulSet, if it is one of `stateful`, from whose template `claim` was made.
fn keeps_data_of<'a>(claim: &ObjectRef, stateful: &[&'a Live]) -> Option<&'a ObjectRef> {
    let (stem, _) =
        claim.name.rsplit_once('-').filter(|_| claim.group_kind.parts() == ("", "PersistentVolumeClaim"))?;
    let made_it = |set: &&&Live| {
        let is_it =
            |template: &serde_json::Value| format!("{}-{}", text(template, "/metadata/name"), set.meta.name) == stem;
        set.reference.namespace == claim.namespace
            && items(&set.value(), "/spec/volumeClaimTemplates").iter().any(is_it)
    };
    stateful.iter().find(made_it).map(|set| &set.reference)
}

/// Those of `contents` that neither go nor are collected after what goes.
fn staying<'a>(contents: &'a [Arc<Live>], going: &HashSet<&str>) -> Vec<&'a Arc<Live>> {
    let mut gone: HashSet<&str> = HashSet::new();
    let mut owned: HashMap<&str, Vec<&Arc<Live>>> = HashMap::new();
    for live in contents {
        live.meta.owner_references.iter().for_each(|owner| owned.entry(&owner.uid).or_default().push(live));
    }
    let mut pending: Vec<&Arc<Live>> = contents.iter().collect();
    while let Some(live) = pending.pop() {
        let (uid, owners) = (live.meta.uid.as_str(), &live.meta.owner_references);
        let goes = |uid: &str| going.contains(uid) || gone.contains(uid);
        let is_collected = !owners.is_empty() && owners.iter().all(|owner| goes(&owner.uid));
        if (goes(uid) || live.is_terminating() || is_collected) && gone.insert(uid) {
            pending.extend(owned.remove(uid).into_iter().flatten());
        }
    }
    contents.iter().filter(|live| !gone.contains(&*live.meta.uid)).collect()
}

/// Why `container` may not go, given what it `holds` right now. `going` has the uids that this run deletes, and
/// `stateful` the StatefulSets among the stale members.
pub(in crate::plan) fn judge(
    container: &ObjectRef,
    holds: Option<&ListResult>,
    going: &HashSet<&str>,
    stateful: &[&Live],
    intent: &Intent,
) -> Option<Reason> {
    let set = &intent.set;
    let contents = holds.map_or(&[][..], |holds| &holds.objects);
    let unseen = holds.map_or_else(|| vec!["its contents (they were not listed)".into()], ListResult::gaps);
    let mut members = contents.iter().filter(|live| set.has_member(live) && !live.is_terminating());
    if let Some(member) = members.find(|live| !going.contains(&*live.meta.uid)) {
        return Some(holds_what_stays(container, &member.reference, set));
    }
    let inside = HashSet::from_iter(contents.iter().map(|live| live.meta.uid.as_str()));
    let foreign = staying(contents, going)
        .into_iter()
        .filter(|live| container.group_kind.is_crd() || !goes_anyway(live, &inside, going));
    let (data, foreign): (Vec<_>, Vec<_>) =
        foreign.map(|live| &live.reference).partition(|object| keeps_data_of(object, stateful).is_some());
    let why = if !foreign.is_empty() && container.group_kind.is_crd() {
        format!("it has instances outside this prune: {}", listed(foreign))
    } else if !foreign.is_empty() {
        format!("it holds objects that are not the set's: {}", listed(foreign.iter().map(|object| object.short())))
    } else if !data.is_empty() {
        let claims = data
            .iter()
            .filter_map(|claim| Some(format!("{} of {}", claim.short(), keeps_data_of(claim, stateful)?.short())));
        format!("it holds data of the set, which would be lost: {}", listed(claims))
    } else if !unseen.is_empty() {
        format!("it may hold objects that cannot be seen: {}", listed(unseen))
    } else {
        return None;
    };
    Some(Reason::new(
        guard_of(container),
        format!("{why}; release it, or delete all of it with {}", intent.names.of(Hint::Force)),
    ))
}

/// Whether `live` is no loss if its Namespace goes. An owned object is none if its owners go too. The owners `inside`
/// that Namespace are judged by themselves.
fn goes_anyway(live: &Live, inside: &HashSet<&str>, going: &HashSet<&str>) -> bool {
    let owners = &live.meta.owner_references;
    let goes = |uid: &str| going.contains(uid) || inside.contains(uid);
    comes_with_a_namespace(live)
        || is_chunk(live)
        || (!owners.is_empty() && owners.iter().all(|owner| goes(&owner.uid)))
}

/// What Kubernetes, OpenShift and Istio put in a namespace by themselves.
pub(crate) fn comes_with_a_namespace(live: &Live) -> bool {
    let name = live.reference.name.as_str();
    is_made_for_a_service(live)
        || live.reference.group_kind.is_mirror()
        || match live.reference.group_kind.parts() {
            ("", "Event") | ("coordination.k8s.io", "Lease") => true,
            ("", "ServiceAccount") => {
                let is_openshifts = live.mentions("openshift.io/internal-registry-pull-secret-ref");
                name == "default" || (is_openshifts && matches!(name, "builder" | "deployer"))
            }
            ("", "ConfigMap") => {
                matches!(name, "kube-root-ca.crt" | "istio-ca-root-cert" | "istio-ca-crl" | "openshift-service-ca.crt")
            }
            ("rbac.authorization.k8s.io", "RoleBinding") => {
                matches!(name, "system:deployers" | "system:image-builders" | "system:image-pullers")
            }
            ("", "Secret") => {
                name.starts_with("default-token-")
                    && live.annotation("kubernetes.io/service-account.name") == Some("default")
            }
            _ => false,
        }
}
