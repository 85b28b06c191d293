//! Where a parent says that its members are, and the search for them when it does not say.

use std::sync::Arc;

use super::{Run, kinds::Absence};
use crate::{
    Error,
    object::{Catalog, GroupKind, Live, ObjectRef},
    plan::{Membership, Set},
    report::listed,
    spec::{Hints, Record, StoredHints, keys},
};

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
}
