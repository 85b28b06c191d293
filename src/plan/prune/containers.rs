//! The guards on a Namespace and a CRD, whose deletion takes other objects with it.

use std::collections::HashSet;

use super::guards::Reason;
use crate::{
    object::{Live, ObjectRef, Resource, Survey},
    plan::{Set, membership::is_made_for_a_service},
    report::listed,
};

fn guard_name(container: &ObjectRef) -> &'static str {
    if container.group_kind.is_namespace() { "namespace" } else { "crd" }
}

/// The Namespace and the CRD that an object would be deleted with.
pub(crate) fn of(object: &ObjectRef, resource: Option<&Resource>) -> impl Iterator<Item = ObjectRef> {
    let crd = resource.map(|resource| ObjectRef::new(Resource::crds().group_kind.clone(), None, resource.qualified()));
    object.namespace.as_deref().map(ObjectRef::of_namespace).into_iter().chain(crd)
}

/// The refusal that nothing overrides.
pub(super) fn holds_what_stays(container: &ObjectRef, inside: &ObjectRef, set: &Set) -> Reason {
    let why = if *inside == set.parent {
        format!("it holds the set's parent, {}; put it back in the input, or release it", inside.short())
    } else {
        format!("it holds {}, which stays; put it back in the input, or release it", inside.short())
    };
    Reason::new(guard_name(container), why)
}

/// Why `container` may not go, given what it `holds` right now. `going` has the uids that this run deletes.
pub(in crate::plan) fn judge<'a>(
    container: &ObjectRef,
    holds: Option<&'a Survey>,
    mut going: HashSet<&'a str>,
    set: &Set,
) -> Option<Reason> {
    let contents = holds.map_or(&[][..], |holds| &holds.objects);
    let unseen = holds.map_or_else(|| vec!["its contents (they were not listed)".into()], Survey::gaps);
    going.extend(contents.iter().filter(|live| live.is_terminating()).map(|live| live.meta.uid.as_str()));
    // What only departing objects own is collected after them.
    while let Some(child) = contents.iter().find(|live| {
        let owners = &live.meta.owner_references;
        container.group_kind.is_crd()
            && !going.contains(&*live.meta.uid)
            && !owners.is_empty()
            && owners.iter().all(|owner| going.contains(&*owner.uid))
    }) {
        going.insert(&child.meta.uid);
    }
    let staying = || contents.iter().filter(|live| !going.contains(&*live.meta.uid));
    if let Some(member) = staying().find(|live| set.has_member(live)) {
        return Some(holds_what_stays(container, &member.reference, set));
    }
    let foreign = staying().filter(|live| container.group_kind.is_crd() || !comes_with_a_namespace(live));
    let foreign: Vec<_> = foreign.map(|live| &live.reference).collect();
    let why = if !foreign.is_empty() && container.group_kind.is_crd() {
        format!("it has instances outside this prune: {}", listed(foreign))
    } else if !foreign.is_empty() {
        format!("it holds objects that are not the set's: {}", listed(foreign.iter().map(|object| object.short())))
    } else if !unseen.is_empty() {
        format!("it may hold objects that cannot be seen: {}", listed(unseen))
    } else {
        return None;
    };
    Some(Reason::new(guard_name(container), format!("{why}; release it, or delete all of it with `deletion.force`")))
}

/// What Kubernetes puts in a namespace by itself, and what belongs to another object.
fn comes_with_a_namespace(live: &Live) -> bool {
    let name = live.reference.name.as_str();
    !live.meta.owner_references.is_empty()
        || is_made_for_a_service(live)
        || match live.reference.group_kind.parts() {
            ("", "Event") | ("coordination.k8s.io", "Lease") => true,
            ("", "ServiceAccount") => name == "default",
            ("", "ConfigMap") => name == "kube-root-ca.crt",
            ("", "Secret") => {
                name.starts_with("default-token-")
                    && live.annotation("kubernetes.io/service-account.name") == Some("default")
            }
            _ => false,
        }
}
