//! What the option `hooks` makes of one object of the input.

use std::collections::HashSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{change_rules, draft::Draft, references};
use crate::{
    manifest::Provenance,
    model::{Desired, Exclusion, Hint, Hook, Intent, Lifecycle, Phase},
    object::{Section, text},
    options::{Hooks, PlanOptions},
    spec::{SetId, keys},
};

/// Settles what `options` leave to the input, which has this `provenance`.
pub(crate) fn settle(options: &mut PlanOptions, provenance: &Provenance) {
    let stored = provenance.recalled.as_ref().map(|recalled| &recalled.options);
    options.helm_only = match options.hooks {
        Hooks::Helm => true,
        Hooks::Run | Hooks::Plain => false,
        _ => stored.map_or(provenance.rendered.is_some(), |stored| stored.helm_only),
    };
    if options.hooks == Hooks::Auto {
        let hooks = if options.helm_only { Hooks::Helm } else { Hooks::Run };
        options.hooks = if stored.is_some_and(|stored| !stored.hooks) { Hooks::Plain } else { hooks };
    }
}

/// Names a hook that has only a `generateName`, and says whether it did. The name is the same in each run, so that the
/// next run finds the object.
pub(super) fn generate_name(manifest: &mut Value, id: &SetId) -> bool {
    const LONGEST_PREFIX: usize = 58;
    if !manifest["metadata"]["name"].is_null() {
        return false;
    }
    let marks = [keys::HELM_HOOK, keys::ARGO_HOOK, keys::SYNC_WAVE]
        .map(|key| Section::Annotations.get(manifest, key).unwrap_or_default());
    let digest = Sha256::digest(format!("{id} {}", marks.join(" ")));
    let suffix = digest.iter().take(5).map(|byte| char::from(b'a' + byte % 26));
    manifest["metadata"]["name"] =
        String::from_iter(text(manifest, "/metadata/generateName").chars().take(LONGEST_PREFIX).chain(suffix)).into();
    true
}

/// Reads the keys of hooks and waves. `is_generated` says that the object's name is.
pub(super) fn read(draft: &mut Draft, is_generated: bool, intent: &Intent) {
    let (mode, names) = (intent.options.hooks, &intent.names);
    let skipped = |why| Some(Exclusion::Skipped(why));
    draft.desired.helm_only = intent.options.helm_only;
    match (Hook::of(&draft.desired.body, intent.options.helm_only), mode) {
        (Ok(Some(hook)), Hooks::Plain) if hook.first_phase().is_none() && !hook.is_skip() => {
            draft.desired.exclusion = skipped(format!("it is a hook for {}", hook.events()));
        }
        (hook, _) if is_generated && (mode == Hooks::Plain || matches!(hook, Ok(None))) => draft.fault(
            "only a hook that is run can do without a name",
            format!("set metadata.name, or pass {}", names.with(Hint::Hooks, "Run")),
        ),
        (_, Hooks::Plain) => {}
        (Ok(None), _) if intent.options.helm_only => {}
        (Ok(None), _) => read_order(draft),
        (_, Hooks::Skip) => {
            draft.desired.exclusion = skipped(format!("it is a hook, and {}", names.with(Hint::Hooks, "Skip")))
        }
        (Ok(Some(hook)), _) if hook.is_skip() => {
            draft.desired.exclusion = skipped(format!("it is marked {}: Skip", keys::ARGO_HOOK))
        }
        (Ok(Some(_)), _) if draft.desired.is_parent => {
            draft.fault("the set's parent cannot be a hook", "give the set another name")
        }
        (Ok(Some(hook)), _) => {
            draft.desired.phase = hook.first_phase().unwrap_or(Phase::After);
            draft.desired.must_end = draft.desired.reference.group_kind.runs_once();
            draft.desired.hook = Some(Box::new(hook));
        }
        (Err(cause), _) => draft.fault(cause, "correct it, or remove the annotation"),
    }
}

fn read_order(draft: &mut Draft) {
    match Section::Annotations.get(&draft.desired.body, keys::SYNC_WAVE).map(|wave| wave.trim().parse()) {
        Some(Ok(wave)) if draft.desired.phase != Phase::Early => draft.desired.phase = Phase::Wave(wave),
        Some(Err(_)) => {
            draft.fault(format!("{} is not a whole number", keys::SYNC_WAVE), "write one in quotes, such as \"-1\"")
        }
        _ => {}
    }
    if let Some((cause, next_step)) = change_rules::fault(&draft.desired) {
        draft.fault(cause, next_step);
    }
}

/// Marks those of `drafts` that are hooks, and that an ordinary one of them or of `others` needs.
pub(super) fn mark_needed(drafts: &mut [Draft], others: &[Draft]) {
    let may_be_needed = |desired: &Desired| desired.hook.is_some() && !desired.runs();
    if !drafts.iter().any(|draft| may_be_needed(&draft.desired)) {
        return;
    }
    let ordinary = drafts.iter().chain(others).map(|draft| &draft.desired).filter(|it| !it.is_annotated_as_hook());
    let needed =
        ordinary.flat_map(|it| references::needed(&it.reference, &it.body).into_iter().chain([it.reference.clone()]));
    let needed = HashSet::<_>::from_iter(needed);
    for Draft { desired, .. } in drafts.iter_mut().filter(|draft| may_be_needed(&draft.desired)) {
        desired.hook.iter_mut().for_each(|hook| hook.is_needed = needed.contains(&desired.reference));
    }
}

/// Argo CD takes a pod that is not restarted for a task, and starts no later wave until that has ended.
pub(super) fn await_tasks(drafts: &mut [Draft]) {
    let is_argos = |it: &&Desired| it.hook.as_ref().is_none_or(|hook| hook.is_argos);
    let last = drafts.iter().map(|draft| &draft.desired).filter(is_argos).map(|it| it.phase).max();
    for Draft { desired, .. } in drafts.iter_mut().filter(|it| it.desired.reference.group_kind.parts() == ("", "Pod")) {
        let is_task = ["Never", "OnFailure"].contains(&text(&desired.body, "/spec/restartPolicy"));
        desired.must_end |= is_task && matches!(desired.phase, Phase::Wave(_)) && Some(desired.phase) < last;
    }
}

/// Whether an apply has a use for the object. It has none for the hooks of a test or a deletion.
pub(super) fn concerns_an_apply(draft: &Draft) -> bool {
    draft.desired.hook.as_ref().is_none_or(|hook| hook.first_phase().is_some() || hook.is_for(Lifecycle::Undo))
}

/// Whether the kind of `desired` may be defined by something that runs before it, though nothing says what.
pub(super) fn may_precede_its_kind(desired: &Desired, intent: &Intent) -> bool {
    let options = Section::Annotations.get(&desired.body, keys::SYNC_OPTIONS).filter(|_| intent.options.has_waves());
    let is_told = options.is_some_and(|all| all.split(',').any(|it| it.trim() == "SkipDryRunOnMissingResource=true"));
    // Helm reads a hook only when that is to run.
    is_told || desired.hook.as_ref().is_some_and(|hook| !hook.is_argos && hook.first_phase().is_some())
}
