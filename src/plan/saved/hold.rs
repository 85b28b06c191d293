//! Holds a run to a saved plan. Each function here lets everything pass in a run that has none.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Deed, Entry, FieldChange, Reviewed};
use crate::{
    fields::effect::{self, Effect},
    manifest::{Origin, Problem},
    model::Guard,
    object::{Live, Lookup, ObjectRef, counted, listed},
    plan::{
        apply::{Decision, Patch, Step, ownership::Ownership, recreation::OnImmutable},
        hooks::HookRun,
        progress::{Upstream, WriteFailure},
        prune::{Stale, guards::Verdict},
        rules::Rules,
    },
    report::{Error, ErrorKind},
};

pub(in crate::plan) const MOVED: &str =
    "it has changed during this run, so the plan no longer holds for it; make a new plan";

fn entry<'a>(reviewed: &'a Reviewed, object: &ObjectRef, hook: Option<&str>) -> Option<&'a Entry> {
    reviewed.entries.get(&(object.clone(), hook.map(str::to_owned)))
}

fn changes_of(step: &Step, decision: &Decision, rules: &Rules) -> Vec<FieldChange> {
    let (Decision::Apply(change), manager) = (decision, rules.set.manager_of(&step.desired)) else { return Vec::new() };
    FieldChange::all(change.effects(manager), change.live.as_deref(), manager)
}

/// `decision`, unless it would send an object that the plan leaves as it is.
pub(in crate::plan) fn decision(step: &Step, decision: Decision, rules: &Rules) -> Decision {
    let planned = rules.reviewed.as_ref().and_then(|reviewed| entry(reviewed, &step.desired.reference, None));
    let Some(planned) = planned.filter(|planned| planned.action == Deed::Unchanged) else { return decision };
    match &decision {
        Decision::Apply(change)
            if change.ownership == Ownership::Member
                && planned.changes.as_ref().is_none_or(|changes| *changes == changes_of(step, &decision, rules)) =>
        {
            Decision::Unchanged(change.body.secrets.clone(), Vec::new())
        }
        Decision::Apply(_) | Decision::Refuse(_) => {
            Decision::Leave(WriteFailure::Skipped("it has changed since the plan, which does not write to it".into()))
        }
        _ => decision,
    }
}

/// Whether the plan does `deed` to the stale member `live`.
pub(in crate::plan) fn shows(live: &Live, deed: Deed, rules: &Rules) -> bool {
    let is_it = |planned: &Entry| planned.action == deed && planned.uid.as_ref() == Some(&live.meta.uid);
    rules.reviewed.as_ref().is_none_or(|reviewed| entry(reviewed, &live.reference, None).is_some_and(is_it))
}

pub(in crate::plan) fn shows_recreation(object: &ObjectRef, rules: &Rules) -> bool {
    let is_it = |planned: &Entry| planned.action == Deed::Recreate;
    rules.reviewed.as_ref().is_none_or(|reviewed| entry(reviewed, object, None).is_some_and(is_it))
}

/// Refuses the run, with all that has moved, unless it would do just what the plan says.
pub(in crate::plan) fn check(steps: &[Step], runs: &[HookRun], stale: &[Stale], rules: &Rules) -> Result<(), Error> {
    let Some(reviewed) = &rules.reviewed else { return Ok(()) };
    let mut moved = Vec::new();
    let objects = steps.iter().filter(|step| step.desired.hook.is_none() && step.desired.exclusion.is_none());
    let hooks = runs.iter().map(|run| (&run.step, run.object.map_or(&run.step.seen, |index| &steps[index].seen)));
    for (step, seen) in objects.map(|step| (step, &step.seen)).chain(hooks) {
        let planned = entry(reviewed, &step.desired.reference, step.desired.trigger.map(|trigger| trigger.name));
        let why =
            planned.map_or(Some("the plan does not have it".into()), |planned| in_step(planned, step, seen, rules));
        moved.extend(why.map(|why| (step.desired.origin.clone(), step.desired.reference.clone(), why)));
    }
    let mut leaving = Vec::from_iter(
        reviewed.entries.values().filter(|planned| matches!(planned.action, Deed::Prune | Deed::Release)),
    );
    leaving.sort_by_key(|planned| &planned.object);
    let stale = HashMap::<_, _>::from_iter(stale.iter().map(|stale| (&stale.live.reference, stale)));
    for planned in leaving {
        let why = in_removal(planned, stale.get(&planned.object).copied(), rules);
        moved.extend(why.map(|why| (Origin { source: "plan".into(), line: None }, planned.object.clone(), why)));
    }
    let problem = |(origin, object, why): (_, ObjectRef, String)| {
        Problem::new(origin, format!("{object}: {why}"), "make a new plan")
    };
    let problems = Vec::from_iter(moved.into_iter().map(problem));
    if problems.is_empty() {
        return Ok(());
    }
    let message = format!("the plan is stale in {}; nothing was written", counted(problems.len(), "object"));
    Err(Error::with_problems(ErrorKind::Outdated, problems).restated(ErrorKind::Outdated, message))
}

