//! Searches every kind that the server has, trusting no hint. Requests grow with kinds, not with sets.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use super::{
    Run,
    blind::{Blind, Cause, Place},
    kinds::{Absence, of_crd},
    survey::Found,
};
use crate::{
    Error, Event,
    cluster::{Detail, Failure, Query},
    object::{Catalog, Live, Resource},
    spec::{Record, keys},
};

/// What a scan found, and what it could not see.
#[derive(Default)]
pub(in crate::ops) struct Scan {
    pub found: Found,
    /// The API group versions that do not answer, each with whether it can store objects.
    stale: BTreeMap<String, bool>,
}

impl Scan {
    /// What may hide objects, a line a cause.
    pub fn gaps(&self) -> Vec<String> {
        self.describe(|can_store| can_store)
    }

    /// All that was not seen, a line a cause.
    pub fn unseen(&self) -> Vec<String> {
        self.describe(|_| true)
    }

    fn describe(&self, counts: impl Fn(bool) -> bool) -> Vec<String> {
        let mut causes: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for blind in &self.found.blind {
            let why = match &blind.cause {
                Cause::Failed(failure) if failure.is_forbidden() => "forbidden".into(),
                Cause::Failed(failure) => failure.to_string(),
                Cause::Hidden(why) => why.clone(),
                Cause::Unknown => "not served".into(),
            };
            let place = match &blind.place {
                Place::Everywhere => String::new(),
                Place::Namespace(namespace) => format!(" in namespace {namespace}"),
                Place::Elsewhere => " in other namespaces".into(),
            };
            causes.entry(why + &place).or_default().insert(blind.kind.to_string());
        }
        let kinds = causes.into_iter().map(|(why, kinds)| format!("{} ({why})", Vec::from_iter(kinds).join(", ")));
        let stale = self.stale.iter().filter(|(_, can_store)| counts(**can_store));
        kinds.chain(stale.map(|(api, _)| format!("the API {api} (it does not answer)"))).collect()
    }

    pub fn was_forbidden(&self) -> bool {
        self.found.blind.iter().any(Blind::is_forbidden)
    }

    /// Why not, if a core `kind` could not be read.
    pub fn blind_to(&self, kind: &str) -> Option<&Blind> {
        self.found.blind.iter().find(|blind| blind.kind.parts() == ("", kind) && blind.place != Place::Elsewhere)
    }

    pub fn absorb(&mut self, other: Self) {
        self.found.absorb(other.found);
        self.stale.extend(other.stale);
    }
}

/// Where to search.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Reach<'a> {
    /// The namespaced kinds in one namespace.
    Namespace(&'a str),
    /// Everything; or, where that is forbidden, these namespaces.
    Cluster(&'a BTreeSet<String>),
}

impl Run {
    /// Lists the metadata of what matches `labels` anywhere and is `wanted`, also of CRDs that discovery leaves out.
    pub async fn scan_all(
        &self,
        catalog: &Catalog,
        labels: &str,
        fallback: &BTreeSet<String>,
        wanted: &(dyn Fn(&Live) -> bool + Sync),
    ) -> Result<Scan, Error> {
        let mut queries: Vec<Query> =
            catalog.stored().map(|resource| Query::new(resource, None, labels, Detail::Metadata)).collect();
        let mut hidden = Vec::new();
        // If CRDs cannot be listed, the scan of that kind says so.
        for crd in self.unlisted_crds(catalog, |_| true).await.unwrap_or_default() {
            match of_crd(&crd) {
                Absence::Served(served) => {
                    queries.extend(
                        served
                            .into_iter()
                            .next()
                            .map(|resource| Query::new(&Arc::new(resource), None, labels, Detail::Metadata)),
                    );
                }
                Absence::Hidden { kind: Some(kind), why } => {
                    hidden.push(Blind { kind, place: Place::Everywhere, cause: Cause::Hidden(why) })
                }
                _ => {}
            }
        }
        let mut scan = self.scan(catalog, queries, Reach::Cluster(fallback), wanted).await?;
        scan.found.blind.extend(hidden);
        Ok(scan)
    }

    /// Finds parents among Secrets, ConfigMaps and custom resources. `damaged` also finds those with no id label,
    /// which takes reading the metadata of every Secret and ConfigMap.
    pub async fn scan_parents(
        &self,
        catalog: &Catalog,
        reach: Reach<'_>,
        damaged: &[Arc<Resource>],
    ) -> Result<Scan, Error> {
        let can_be_parent = |resource: &&Arc<Resource>| {
            !resource.group_kind.is_built_in() || matches!(resource.group_kind.parts(), ("", "Secret" | "ConfigMap"))
        };
        let query = |resource: &Arc<Resource>| {
            let is_unfiltered = damaged.iter().any(|other| other.group_kind == resource.group_kind);
            Query::new(resource, None, if is_unfiltered { "" } else { keys::ID }, Detail::Metadata)
        };
        self.scan(catalog, catalog.stored().filter(can_be_parent).map(query).collect(), reach, &Record::is_on).await
    }

    pub async fn scan(
        &self,
        catalog: &Catalog,
        mut queries: Vec<Query>,
        reach: Reach<'_>,
        wanted: &(dyn Fn(&Live) -> bool + Sync),
    ) -> Result<Scan, Error> {
        queries.retain(|query| query.resource.namespaced || matches!(reach, Reach::Cluster(_)));
        let (queries, done) = (&queries, &AtomicUsize::new(0));
        let read = |index: usize| async move {
            let found = self.scan_kind(&queries[index], reach, wanted).await;
            self.recorder
                .emit(Event::Scanning { done: done.fetch_add(1, Ordering::Relaxed) + 1, total: queries.len() });
            found
        };
        let mut scan = Scan::default();
        for found in self.each(queries.len(), read).await {
            scan.found.absorb(found.map_err(|failure| failure.while_trying_to("scan the cluster"))?);
        }
        // The kind was deleted since discovery.
        scan.found.blind.retain(|blind| !matches!(&blind.cause, Cause::Failed(failure) if failure.is_not_found()));
        let can_store = |stale| catalog.hiding().any(|hiding| hiding == stale);
        scan.stale = catalog.stale.iter().map(|stale| (format!("{}/{}", stale.0, stale.1), can_store(stale))).collect();
        Ok(scan)
    }

    async fn scan_kind(
        &self,
        query: &Query,
        reach: Reach<'_>,
        wanted: &(dyn Fn(&Live) -> bool + Sync),
    ) -> Result<Found, Failure> {
        let fallback = match reach {
            Reach::Namespace(namespace) => return self.read_places(query, &[Some(namespace)], wanted).await,
            Reach::Cluster(fallback) => fallback,
        };
        let mut found = self.read_places(query, &[None], wanted).await?;
        if let Some(blind) = found
            .blind
            .iter_mut()
            .find(|blind| blind.is_forbidden())
            .filter(|_| query.resource.namespaced && !fallback.is_empty())
        {
            blind.place = Place::Elsewhere;
            let namespaces: Vec<_> = fallback.iter().map(|namespace| Some(namespace.as_str())).collect();
            found.absorb(self.read_places(query, &namespaces, wanted).await?);
        }
        Ok(found)
    }
}
