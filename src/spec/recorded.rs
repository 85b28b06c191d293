//! Where a parent says that its members are, in the kinds that the cluster has.

use super::{
    hints::{Hints, StoredHints},
    record::Record,
    tooling::Tooling,
};
use crate::object::{Absence, Catalog, Definitions, GroupKind, ObjectRef, Resource};

#[derive(Clone)]
pub(crate) struct Recorded {
    /// Where members may be.
    pub hints: Hints,
    /// The record as the parent should have it, short of the changes that a run makes.
    pub record: Record,
    /// Why there may be members outside `hints`.
    pub gaps: Vec<String>,
    /// The entries of the deprecated hint whose resource no longer exists.
    pub vanished: Vec<String>,
}

fn resource<'a>(entry: &str, catalog: &'a Catalog) -> Option<&'a Resource> {
    let found = catalog.stored().find(|resource| resource.qualified() == entry).or_else(|| catalog.find(entry));
    found.map(AsRef::as_ref)
}

impl Recorded {
    /// The entries of the deprecated hint that discovery does not list, each spelled as a kind.
    pub fn unlisted(stored: &StoredHints, catalog: &Catalog) -> Vec<GroupKind> {
        let unlisted = stored.resources.iter().flatten().filter(|entry| resource(entry, catalog).is_none());
        let split = unlisted.map(|entry| entry.split_once('.').unwrap_or((entry, "")));
        split.map(|(plural, group)| GroupKind::new(group, plural)).collect()
    }

    /// `definitions` must cover what is [`unlisted`](Self::unlisted).
    pub fn read(
        parent: &ObjectRef,
        stored: &StoredHints,
        catalog: &Catalog,
        definitions: &Definitions,
        tooling: &Tooling,
    ) -> Self {
        let mut hints = stored.hints.union(&Hints::empty(parent));
        let deprecated = stored.resources.iter().flatten().filter_map(|entry| resource(entry, catalog));
        hints.kinds.extend(deprecated.map(|resource| resource.group_kind.clone()));
        // People write `deployments.apps` or `Deployment` for `Deployment.apps`, and that must not hide members.
        let misspelt = stored.hints.kinds.iter().filter(|kind| catalog.preferred(kind).is_none());
        let meant = misspelt.filter_map(|kind| catalog.find(&kind.to_string()));
        hints.kinds.extend(meant.map(|resource| resource.group_kind.clone()));

        let (mut gaps, mut vanished, mut keep_deprecated) = (Vec::new(), Vec::new(), false);
        for entry in Self::unlisted(stored, catalog) {
            match definitions.explain(&entry, catalog) {
                Absence::Gone => vanished.push(entry.to_string()),
                Absence::Served(served) => served.iter().for_each(|resource| hints.add(&resource.group_kind, None)),
                Absence::Unserved { kind: Some(kind), .. } => hints.add(&kind, None),
                Absence::Unserved { kind: None, why } => {
                    keep_deprecated = true;
                    gaps.push(format!("{entry} ({why})"));
                }
                Absence::Unconfirmed => keep_deprecated = true,
            }
        }
        let record = Record::new(hints.clone(), keep_deprecated, tooling.clone());
        Self { hints, record, gaps, vanished }
    }
}
