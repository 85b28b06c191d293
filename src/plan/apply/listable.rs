//! Keeps out of a set what its later runs could not list.

use std::collections::HashMap;

use crate::{
    model::{Exclusion, PreparedInput, Snapshot, WriteFailure},
    object::{Lookup, ObjectRef},
};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The objects of the input that must not become members, each with why.
///
/// Those whose kind could not be listed are among them. And hints name every kind in every namespace, so are those
/// that would widen them to a pair which this user may not list, since every later run would fail on it. A RoleBinding
/// there goes ahead, with the Roles, because it may be what grants that right.
pub(in crate::plan) fn unlistable(prepared: &PreparedInput, snapshot: &Snapshot) -> HashMap<ObjectRef, WriteFailure> {
    let recorded = &snapshot.recorded.hints;
    let mut unlistable = HashMap::new();
    let failed = || snapshot.unread.iter().filter_map(|unread| Some((unread, unread.failure()?)));
    if failed().next().is_none() {
        return unlistable;
    }
    let mut hinted = Vec::new();
    for desired in prepared.objects.iter().filter(|desired| !desired.is_parent) {
        let object = &desired.reference;
        if let Some((unread, failure)) = failed().find(|(unread, _)| unread.hides(object)) {
            unlistable.insert(object.clone(), WriteFailure::of(failure, |_| unread.to_string()));
        } else if desired.resource.is_some()
            && !matches!(desired.exclusion, Some(Exclusion::Unselected))
            && !matches!(snapshot.lookup(object), Lookup::Unknown(_))
        {
            hinted.push(object);
        }
    }
    for (unread, failure) in failed().filter(|(unread, _)| unread.is_forbidden() && !recorded.reaches(unread)) {
        hinted.retain(|object| !unlistable.contains_key(*object));
        let mut wide = recorded.clone();
        hinted.iter().for_each(|object| wide.cover(object));
        if !wide.reaches(unread) {
            continue;
        }
        let new_namespace = unread.namespace().filter(|namespace| !recorded.namespaces.contains(*namespace));
        let may_grant = hinted.iter().any(|object| {
            object.group_kind.parts() == (RBAC, "RoleBinding") && object.namespace.as_deref() == new_namespace
        });
        for &object in &hinted {
            let widens = match new_namespace {
                Some(_) if may_grant && object.group_kind.group == RBAC => false,
                Some(_) => object.namespace.as_deref() == new_namespace,
                None => object.group_kind == unread.kind,
            };
            if widens {
                let why = format!("a set must list each of its kinds in each of its namespaces, and this run {unread}");
                unlistable.insert(object.clone(), WriteFailure::of(failure, |_| why));
            }
        }
    }
    unlistable
}
