//! The kinds of which a run may delete no object, by any way.

use crate::{
    model::{Action, Change, ChangeSet, Guard, Hint, Intent, OnImmutable, Reason, Step, Verdict},
    object::{GroupKind, Live, listed},
    options::Cascade,
    plan::prune::{claims, needs},
};

/// Whether deleting `live` deletes an object of a protected kind, or may.
fn covers(live: &Live, intent: &Intent) -> bool {
    let (kind, deletion) = (&live.reference.group_kind, intent.options.deletion);
    intent.input.protected.iter().any(|protected: &GroupKind| {
        // With force, nothing looks into a Namespace or a CRD.
        let may_hold =
            kind.is_namespace() || (kind.is_crd() && live.meta.name.ends_with(&format!(".{}", protected.group)));
        let takes_claims = deletion.cascade != Cascade::Orphan && claims::go_with(live);
        protected == kind || (deletion.force && may_hold) || (protected.kind == "PersistentVolumeClaim" && takes_claims)
    })
}

pub(super) fn violation(changes: &ChangeSet) -> Option<Reason> {
    let Intent { input, names, set, .. } = &changes.intent;
    let is_victim = |change: &Change<'_>| match (change.action, change.before) {
        // A recreation leaves the claims alone.
        (Action::Recreate, _) => input.protected.contains(&change.object.group_kind),
        (_, Some(live)) => change.deletes && *change.object != set.parent && covers(live, &changes.intent),
        (_, None) => false,
    };
    let (hooks, members): (Vec<_>, Vec<_>) = changes.changes().filter(is_victim).partition(|it| it.hook.is_some());
    let (victims, next_step) = match (&members[..], &hooks[..]) {
        ([], []) => return None,
        ([], _) => {
            (hooks, format!("that is a hook's delete policy, so give it a keep key or {} it", names.of(Hint::Skip)))
        }
        _ => (members, "put that back in the input, or release it".into()),
    };
    let why = format!(
        "the run would delete {}, and {} names {}; nothing was written; {next_step}",
        listed(victims.iter().map(|victim| victim.object.short())),
        names.of(Hint::Protect),
        listed(&input.protected)
    );
    Some(Reason::new(Guard::Protect, why))
}

fn why(intent: &Intent) -> String {
    format!("{} names its kind", intent.names.of(Hint::Protect))
}

/// Takes the branch to recreate from the applies that are not known to need it.
pub(super) fn forbid_recreations(ChangeSet { intent, steps, .. }: &mut ChangeSet) {
    let protected = steps.iter_mut().filter(|step| intent.input.protected.contains(&step.desired.reference.group_kind));
    for patch in protected.filter_map(Step::patch_mut).filter(|patch| patch.may_recreate()) {
        patch.on_immutable = OnImmutable::Fail(why(intent));
    }
}

/// Takes the deletions of what is protected out of `changes`, where to refuse them all would be of no use.
pub(crate) fn spare(changes: &mut ChangeSet) {
    for stale in changes.stale.iter_mut().filter(|stale| stale.is_deleted() && covers(&stale.live, &changes.intent)) {
        stale.verdict = Verdict::Leave(Reason::new(Guard::Protect, why(&changes.intent)));
    }
    changes
        .hooks
        .runs
        .retain(|run| !run.old.as_ref().is_some_and(|old| run.deletes_old && covers(old, &changes.intent)));
    needs::protect_all(changes);
}
