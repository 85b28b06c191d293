//! Carries out the operations on a set as such: its members' label, its hints and its parent.

use super::Execution;
use crate::{
    object::GroupKind,
    observe::{
        self,
        kinds::reread,
        listing::{Reading, list_in},
    },
    options::Cascade,
    plan::{
        Blocked, Narrowing, State,
        apply::decide::ATTEMPTS,
        ending::{self, Fate, ParentRemoval, Removed},
        relabel::Relabel,
    },
    report::{Error, ObjectResult, Outcome},
    spec::{Hints, StoredHints},
};

/// Ends an operation with `result`.
pub(super) fn report(x: &Execution<'_>, result: ObjectResult) -> State {
    let state = if result.outcome == Outcome::Failed { State::Failed } else { State::Done };
    x.report(result);
    state
}

pub(super) async fn relabel(x: &Execution<'_>, relabel: &Relabel) -> State {
    let failed = || ObjectResult::about(relabel.position, &relabel.live, Outcome::Failed);
    let mut live = relabel.live.clone();
    for attempt in 1..=ATTEMPTS {
        let now = match x.writer.relabel(&live, relabel.id.as_ref(), relabel.manager).await {
            Ok(()) => return report(x, relabel.done()),
            Err(failure) if failure.is_stale() || (failure.is_not_found() && attempt < ATTEMPTS) => {
                reread(x.cluster, &live).await
            }
            Err(failure) => Err(failure),
        };
        live = match now.map(|now| relabel.again(now)) {
            Ok(Ok(now)) => now,
            Ok(Err(result)) => return report(x, *result),
            Err(failure) if failure.is_stopped() => return State::Failed,
            Err(failure) => {
                return report(
                    x,
                    ObjectResult { status: failure.server_status(), ..failed().because(failure.explain()) },
                );
            }
        };
    }
    report(x, failed().because("it changes too fast to be written; stop what writes to it, and run again"))
}

pub(super) async fn narrow(x: &Execution<'_>, narrowing: &Narrowing) -> Result<State, Error> {
    let wide = x.journal().narrowed.clone().unwrap_or_else(|| narrowing.wide.clone());
    let hints = observe::hints::narrowed(x.cluster, x.catalog, &x.plan.rules.set, &wide, &narrowing.needed).await?;
    x.writer.write_record(&narrowing.record.with(hints.clone())).await?;
    x.journal().narrowed = Some(hints);
    Ok(State::Done)
}

pub(super) async fn verify_empty(x: &Execution<'_>, hints: &Hints) -> Result<State, Error> {
    let rules = &x.plan.rules;
    let hints = x.journal().narrowed.clone().unwrap_or_else(|| hints.clone());
    // What kubectl has added may be of new kinds.
    let now = observe::parent::read(x.cluster, &rules.parent).await?;
    let scope = now.map_or(hints.clone(), |now| hints.union(&StoredHints::read(&now.reference, &now.meta).hints));
    let errors = ending::leftovers(&observe::hints::members(x.cluster, x.catalog, &rules.set, &scope).await?, rules);
    errors.iter().for_each(|error| x.cluster.recorder().error(error));
    Ok(if errors.is_empty() { State::Done } else { State::Failed })
}

pub(super) async fn remove_parent(
    x: &Execution<'_>,
    removal: &ParentRemoval,
    blocked: Option<Blocked>,
) -> Result<State, Error> {
    if let Some(blocked) = blocked {
        report(x, removal.result(&Removed::Blocked));
        return Ok(blocked.state());
    }
    let (parent, mut cascade) = (&removal.parent, Cascade::Orphan);
    if let Fate::Delete(_) = ending::fate(parent, &x.plan.rules) {
        // An object can own only those of its own namespace.
        let is_namespaced = |kind: &&GroupKind| x.catalog.preferred(kind).is_some_and(|resource| resource.namespaced);
        let kinds = removal.hints.kinds.iter().filter(is_namespaced).cloned().collect();
        let beside = Hints { kinds, ..Hints::empty(&parent.reference) };
        cascade = ending::cascade(parent, &list_in(x.cluster, x.catalog, "", &beside, &Reading::metadata()).await?);
    }
    Ok(report(x, removal.result(&x.writer.remove_parent(parent, cascade).await?)))
}
