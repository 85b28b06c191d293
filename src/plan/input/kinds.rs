//! The kinds that the input can use: those that the server has, and those that its own CRDs define.

use std::{cell::Cell, sync::Arc};

use serde_json::Value;

use crate::{
    manifest::Input,
    object::{Catalog, GroupKind, Resource, text},
};

pub(crate) struct Kinds<'a> {
    served: &'a Catalog,
    declared: &'a Catalog,
    has_looked_further: Cell<bool>,
}

impl<'a> Kinds<'a> {
    pub fn new(served: &'a Catalog, declared: &'a Catalog) -> Self {
        Self { served, declared, has_looked_further: Cell::new(false) }
    }

    /// Whether any answer so far depends on which other kinds or versions are served.
    pub(super) fn has_looked_further(&self) -> bool {
        self.has_looked_further.get()
    }

    fn whole(&self) -> [&'a Catalog; 2] {
        self.has_looked_further.set(true);
        [self.served, self.declared]
    }

    pub fn find(&self, spelling: &str) -> Option<&'a Arc<Resource>> {
        self.whole().into_iter().find_map(|catalog| catalog.find(spelling))
    }

    /// Every stored kind that answers to `spelling`. Two groups may have a kind of one name.
    pub(super) fn find_all(&self, spelling: &str) -> impl Iterator<Item = &'a Arc<Resource>> {
        self.whole().into_iter().flat_map(Catalog::stored).filter(move |resource| resource.answers_to(spelling))
    }

    pub(super) fn is_served(&self, kind: &GroupKind) -> bool {
        self.whole()[0].preferred(kind).is_some()
    }

    /// Where to look up `version` of `kind`. A CRD in the input speaks for its kind, since it is applied first.
    pub(super) fn catalog_of(&self, kind: &GroupKind, version: &str) -> &'a Catalog {
        let catalog = if self.declared.versions(kind).is_empty() { self.served } else { self.declared };
        self.has_looked_further.update(|has| has || catalog.version(kind, version).is_none());
        catalog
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
