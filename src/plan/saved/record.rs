//! Writes down what a dry run has found.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Deed, Entry, FieldChange};
use crate::{
    fields::effect,
    manifest::Manifest,
    object::{ObjectRef, Section, secret},
    plan::{
        Plan,
        apply::Step,
        input::{hook::Lifecycle, secrecy::Secrecy},
        operation::Task,
        prune::Removal,
    },
    report::{ObjectResult, Outcome, Report},
    spec::keys,
};

/// The entries for `plan`, which was made of `manifests`, and whose dry run gave `report`.
pub(crate) fn record(plan: &Plan, manifests: &[Manifest], report: &Report) -> Vec<Entry> {
    let key = keys::APPLY_TIME_MUTATION;
    let input =
        plan.steps().map(|(_, step)| (&step.desired.reference, Section::Annotations.get(&step.desired.body, key)));
    let named = plan.steps().filter_map(|(_, step)| step.seen.seen());
    let lives = named
        .chain(plan.basis.stale.iter().map(|stale| &stale.live))
        .map(|live| (&live.reference, live.annotation(key)));
    let hooks = || plan.steps().map(|(_, step)| step).filter(|step| step.desired.hook.is_some());
    let recorder = Recorder {
        plan,
        manifests,
        secrecy: Secrecy::among(input.chain(lives)),
        survivors: hooks()
            .filter_map(|step| Some((&step.desired.reference, step.seen.alive()?.meta.uid.as_str())))
            .collect(),
    };
    let results: HashMap<usize, &ObjectResult> =
        report.objects.iter().map(|result| (result.position, result)).collect();
    let is_run =
        |hook: &Step| hooks().any(|run| run.desired.trigger.is_some() && run.desired.place == hook.desired.place);
    let mut entries = Vec::new();
    for operation in &plan.operations {
        entries.extend(match &operation.task {
            Task::Apply(step) if !step.is_ignored() => {
                results.get(&step.position).map(|result| recorder.step(step, Some(result)))
            }
            Task::Apply(step) if step.desired.hook.is_none() || !is_run(step) => Some(recorder.step(step, None)),
            Task::Remove(removal) => results.get(&removal.position).map(|result| recorder.removal(removal, result)),
            _ => None,
        });
    }
    entries
}

struct Recorder<'a> {
    plan: &'a Plan,
    manifests: &'a [Manifest],
    secrecy: Secrecy,
    /// The uids of what earlier runs of the hooks have left.
    survivors: HashMap<&'a ObjectRef, &'a str>,
}

fn entry(object: &ObjectRef, result: Option<&ObjectResult>) -> Entry {
    let action = match result.map(|result| result.outcome) {
        None => Deed::None,
        Some(Outcome::Created) => Deed::Create,
        Some(Outcome::Configured) => Deed::Update,
        Some(Outcome::Adopted) => Deed::Adopt,
        Some(Outcome::Recreated) => Deed::Recreate,
        Some(Outcome::Pruned) => Deed::Prune,
        Some(Outcome::Kept) => Deed::Release,
        Some(Outcome::Unchanged) => Deed::Unchanged,
        Some(Outcome::Skipped | Outcome::Terminating | Outcome::Failed | Outcome::Reverted) => Deed::Skip,
    };
    Entry {
        action,
        object: object.clone(),
        hook: result.and_then(|result| result.hook).map(str::to_owned),
        detail: result.and_then(|result| result.detail.clone()),
        uid: None,
        deletes: false,
        resource_version: None,
        changes: None,
        origin: None,
        early: false,
        secret: false,
        abridged: false,
        manifest: None,
    }
}

impl Recorder<'_> {
    fn step(&self, step: &Step, result: Option<&ObjectResult>) -> Entry {
        let (desired, live, mut entry) = (&step.desired, step.seen.alive(), entry(&step.desired.reference, result));
        let (manifest, manager) = (&self.manifests[desired.place], self.plan.rules.set.manager_of(desired));
        let contents = [Some(desired.body.clone()), live.map(|live| live.value())].into_iter().flatten();
        let is_secret = contents.into_iter().any(|content| self.secrecy.paths(&desired.reference, &content).is_some());
        let may_run = self.plan.has_hooks
            && desired.hook.as_ref().is_some_and(|hook| desired.trigger.is_some() || hook.is_for(Lifecycle::Rollback));
        let is_left_out = entry.action == Deed::Skip || desired.exclusion.is_some();
        let is_sent = !is_left_out && (entry.action.sends() || may_run);

        entry.uid = live
            .map(|live| live.meta.uid.as_str())
            .or(self.survivors.get(&desired.reference).copied())
            .map(str::to_owned);
        entry.deletes = self.plan.basis.cleared.contains(&desired.reference);
        (entry.origin, entry.early) = (Some(desired.origin.clone()), manifest.is_early);
        (entry.secret, entry.abridged) = (is_secret && is_sent, is_left_out || (is_secret && !is_sent));
        entry.manifest = Some(if entry.abridged { abridged(&manifest.value) } else { manifest.value.clone() });
        if !entry.abridged && live.is_some() {
            let effects = step.patch().map(|change| change.effects(manager)).unwrap_or_default();
            entry.changes = Some(FieldChange::all(effects, live.map(|live| &**live), manager));
        }
        entry
    }

    fn removal(&self, removal: &Removal, result: &ObjectResult) -> Entry {
        let (live, manager) = (&removal.stale.live, &self.plan.rules.set.manager);
        let mut entry = Entry { uid: Some(live.meta.uid.clone()), ..entry(&live.reference, Some(result)) };
        if entry.action == Deed::Prune {
            entry.changes = Some(FieldChange::all(effect::of_deletion(live, manager), None, manager));
            entry.secret = self.secrecy.paths(&live.reference, &live.value()).is_some();
            entry.resource_version = entry.secret.then(|| live.meta.resource_version.clone());
        }
        entry
    }
}

/// As much of `manifest` as says which object it is, and what it goes after.
fn abridged(manifest: &Value) -> Value {
    let mut short = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {}});
    for key in ["name", "generateName", "namespace", "labels", "annotations"] {
        manifest["metadata"].get(key).into_iter().for_each(|value| short["metadata"][key] = value.clone());
    }
    // Its targets are gone with the rest.
    crate::object::remove(&mut short, "/metadata/annotations", keys::APPLY_TIME_MUTATION);
    secret::mask(&short, &[], None)
}
