//! The kinds of which a run may delete no object, by any way.

use crate::{
    manifest::Problem,
    model::{Action, Change, ChangeSet, Hint, Intent, OnImmutable, Reason, Step, Verdict},
    object::{GroupKind, Live, listed},
    options::{Cascade, Guard},
    plan::prune::{
        claims::{self, Dependents},
        containers, needs,
    },
};

/// Whether deleting `live` deletes an object of a protected kind, or may.
fn covers(live: &Live, dependents: &Dependents<'_>, intent: &Intent) -> bool {
    let (kind, cascade) = (&live.reference.group_kind, intent.options.deletion.cascade);
    intent.input.protected.iter().any(|protected: &GroupKind| {
        // Nothing looks into a Namespace or a CRD whose guard is lifted.
        let may_hold =
            kind.is_namespace() || (kind.is_crd() && live.meta.name.ends_with(&format!(".{}", protected.group)));
        // A volume may go with its claim.
        let takes = |kind: &GroupKind| kind == protected || (kind.is_volume() && protected.kind == "PersistentVolume");
        let takes_claims = cascade != Cascade::Orphan && claims::go_with(live);
        takes(kind)
            || (may_hold && !containers::is_guarded(live, intent))
            || (protected.is_volume() && takes_claims)
            || !dependents.of(live, takes).is_empty()
            || dependents.are_in_doubt(live, takes)
    })
}

pub(super) fn violation(changes: &ChangeSet) -> Option<Problem> {
    let Intent { input, names, set, .. } = &changes.intent;
    let dependents = &Dependents::new(&changes.dependents);
    let is_victim = |change: &Change<'_>| match (change.action, change.before) {
        // A recreation leaves the claims alone.
        (Action::Recreate, _) => input.protected.contains(&change.object.group_kind),
        (_, Some(live)) => change.deletes && *change.object != set.parent && covers(live, dependents, &changes.intent),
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
        "the run would delete {}, and {} names {}",
        listed(victims.iter().map(|victim| victim.object.short())),
        names.of(Hint::Protect),
        listed(&input.protected)
    );
    Some(Problem::violation(Guard::Protect, why, next_step))
}

fn why(intent: &Intent) -> String {
    format!("{} names its kind", intent.names.of(Hint::Protect))
}

/// Takes the branch to recreate from the applies that are not known to need it.
pub(super) fn forbid_recreations(changes: &mut ChangeSet) {
    let intent = &changes.intent.clone();
    let protected =
        changes.all_steps_mut().filter(|step| intent.input.protected.contains(&step.desired.reference.group_kind));
    for patch in protected.filter_map(Step::patch_mut).filter(|patch| patch.may_recreate()) {
        patch.on_immutable = OnImmutable::Fail(why(intent));
    }
}

/// Takes the deletions of what is protected out of `changes`, where to refuse them all would be of no use.
pub(crate) fn spare(changes: &mut ChangeSet) {
    let dependents = &Dependents::new(&changes.dependents);
    for stale in
        changes.stale.iter_mut().filter(|stale| stale.is_deleted() && covers(&stale.live, dependents, &changes.intent))
    {
        stale.verdict = Verdict::Leave(Reason::new(Guard::Protect, why(&changes.intent)));
    }
    changes
        .hooks
        .runs
        .retain(|run| !run.old.as_ref().is_some_and(|old| run.deletes_old && covers(old, dependents, &changes.intent)));
    needs::protect_all(changes);
}
