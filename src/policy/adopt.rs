//! Adoptions that are more likely a slip than meant.

use crate::{
    manifest::Problem,
    model::{Action, Change, ChangeSet, Intent, Ownership, Step},
    object::listed,
    options::{Adopt, Guard},
    plan::prune::containers,
};

/// Each with whether the caller has lifted it.
pub(super) fn violations(changes: &ChangeSet) -> Vec<(Problem, bool)> {
    let steps = changes.steps.iter().map(|step| (step, Change::of_step(step)));
    let hooks = changes.hooks.runs.iter().map(|run| (&run.step, run.change()));
    steps.chain(hooks).filter_map(|(step, change)| violation(step, change, &changes.intent)).collect()
}

pub(super) fn violation(step: &Step, change: Change<'_>, intent: &Intent) -> Option<(Problem, bool)> {
    let live = change.before.filter(|_| intent.options.adopt == Adopt::Safe && change.action.applies())?;
    if change.action == Action::Update || Ownership::of(Some(live), &step.desired, &intent.set) != Ownership::Unowned {
        return None;
    }
    let mut causes = Vec::new();
    // The server has made it along with a Namespace of the input.
    let is_default = containers::comes_with_a_namespace(live)
        && intent.input.objects.iter().any(|desired| desired.reference.is_namespace_of(&live.reference));
    if let (Some(theirs), Some(ours)) = (&live.reference.namespace, &intent.set.parent.namespace)
        && theirs != ours
        && !is_default
    {
        causes.push(format!("it exists outside the set's namespace, {ours}, and would be pruned with the set"));
    }
    if live.reference.group_kind.is_secret() {
        let fields = change.fields(intent).into_iter().filter(|field| field.before.is_some());
        let keys = listed(fields.filter_map(|field| Some(field.path.strip_prefix(".data.")?.to_owned())));
        causes.extend(
            (!keys.is_empty()).then(|| format!("it exists outside the set, and would lose its value of {keys}")),
        );
    }
    let allow = intent.allowing(Guard::Adopt, change.object);
    let next_step = format!("correct {}, or adopt it with {allow}", step.desired.origin);
    let violation = Problem::violation(Guard::Adopt, causes.join("; "), next_step).about(change.object);
    (!causes.is_empty()).then(|| (violation, intent.options.lifts(Guard::Adopt, live)))
}
