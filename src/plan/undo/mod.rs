//! The undo of an atomic run: an apply like any other, whose input is made from the journal.
//!
//! An object that the run changed is in that input as it was before. One that the run created is stale. All the rest
//! is left alone.

pub(super) mod claims;
pub(crate) mod stuck;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;

use super::{
    Plan,
    apply::{Patch, scaling::Scaling},
    input::{Desired, Prepared, hook::Lifecycle, prepare::restored},
    prune::guards::Verdict,
    rules::Rules,
};
use crate::{
    fields::{content, ignored, merge, owners::FieldOwners, restoration::RevertedWrite, roles::Role},
    manifest::Origin,
    model::{Guard, Reason},
    object::{Live, ObjectRef, remove},
    options::{Adopt, ApplyOptions, DeletionOptions, DryRun, Hooks, RolloutOptions, Wait},
    report::{ObjectResult, Outcome},
    spec::{Deploy, keys},
};

/// What a run may have done to one object of its input.
pub(crate) struct Sent {
    /// As it was last sent.
    pub patch: Patch,
    /// The server's reply, if one came.
    pub after: Option<Arc<Live>>,
    /// The old object was deleted, or may have been.
    pub is_recreated: bool,
}

/// What a run has done, as far as an undo needs to know.
#[derive(Default)]
pub(crate) struct UndoLog {
    pub sent: Vec<Sent>,
    /// The stale members, and the old objects of hooks, that were deleted to make way.
    pub replaced: Vec<Arc<Live>>,
}

pub(crate) struct Undo {
    /// With its uid, if the run has learnt that.
    created: HashMap<ObjectRef, Option<String>>,
    /// The place of its first result, after all of the run's own.
    first_position: usize,
    pub lifecycle: Lifecycle,
    /// Whether it takes back the mark that the run is unfinished.
    pub finishes: bool,
}

/// The rules for the undo of `plan`, unless there is nothing to do, and what cannot be undone. After a run that is not
/// atomic, there are only the hooks for its failure.
pub(crate) fn rules(plan: &Plan, undo_log: UndoLog) -> (Option<Rules>, Vec<String>) {
    let (mut created, mut objects, mut obstacles) = (HashMap::new(), Vec::new(), Vec::new());
    let lifecycle = if plan.rules.options.atomic { Lifecycle::Rollback } else { Lifecycle::Failure };
    let hooks = plan.hooks_for(lifecycle);
    let is_run_again = |object: &ObjectRef| hooks.iter().any(|hook| hook.reference == *object);
    let mut met = HashSet::new();
    for Sent { patch, after, is_recreated } in
        undo_log.sent.into_iter().filter(|sent| !is_run_again(&sent.patch.desired.reference))
    {
        let (object, manager) = (&patch.desired.reference, plan.rules.set.manager_of(&patch.desired));
        let is_first = met.insert(object.clone());
        let Some(before) = patch.before.clone() else {
            created.insert(object.clone(), after.map(|after| after.meta.uid.clone()));
            continue;
        };
        // A hook may be written twice.
        if !is_first {
            continue;
        }
        if is_recreated && (object.group_kind.holds_data() || object.group_kind.runs_once()) {
            let harm = if object.group_kind.runs_once() { "run the old one again" } else { "lose data" };
            obstacles.push(format!("{object} was recreated, and is not undone: that would {harm}"));
            continue;
        }
        let estimate = || match &patch.transfer {
            Some(transfer) => transfer.merged(&before, patch.body.value()),
            None => merge::merged(&before, patch.body.value(), &FieldOwners::of(&before, manager)),
        };
        let content = after.as_ref().map_or_else(estimate, |after| after.value());
        let written = RevertedWrite { before, after: content, reply: after, is_replaced: is_recreated };
        objects.push(desired(written, Some(&patch.desired), manager));
    }
    for before in undo_log.replaced.into_iter().filter(|before| !is_run_again(&before.reference)) {
        let written = RevertedWrite { before, after: Value::Null, reply: None, is_replaced: true };
        objects.push(desired(written, None, &plan.rules.set.manager));
    }
    let (run, is_needed) = (&plan.rules, !objects.is_empty() || !created.is_empty() || !hooks.is_empty());
    let finishes = run.options.atomic
        && Deploy::of(plan.basis.parent.as_deref()) == Some(Deploy::Upgrade)
        && plan.basis.parent.as_ref().is_some_and(|parent| parent.annotation(keys::UNFINISHED).is_none());
    let rollout = RolloutOptions { stable_for: Duration::ZERO, fail_fast: false, ..run.options.rollout.clone() };
    let options = ApplyOptions {
        adopt: Adopt::None,
        // What is created again has its controllers' old values, which they have set anew on its successor.
        force_conflicts: objects.iter().any(|desired| desired.undoes.as_ref().is_some_and(|it| it.is_replaced)),
        hooks: if hooks.is_empty() { Hooks::Plain } else { Hooks::Run },
        wait: Wait::All,
        timeout: run.options.timeout,
        deletion: DeletionOptions { grace_period: run.options.deletion.grace_period, ..DeletionOptions::default() },
        rollout,
        ..ApplyOptions::default()
    };
    let rules = Rules {
        prepared: Arc::new(Prepared { hooks, ..restored(objects, &run.namespace) }),
        options,
        namespace: run.namespace.clone(),
        names: run.names.clone(),
        undo: Some(Undo {
            created,
            lifecycle,
            finishes,
            first_position: plan.size.map_or(0, |(objects, stale)| objects + stale),
        }),
        ..Rules::new(run.set.clone(), &run.parent, DryRun::None)
    };
    (is_needed.then_some(rules), obstacles)
}

