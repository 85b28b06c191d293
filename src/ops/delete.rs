//! `delete`: prunes every member, then removes the parent.

use std::sync::Arc;

use super::{call::Call, transaction::transact};
use crate::{
    ApplyOptions, DeleteOptions, Error, SetRef, Wait,
    object::Live,
    observe,
    plan::{
        Rules,
        parent::{deletion_goal, existing},
    },
};

pub(super) async fn delete(call: &Call<'_>, set: &SetRef, options: &DeleteOptions) -> Result<(), Error> {
    let DeleteOptions { deletion, timeout, dry_run } = *options;
    let opened = &call.open_existing(set, dry_run).await?;
    let plan = |parent: Option<Arc<Live>>| async move {
        let goal = deletion_goal(existing(&opened.target, parent.as_ref())?);
        let options = ApplyOptions { deletion, timeout, dry_run, wait: Wait::All, ..ApplyOptions::default() };
        let rules = Rules { goal, options, ..call.rules(&opened.target, parent.as_ref(), dry_run)? };
        observe::plan(&call.cluster, &opened.catalog, parent, rules, &call.engine.tooling).await
    };
    transact(call, opened, dry_run, plan).await.map(drop)
}
