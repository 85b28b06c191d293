//! Writes a change set down.

use serde_json::{Value, json};

use super::content::Entry;
use crate::{
    manifest::Manifest,
    model::{Action, Change, ChangeSet, Lifecycle, SavedChange, Step, StepId},
    object::{remove, secret},
    plan::input::secrecy::Secrecy,
    schedule::{
        build::Schedule,
        operation::{ApplyTask, Operation, Task},
    },
    spec::keys,
};

/// An entry for each change, in the order of `schedule`. `manifests` are what its input was made of.
pub(crate) fn entries(schedule: &Schedule<'_>, manifests: &[Manifest]) -> Vec<Entry> {
    let (changes, secrecy) = (schedule.changes, Secrecy::of(schedule.changes));
    let is_run = |index| changes.hooks.runs.iter().any(|run| run.object == Some(index));
    let of_step = |step: &Step, change| of_step(step, change, changes, &manifests[step.desired.place], &secrecy);
    let entry = |operation: &Operation| match operation.task {
        Task::Apply(ApplyTask { step: StepId::Hook(index), .. }) => {
            Some(of_step(&changes.hooks.runs[index].step, changes.hooks.runs[index].change()))
        }
        Task::Apply(ApplyTask { step: StepId::Input(index), .. }) if !is_run(index) => {
            Some(of_step(&changes.steps[index], Change::of_step(&changes.steps[index])))
        }
        Task::Remove { index, .. } => {
            let change = Change::of_stale(&changes.stale[index]);
            let change = change.save(&changes.intent, secrecy.covers(change.object));
            Some(Entry { change, origin: None, early: false, abridged: false, manifest: None })
        }
        _ => None,
    };
    schedule.operations.iter().filter_map(entry).collect()
}

/// A manifest that holds secrets is kept only if it may be sent.
fn of_step(step: &Step, change: Change<'_>, changes: &ChangeSet, manifest: &Manifest, secrecy: &Secrecy) -> Entry {
    let (desired, is_secret) = (&step.desired, secrecy.covers(change.object));
    let is_for_a_failure = desired.hook.as_ref().is_some_and(|hook| hook.is_for(Lifecycle::Rollback));
    let may_run = change.hook.is_some() || (changes.hooks.are_due && is_for_a_failure);
    let is_left_out = change.action == Action::Skip || desired.exclusion.is_some();
    let is_sent = !is_left_out && (change.action.applies() || may_run);
    let is_abridged = is_left_out || (is_secret && !is_sent);
    Entry {
        change: SavedChange { secret: is_secret && is_sent, ..change.save(&changes.intent, is_secret) },
        origin: Some(desired.origin.clone()),
        early: manifest.is_early,
        abridged: is_abridged,
        manifest: Some(if is_abridged { abridged(&manifest.value) } else { manifest.value.clone() }),
    }
}

/// As much of `manifest` as says which object it is, and what it goes after.
fn abridged(manifest: &Value) -> Value {
    let mut short = json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "metadata": {}});
    for key in ["name", "generateName", "namespace", "labels", "annotations"] {
        manifest["metadata"].get(key).into_iter().for_each(|value| short["metadata"][key] = value.clone());
    }
    // Its targets are gone with the rest.
    remove(&mut short, "/metadata/annotations", keys::APPLY_TIME_MUTATION);
    secret::mask(&short, &[], None)
}
