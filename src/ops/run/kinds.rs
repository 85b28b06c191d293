//! Why a kind is not in discovery. Only one of the reasons means that it has no objects.

use std::collections::HashSet;

use serde_json::Value;

use super::Run;
use crate::{
    cluster::{Class, Detail, Failure, Query, Target},
    object::{Catalog, GroupKind, Resource, text},
};

/// What became of a kind that discovery does not list.
#[derive(Clone, Debug)]
pub(in crate::ops) enum Absence {
    /// Its CRD serves it: discovery is a moment behind.
    Served(Vec<Resource>),
    /// Its CRD, and so every object, is deleted.
    Gone,
    /// Objects may exist and cannot be read.
    Hidden { kind: Option<GroupKind>, why: String },
    /// It is most likely gone, but this user may not read CRDs.
    Unknown,
}

impl Run {
    /// The whole CRDs that discovery does not list, among the groups that are `relevant`.
    pub async fn unlisted_crds(
        &self,
        catalog: &Catalog,
        relevant: impl Fn(&str) -> bool,
    ) -> Result<Vec<Value>, Failure> {
        let listed: HashSet<String> = catalog.stored().map(|resource| resource.qualified()).collect();
        let unlisted =
            |name: &str| !listed.contains(name) && name.split_once('.').is_some_and(|(_, group)| relevant(group));
        let query = Query::new(&Resource::crds(), None, "", Detail::Metadata);
        let crds = self.cluster.list_some(&query, usize::MAX, |crd| unlisted(&crd.meta.name)).await?.objects;
        let targets: Vec<Target> = crds.iter().map(|crd| Target::of(crd)).collect();
        let mut whole = Vec::new();
        for crd in self.each(targets.len(), |index| self.cluster.get(&targets[index], Class::Read)).await {
            whole.extend(crd?.map(|crd| crd.value()));
        }
        Ok(whole)
    }

    /// Explains each of `missing`. The kind may be spelled as its resource, as in the deprecated hint.
    pub async fn explain_absence(&self, catalog: &Catalog, missing: &[GroupKind]) -> Result<Vec<Absence>, Failure> {
        let groups: HashSet<&str> =
            missing.iter().filter(|kind| !kind.is_built_in()).map(|kind| kind.group.as_str()).collect();
        let crds = if groups.is_empty() {
            Ok(Vec::new())
        } else {
            self.unlisted_crds(catalog, |group| groups.contains(group)).await
        };
        if let Err(Failure::Stopped) = crds {
            return Err(Failure::Stopped);
        }
        let explain = |kind: &GroupKind| {
            let hidden = |why| Absence::Hidden { kind: None, why };
            let defines = |crd: &&Value| {
                text(crd, "/spec/group") == kind.group
                    && ["/spec/names/kind", "/spec/names/plural"].iter().any(|name| text(crd, name) == kind.kind)
            };
            match crds.as_ref().map(|crds| crds.iter().find(defines)) {
                Ok(Some(crd)) => of_crd(crd),
                _ if catalog.is_stale(&kind.group) => hidden(format!("the API group {} does not answer", kind.group)),
                _ if kind.is_built_in() => Absence::Gone,
                Ok(None) => Absence::Gone,
                Err(failure) if failure.is_forbidden() => Absence::Unknown,
                Err(failure) => hidden(format!("its CRD cannot be read: {failure}")),
            }
        };
        Ok(missing.iter().map(explain).collect())
    }
}

pub(in crate::ops) fn of_crd(crd: &Value) -> Absence {
    let conditions = crate::object::items(crd, "/status/conditions");
    let established =
        conditions.iter().any(|condition| condition["type"] == "Established" && condition["status"] == "True");
    match Resource::served_by(crd) {
        // It has never been able to store anything.
        _ if !established => Absence::Gone,
        served if served.is_empty() => {
            Absence::Hidden { kind: Some(Resource::kind_of_crd(crd)), why: "its CRD serves no version".into() }
        }
        served => Absence::Served(served),
    }
}
