//! Lists what carries a set's label, wherever its hints say, and keeps account of what could not be seen.

use std::{collections::HashMap, sync::Arc};

use super::{Run, kinds::Absence};
use crate::{
    Error,
    cluster::{Detail, Failure, Query},
    object::{Catalog, GroupKind, Live, ObjectRef, Resource, Verbs},
    plan::{Membership, Set},
    report::listed,
    spec::{Hints, Record, StoredHints, keys},
};

/// Above this many namespaces, one list of the whole cluster is tried first.
const MANY_NAMESPACES: usize = 8;

/// A place that could not be read. It is never taken for empty.
#[derive(Clone, Debug)]
pub(in crate::ops) struct Blind {
    pub kind: GroupKind,
    pub place: Place,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ops) enum Place {
    Everywhere,
    Namespace(String),
    /// All namespaces but those that were listed one by one.
    Elsewhere,
}

#[derive(Clone, Debug)]
pub(in crate::ops) enum Cause {
    Failed(Failure),
    Hidden(String),
    /// See [`Absence::Unknown`].
    Unknown,
}

impl Blind {
    pub fn hides(&self, object: &ObjectRef) -> bool {
        self.kind == object.group_kind
            && self.namespace().is_none_or(|namespace| object.namespace.as_deref() == Some(namespace))
    }

    fn namespace(&self) -> Option<&str> {
        match &self.place {
            Place::Namespace(namespace) => Some(namespace),
            _ => None,
        }
    }

    /// Whether `hints` say that members may be there.
    pub fn is_within(&self, hints: &Hints) -> bool {
        self.place != Place::Elsewhere && hints.includes(&self.kind, self.namespace())
    }

    /// Adds to `hints` the part of `scope` that could not be read.
    pub fn keep_in(&self, hints: &mut Hints, scope: &Hints) {
        hints.add(&self.kind, self.namespace());
        if self.namespace().is_none() && !matches!(self.cause, Cause::Failed(_)) {
            hints.namespaces.extend(scope.namespaces.iter().cloned());
        }
    }

    /// Whether the run cannot claim that the cluster matches its input.
    pub fn is_failure(&self) -> bool {
        !matches!(self.cause, Cause::Unknown)
    }
}

impl std::fmt::Display for Blind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot list {}", self.kind)?;
        self.namespace().iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))?;
        match &self.cause {
            Cause::Failed(failure) => write!(f, ": {}", failure.explain()),
            Cause::Hidden(why) => write!(f, ": {why}; run again once it is served"),
            Cause::Unknown => {
                write!(f, ": the server does not serve it, and this user may not check that its CRD is gone")
            }
        }
    }
}

#[derive(Default)]
pub(in crate::ops) struct Found {
    pub objects: Vec<Arc<Live>>,
    pub blind: Vec<Blind>,
    /// The resource that each kind was read by.
    pub resources: HashMap<GroupKind, Arc<Resource>>,
}

impl Found {
    /// Sorts the objects, and keeps one of those that two API groups serve.
    pub fn sort(&mut self) {
        self.objects.sort_by(|a, b| a.reference.cmp(&b.reference));
        let mut seen = std::collections::HashSet::new();
        self.objects.retain(|live| seen.insert(live.meta.uid.clone()));
    }

    pub fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.blind.extend(other.blind);
        self.resources.extend(other.resources);
    }
}

/// How to read each kind.
pub(in crate::ops) struct Reading {
    /// The kinds to read whole, and in which version if it is served.
    pub versions: HashMap<GroupKind, String>,
    pub others: Detail,
}

impl Reading {
    pub fn all(detail: Detail) -> Self {
        Self { versions: HashMap::new(), others: detail }
    }
}

/// A parent's hints, made sense of.
pub(in crate::ops) struct Recorded {
    /// Where members may be.
    pub hints: Hints,
    /// The record as the parent should have it, short of the changes that a run makes.
    pub record: Record,
    /// Why there may be members outside `hints`.
    pub gaps: Vec<String>,
    /// The entries of the deprecated hint whose resource no longer exists.
    pub vanished: Vec<String>,
}

