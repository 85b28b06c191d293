//! What a member that stays needs, stays.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{backends::Backends, containers, guards::MAY_BE_MEANT};
use crate::{
    model::{ChangeSet, Hint, Intent, Reason, Stale, Step, Verdict},
    object::{Ancestry, Live, ObjectRef, OwnerGraph, Resource},
    options::{Cascade, Guard},
    plan::input::{dependencies, prepare::loose_name, references},
};

/// Leaves the members that an `invalid` object may be meant for, were its namespace or its name spelt right.
pub(super) fn spare_namesakes<'a>(stale: &mut [Stale], invalid: impl Iterator<Item = &'a Step>) {
    let likeness = |object: &ObjectRef| (object.group_kind.clone(), loose_name(object));
    let invalid: HashSet<_> = invalid.map(|step| likeness(&step.desired.reference)).collect();
    for Stale { live, verdict, .. } in stale.iter_mut().filter(|_| !invalid.is_empty()) {
        if verdict.leaves_the_set() && invalid.contains(&likeness(&live.reference)) {
            *verdict = Verdict::Leave(Reason::new(Guard::Skip, MAY_BE_MEANT));
        }
    }
}

/// Spares what the parent or a remaining object is in, depends on, calls, mounts or is owned by.
pub(in crate::plan) fn protect(stale: &mut [Stale], steps: &[&Step], changes: &ChangeSet) {
    let (parent, owner_graph, intent) = (&changes.snapshot.parent, &changes.owners, &changes.intent);
    let deleted = || stale.iter().enumerate().filter(|(_, stale)| stale.is_deleted());
    if deleted().next().is_none() {
        return;
    }
    let mut protector = Protector {
        by_name: deleted().map(|(index, stale)| (stale.live.reference.clone(), index)).collect(),
        by_uid: deleted().map(|(index, stale)| (stale.live.meta.uid.clone(), index)).collect(),
        spared: Vec::new(),
        lifted: deleted()
            .filter(|(_, it)| intent.options.lifts(Guard::Dependency, &it.live))
            .map(|(_, it)| it.live.reference.clone())
            .collect(),
        backends: Backends::new(stale, steps),
        kinds: kinds_of(stale),
        owner_graph,
        intent,
    };
    parent.iter().for_each(|parent| protector.owners_of(parent));
    for step in steps {
        let desired = &step.desired;
        if step.is_applied() {
            protector.containers_of(&desired.reference, desired.resource.as_deref());
            protector.spare_backends(
                &desired.reference,
                protector.backends.of(&desired.reference.group_kind, &desired.body),
            );
        }
        if step.is_applied() || (desired.hook.is_some() && desired.exclusion.is_none()) {
            protector.spare_named(&desired.reference, &desired.body);
        }
        // The volume that a claim is bound to is not in its manifest.
        if let Some(claim) = step.seen.alive().filter(|live| live.reference.group_kind.is_volume()) {
            protector.spare_named(&claim.reference, &claim.value());
        }
        match step.seen.seen() {
            Some(live) if step.is_applied() || !intent.set.has_member(live) => protector.owners_of(live),
            // What has run to its end needs nothing but its place.
            Some(live) if desired.hook.is_some() => {
                protector.containers_of(&live.reference, Some(&live.resource));
                protector.owners_of(live);
            }
            Some(live) => protector.all_that_is_needed_by(live),
            None => {}
        }
    }
    for Stale { live, verdict, .. } in stale.iter().filter(|stale| intent.set.has_member(&stale.live)) {
        match verdict {
            Verdict::Delete(_) | Verdict::Terminating => {}
            Verdict::Release(_) if live.reference == intent.set.parent => {}
            Verdict::Release(_) => {
                protector.containers_of(&live.reference, Some(&live.resource));
                protector.owners_of(live);
            }
            _ => protector.all_that_is_needed_by(live),
        }
    }
    // A spared member remains too, so what it needs is spared next.
    while let Some((index, verdict)) = protector.spared.pop() {
        if stale[index].is_deleted() {
            stale[index].verdict = verdict;
            protector.all_that_is_needed_by(&stale[index].live);
        }
    }
}

/// Whether an owner reference could lead from `owned` to `owner`. None leaves a namespace for another.
pub(in crate::plan) fn may_own(owner: &ObjectRef, owned: &ObjectRef) -> bool {
    owner != owned && (owner.namespace.is_none() || owner.namespace == owned.namespace)
}

/// Why nothing that [`may_own`] `live` may be deleted, if one of its owners could not be read.
pub(in crate::plan) fn untraced(live: &Live, ancestry: &Ancestry<'_>, intent: &Intent) -> Option<String> {
    let (owner, failure) = ancestry.unknown.as_ref()?;
    Some(format!(
        "it may own {} through {}/{}, which cannot be read ({failure}); run again once it can, or use \
         {}",
        live.reference,
        owner.kind.to_lowercase(),
        owner.name,
        intent.names.with(Hint::Cascade, "Orphan")
    ))
}

