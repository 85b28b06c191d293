//! `delete`: prunes every member, then removes the parent.

use std::sync::Arc;

use super::{Engine, call::Call, transaction::transact};
use crate::{
    cluster::Prefetch,
    manifest::Input,
    model::Intent,
    object::{Catalog, Live},
    observe::parent::Opened,
    options::{Allow, DeleteOptions, Guard, Hooks, PlanOptions, Policy, RunOptions, Wait},
    plan::{
        input::{kinds::Kinds, prepare::prepare_delete_hooks},
        parent::existing,
        planner,
    },
    report::{Error, ErrorKind, Report},
    spec::SetRef,
};

/// `input` has the hooks, if they are to run.
pub(super) async fn delete(
    engine: &Engine,
    set: &SetRef,
    input: Option<Input>,
    options: &DeleteOptions,
) -> Result<Report, Error> {
    let run = RunOptions { timeout: Some(options.timeout), ..RunOptions::dry(options.dry_run) };
    let call = &Call::with(engine, run, Policy { protect: options.protect.clone(), ..Policy::default() });
    let hooks = if input.is_some() { Hooks::Run } else { Hooks::Plain };
    let allow = [&options.allow[..], &[Allow { guard: Guard::Data, object: None }]].concat();
    let options = PlanOptions { deletion: options.deletion, allow, hooks, wait: Wait::All, ..PlanOptions::default() };
    call.report(carry_out(call, set, input.unwrap_or_default(), options).await)
}

async fn carry_out(call: &Call<'_>, set: &SetRef, input: Input, options: PlanOptions) -> Result<(), Error> {
    let opened @ Opened { catalog, target, live } = &call.open_existing(set).await?;
    call.masker().learn_values(input.confidential.values.clone());
    input.warnings().iter().for_each(|warning| call.cluster.recorder().warn(warning));
    let intent = Intent { namespace: call.namespace_of(set)?.into(), options, ..call.intent(target, live.as_ref())? };
    let kinds = Kinds { served: catalog, declared: &Catalog::default() };
    let hooks = prepare_delete_hooks(input, &kinds, &intent, &call.policy.protect);
    let input = Arc::new(hooks.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?);
    let intent = &Intent { input, ..intent };
    let plan = |parent: Option<Arc<Live>>| async move {
        let intent =
            Intent { set: call.intent(target, Some(existing(target, parent.as_ref())?))?.set, ..intent.clone() };
        let snapshot = call.snapshot(catalog, parent, &intent, Prefetch::default()).await?;
        Ok(planner::delete::plan(&call.observer(catalog), intent, snapshot).await)
    };
    transact(call, opened, plan).await.map(drop)
}
