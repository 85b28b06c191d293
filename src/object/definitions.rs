//! Why a kind is not in discovery. Only one of the reasons means that it has no objects.

use serde_json::Value;

use super::{
    catalog::{Catalog, Resource},
    failure::Failure,
    identity::GroupKind,
    value::{items, text},
};

/// What became of a kind that discovery does not list.
#[derive(Clone, Debug)]
pub(crate) enum Absence {
    /// Its CRD serves it, the storage version first: discovery is a moment behind.
    Served(Vec<Resource>),
    /// Its CRD, and so every object, is deleted.
    Gone,
    /// Objects may exist and cannot be read.
    Unserved { kind: Option<GroupKind>, why: String },
    /// It is most likely gone, but this user may not read CRDs.
    Unconfirmed,
}

impl Absence {
    pub fn of_crd(crd: &Value) -> Self {
        let is_established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
        let served = Resource::served_by(crd);
        if !items(crd, "/status/conditions").iter().any(is_established) {
            // It has never been able to store anything.
            Self::Gone
        } else if served.is_empty() {
            Self::Unserved { kind: Some(Resource::kind_of_crd(crd)), why: "its CRD serves no version".into() }
        } else {
            Self::Served(served)
        }
    }
}

/// The CRDs whose kinds discovery does not list.
pub(crate) struct Definitions(pub Result<Vec<Value>, Failure>);

impl Definitions {
    /// `kind` may be spelled as its resource, as in the deprecated hint.
    pub fn explain(&self, kind: &GroupKind, catalog: &Catalog) -> Absence {
        let unserved = |why| Absence::Unserved { kind: None, why };
        let defines = |crd: &&Value| {
            text(crd, "/spec/group") == kind.group
                && ["/spec/names/kind", "/spec/names/plural"].iter().any(|name| text(crd, name) == kind.kind)
        };
        match self.0.as_ref().map(|crds| crds.iter().find(defines)) {
            Ok(Some(crd)) => Absence::of_crd(crd),
            _ if catalog.is_stale(&kind.group) => unserved(format!("the API group {} does not answer", kind.group)),
            _ if kind.is_built_in() => Absence::Gone,
            Ok(None) => Absence::Gone,
            Err(failure) if failure.is_forbidden() => Absence::Unconfirmed,
            Err(failure) => unserved(format!("its CRD cannot be read: {failure}")),
        }
    }
}
