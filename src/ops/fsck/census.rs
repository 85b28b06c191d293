//! Finds the parents and all that carries a member label, once for all sets.
//!
//! Parents are read before members. A run in between can then only make the hints look too narrow, and to widen them is
//! harmless.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::Sets;
use crate::{
    Error, ErrorKind,
    cluster::{Detail, Query, Target},
    object::{Catalog, GroupKind, Live, ObjectRef, Resource, Section},
    ops::run::{
        Run,
        blind::Blind,
        kinds::Absence,
        parent::{checked_namespace, not_found},
        scan::{Reach, Scan},
    },
    plan::{
        Membership, Set, clones,
        findings::{Coverage, Evidence, Ownership},
    },
    spec::{Record, SetId, StoredHints, keys},
};

pub(super) struct Census {
    pub catalog: Catalog,
    /// The parents to check, sorted.
    pub parents: Vec<Arc<Live>>,
    /// The one set that was named, if its parent does not exist.
    pub lost: Option<Target>,
    pub unseen: Vec<String>,
    /// Every parent that was seen, also outside the sets to check.
    known: Vec<Arc<Live>>,
    /// By id, with copies left out.
    labelled: BTreeMap<SetId, Vec<Arc<Live>>>,
    /// By the uid of a copied parent, the objects that were copied with it.
    cloned: HashMap<String, Vec<Arc<Live>>>,
    /// The CRDs by name, with whether they allow parents. Empty if they cannot be read.
    crds: HashMap<String, bool>,
    blind: Vec<Blind>,
    coverage: Coverage,
    /// Whether there may be parents besides the `known` ones.
    has_gaps: bool,
    is_named: bool,
}

fn ids_of(parent: &Live) -> impl Iterator<Item = SetId> {
    [SetId::of(&parent.reference)].into_iter().chain(parent.label(keys::ID).map(SetId::from_label))
}

