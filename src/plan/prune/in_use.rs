//! Stale configuration outlives the pods that use it. A pod whose ConfigMap, Secret or account is gone cannot restart.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::needs;
use crate::{
    model::{ChangeCondition, ChangeSet, Hint, Reason, Stale, Step, Verdict},
    object::{Live, ObjectRef, OwnerGraph},
    options::{Guard, Wait},
    plan::{
        input::references,
        observer::{Observer, Owned},
    },
};

pub(crate) fn used_by(live: &Live) -> Vec<ObjectRef> {
    references::needed(&live.reference, &live.value())
}

/// The live objects that stay in the set and may have pods.
fn owners<'a>(stale: &'a [Stale], steps: &'a [Step]) -> impl Iterator<Item = &'a Live> {
    let named = steps.iter().filter_map(|step| step.seen.seen());
    let stays = |stale: &&Stale| matches!(stale.verdict, Verdict::Leave(_) | Verdict::Refuse(_) | Verdict::Ignore);
    let remaining = named.chain(stale.iter().filter(stays).map(|stale| &stale.live)).map(|live| &**live);
    remaining
        .filter(|live| live.reference.group_kind.pod_template().is_some() || !live.reference.group_kind.is_built_in())
}

/// Spares the stale configuration that pods of remaining members use.
///
/// A run that waits sees the old pods go, so it spares only what a pod is sure to use afterwards. It deletes the rest on
/// the condition that no pod uses it then.
pub(crate) async fn spare_used(observer: &impl Observer, changes: &mut ChangeSet) {
    let at_risk = at_risk(changes);
    if at_risk.is_empty() {
        return;
    }
    let mut found = observer.pods_using(&at_risk).await;
    if changes.intent.options.wait == Wait::All {
        found.0.objects.retain(|pod| outlasts_the_run(pod, &found.1, &at_risk, &changes.steps));
        for stale in changes.stale.iter_mut().filter(|stale| at_risk.contains(&stale.live.reference)) {
            stale.condition = Some(ChangeCondition::Unused);
        }
    }
    for (index, verdict) in judge(&changes.stale, &at_risk, &found, changes).verdicts {
        changes.stale[index].verdict = verdict;
    }
    needs::protect_all(changes);
}

/// Whether `pod` belongs to a member, other than a Job, whose manifest still names all of `config` that the pod uses.
fn outlasts_the_run(pod: &Live, owner_graph: &OwnerGraph, config: &HashSet<ObjectRef>, steps: &[Step]) -> bool {
    let owners = owner_graph.of(pod).uids;
    let is_it = |live: &Arc<Live>| live.meta.uid == pod.meta.uid || owners.contains(&*live.meta.uid);
    let Some(Step { desired, .. }) = steps.iter().find(|step| step.seen.alive().is_some_and(is_it)) else {
        return false;
    };
    let named = references::needed(&desired.reference, &desired.body);
    !pod.is_terminating()
        && desired.reference.group_kind.group != "batch"
        && used_by(pod).iter().filter(|used| config.contains(used)).all(|used| named.contains(used))
}

/// The members to be deleted that a pod of a remaining member may use.
fn at_risk(ChangeSet { stale, steps, intent, .. }: &ChangeSet) -> HashSet<ObjectRef> {
    let places: HashSet<_> = owners(stale, steps).map(|live| &live.reference.namespace).collect();
    let is_at_risk = |object: &&ObjectRef| {
        matches!(object.group_kind.parts(), ("", "ConfigMap" | "Secret" | "ServiceAccount"))
            && (places.contains(&object.namespace) || places.contains(&None))
    };
    let deleted = stale.iter().filter(|stale| stale.is_deleted() && !intent.options.lifts(Guard::InUse, &stale.live));
    deleted.map(|stale| &stale.live.reference).filter(is_at_risk).cloned().collect()
}

/// The members to spare, by their place in `stale`.
pub(crate) struct Spared {
    pub verdicts: Vec<(usize, Verdict)>,
    /// One of the pods that are the reason, and whether all of them are on their way out.
    pub pod: Option<(ObjectRef, bool)>,
}

/// `found` are the pods that use any of the members `at_risk`, and their owners.
pub(crate) fn judge(
    stale: &[Stale],
    at_risk: &HashSet<ObjectRef>,
    (found, owner_graph): &Owned,
    ChangeSet { steps, intent, .. }: &ChangeSet,
) -> Spared {
    let ours: HashSet<&str> = owners(stale, steps).map(|live| live.meta.uid.as_str()).collect();
    let is_ours = |pod: &&Arc<Live>| {
        let owners = owner_graph.of(pod);
        ours.contains(&*pod.meta.uid) || owners.unknown.is_some() || owners.uids.iter().any(|uid| ours.contains(uid))
    };
    let pods: Vec<_> = found.objects.iter().filter(is_ours).collect();
    let leave = |user: String| {
        Verdict::Leave(Reason::new(
            Guard::InUse,
            format!("{user} it; a later run prunes it, or one with {}", intent.names.with(Hint::Wait, "All")),
        ))
    };
    let mut verdicts: HashMap<ObjectRef, Verdict> = HashMap::new();
    for pod in &pods {
        verdicts.extend(
            used_by(pod).into_iter().map(|used| (used, leave(format!("{} still uses", pod.reference.short())))),
        );
    }
    for unread in &found.unread {
        let is_here = |object: &ObjectRef| object.namespace.as_deref() == unread.namespace();
        if !unread.is_forbidden() {
            let refusal =
                Verdict::Refuse(Reason::new(Guard::Unread, format!("a pod may still use it, and this run {unread}")));
            verdicts.extend(at_risk.iter().filter(|it| is_here(it)).map(|object| (object.clone(), refusal.clone())));
        } else if intent.options.wait != Wait::All {
            // Without the right to see pods, the template that a workload had until now speaks for them.
            let has_pods =
                |live: &&Live| is_here(&live.reference) && live.value()["status"]["replicas"].as_u64() != Some(0);
            for live in owners(stale, steps).filter(has_pods) {
                let user = format!("the pods of {} may still use", live.reference.short());
                verdicts.extend(used_by(live).into_iter().map(|used| (used, leave(user.clone()))));
            }
        }
    }
    let deleted =
        stale.iter().enumerate().filter(|(_, stale)| stale.is_deleted() && at_risk.contains(&stale.live.reference));
    Spared {
        verdicts: deleted.filter_map(|(index, stale)| Some((index, verdicts.remove(&stale.live.reference)?))).collect(),
        pod: pods.first().map(|pod| (pod.reference.clone(), pods.iter().all(|pod| pod.is_terminating()))),
    }
}
