//! Finds a set's parent, and decides whether this run may write to the set.

use std::sync::Arc;

use futures::future::try_join;

use super::Run;
use crate::{
    DryRun, Error, ErrorKind, Event, SetRef,
    cluster::{Class, Target},
    object::{Catalog, Live, Resource, Section, is_namespace_name},
    plan::{Kinds, Prepared, Set},
    spec::{Record, SetId, Stamp, keys},
};

/// A set's parent, which may not exist, and the kinds of its cluster.
pub(in crate::ops) struct Opened {
    pub catalog: Catalog,
    pub target: Target,
    pub live: Option<Arc<Live>>,
}

impl Opened {
    /// The parent, if it is one.
    pub fn existing(&self) -> Result<&Arc<Live>, Error> {
        self.live.as_ref().filter(|live| Record::is_on(live)).ok_or_else(|| not_found(&self.target))
    }
}

pub(in crate::ops) fn not_found(target: &Target) -> Error {
    let message = format!("there is no set {}; `kubectl applyset list -A` shows those that exist", target.object);
    Error::new(ErrorKind::NotFound, message)
}

/// What can be fetched before the input is read.
pub(in crate::ops) struct Prefetched {
    pub catalog: Catalog,
    parent: Option<(Target, Option<Arc<Live>>)>,
}

impl Run {
    pub fn namespace_of<'a>(&'a self, set: &'a SetRef) -> Result<&'a str, Error> {
        checked_namespace(set.namespace.as_deref().unwrap_or(self.engine.client.default_namespace()))
    }

    pub async fn discover(&self) -> Result<Catalog, Error> {
        self.cluster.discover().await.map_err(|failure| failure.while_trying_to("discover the server's kinds"))
    }

    pub async fn read_parent(&self, target: &Target) -> Result<Option<Arc<Live>>, Error> {
        let live = self.cluster.get(target, Class::Parent).await;
        live.map_err(|failure| failure.while_trying_to(format_args!("read the parent {}", target.object)))
    }

    /// Discovers the kinds. A Secret or ConfigMap parent needs no discovery, so it is read in the same round trip.
    pub async fn prefetch(&self, set: &SetRef) -> Result<Prefetched, Error> {
        let namespace = self.namespace_of(set)?;
        let plain =
            [Resource::secrets(), Resource::config_maps()].into_iter().find(|plain| plain.answers_to(&set.resource));
        let parent = async {
            let Some(resource) = plain else { return Ok(None) };
            let target = Target::named(resource, Some(namespace), &set.name);
            let live = self.read_parent(&target).await?;
            Ok(Some((target, live)))
        };
        let (catalog, parent) = try_join(self.discover(), parent).await?;
        Ok(Prefetched { catalog, parent })
    }

    /// `declared` has the kinds that the input's CRDs define, of which the parent may be one.
    pub async fn locate(&self, set: &SetRef, fetched: Prefetched, declared: &Catalog) -> Result<Opened, Error> {
        let Prefetched { catalog, parent } = fetched;
        if let Some((target, live)) = parent {
            return Ok(Opened { catalog, target, live });
        }
        let Some(resource) = Kinds { served: &catalog, declared }.find(&set.resource).cloned() else {
            let message = format!(
                "the server has no resource {:?}; name a set as NAME, configmaps/NAME or RESOURCE.GROUP/NAME",
                set.resource
            );
            return Err(Error::new(ErrorKind::Input, message));
        };
        let target = Target::named(resource, Some(self.namespace_of(set)?), &set.name);
        let live = self.read_parent(&target).await?;
        Ok(Opened { catalog, target, live })
    }

    pub async fn open(&self, set: &SetRef) -> Result<Opened, Error> {
        self.locate(set, self.prefetch(set).await?, &Catalog::default()).await
    }

    pub fn announce(&self, target: &Target, dry_run: DryRun) {
        self.recorder.emit(Event::Started {
            parent: target.object.clone(),
            id: SetId::of(&target.object).to_string(),
            dry_run,
        });
    }

    pub fn set(&self, target: &Target, live: Option<&Arc<Live>>) -> Set {
        let (parent, manager) = (target.object.clone(), self.engine.field_manager.clone());
        Set { id: SetId::of(&parent), parent, parent_uid: live.map(|live| live.meta.uid.clone()), manager }
    }

    /// Refuses another tool's set, and one whose record is damaged.
    pub fn check_record(&self, live: &Live) -> Result<(), Error> {
        let parent = &live.reference;
        let mend = format!("mend it with `kubectl applyset fsck {} --fix`", parent.arguments());
        let id = SetId::of(parent);
        let cause = match (live.annotation(keys::TOOLING).map(Stamp), live.label(keys::ID)) {
            _ if !Record::is_on(live) => return Ok(()),
            (Some(stamp), _) if !self.engine.tooling.may_write(stamp) => {
                let next_step =
                    if stamp.is_well_formed() { "use that tool, or another name for this set" } else { &mend };
                format!("is managed by {:?}, so it is read-only here; {next_step}", stamp.0)
            }
            (None, _) => format!("has no annotation {}; {mend}", keys::TOOLING),
            (_, None) => format!("has no label {}; {mend}", keys::ID),
            (_, Some(found)) if found != id.as_str() => format!("has the id {found}, but its name gives {id}; {mend}"),
            _ => return Ok(()),
        };
        Err(Error::refused(format!("the set {parent} {cause}")))
    }

    /// Refuses a parent of a kind that the specification does not allow.
    pub async fn check_kind(&self, target: &Target, prepared: &Prepared) -> Result<(), Error> {
        let kind = &target.object.group_kind;
        let crd = Target::named(Resource::crds(), None, &target.resource.qualified());
        let in_input = prepared.objects.iter().find(|desired| desired.reference == crd.object);
        if matches!(kind.parts(), ("", "Secret" | "ConfigMap"))
            || in_input.is_some_and(|crd| Section::Labels.get(&crd.body, keys::IS_PARENT_TYPE).is_some())
        {
            return Ok(());
        }
        let cause = match self.cluster.get(&crd, Class::Read).await {
            _ if kind.is_built_in() => "use a Secret, a ConfigMap or a custom resource".into(),
            Ok(Some(crd)) if crd.label(keys::IS_PARENT_TYPE).is_some() => return Ok(()),
            // A user with rights in one namespace cannot read CRDs, and must still be able to work.
            Err(failure) if failure.is_forbidden() => return Ok(()),
            Err(failure) => return Err(failure.while_trying_to(format_args!("read {}", crd.object))),
            Ok(_) => format!(
                "its CRD must allow that: `kubectl label {} {}=true`",
                crd.object.arguments(),
                keys::IS_PARENT_TYPE
            ),
        };
        Err(Error::refused(format!("a {kind} cannot be a set's parent; {cause}")))
    }
}

pub(in crate::ops) fn checked_namespace(namespace: &str) -> Result<&str, Error> {
    let message =
        || format!("{namespace:?} is not the name of a namespace; use lower-case letters, digits and hyphens");
    if is_namespace_name(namespace) { Ok(namespace) } else { Err(Error::new(ErrorKind::Input, message())) }
}