impl Census {
    pub async fn take(run: &Run, sets: &Sets) -> Result<Self, Error> {
        let nowhere = BTreeSet::new();
        let (catalog, mut scan, mut lost, home) = match sets {
            Sets::One(set) => {
                let opened = run.open(set).await?;
                let mut scan = Scan::default();
                scan.found.objects.extend(opened.live);
                (opened.catalog, scan, Some(opened.target), Some(run.namespace_of(set)?))
            }
            Sets::InNamespace(namespace) => {
                (run.discover().await?, Scan::default(), None, Some(checked_namespace(namespace)?))
            }
            Sets::All => (run.discover().await?, Scan::default(), None, None),
        };
        let is_named = lost.is_some();
        let crds =
            run.cluster.list(&Query::new(&Resource::crds(), None, "", Detail::Metadata)).await.unwrap_or_default();
        let crds: HashMap<_, _> =
            crds.iter().map(|crd| (crd.meta.name.clone(), crd.label(keys::IS_PARENT_TYPE).is_some())).collect();
        let allowed = catalog.stored().filter(|resource| crds.get(&resource.qualified()) == Some(&true)).cloned();
        let parent_kinds: Vec<_> = allowed.chain([Resource::secrets(), Resource::config_maps()]).collect();
        if !is_named {
            scan = run
                .scan_parents(&catalog, home.map_or(Reach::Cluster(&nowhere), Reach::Namespace), &parent_kinds)
                .await?;
            // To find no set is no verdict if the usual kind of parent was not seen.
            if let Some(blind) = scan.blind_to("Secret").filter(|_| scan.found.objects.is_empty()) {
                return Err(Error::new(ErrorKind::Cluster, format!("{blind}; or name the set to check")));
            }
        }
        scan.found.sort();
        let mut parents = std::mem::take(&mut scan.found.objects);

        let mut ids: HashSet<SetId> = parents.iter().flat_map(|parent| ids_of(parent)).collect();
        ids.extend(lost.iter().map(|lost| SetId::of(&lost.object)));
        let mut namespaces: BTreeSet<String> = home.into_iter().map(str::to_owned).collect();
        namespaces.extend(
            parents.iter().flat_map(|parent| StoredHints::read(&parent.reference, &parent.meta).hints.namespaces),
        );
        let labels = match is_named {
            true => format!("{} in ({})", keys::PART_OF, Vec::from_iter(ids.iter().map(SetId::as_str)).join(",")),
            false => keys::PART_OF.into(),
        };
        let concerns_us = |live: &Live| {
            let id = SetId::from_label(live.label(keys::PART_OF).unwrap_or_default());
            home.is_none() || live.reference.namespace.as_deref() == home || ids.contains(&id)
        };
        scan.absorb(run.scan_all(&catalog, &labels, &namespaces, &concerns_us).await?);
        scan.found.sort();
        let mut labelled = by_id(run, std::mem::take(&mut scan.found.objects), &parents);

        if let Some(target) = lost.take() {
            let has_members = labelled.contains_key(&SetId::of(&target.object));
            match parents.first() {
                Some(parent) if has_members || Record::is_on(parent) => {}
                None if has_members => lost = Some(target),
                _ => return Err(not_found(&target)),
            }
        }
        // An id that is not explained, or is far from home, may belong to a parent in another namespace, or of any kind.
        let mut known = parents.clone();
        let has_wrong_id = parents.iter().any(|parent| ids_of(parent).collect::<HashSet<_>>().len() > 1);
        let may_be_cloned = parents.iter().any(|parent| clones::has_strayed(parent, &labelled));
        if has_wrong_id || may_be_cloned || labelled.keys().any(|id| !ids.contains(id)) {
            if home.is_some() {
                scan.absorb(run.scan_parents(&catalog, Reach::Cluster(&namespaces), &parent_kinds).await?);
            }
            let others = catalog.stored().filter(|resource| {
                resource.group_kind.is_built_in()
                    && !matches!(resource.group_kind.parts(), ("", "Secret" | "ConfigMap"))
            });
            let others = others.map(|resource| Query::new(resource, None, keys::ID, Detail::Metadata)).collect();
            scan.absorb(run.scan(&catalog, others, Reach::Cluster(&namespaces), &|_| true).await?);
            known.append(&mut scan.found.objects);
        }

        let cloned = clones::extract(&known, &mut labelled);

        let mut unseen = scan.unseen();
        let coverage = match () {
            () if scan.was_forbidden() => Coverage::Forbidden,
            () if unseen.is_empty() => Coverage::Complete,
            () => Coverage::Stale,
        };
        let explained: HashSet<SetId> = known.iter().flat_map(|parent| ids_of(parent)).collect();
        let has_gaps = !scan.gaps().is_empty();
        if has_gaps && lost.is_none() {
            let unexplained = labelled.extract_if(.., |id, _| !explained.contains(id));
            unseen.extend(
                unexplained.map(|(id, _)| format!("the parent of {id}, which may be where the scan could not look")),
            );
        }
        parents.sort_by(|a, b| (&a.reference.namespace, &a.reference).cmp(&(&b.reference.namespace, &b.reference)));
        let blind = scan.found.blind;
        Ok(Self { catalog, parents, lost, unseen, known, labelled, cloned, crds, blind, coverage, has_gaps, is_named })
    }

    pub fn is_complete(&self) -> bool {
        self.coverage == Coverage::Complete
    }

    /// The ids that no parent has, each with the objects that carry it and are not on their way out.
    pub fn orphans(&self) -> Vec<(&SetId, &Vec<Arc<Live>>)> {
        let explained: HashSet<SetId> = self.known.iter().flat_map(|parent| ids_of(parent)).collect();
        let is_orphaned = |(id, objects): &(&SetId, &Vec<Arc<Live>>)| {
            !explained.contains(id) && !objects.iter().all(|live| live.is_terminating())
        };
        self.labelled.iter().filter(is_orphaned).collect()
    }

