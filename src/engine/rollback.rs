//! `rollback`: applies an earlier revision.

use super::{Engine, apply, call::Call, revision::OpenedHistory};
use crate::{
    manifest::{Input, Rollback},
    options::{Allow, ApplyOptions, DryRun, Guard, Hooks},
    report::{Error, ErrorKind, Report},
    spec::{RevisionRef, SetRef},
};

/// How often to look for the target, if other runs keep changing the set.
const ATTEMPTS_TO_FIND: usize = 5;

pub(super) async fn rollback(
    engine: &Engine,
    set: &SetRef,
    target: Option<u32>,
    options: &ApplyOptions,
) -> Result<Report, Error> {
    let mut attempts = 0;
    loop {
        let (mut plan, mut policy, run) = options.split();
        plan.leaves_irreversible = true;
        plan.allow.push(Allow { guard: Guard::Mass, object: None });
        policy.allow_empty = true;
        let call = Call { shows_diffs: run.dry_run != DryRun::None, ..Call::with(engine, run, policy) };
        let input = input(&call, set, target, plan.hooks).await?;
        attempts += 1;
        match apply::apply(call, set, input.into_future(), plan, None).await {
            Err(error)
                if error.kind() == ErrorKind::Outdated && attempts < ATTEMPTS_TO_FIND && engine.shown.is_none() => {}
            result => return result,
        }
    }
}

async fn input(call: &Call<'_>, set: &SetRef, target: Option<u32>, hooks: Hooks) -> Result<Input, Error> {
    let history = OpenedHistory::open(call, set).await?;
    let number = target.or(history.index.default_target()).ok_or_else(|| {
        history.refusal(format_args!(
            "the set {} has no good revision before its current one",
            history.opened.target.object
        ))
    })?;
    let place = history.entry(RevisionRef::Number(number))?.place.unwrap_or(number);
    let (input, leaving) =
        futures::join!(history.input(call, RevisionRef::Number(number)), hooks_of_current(call, &history, hooks));
    let mut input = input?;
    let hooks = match leaving {
        Ok(leaving) => {
            input.confidential.values.extend(leaving.confidential.values);
            leaving.manifests
        }
        Err(error) => {
            input.source_warnings.push(format!("no rollback hooks run, since {}", error.message()));
            Vec::new()
        }
    };
    input.provenance.source.rollback_to = Some(number);
    input.provenance.recalled.get_or_insert_default().rollback = Some(Rollback { place, hooks });
    history.pin(&mut input);
    Ok(input)
}

/// The revision that a rollback leaves, if its hooks are to run. A rollback that did not get through has left nothing.
async fn hooks_of_current(call: &Call<'_>, history: &OpenedHistory, hooks: Hooks) -> Result<Input, Error> {
    let leaving = history.index.standing().find(|entry| entry.is_good() || entry.summary.source.rollback_to.is_none());
    match leaving.filter(|entry| entry.has_rollback_hooks && hooks != Hooks::Skip) {
        Some(entry) => history.input(call, RevisionRef::Number(entry.number())).await,
        None => Ok(Input::new()),
    }
}
