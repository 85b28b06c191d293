//! Lists what carries a set's label, wherever its hints say, and keeps account of what could not be seen.

use std::{collections::HashMap, sync::Arc};

use super::{
    Run,
    blind::{Blind, Cause, Place},
    kinds::Absence,
};
use crate::{
    Error,
    cluster::{Detail, Failure, Query},
    object::{Catalog, GroupKind, Live, Resource, Verbs},
    spec::Hints,
};

/// Above this many namespaces, one list of the whole cluster is tried first.
const MANY_NAMESPACES: usize = 8;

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

impl Run {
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
}
