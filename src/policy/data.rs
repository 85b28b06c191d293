//! What no manifest can bring back is deleted only with consent.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    manifest::Problem,
    model::{Change, ChangeSet, FieldChange, Intent, OnImmutable, Patch, Stale, Step},
    object::Live,
    options::{Guard, Invalid},
    plan::prune::{
        claims::Dependents,
        loss::{is_disposable, loss_along, own_loss},
    },
    spec::keys,
};

/// Each with whether the caller has lifted it.
pub(super) fn violations(changes: &ChangeSet) -> Vec<(Problem, bool)> {
    let (intent, dependents) = (&changes.intent, Dependents::new(&changes.dependents));
    let violation = |live: &Live, verb: &str, loss: String, mark: String| {
        let next_step = format!("{mark}, or pass {}", intent.allowing(Guard::Data, &live.reference));
        let problem = Problem::violation(Guard::Data, format!("to {verb} it {loss}"), next_step);
        (problem.about(&live.reference), intent.options.lifts(Guard::Data, live))
    };
    let mut violations = Vec::new();
    for Stale { live, .. } in changes.stale.iter().filter(|stale| stale.is_deleted() && !is_disposable(&stale.live)) {
        if let Some(loss) = own_loss(live, &intent.set).or_else(|| loss_along(live, &dependents, intent)) {
            let mark = format!("put it back in the input, release it, annotate it with {}: \"false\"", keys::KEEP);
            violations.push(violation(live, "prune", loss, mark));
        }
    }
    for run in changes.hooks.runs.iter().filter(|run| run.deletes_old) {
        let Some(old) = run.old.as_deref().filter(|old| !is_disposable(old)) else { continue };
        let own = own_loss(old, &intent.set).filter(|_| run.deletes_ordinary_member());
        if let Some(loss) = own.or_else(|| loss_along(old, &dependents, intent)) {
            violations.push(violation(
                old,
                "delete",
                loss,
                "that is a hook's delete policy, so give it a keep key".into(),
            ));
        }
    }
    for change in changes.steps.iter().map(Change::of_step).filter(|change| resets_replicas(change, intent)) {
        let loss = "without `replicas` would leave one pod, and by its retention policy delete the other pods' claims";
        violations.extend(change.before.map(|live| violation(live, "apply", loss.into(), "put that line back".into())));
    }
    // An object that may be skipped as invalid is, and does not stop the others.
    let recreated = changes.patches().filter(|patch| patch.is_immutable && patch.may_recreate());
    for (live, loss) in recreated.filter_map(|patch| recreation_loss(patch, intent)) {
        let mark = format!("undo the change, annotate the manifest with {}: \"true\"", keys::RECREATE);
        let (problem, is_lifted) = violation(live, "recreate", loss, mark);
        violations.extend((is_lifted || intent.options.invalid == Invalid::Fail).then_some((problem, is_lifted)));
    }
    violations
}

/// Takes the branch to recreate from the applies that would lose data by it, unless that is known and allowed.
pub(super) fn forbid_recreations(changes: &mut ChangeSet) {
    let intent = &changes.intent.clone();
    for patch in changes.all_steps_mut().filter_map(Step::patch_mut).filter(|patch| patch.may_recreate()) {
        if let Some((live, loss)) = recreation_loss(patch, intent)
            && !intent.options.lifts(Guard::Data, live)
        {
            let (key, allow) = (keys::RECREATE, intent.allowing(Guard::Data, &live.reference));
            let why =
                format!("that {loss}; if you mean it, annotate the manifest with {key}: \"true\", or pass {allow}");
            patch.on_immutable = OnImmutable::Fail(why);
        }
    }
}

/// A recreation takes nothing along, since it orphans what the old object owns.
fn recreation_loss<'a>(patch: &'a Patch, intent: &Intent) -> Option<(&'a Live, String)> {
    let live = patch.live.as_deref().filter(|_| !patch.desired.is_marked(keys::RECREATE, "true"))?;
    Some((live, own_loss(live, &intent.set)?))
}

/// Whether it drops the count of a StatefulSet that deletes the claims of the pods that it loses.
fn resets_replicas(change: &Change<'_>, intent: &Intent) -> bool {
    let deletes_claims = |live: &Arc<Live>| {
        live.reference.group_kind.is_stateful_set()
            && live.value()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
    };
    let is_reset = |field: &FieldChange| {
        field.path == ".spec.replicas"
            && field.after.is_none()
            && field.before.as_ref().and_then(Value::as_u64) > Some(1)
    };
    change.patch.is_some() && change.before.is_some_and(deletes_claims) && change.fields(intent).iter().any(is_reset)
}
