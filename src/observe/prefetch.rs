//! Guesses from the input which lists a snapshot will need, so that they can go out together with discovery.

use std::collections::BTreeSet;

use super::listing::MANY_NAMESPACES;
use crate::{
    cluster::{Cluster, Detail, Prefetch, Query},
    manifest::Input,
    object::{Resource, Target, is_namespace_name, text},
    spec::{SetId, keys},
};

/// Asks for the members of the set whose parent is one of `parents`, in the common kinds and the namespaces of `input`.
pub(crate) fn members(cluster: &Cluster, parents: &[Target], input: &Input) -> Prefetch {
    let Some(Target { object: parent, .. }) = parents.last() else { return Prefetch::default() };
    let (mut kinds, mut namespaces) = (BTreeSet::new(), BTreeSet::from_iter(parent.namespace.as_deref()));
    for (manifest, _) in input.objects() {
        let (api_version, kind) = (text(manifest, "/apiVersion"), text(manifest, "/kind"));
        if (kind, text(manifest, "/metadata/name")) != (&parent.group_kind.kind, &parent.name) {
            kinds.insert((api_version, kind));
        }
        namespaces.extend(manifest["metadata"]["namespace"].as_str().filter(|name| is_namespace_name(name)));
    }
    if namespaces.len() > MANY_NAMESPACES || input.problems().next().is_some() {
        return Prefetch::default();
    }
    let labels = SetId::any_of(keys::PART_OF, parents.iter().map(|parent| &parent.object));
    let mut queries = Vec::new();
    for resource in kinds.into_iter().filter_map(|(api_version, kind)| Resource::common(api_version, kind)) {
        let places = namespaces.iter().take(if resource.namespaced { usize::MAX } else { 1 });
        queries.extend(places.map(|namespace| Query::new(&resource, Some(namespace), &labels, Detail::Whole)));
    }
    cluster.prefetch(queries.into_iter()).selecting(labels)
}
