//! The kinds of which a run may delete no object, by any way.

use super::Stale;
use crate::{
    model::Hint,
    object::{GroupKind, Live, Snapshot, listed},
    options::Cascade,
    plan::{
        apply::{Decision, Step, recreation::OnImmutable},
        hooks::HookRun,
        rules::Rules,
        undo::claims,
    },
};

/// Whether deleting `live` deletes an object of a protected kind, or may.
fn covers(live: &Live, rules: &Rules) -> bool {
    let (kind, deletion) = (&live.reference.group_kind, rules.options.deletion);
    rules.prepared.protected.iter().any(|protected: &GroupKind| {
        // With force, nothing looks into a Namespace or a CRD.
        let may_hold =
            kind.is_namespace() || (kind.is_crd() && live.meta.name.ends_with(&format!(".{}", protected.group)));
        protected == kind
            || (deletion.force && may_hold)
            || (protected.kind == "PersistentVolumeClaim"
                && deletion.cascade != Cascade::Orphan
                && claims::go_with(live))
    })
}

/// Why the run must not start, if it would delete what is protected. Otherwise no such object keeps its branch to be
/// recreated.
pub(in crate::plan) fn enforce(
    stale: &[Stale],
    steps: &mut [Step],
    runs: &[HookRun],
    snapshot: &Snapshot,
    rules: &Rules,
) -> Option<String> {
    let protected = &rules.prepared.protected;
    let deleted = stale.iter().filter(|stale| stale.is_deleted() && covers(&stale.live, rules));
    let mut victims = Vec::from_iter(deleted.map(|stale| stale.live.reference.short()));
    let hooks = runs.iter().filter_map(|run| run.deletes.as_ref()).filter(|old| covers(old, rules));
    let hooks = listed(hooks.map(|old| old.reference.short()));
    for step in steps.iter_mut().filter(|step| protected.contains(&step.desired.reference.group_kind)) {
        if let Decision::Apply(patch) = &mut step.decision
            && matches!(patch.on_immutable, OnImmutable::Recreate(_))
        {
            patch.on_immutable =
                OnImmutable::Fail(format!("{protect} names its kind", protect = rules.names.of(Hint::Protect)).into());
            let dry_run = snapshot.dry_runs.get(&step.desired.reference);
            if dry_run.is_some_and(|answer| answer.as_ref().is_err_and(|failure| failure.is_immutable())) {
                victims.push(step.desired.reference.short());
            }
        }
    }
    let (victims, next_step) = match (listed(victims), hooks) {
        (victims, _) if !victims.is_empty() => (victims, "put that back in the input, or release it".into()),
        (_, hooks) if !hooks.is_empty() => (
            hooks,
            format!(
                "that is a hook's delete policy, so give it a keep key or {skip} it",
                skip = rules.names.of(Hint::Skip)
            ),
        ),
        _ => return None,
    };
    Some(format!(
        "the run would delete {victims}, and {protect} names {}; nothing was written; {next_step}",
        listed(protected),
        protect = rules.names.of(Hint::Protect)
    ))
}