/// `seen` is what has the object's name, even if that is deleted first.
fn in_step(planned: &Entry, step: &Step, seen: &Lookup, rules: &Rules) -> Option<String> {
    let has_hooks = rules.reviewed.as_ref().is_some_and(|reviewed| reviewed.has_hooks);
    let why = match (&planned.uid, seen.alive().map(|live| &live.meta.uid), &step.decision) {
        (.., Decision::Leave(WriteFailure::Failed(why, _))) => why.clone(),
        (None, Some(_), _) => "it has been created since".into(),
        (Some(then), Some(now), _) if then != now => "it has been replaced since".into(),
        // A finished Job may go by itself.
        (Some(_), None, _) if planned.hook.is_none() => "it has been deleted since".into(),
        // The hooks are for the release that was planned, and would run against another.
        (.., Decision::Leave(_)) if planned.action == Deed::Unchanged && has_hooks => {
            "it has changed since, and the plan runs hooks".into()
        }
        _ if planned.action == Deed::Unchanged && planned.hook.is_none() => return None,
        (.., Decision::Leave(WriteFailure::Skipped(why))) => format!("it would be skipped: {why}"),
        (.., Decision::Apply(change))
            if (planned.action == Deed::Adopt)
                != matches!(change.ownership, Ownership::Unowned | Ownership::Claimed(_))
                && planned.action != Deed::Recreate =>
        {
            "it has joined or left the set since".into()
        }
        _ => return differences(planned, &changes_of(step, &step.decision, rules)),
    };
    Some(why)
}

fn in_removal(planned: &Entry, now: Option<&Stale>, rules: &Rules) -> Option<String> {
    let Some(Stale { live, verdict }) = now else {
        return Some("it has been deleted, or has left the set, since".into());
    };
    let why = match verdict {
        _ if planned.uid.as_ref() != Some(&live.meta.uid) => "it has been replaced since".into(),
        Verdict::Release(_) => return None,
        Verdict::Delete(_) if planned.changes.is_some() => {
            return differences(planned, &FieldChange::all(effect::of_deletion(live, &rules.set.manager), None, ""));
        }
        Verdict::Delete(_) if planned.resource_version.as_ref() == Some(&live.meta.resource_version) => return None,
        Verdict::Delete(_) => "it has changed since".into(),
        Verdict::Leave(reason) if reason.guard == Guard::Shown => "whether it is to be kept has changed since".into(),
        Verdict::Leave(reason) | Verdict::Refuse(reason) => format!("it can no longer go: {}", reason.why),
        Verdict::Terminating => "it has been deleted since".into(),
        Verdict::Unproven | Verdict::Ignore => "it is no longer a member".into(),
    };
    Some(why)
}

/// The fields in which what would happen `now` is not what the plan says.
fn differences(planned: &Entry, now: &[FieldChange]) -> Option<String> {
    let then = planned.changes.as_deref().unwrap_or_default();
    if then == now {
        return None;
    }
    let find = |changes: &[FieldChange], path: &str| changes.iter().find(|change| change.path == path).cloned();
    let brief = |value: &Option<Value>| match value.as_ref().map(Value::to_string) {
        None => "unset".into(),
        Some(text) => text.char_indices().nth(60).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end])),
    };
    let mut told = HashSet::new();
    let odd = then
        .iter()
        .chain(now)
        .map(|change| &change.path)
        .filter(|path| find(then, path) != find(now, path) && told.insert(*path));
    let describe = |path: &String| match (find(then, path), find(now, path)) {
        _ if planned.secret => format!("{path} has changed"),
        (Some(then), Some(now)) if then.before != now.before => {
            format!("{path} was {} and is now {}", brief(&then.before), brief(&now.before))
        }
        (Some(then), Some(now)) if then.after != now.after => {
            format!("{path} would become {}, not {}", brief(&now.after), brief(&then.after))
        }
        (Some(_), Some(now)) => format!(
            "{path} is now owned by {}",
            if now.held_by.is_empty() { "the set".into() } else { listed(&now.held_by) }
        ),
        (None, Some(now)) => format!("{path} is now {}", brief(&now.before)),
        (then, None) => {
            format!(
                "{path} was {}, and has been written since (by this plan, if it was applied before)",
                brief(&then.and_then(|then| then.before))
            )
        }
    };
    Some(listed(odd.map(describe))).filter(|text| !text.is_empty())
}

fn is_among(effects: &[Effect], allowed: &[Effect]) -> bool {
    let is_same = |a: &Effect, b: &Effect| (&a.path, &a.before, &a.after) == (&b.path, &b.before, &b.after);
    effects.iter().all(|effect| allowed.iter().any(|other| is_same(effect, other)))
}

/// Whether a member that is to be pruned has changed during the run, in a field of the set's.
pub(in crate::plan) fn has_moved(earlier: &Live, now: &Live, rules: &Rules) -> bool {
    rules.reviewed.is_some() && {
        let [earlier, now] = [earlier, now].map(|live| effect::of_deletion(live, &rules.set.manager));
        earlier.len() != now.len() || !is_among(&now, &earlier)
    }
}

/// Whether `now`, a new decision during the run, would do more than the `earlier` one. It may do less, since part of
/// that may have gone through.
pub(in crate::plan) fn goes_beyond(earlier: &Patch, now: &Patch, upstream: &Upstream, rules: &Rules) -> bool {
    let manager = rules.set.manager_of(&now.desired);
    let may_be_gone = upstream.container_is_new || matches!(earlier.on_immutable, OnImmutable::Recreate(_));
    match (&earlier.live, &now.live) {
        _ if rules.reviewed.is_none() => false,
        // The standing of an object that this run has created stays as it was.
        (None, _) => now.ownership != Ownership::Absent,
        (Some(_), None) => !may_be_gone,
        (Some(then), Some(live)) if then.meta.uid != live.meta.uid => !may_be_gone || !rules.set.has_member(live),
        (Some(then), Some(live)) if then.meta.resource_version == live.meta.resource_version => false,
        _ => !is_among(&now.effects(manager), &earlier.effects(manager)),
    }
}
