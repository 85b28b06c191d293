//! Looks up the objects outside a set through which a member may own another, or an object of the input.

use std::{collections::HashSet, sync::Arc};

use super::Run;
use crate::{
    cluster::{Class, Target},
    object::{Catalog, GroupKind, Live},
    plan::Lineage,
};

impl Run {
    /// Follows the owner references of `ours` upwards. An owner that cannot be read ends its line.
    pub(super) async fn trace_owners(&self, catalog: &Catalog, ours: Vec<Arc<Live>>) -> Lineage {
        let mut seen: HashSet<String> = ours.iter().map(|live| live.meta.uid.clone()).collect();
        let (mut lineage, mut owned) = (Lineage::default(), ours);
        while !owned.is_empty() {
            let mut targets = Vec::new();
            for live in &owned {
                for owner in live.meta.owner_references.iter().filter(|owner| seen.insert(owner.uid.clone())) {
                    let resource = catalog.preferred(&GroupKind::from_api_version(&owner.api_version, &owner.kind));
                    let namespace = live.reference.namespace.as_deref();
                    targets.extend(resource.map(|resource| Target::named(resource.clone(), namespace, &owner.name)));
                }
            }
            let found = self.each(targets.len(), |index| self.cluster.get(&targets[index], Class::Read)).await;
            owned = found.into_iter().flatten().flatten().collect();
            lineage.0.extend(owned.iter().map(|owner| (owner.meta.uid.clone(), owner.clone())));
        }
        lineage
    }
}
