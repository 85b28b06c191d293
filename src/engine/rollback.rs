//! `rollback`: applies an earlier revision.

use super::{Engine, apply, call::Call, revision::OpenedHistory};
use crate::{
    manifest::{Input, Rollback},
    options::{Allow, ApplyOptions, DryRun, Guard, Hooks},
    report::{Error, ErrorKind, Report},
    spec::{IndexEntry, RevisionRef, SetRef},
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
        let place = history.index.current().map(|current| format!(" before {}", current.place())).unwrap_or_default();
        history.refusal(format_args!(
            "the set {} has no good revision{place}, so name the one to go to",
            history.opened.target.object
        ))
    })?;
    let place = history.entry(RevisionRef::Number(number))?.place();
    let (input, leaving) = futures::join!(
        history.input(call, RevisionRef::Number(number)),
        hooks_of_current(call, &history, place, hooks)
    );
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

/// The revision that a rollback to `place` leaves, if its hooks are to run. A rollback that did not get through has
/// left nothing, and one to where the set is leaves nothing.
async fn hooks_of_current(call: &Call<'_>, history: &OpenedHistory, place: u32, hooks: Hooks) -> Result<Input, Error> {
    let leaving = history.index.standing().find(|entry| entry.is_good() || entry.summary.source.rollback_to.is_none());
    let stays = |entry: &IndexEntry| {
        entry.place() == place
            || history.index.get(place).is_some_and(|target| target.extends.contains(&entry.number()))
    };
    let leaving = leaving.and_then(|entry| history.index.holder(entry, |it| it.has_rollback_hooks));
    match leaving.filter(|entry| !stays(entry) && hooks != Hooks::Skip) {
        Some(entry) => history.input(call, RevisionRef::Number(entry.number())).await,
        None => Ok(Input::new()),
    }
}
