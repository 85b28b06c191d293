//! What the option `hooks` makes of one object of the input.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{change_rules, draft::Draft};
use crate::{
    model::{Exclusion, Hint, Hook, Intent, Lifecycle, Phase},
    object::{Section, listed, text},
    options::Hooks,
    spec::{SetId, keys},
};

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
    match (Hook::of(&draft.desired.body), mode) {
        (Ok(Some(hook)), Hooks::Plain) if hook.first_phase().is_none() && !hook.is_skip() => {
            draft.desired.exclusion = skipped(format!("it is a hook for {}", hook.events()));
        }
        (_, Hooks::Plain) if is_generated => draft.fault(
            "only a hook that is run can do without a name",
            format!("pass {}, or set metadata.name", names.of(Hint::Hooks)),
        ),
        (_, Hooks::Plain) => {}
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
    match change_rules::check(&draft.desired) {
        Ok(unkept) => draft.warnings.extend(
            unkept
                .iter()
                .map(|rule| format!("the change rule {rule:?} has no effect, since a prune comes after all applies")),
        ),
        Err(cause) => draft.fault(cause, "write it as `upsert after upserting GROUP`"),
    }
}

/// Whether an apply has a use for the object. It has none for the hooks of a test or a deletion.
pub(super) fn concerns_an_apply(draft: &Draft) -> bool {
    draft.desired.hook.as_ref().is_none_or(|hook| hook.first_phase().is_some() || hook.is_for(Lifecycle::Undo))
}

/// The one warning for all hooks that are applied as ordinary objects.
pub(super) fn plain_warning(drafts: &[Draft], intent: &Intent) -> Option<String> {
    let (mode, names) = (intent.options.hooks, &intent.names);
    let applied =
        drafts.iter().map(|draft| &draft.desired).filter(|desired| mode == Hooks::Plain && desired.exclusion.is_none());
    let hooks =
        listed(applied.filter(|desired| desired.is_annotated_as_hook()).map(|desired| desired.reference.short()));
    let (run, skip) = (names.of(Hint::Hooks), names.with(Hint::Hooks, "Skip"));
    let next_step = format!("run them with {run}, or leave them out with {skip}");
    (!hooks.is_empty()).then(|| format!("hooks are applied as ordinary objects, in no order: {hooks}; {next_step}"))
}