    /// All that is known of the set of `parent`. What keeps it from a verdict goes to `errors`.
    pub async fn evidence<'a>(
        &'a self,
        run: &Run,
        parent: &'a Arc<Live>,
        errors: &mut Vec<String>,
    ) -> Result<Evidence<'a>, Error> {
        let set = run.set(&Target::of(parent), Some(parent));
        let recorded =
            run.stored_hints(&self.catalog, &set.parent, &StoredHints::read(&set.parent, &parent.meta)).await?;
        let (hinted, mut vanished) = (recorded.hints, recorded.vanished);
        let errors_before = errors.len();
        let mut cannot_read = |why: String| errors.push(format!("the set {} cannot be checked: {why}", set.parent));
        let own_blind: BTreeSet<String> =
            self.blind.iter().filter(|blind| blind.is_within(&hinted)).map(ToString::to_string).collect();
        own_blind.into_iter().chain(recorded.gaps).for_each(&mut cannot_read);

        let missing: Vec<GroupKind> =
            hinted.kinds.iter().filter(|kind| self.catalog.preferred(kind).is_none()).cloned().collect();
        let absences = run
            .explain_absence(&self.catalog, &missing)
            .await
            .map_err(|failure| failure.while_trying_to("read CRDs"))?;
        for (kind, absence) in missing.iter().zip(absences) {
            match absence {
                Absence::Gone => vanished.push(kind.to_string()),
                Absence::Hidden { kind: None, why } => cannot_read(format!("cannot list {kind}: {why}")),
                _ => {}
            }
        }

        let wrong_id = parent.label(keys::ID).map(SetId::from_label).filter(|id| *id != set.id);
        let others = || self.known.iter().filter(|other| other.meta.uid != parent.meta.uid);
        let lender =
            others().find(|other| Some(SetId::of(&other.reference)) == wrong_id).map(|other| other.reference.clone());
        let is_nobody_elses = |id: &SetId| !others().any(|other| ids_of(other).any(|theirs| theirs == *id));
        let strays = wrong_id.filter(is_nobody_elses).and_then(|id| self.labelled.get(&id)).into_iter().flatten();
        let strays = strays
            .filter(|live| hinted.covers(&live.reference))
            .chain(self.cloned.get(&parent.meta.uid).into_iter().flatten())
            .filter(|live| set.membership(live) == Membership::Member)
            .cloned()
            .collect();

        let crd = parent.resource.qualified();
        Ok(Evidence {
            labelled: self.labelled.get(&set.id).map_or(&[], Vec::as_slice),
            unlabelled_crd: (self.crds.get(&crd) == Some(&false))
                .then(|| ObjectRef::new(Resource::crds().group_kind.clone(), None, crd)),
            ownership: Ownership::of(parent, &run.engine.tooling, self.is_named),
            coverage: self.coverage,
            has_gaps: self.has_gaps,
            hints_were_read: errors.len() == errors_before,
            set,
            parent,
            strays,
            lender,
            hinted,
            vanished,
        })
    }
}

/// Groups `objects` by the id that they carry, and drops the copies. One that the field manager of a member applied
/// stays, and keeps its hint: to a run with that manager it is a member.
fn by_id(run: &Run, objects: Vec<Arc<Live>>, parents: &[Arc<Live>]) -> BTreeMap<SetId, Vec<Arc<Live>>> {
    let parents: HashMap<SetId, &Arc<Live>> =
        parents.iter().flat_map(|parent| ids_of(parent).map(move |id| (id, parent))).collect();
    let mut groups: BTreeMap<SetId, Vec<Arc<Live>>> = BTreeMap::new();
    let (mut managers, mut copies) = (HashSet::new(), Vec::new());
    let appliers = |live: &Live, id: &SetId| -> Vec<(SetId, String)> {
        let owners = live.owners_of(Section::Labels, keys::PART_OF).filter(|owner| owner.is_apply());
        owners.map(|owner| (id.clone(), owner.name.clone())).collect()
    };
    for live in objects {
        let id = SetId::from_label(live.label(keys::PART_OF).unwrap_or_default());
        let parent_uid = parents.get(&id).map(|parent| parent.meta.uid.clone());
        // Membership rests on the parent's uid alone, so an orphan can stand in for its name.
        let set = Set { parent: live.reference.clone(), id, parent_uid, manager: run.engine.field_manager.clone() };
        if set.membership(&live) == Membership::Copy {
            copies.push((set.id, live));
        } else {
            managers.extend(appliers(&live, &set.id));
            groups.entry(set.id).or_default().push(live);
        }
    }
    for (id, live) in copies {
        if appliers(&live, &id).iter().any(|applier| managers.contains(applier)) {
            groups.entry(id).or_default().push(live);
        }
    }
    groups
}
