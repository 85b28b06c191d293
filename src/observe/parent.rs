//! Finds a set's parent.

use std::sync::Arc;

use futures::future::{join, try_join};

use super::kinds;
use crate::{
    cluster::{self, Class, Cluster, Detail, Query},
    model::PreparedInput,
    object::{Catalog, Live, ObjectRef, Resource, Section, Target, is_namespace_name},
    plan::{
        input::kinds::Kinds,
        parent_name::{self, Choice},
    },
    report::{Error, ErrorKind},
    spec::{SetId, SetRef, keys},
};

/// A set's parent, which may not exist, and the kinds of its cluster.
#[derive(Clone)]
pub(crate) struct Opened {
    pub catalog: Arc<Catalog>,
    pub target: Target,
    pub live: Option<Arc<Live>>,
}

/// What can be fetched before the input is read.
pub(crate) struct Prefetched {
    pub catalog: Catalog,
    parents: Parents,
}

type ParentRead = (Target, Option<Arc<Live>>);

/// What has been read of the objects that a set's name may mean.
enum Parents {
    /// Its kind needs discovery.
    Unread,
    One(ParentRead),
    /// The plain name, and the suffixed one.
    Two(ParentRead, Target, Box<Result<Option<Arc<Live>>, Error>>),
}

impl Parents {
    async fn read(cluster: &Cluster, set: &SetRef, namespace: &str) -> Result<Self, Error> {
        match &plain_targets(set, namespace)[..] {
            [plain, suffixed] => {
                let (first, second) = join(read(cluster, plain), read(cluster, suffixed)).await;
                let first = first.inspect_err(|_| cluster.recorder().set_id(&SetId::of(&plain.object)))?;
                Ok(Self::Two((plain.clone(), first), suffixed.clone(), Box::new(second)))
            }
            [target] => first_read(cluster, target.clone()).await.map(Self::One),
            _ => Ok(Self::Unread),
        }
    }

    fn choose(self, cluster: &Cluster, prefers: Choice) -> Result<Option<ParentRead>, Error> {
        let parent = match self {
            Self::Unread => return Ok(None),
            Self::One(parent) => parent,
            Self::Two(plain, target, read) => {
                let suffixed = (*read).as_ref().map(Option::as_deref).map_err(Error::clone);
                match parent_name::choose(plain.1.as_deref(), suffixed, prefers)? {
                    Choice::Plain => plain,
                    Choice::Suffixed => (target, (*read)?),
                }
            }
        };
        cluster.recorder().set_id(&SetId::of(&parent.0.object));
        Ok(Some(parent))
    }
}

impl Prefetched {
    /// Settles which Secret a bare name means. A new set `prefers` one of the two.
    pub fn choose(self, cluster: &Cluster, prefers: Choice) -> Result<Self, Error> {
        Ok(Self { parents: self.parents.choose(cluster, prefers)?.map_or(Parents::Unread, Parents::One), ..self })
    }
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

async fn first_read(cluster: &Cluster, target: Target) -> Result<ParentRead, Error> {
    cluster.recorder().set_id(&SetId::of(&target.object));
    let live = read(cluster, &target).await?;
    Ok((target, live))
}

/// What the parent may be, if it is of a kind that needs no discovery. A bare name gives two.
pub(crate) fn plain_targets(set: &SetRef, namespace: &str) -> Vec<Target> {
    let kinds = [Resource::secrets(), Resource::config_maps()];
    let Some(kind) = kinds.into_iter().find(|kind| kind.answers_to(&set.resource)) else { return Vec::new() };
    let names = [set.name.clone()].into_iter().chain(set.suffixed());
    names.map(|name| Target::named(kind.clone(), Some(namespace), &name)).collect()
}

/// The Secret that a bare name may also mean, beside `chosen`.
pub(crate) fn other(set: &SetRef, chosen: &Target) -> Option<ObjectRef> {
    let targets = plain_targets(set, chosen.object.namespace.as_deref()?);
    targets.into_iter().map(|target| target.object).find(|object| *object != chosen.object)
}

/// The parent alone, perhaps only its metadata. Its kind may be among those that are still to be defined.
pub(crate) async fn peek(cluster: &Cluster, set: &SetRef, namespace: &str) -> Result<Option<Arc<Live>>, Error> {
    // One list stands for both reads. It misses a parent whose id is damaged, but no run writes to such a set.
    if let [plain, suffixed] = &plain_targets(set, namespace)[..] {
        let labels = SetId::any_of(keys::ID, [&plain.object, &suffixed.object]);
        if let Ok(found) = cluster.list(&Query::new(&plain.resource, Some(namespace), &labels, Detail::Metadata)).await
        {
            let find = |target: &Target| found.iter().find(|live| live.reference == target.object).cloned();
            let parents = Parents::Two((plain.clone(), find(plain)), suffixed.clone(), Box::new(Ok(find(suffixed))));
            return Ok(parents.choose(cluster, Choice::Suffixed)?.and_then(|(_, live)| live));
        }
    }
    if let Some((_, live)) = Parents::read(cluster, set, namespace).await?.choose(cluster, Choice::Suffixed)? {
        return Ok(live);
    }
    let Some(resource) = discover(cluster).await?.find(&set.resource).cloned() else { return Ok(None) };
    Ok(first_read(cluster, Target::named(resource, Some(namespace), &set.name)).await?.1)
}

/// Discovers the kinds. A Secret or ConfigMap parent needs no discovery, so it is read in the same round trip.
pub(crate) async fn prefetch(cluster: &Cluster, set: &SetRef, namespace: &str) -> Result<Prefetched, Error> {
    let (catalog, parents) = try_join(discover(cluster), Parents::read(cluster, set, namespace)).await?;
    Ok(Prefetched { catalog, parents })
}

/// `declared` has the kinds that the input's CRDs define, of which the parent may be one.
pub(crate) async fn locate(
    cluster: &Cluster,
    set: &SetRef,
    namespace: &str,
    Prefetched { catalog, parents }: Prefetched,
    declared: &Catalog,
) -> Result<Opened, Error> {
    let parent = parents.choose(cluster, Choice::Plain)?;
    let resource = Kinds::new(&catalog, declared).find(&set.resource).cloned();
    let (target, live) = match (parent, resource) {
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
