//! `owner`: the set that holds an object.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;

use super::call::Call;
use crate::{
    cluster::Class,
    model::{Membership, Set, set::is_made_for_a_service},
    object::{Catalog, GroupKind, Live, Lookup, ObjectName, ObjectRef, Target},
    observe::{
        self,
        scan::{self, Reach},
    },
    report::{Error, ErrorKind},
    spec::{Record, SetId, keys},
};

/// The result of [`Engine::owner`](crate::Engine::owner).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Owner {
    /// The object that was asked about.
    pub object: ObjectRef,
    /// Its owner, that one's owner and so on, up to the member. Empty if it is a member itself.
    pub through: Vec<ObjectRef>,
    /// The id of the set that holds it, if one does.
    pub id: Option<String>,
    /// That set's parent, unless it is lost or cannot be seen.
    pub parent: Option<ObjectRef>,
    /// Why the member counts as one, or else why the object does not.
    pub reason: String,
}

pub(super) async fn owner(call: &Call<'_>, name: &ObjectName) -> Result<Owner, Error> {
    let (cluster, default_namespace) = (&call.cluster, call.engine.client.default_namespace());
    let namespace = observe::parent::checked_namespace(name.namespace.as_deref().unwrap_or(default_namespace))?;
    let catalog = observe::parent::discover(cluster).await?;
    let resource = catalog.find(&name.kind).ok_or_else(|| {
        Error::new(ErrorKind::Input, format!("{name}: the server has no such kind; check its spelling"))
    })?;
    let target = Target::named(resource.clone(), Some(namespace), &name.name);
    let live = get(call, &target).await?.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no {}; check the name and the namespace", target.object))
    })?;
    let chains = chains(call, &catalog, live.clone()).await?;
    let fallback = BTreeSet::from([namespace.into(), default_namespace.into()]);
    let parents = scan::parents(cluster, &catalog, Reach::Cluster(&fallback), &[]).await?.objects;

    let mut nearest_miss = None;
    for chain in chains {
        let Some(last) = chain.last() else { continue };
        let through = Vec::from_iter(chain.iter().skip(1).map(|live| live.reference.clone()));
        let found = |id: &SetId, parent, reason| Owner {
            object: target.object.clone(),
            through: through.clone(),
            id: Some(id.to_string()),
            parent,
            reason,
        };
        if let Some(id) = last.label(keys::PART_OF).map(SetId::from_label) {
            let claimants = || parents.iter().filter(|parent| parent.label(keys::ID) == Some(id.as_str()));
            let parent = claimants().find(|parent| SetId::of(&parent.reference) == id).or(claimants().next());
            let set = Set { id, ..call.set(&Target::of(parent.unwrap_or(last)), parent) };
            if set.membership(last) == Membership::Member {
                return Ok(found(&set.id, parent.map(|parent| parent.reference.clone()), set.explain(last)));
            }
            nearest_miss.get_or_insert(set.explain(last));
        } else if Record::is_on(last) {
            let reason = format!("{} is the set's parent", last.reference.short());
            return Ok(found(&SetId::of(&last.reference), Some(last.reference.clone()), reason));
        }
    }
    let reason = nearest_miss.unwrap_or(format!("neither it nor an owner of it has the label {}", keys::PART_OF));
    Ok(Owner { object: target.object, through: Vec::new(), id: None, parent: None, reason })
}

async fn get(call: &Call<'_>, target: &Target) -> Result<Option<Arc<Live>>, Error> {
    let read = call.cluster.get(target, Class::Read).await;
    read.map_err(|failure| failure.while_trying_to(format_args!("read {}", target.object)))
}

/// The chain of owners from `live` to each object above it, the shortest first. The first chain is `live` alone.
async fn chains(call: &Call<'_>, catalog: &Catalog, live: Arc<Live>) -> Result<Vec<Vec<Arc<Live>>>, Error> {
    let mut chains = vec![vec![live.clone()]];
    // Endpoints have no reference to their Service.
    if let Some(services) = catalog.preferred(&GroupKind::new("", "Service")).filter(|_| is_made_for_a_service(&live)) {
        let service =
            get(call, &Target::named(services.clone(), live.reference.namespace.as_deref(), &live.meta.name)).await?;
        chains.extend(service.map(|service| vec![live.clone(), service]));
    }
    let mut owner_graph = observe::owner_graph::trace(&call.cluster, catalog, chains.concat()).await;
    let mut next = 0;
    while let Some(chain) = chains.get(next).cloned() {
        for owner in chain.last().into_iter().flat_map(|last| &last.meta.owner_references) {
            match owner_graph.0.remove(&owner.uid) {
                Some(Lookup::Present(owner)) => chains.push([&chain[..], &[owner]].concat()),
                Some(Lookup::Unknown(failure)) => {
                    let what = format!("read its owner {}/{}", owner.kind.to_lowercase(), owner.name);
                    return Err(Arc::unwrap_or_clone(failure).while_trying_to(what));
                }
                Some(Lookup::Absent) | None => {}
            }
        }
        next += 1;
    }
    Ok(chains)
}
