//! Inputs that cannot be meant as they are.

use crate::{
    manifest::Problem,
    model::{ChangeSet, Decision, Hint, Hook, Step},
    object::{GroupKind, ObjectName, ObjectRef, listed},
    options::{Guard, Hooks, Policy},
    plan::ownership,
};

/// The objects that exist outside the set and may not be taken.
pub(super) fn foreign_objects(changes: &ChangeSet) -> Vec<Problem> {
    let problem = |Step { desired, decision, .. }: &Step| {
        let Decision::Refuse(claim) = decision else { return None };
        let (cause, next_step) = ownership::refusal(claim.as_ref(), &changes.intent.names);
        let problem = Problem::new(desired.origin.clone(), format!("{} {cause}", desired.reference), next_step);
        Some(Problem { guard: Some(Guard::Adopt), object: Some(desired.reference.clone().into()), ..problem })
    };
    changes.all_steps().filter_map(problem).collect()
}

/// An input with nothing but hooks is as good as empty, and may prune only hooks.
pub(super) fn only_hooks(ChangeSet { intent, steps, stale, .. }: &ChangeSet, policy: &Policy) -> Option<Problem> {
    let has_only_hooks = !steps.is_empty() && steps.iter().all(|step| step.desired.is_annotated_as_hook());
    let prunes = stale.iter().any(|stale| stale.is_deleted() && !Hook::marks(&stale.live));
    if !has_only_hooks || !prunes || intent.options.hooks == Hooks::Plain || policy.allow_empty {
        return None;
    }
    let allow = intent.names.of(Hint::AllowEmpty);
    let next_step = format!("check what produces it, or pass {allow} to prune every other member");
    Some(Problem::violation(Guard::Input, "the input holds nothing but hooks", next_step))
}

/// The places where the input may lack objects, if the run prunes anything.
pub(super) fn gaps(changes: &ChangeSet, policy: &Policy) -> Vec<Problem> {
    let ChangeSet { intent, steps, .. } = changes;
    let pruned = listed(changes.pruned().map(ObjectRef::short));
    if pruned.is_empty() || (policy.allow_empty && steps.is_empty()) {
        return Vec::new();
    }
    let allow = intent.names.with(Hint::Allow, Guard::Input);
    let violation = |Problem { origin, cause, next_step, .. }: &Problem| {
        let cause = format!("{origin}: {cause}, and the run would prune {pruned}");
        Problem::violation(Guard::Input, cause, format!("{next_step}, or pass {allow}"))
    };
    intent.input.gaps.iter().map(violation).collect()
}

/// The names to skip that match nothing, while the run prunes an object of their kind. They may be misspelt.
pub(super) fn idle_skips(changes: &ChangeSet) -> Vec<Problem> {
    let violation = |(name, kind): &(ObjectName, GroupKind)| {
        let pruned = listed(changes.pruned().filter(|object| object.group_kind == *kind).map(ObjectRef::short));
        let cause = format!(
            "{} matches nothing, and the run would prune {pruned}",
            changes.intent.names.with(Hint::Skip, name)
        );
        (!pruned.is_empty()).then(|| Problem::violation(Guard::Skip, cause, "check its spelling, or leave it out"))
    };
    changes.idle_skips().filter_map(violation).collect()
}
