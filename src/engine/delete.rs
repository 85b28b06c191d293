//! `delete`: prunes every member, then removes the parent.

use std::sync::Arc;

use super::{call::Call, transaction::transact};
use crate::{
    manifest::Input,
    object::{Catalog, Live},
    observe,
    options::{ApplyOptions, DeleteOptions, Hooks, Wait},
    plan::{
        Rules,
        input::{Kinds, prepare_delete_hooks},
        parent::{deletion_goal, existing},
    },
    report::{Error, ErrorKind},
    spec::SetRef,
};

pub(super) async fn delete(
    call: &Call<'_>,
    set: &SetRef,
    input: Option<Input>,
    options: &DeleteOptions,
) -> Result<(), Error> {
    let DeleteOptions { deletion, timeout, dry_run, ref protect } = *options;
    let opened = &call.open_existing(set, dry_run).await?;
    input.iter().flat_map(Input::warnings).for_each(|warning| call.cluster.recorder().warn(warning));
    let hooks = if input.is_some() { Hooks::Run } else { Hooks::Plain };
    let (kinds, namespace) =
        (Kinds { served: &opened.catalog, declared: &Catalog::default() }, call.namespace_of(set)?);
    let options = ApplyOptions { hooks, ..ApplyOptions::default() };
    let rules =
        Rules { options, namespace: namespace.into(), ..call.rules(&opened.target, opened.live.as_ref(), dry_run)? };
    let prepared = prepare_delete_hooks(input.unwrap_or_default(), &kinds, &rules, protect);
    let prepared = &Arc::new(prepared.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?);
    let plan = |parent: Option<Arc<Live>>| async move {
        let goal = deletion_goal(existing(&opened.target, parent.as_ref())?);
        let options = ApplyOptions { deletion, timeout, dry_run, hooks, wait: Wait::All, ..ApplyOptions::default() };
        let rules = Rules {
            goal,
            options,
            prepared: prepared.clone(),
            namespace: namespace.into(),
            ..call.rules(&opened.target, parent.as_ref(), dry_run)?
        };
        observe::plan(&call.cluster, &opened.catalog, parent, rules, &call.engine.tooling, Default::default()).await
    };
    transact(call, opened, dry_run, plan).await.map(drop)
}