struct Protector<'a> {
    /// The members that are still to be deleted.
    by_name: HashMap<ObjectRef, usize>,
    by_uid: HashMap<String, usize>,
    /// Those of them that may go even if they are used or called.
    lifted: HashSet<ObjectRef>,
    spared: Vec<(usize, Verdict)>,
    backends: Backends,
    kinds: Vec<Arc<Resource>>,
    owner_graph: &'a OwnerGraph,
    intent: &'a Intent,
}

impl Protector<'_> {
    fn spare(&mut self, object: &ObjectRef, verdict: impl FnOnce() -> Verdict) {
        self.spared.extend(self.by_name.remove(object).map(|index| (index, verdict())));
    }

    fn all_that_is_needed_by(&mut self, live: &Live) {
        let user = &live.reference;
        self.containers_of(user, Some(&live.resource));
        self.owners_of(live);
        for target in dependencies::of_live(live, &self.kinds, &self.intent.namespace) {
            self.spare(&target, || {
                refusal(format!("{user} stays and depends on it; prune both, or remove the dependency"))
            });
        }
        self.spare_backends(user, self.backends.of_live(live));
        self.spare_named(user, &live.value());
    }

    fn spare_named(&mut self, user: &ObjectRef, content: &Value) {
        for used in references::needed(user, content) {
            if !self.lifted.contains(&used) {
                self.spare(&used, || {
                    Verdict::Leave(Reason::new(Guard::Dependency, format!("{user} stays and uses it")))
                });
            }
        }
    }

    fn spare_backends(&mut self, caller: &ObjectRef, backends: Vec<ObjectRef>) {
        let intent = self.intent;
        for backend in &backends {
            if self.lifted.contains(backend) {
                continue;
            }
            self.spare(backend, || {
                refusal(format!("{caller} stays and calls it; prune both, or use {}", intent.names.of(Hint::Force)))
            });
        }
    }

    fn containers_of(&mut self, object: &ObjectRef, resource: Option<&Resource>) {
        let set = &self.intent.set;
        for container in containers::of(object, resource) {
            self.spare(&container, || Verdict::Refuse(containers::holds_what_stays(&container, object, set)));
        }
    }

    /// The garbage collector would delete `live` after its owner.
    fn owners_of(&mut self, live: &Live) {
        if self.intent.options.deletion.cascade == Cascade::Orphan {
            return;
        }
        let (ancestry, intent) = (self.owner_graph.of(live), self.intent);
        if let Some(why) = untraced(live, &ancestry, intent) {
            let suspects = self.by_name.extract_if(|owner, _| may_own(owner, &live.reference));
            self.spared.extend(suspects.map(|(_, index)| (index, refusal(why.clone()))));
        }
        for index in ancestry.uids.into_iter().filter_map(|owner| self.by_uid.remove(owner)) {
            let orphan = format!("use {}", intent.names.with(Hint::Cascade, "Orphan"));
            let why = if live.reference == self.intent.set.parent {
                format!("it owns the set's parent, {}; release it, or {orphan}", live.reference.short())
            } else {
                format!("it owns {}, which stays; prune both, or {orphan}", live.reference)
            };
            self.spared.push((index, refusal(why)));
        }
    }
}

fn refusal(why: String) -> Verdict {
    Verdict::Refuse(Reason::new(Guard::Dependency, why))
}

/// Each kind once.
pub(crate) fn kinds_of(stale: &[Stale]) -> Vec<Arc<Resource>> {
    let kinds = stale.iter().map(|stale| (&stale.live.reference.group_kind, &stale.live.resource));
    BTreeMap::from_iter(kinds).into_values().cloned().collect()
}

/// The members, the parent, and whatever else the input names.
pub(crate) fn our_objects(changes: &ChangeSet) -> Vec<Arc<Live>> {
    let named = changes.steps.iter().filter_map(|step| step.seen.seen());
    let stale = changes.stale.iter().map(|stale| &stale.live).filter(|live| changes.intent.set.has_member(live));
    named.chain(stale).chain(&changes.snapshot.parent).cloned().collect()
}

/// [`protect`] for all of `changes` as they stand.
pub(crate) fn protect_all(changes: &mut ChangeSet) {
    let mut stale = std::mem::take(&mut changes.stale);
    // The hooks of a set that ends go with it.
    let steps = if changes.parent.ends_set() { Vec::new() } else { changes.all_steps().collect() };
    protect(&mut stale, &steps, changes);
    changes.stale = stale;
}