impl Run {
    /// Reads a parent's hints, turning the deprecated resources into kinds.
    pub async fn stored_hints(
        &self,
        catalog: &Catalog,
        parent: &ObjectRef,
        stored: &StoredHints,
    ) -> Result<Recorded, Error> {
        let (mut hints, mut missing) = (stored.hints.union(&Hints::empty(parent)), Vec::new());
        for entry in stored.resources.iter().flatten() {
            let (plural, group) = entry.split_once('.').unwrap_or((entry, ""));
            match catalog.stored().find(|resource| resource.qualified() == *entry).or_else(|| catalog.find(entry)) {
                Some(resource) => hints.add(&resource.group_kind, None),
                None => missing.push(GroupKind::new(group, plural)),
            }
        }
        // People write `deployments.apps` or `Deployment` for `Deployment.apps`, and that must not hide members.
        let misspelt = stored.hints.kinds.iter().filter(|kind| catalog.preferred(kind).is_none());
        hints.kinds.extend(
            misspelt.filter_map(|kind| catalog.find(&kind.to_string())).map(|resource| resource.group_kind.clone()),
        );

        let absences = self
            .explain_absence(catalog, &missing)
            .await
            .map_err(|failure| failure.while_trying_to("read the hints"))?;
        let (mut gaps, mut vanished, mut keep_deprecated) = (Vec::new(), Vec::new(), false);
        for (entry, absence) in missing.iter().zip(absences) {
            match absence {
                Absence::Gone => vanished.push(entry.to_string()),
                Absence::Served(served) => served.iter().for_each(|resource| hints.add(&resource.group_kind, None)),
                Absence::Hidden { kind: Some(kind), .. } => hints.add(&kind, None),
                Absence::Hidden { kind: None, why } => {
                    keep_deprecated = true;
                    gaps.push(format!("{entry} ({why})"));
                }
                Absence::Unknown => keep_deprecated = true,
            }
        }
        let record = Record { hints: Some(hints.clone()), keep_deprecated, tooling: self.engine.tooling.clone() };
        Ok(Recorded { hints, record, gaps, vanished })
    }

    /// Where the members of `set` may be. Without usable hints, every kind is searched.
    pub async fn recorded(&self, catalog: &Catalog, set: &Set, parent: Option<&Arc<Live>>) -> Result<Recorded, Error> {
        let Some(parent) = parent.filter(|parent| Record::is_on(parent)) else {
            return self.stored_hints(catalog, &set.parent, &StoredHints::default()).await;
        };
        let stored = StoredHints::read(&set.parent, &parent.meta);
        let mut recorded = self.stored_hints(catalog, &set.parent, &stored).await?;
        let is_namespaced = |kind| catalog.preferred(kind).is_some_and(|resource| resource.namespaced);
        let defect = if stored.absent {
            Some(format!("no {} hint", keys::KINDS))
        } else if !stored.malformed.is_empty() {
            Some(format!("malformed hints ({})", listed(&stored.malformed)))
        } else {
            let is_nowhere = recorded.hints.namespaces.is_empty() && recorded.hints.kinds.iter().any(is_namespaced);
            is_nowhere.then(|| "namespaced kinds but no namespace in its hints".into())
        };
        if let Some(state) = defect {
            self.recorder
                .warn(format!("the set {} has {state}, so every kind is searched for its members", set.parent));
            let (hints, gaps) = self.search(catalog, set, recorded.hints).await?;
            recorded.hints = hints;
            recorded.gaps.extend(gaps);
            recorded.record.hints = recorded.gaps.is_empty().then(|| recorded.hints.clone());
        }
        Ok(recorded)
    }

    /// Widens `hints` to all of the set that a scan of every kind finds. Returns too where more may be hidden.
    pub async fn search(&self, catalog: &Catalog, set: &Set, mut hints: Hints) -> Result<(Hints, Vec<String>), Error> {
        // An object that only the parent owns may be a member of another tool's set.
        let is_copy = |live: &Live| {
            set.membership(live) == Membership::Copy
                && (set.foreign_owner(live).is_some() || live.meta.owner_references.is_empty())
        };
        let scan = self.scan_all(catalog, &set.id.selector(), &hints.namespaces, &|live| !is_copy(live)).await?;
        scan.found.objects.iter().for_each(|live| hints.cover(&live.reference));
        Ok((hints, scan.gaps()))
    }

