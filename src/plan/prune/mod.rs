//! What to do with the stale members: a verdict on each, then on all together, then an order.

mod backends;
pub(crate) mod containers;
pub(crate) mod guards;
pub(crate) mod in_use;
pub(super) mod limit;
pub(super) mod needs;
pub(super) mod protect;
pub(super) mod replace;
pub(crate) mod review;
pub(super) mod waves;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use self::{guards::Verdict, waves::Stage};
use super::{apply::Step, input::Exclusion, rules::Rules};
use crate::{
    model::{Guard, Hint, Reason},
    object::{Live, Lookup, OwnerGraph, Resource, Snapshot, Unread},
    options::Cascade,
};

pub(crate) use backends::reads_content;
pub(crate) use waves::Removal;

/// An object that has the set's label and is not in the input.
#[derive(Clone)]
pub(crate) struct Stale {
    pub live: Arc<Live>,
    pub verdict: Verdict,
}

impl Stale {
    pub fn is_deleted(&self) -> bool {
        matches!(self.verdict, Verdict::Delete(_))
    }
}

/// Each kind once.
fn kinds_of(stale: &[Stale]) -> Vec<Arc<Resource>> {
    let kinds = stale.iter().map(|stale| (&stale.live.reference.group_kind, &stale.live.resource));
    BTreeMap::from_iter(kinds).into_values().cloned().collect()
}

/// Judges all that is stale. `unread` are the places where members may be that were not seen.
pub(super) fn judge(
    snapshot: &Snapshot,
    unread: &[Unread],
    steps: &[Step],
    owner_graph: &OwnerGraph,
    rules: &Rules,
) -> Vec<Stale> {
    // By uid too, since one object can be served under two names, and the input may have moved between them.
    let mut seen: HashSet<&str> = steps.iter().filter_map(|step| Some(step.seen.seen()?.meta.uid.as_str())).collect();
    let named: HashSet<_> = steps.iter().map(|step| &step.desired.reference).collect();
    let mut stale = Vec::new();
    for live in &snapshot.labelled {
        if !named.contains(&live.reference) && seen.insert(&live.meta.uid) {
            stale.push(Stale { live: live.clone(), verdict: guards::judge(live, rules) });
        }
    }
    let invalid = steps.iter().filter(|step| matches!(step.desired.exclusion, Some(Exclusion::Invalid(_))));
    needs::spare_namesakes(&mut stale, invalid);
    spare_operators(&mut stale, unread, rules);
    needs::protect(&mut stale, &Vec::from_iter(steps), snapshot.parent.as_deref(), owner_graph, rules);
    if let Some(what) = unseen(snapshot, unread, steps, owner_graph, rules) {
        let why = format!("nothing is deleted while {what} cannot be read");
        let fails_anyway = unread.iter().any(Unread::fails_a_run) || steps.iter().any(Step::has_failed);
        for stale in stale.iter_mut().filter(|stale| stale.is_deleted()) {
            let reason = Reason::new(Guard::Unread, &why);
            stale.verdict = if fails_anyway { Verdict::Leave(reason) } else { Verdict::Refuse(reason) };
        }
    }
    stale
}

/// Something of the set that a failed request hides. It may stay, and need any stale member.
pub(super) fn unseen(
    snapshot: &Snapshot,
    unread: &[Unread],
    steps: &[Step],
    owner_graph: &OwnerGraph,
    rules: &Rules,
) -> Option<String> {
    if let Some(unread) = unread.iter().find(|unread| unread.failure().is_some()) {
        return Some(format!("the members of the kind {}", unread.kind));
    }
    // What is spared for an unknown owner would bring the rest under the limit.
    let is_limited = rules.options.max_prune.is_some() && rules.options.deletion.cascade != Cascade::Orphan;
    if is_limited && owner_graph.0.values().any(|owner| matches!(owner, Lookup::Unknown(_))) {
        return Some("an owner of one of the set's objects".into());
    }
    // One that the user may neither list nor get, outside the hints, is left out for just that reason.
    let is_off_limits = |step: &Step| {
        snapshot.unread.iter().any(|unread| unread.is_forbidden() && unread.hides(&step.desired.reference))
    };
    let is_unseen = |step: &&Step| match &step.seen {
        Lookup::Unknown(failure) => !(failure.is_forbidden() && is_off_limits(step)),
        _ => false,
    };
    steps.iter().find(is_unseen).map(|step| step.desired.reference.to_string())
}

/// A kind that is not served can stay so for good, so it holds back only what its objects' finalizers may need. Its
/// CRD or APIService may go, since that is how such a kind ends.
fn spare_operators(stale: &mut [Stale], unread: &[Unread], rules: &Rules) {
    let Some(unserved) = unread.iter().find(|unread| unread.fails_a_run() && unread.failure().is_none()) else {
        return;
    };
    let why = format!(
        "members of the kind {} may exist and need it; run again once that is served, or use {force}",
        unserved.kind,
        force = rules.names.of(Hint::Force)
    );
    for stale in stale.iter_mut().filter(|stale| stale.is_deleted() && !rules.options.deletion.force) {
        if matches!(Stage::of(&stale.live.reference.group_kind), Stage::Workload | Stage::Other | Stage::Rights) {
            stale.verdict = Verdict::Leave(Reason::new(Guard::Unread, &why));
        }
    }
}
