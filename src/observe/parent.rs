//! Finds a set's parent.

use std::sync::Arc;

use futures::future::try_join;

use super::kinds;
use crate::{
    cluster::{self, Class, Cluster},
    model::PreparedInput,
    object::{Catalog, Live, Resource, Section, Target, is_namespace_name},
    plan::input::kinds::Kinds,
    report::{Error, ErrorKind},
    spec::{SetId, SetRef, keys},
};

/// A set's parent, which may not exist, and the kinds of its cluster.
pub(crate) struct Opened {
    pub catalog: Arc<Catalog>,
    pub target: Target,
    pub live: Option<Arc<Live>>,
}

/// What can be fetched before the input is read.
pub(crate) struct Prefetched {
    pub catalog: Catalog,
    parent: Option<(Target, Option<Arc<Live>>)>,
}

pub(crate) fn checked_namespace(namespace: &str) -> Result<&str, Error> {
    let message =
        || format!("{namespace:?} is not the name of a namespace; use lower-case letters, digits and hyphens");
    if is_namespace_name(namespace) { Ok(namespace) } else { Err(Error::new(ErrorKind::Input, message())) }
}

pub(crate) async fn discover(cluster: &Cluster) -> Result<Catalog, Error> {
    cluster::discover(cluster).await.map_err(|failure| failure.while_trying_to("discover the server's kinds"))
}

pub(crate) async fn read(cluster: &Cluster, target: &Target) -> Result<Option<Arc<Live>>, Error> {
    match cluster.get(target, Class::Parent).await {
        // Its CRD may be in the input, or may have been deleted.
        Err(failure) if failure.is_not_found() && kinds::is_gone(cluster, &target.object.group_kind).await => Ok(None),
        read => read.map_err(|failure| failure.while_trying_to(format_args!("read the parent {}", target.object))),
    }
}

async fn first_read(cluster: &Cluster, target: Target) -> Result<(Target, Option<Arc<Live>>), Error> {
    cluster.recorder().set_id(&SetId::of(&target.object));
    let live = read(cluster, &target).await?;
    Ok((target, live))
}

/// The parent, if it is of a kind that needs no discovery.
pub(crate) fn plain_target(set: &SetRef, namespace: &str) -> Option<Target> {
    let plain =
        [Resource::secrets(), Resource::config_maps()].into_iter().find(|plain| plain.answers_to(&set.resource));
    Some(Target::named(plain?, Some(namespace), &set.name))
}

/// The parent alone. Its kind may be among those that are still to be defined.
pub(crate) async fn peek(cluster: &Cluster, set: &SetRef, namespace: &str) -> Result<Option<Arc<Live>>, Error> {
    let target = match plain_target(set, namespace) {
        Some(target) => target,
        None => match discover(cluster).await?.find(&set.resource) {
            Some(resource) => Target::named(resource.clone(), Some(namespace), &set.name),
            None => return Ok(None),
        },
    };
    Ok(first_read(cluster, target).await?.1)
}

/// Discovers the kinds. A Secret or ConfigMap parent needs no discovery, so it is read in the same round trip.
pub(crate) async fn prefetch(cluster: &Cluster, set: &SetRef, namespace: &str) -> Result<Prefetched, Error> {
    let parent = async {
        match plain_target(set, namespace) {
            Some(target) => first_read(cluster, target).await.map(Some),
            None => Ok(None),
        }
    };
    let (catalog, parent) = try_join(discover(cluster), parent).await?;
    Ok(Prefetched { catalog, parent })
}

/// `declared` has the kinds that the input's CRDs define, of which the parent may be one.
pub(crate) async fn locate(
    cluster: &Cluster,
    set: &SetRef,
    namespace: &str,
    Prefetched { catalog, parent }: Prefetched,
    declared: &Catalog,
) -> Result<Opened, Error> {
    let (target, live) = match (parent, Kinds { served: &catalog, declared }.find(&set.resource).cloned()) {
        (Some(parent), _) => parent,
        (None, Some(resource)) => first_read(cluster, Target::named(resource, Some(namespace), &set.name)).await?,
        (None, None) => {
            let message = format!(
                "the server has no resource {:?}; name a set as NAME, configmaps/NAME or RESOURCE.GROUP/NAME",
                set.resource
            );
            return Err(Error::new(ErrorKind::Input, message));
        }
    };
    Ok(Opened { catalog: Arc::new(catalog), target, live })
}

/// Refuses a parent of a kind that the specification does not allow.
pub(crate) async fn check_kind(cluster: &Cluster, target: &Target, prepared: &PreparedInput) -> Result<(), Error> {
    let kind = &target.object.group_kind;
    let crd = Target::named(Resource::crds(), None, &target.resource.qualified());
    let in_input = prepared.objects.iter().find(|desired| desired.reference == crd.object);
    if kind.is_built_in_parent()
        || in_input.is_some_and(|crd| Section::Labels.get(&crd.body, keys::IS_PARENT_TYPE).is_some())
    {
        return Ok(());
    }
    let refusal = |cause: &str| Err(Error::refused(format!("a {kind} cannot be a set's parent; {cause}")));
    if kind.is_built_in() {
        return refusal("use a Secret, a ConfigMap or a custom resource");
    }
    match cluster.get(&crd, Class::Read).await {
        Ok(Some(crd)) if crd.label(keys::IS_PARENT_TYPE).is_some() => Ok(()),
        // A user with rights in one namespace cannot read CRDs, and must still be able to work.
        Err(failure) if failure.is_forbidden() => Ok(()),
        Err(failure) => Err(failure.while_trying_to(format_args!("read {}", crd.object))),
        Ok(_) => {
            let label = format!("kubectl label {} {}=true", crd.object.arguments(), keys::IS_PARENT_TYPE);
            refusal(&format!("its CRD must allow that: `{label}`"))
        }
    }
}
