//! The kinds that the input can use: those that the server has, and those that its own CRDs define.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    manifest::Input,
    object::{Catalog, GroupKind, Resource, text},
};

pub(crate) struct Kinds<'a> {
    pub served: &'a Catalog,
    pub declared: &'a Catalog,
}

impl Kinds<'_> {
    pub fn find(&self, spelling: &str) -> Option<&Arc<Resource>> {
        self.served.find(spelling).or_else(|| self.declared.find(spelling))
    }

    /// A CRD in the input speaks for its kind, since it is applied first.
    pub(super) fn catalog_of(&self, kind: &GroupKind) -> &Catalog {
        if self.declared.versions(kind).is_empty() { self.served } else { self.declared }
    }
}

/// The kinds that the CRDs in the input define.
pub(crate) fn declared_kinds(input: &Input) -> Catalog {
    let mut catalog = Catalog::default();
    let crds = input.manifests.iter().filter(|manifest| kind_of(&manifest.value).is_crd());
    crds.flat_map(|crd| Resource::served_by(&crd.value)).for_each(|resource| catalog.add(resource));
    catalog
}

pub(crate) fn kind_of(manifest: &Value) -> GroupKind {
    GroupKind::from_api_version(text(manifest, "/apiVersion"), text(manifest, "/kind"))
}