/// The object as it was. One that is created again lacks what the server had filled in, such as an address.
fn desired(written: RevertedWrite, later: Option<&Desired>, manager: &str) -> Desired {
    let (before, content) = (&written.before, written.before.value());
    let has_no_defaults = matches!(before.reference.group_kind.parts(), ("", "ConfigMap" | "Secret"));
    let owned = ignored::only_ours(&content, &FieldOwners::of(before, manager).known(), None);
    let owned = owned.filter(|_| written.is_replaced && !has_no_defaults);
    let mut body = content::essence(owned.unwrap_or(content), before.resource.has_status);
    remove(&mut body, "/metadata/annotations", keys::LAST_APPLIED);
    (body["apiVersion"], body["kind"]) =
        (before.resource.api_version().into(), before.reference.group_kind.kind.clone().into());
    body["metadata"]["name"] = before.meta.name.as_str().into();
    before.reference.namespace.iter().for_each(|namespace| body["metadata"]["namespace"] = namespace.as_str().into());
    Desired {
        resource: Some(before.resource.clone()),
        is_parent: later.is_some_and(|later| later.is_parent),
        holds_parent: later.is_some_and(|later| later.holds_parent),
        scaling: Scaling::Manual,
        ..Desired::new(before.reference.clone(), Origin { source: "undo".into(), line: None }, body)
    }
    .undoing(written)
}

impl Undo {
    /// Whether `live` is an object that the run has created.
    pub fn has_created(&self, live: &Live) -> bool {
        self.created.get(&live.reference).is_some_and(|uid| uid.as_ref().is_none_or(|uid| *uid == live.meta.uid))
    }

    /// Why an object that the run has created stays.
    pub(super) fn spares(live: &Live, manager: &str) -> Option<Verdict> {
        let why = if live.reference.group_kind.holds_data() {
            "not undone: an undo deletes no object of this kind, since it may hold data".into()
        } else if claims::go_with(live) {
            "not undone: its claims would go with it, and may hold data".into()
        } else {
            format!("not undone: it has been edited with {} since", Role::Person.among(live, manager).next()?.name)
        };
        Some(Verdict::Leave(Reason::new(Guard::Undo, why)))
    }

    /// `result` as a part of the run that this undoes.
    pub(super) fn restate(&self, result: ObjectResult) -> ObjectResult {
        let result = ObjectResult { position: self.first_position + result.position, origin: None, ..result };
        let detail = match result.outcome {
            _ if result.hook.is_some() => return result,
            Outcome::Configured => result.detail.clone(),
            Outcome::Created | Outcome::Recreated => Some("created again".into()),
            Outcome::Pruned => Some("deleted".into()),
            Outcome::Failed => {
                let why = format!("it could not be undone: {}", result.detail.as_deref().unwrap_or_default());
                return result.because(why);
            }
            _ => return result,
        };
        ObjectResult { outcome: Outcome::Reverted, detail, ..result }
    }
}
