//! `disband`: ends a set and leaves all of it running.

use std::sync::Arc;

use super::{call::Call, transaction::transact};
use crate::{
    object::Live,
    observe::hints,
    options::DryRun,
    plan::{parent::existing, relabel},
    report::Error,
    spec::SetRef,
};

pub(super) async fn disband(call: &Call<'_>, set: &SetRef, dry_run: DryRun) -> Result<(), Error> {
    let opened = &call.open_existing(set, dry_run).await?;
    let (cluster, catalog, target) = (&call.cluster, &opened.catalog, &opened.target);
    let plan = |parent: Option<Arc<Live>>| async move {
        let parent = existing(target, parent.as_ref())?;
        let rules = call.rules(target, Some(parent), dry_run)?;
        let recorded = hints::recorded(cluster, catalog, &rules.set, Some(parent), &call.engine.tooling).await?;
        let members = hints::members(cluster, catalog, &rules.set, &recorded.hints).await?;
        Ok(relabel::disband(&members, parent, &recorded, rules))
    };
    transact(call, opened, dry_run, plan).await.map(drop)
}