    /// Lists what matches `labels` in every kind and namespace of `scope`.
    pub async fn read_scope(
        &self,
        catalog: &Catalog,
        labels: &str,
        scope: &Hints,
        reading: &Reading,
    ) -> Result<Found, Error> {
        let stopped = |failure: Failure| failure.while_trying_to("list the members");
        let known = |kind: &GroupKind| {
            reading.versions.get(kind).and_then(|version| catalog.version(kind, version)).or(catalog.preferred(kind))
        };
        let resources =
            scope.kinds.iter().filter_map(known).filter(|resource| resource.verbs == Verbs::Stored).cloned().collect();
        let mut found = self.read_kinds(resources, labels, scope, reading).await.map_err(stopped)?;

        // A 404 says that discovery is out of date about the kind, not that it has no objects.
        let is_outdated = |blind: &mut Blind| {
            !blind.kind.is_built_in() && matches!(&blind.cause, Cause::Failed(failure) if failure.is_not_found())
        };
        let mut missing: Vec<GroupKind> = found.blind.extract_if(.., is_outdated).map(|blind| blind.kind).collect();
        let mut outdated = Catalog::default();
        outdated.stale.clone_from(&catalog.stale);
        let catalog = if missing.is_empty() { catalog } else { &outdated };
        missing.dedup();
        found.resources.retain(|kind, _| !missing.contains(kind));
        found.objects.retain(|live| !missing.contains(&live.reference.group_kind));
        missing.extend(scope.kinds.iter().filter(|kind| known(kind).is_none()).cloned());
        let mut late = Vec::new();
        for (kind, absence) in missing.iter().zip(self.explain_absence(catalog, &missing).await.map_err(stopped)?) {
            let blind = |cause| Blind { kind: kind.clone(), place: Place::Everywhere, cause };
            match absence {
                Absence::Served(served) => late.extend(served.into_iter().next().map(Arc::new)),
                Absence::Gone => {}
                Absence::Hidden { why, .. } => found.blind.push(blind(Cause::Hidden(why))),
                Absence::Unknown => found.blind.push(blind(Cause::Unknown)),
            }
        }
        found.absorb(self.read_kinds(late, labels, scope, reading).await.map_err(stopped)?);
        Ok(found)
    }

    async fn read_kinds(
        &self,
        resources: Vec<Arc<Resource>>,
        labels: &str,
        scope: &Hints,
        reading: &Reading,
    ) -> Result<Found, Failure> {
        let read = |index: usize| {
            let resource = &resources[index];
            let detail =
                if reading.versions.contains_key(&resource.group_kind) { Detail::Whole } else { reading.others };
            self.read_kind(Query::new(resource, None, labels, detail), scope)
        };
        let mut found = Found::default();
        for result in self.each(resources.len(), read).await {
            found.absorb(result?);
        }
        found.resources = resources.into_iter().map(|resource| (resource.group_kind.clone(), resource)).collect();
        Ok(found)
    }

    async fn read_kind(&self, query: Query, scope: &Hints) -> Result<Found, Failure> {
        let in_scope = |live: &Live| {
            live.reference.namespace.as_ref().is_none_or(|namespace| scope.namespaces.contains(namespace))
        };
        if !query.resource.namespaced {
            return self.read_places(&query, &[None], &in_scope).await;
        }
        if scope.namespaces.len() > MANY_NAMESPACES {
            let found = self.read_places(&query, &[None], &in_scope).await?;
            if found.blind.is_empty() {
                return Ok(found);
            }
        }
        let namespaces: Vec<_> = scope.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect();
        self.read_places(&query, &namespaces, &in_scope).await
    }

    /// Sends `query` to each of `namespaces`, where `None` is the whole cluster.
    pub async fn read_places(
        &self,
        query: &Query,
        namespaces: &[Option<&str>],
        wanted: &(dyn Fn(&Live) -> bool + Sync),
    ) -> Result<Found, Failure> {
        let queries: Vec<Query> = namespaces
            .iter()
            .map(|namespace| Query { namespace: namespace.map(str::to_owned), ..query.clone() })
            .collect();
        let listings =
            self.each(queries.len(), |index| self.cluster.list_some(&queries[index], usize::MAX, wanted)).await;
        let mut found = Found::default();
        for (query, listing) in queries.into_iter().zip(listings) {
            match listing {
                Ok(listing) => found.objects.extend(listing.objects),
                Err(Failure::Stopped) => return Err(Failure::Stopped),
                Err(failure) => found.blind.push(Blind {
                    kind: query.resource.group_kind.clone(),
                    place: query.namespace.map_or(Place::Everywhere, Place::Namespace),
                    cause: Cause::Failed(failure),
                }),
            }
        }
        Ok(found)
    }

    /// Says what could not be seen of a set, and fails the run where members may be hidden there.
    pub fn report_blind(&self, blind: &[Blind]) {
        for blind in blind {
            let message = format!("{blind}; it stays in the hints");
            if blind.is_failure() { self.recorder.error(message) } else { self.recorder.warn(message) }
        }
    }
}
