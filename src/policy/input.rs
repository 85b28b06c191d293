//! Inputs that cannot be meant as they are.

use crate::{
    manifest::Problem,
    model::{ChangeSet, Decision, Guard, Hint, Hook, Reason, Step},
    options::{Hooks, Policy},
    plan::ownership,
};

/// The objects that exist outside the set and may not be taken.
pub(crate) fn foreign_objects(changes: &ChangeSet) -> Vec<Problem> {
    let problem = |Step { desired, decision, .. }: &Step| {
        let Decision::Refuse(claim) = decision else { return None };
        let (cause, next_step) = ownership::refusal(claim.as_ref(), &changes.intent.names);
        Some(Problem::new(desired.origin.clone(), format!("{} {cause}", desired.reference), next_step))
    };
    changes.all_steps().filter_map(problem).collect()
}

/// An input with nothing but hooks is as good as empty, and may prune only hooks.
pub(super) fn only_hooks(ChangeSet { intent, steps, stale, .. }: &ChangeSet, policy: &Policy) -> Option<Reason> {
    let has_only_hooks = !steps.is_empty() && steps.iter().all(|step| step.desired.is_annotated_as_hook());
    let prunes = stale.iter().any(|stale| stale.is_deleted() && !Hook::marks(&stale.live));
    if !has_only_hooks || !prunes || intent.options.hooks == Hooks::Plain || policy.allow_empty {
        return None;
    }
    let why = format!(
        "the input holds nothing but hooks; nothing was written; check what produces it, or pass {} to prune every \
         other member",
        intent.names.of(Hint::AllowEmpty)
    );
    Some(Reason::new(Guard::Input, why))
}
