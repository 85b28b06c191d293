//! `migrate`: makes a set of the objects that `kubectl apply --prune -l` managed.

use std::sync::Arc;

use super::{call::Call, transaction::transact};
use crate::{
    object::{Live, Selector},
    observe::{self, parent::Opened},
    options::MigrateOptions,
    plan::{Prepared, legacy::Legacy, parent::check_alive, relabel},
    report::Error,
    spec::SetRef,
};

pub(super) async fn migrate(
    call: &Call<'_>,
    set: &SetRef,
    selector: &Selector,
    options: &MigrateOptions,
) -> Result<(), Error> {
    let (opened, namespace) = (&call.open(set).await?, call.namespace_of(set)?);
    let Opened { catalog, target, live } = opened;
    call.announce(target, options.dry_run);
    let set = call.rules(target, live.as_ref(), options.dry_run)?.set;
    observe::parent::check_kind(&call.cluster, target, &Prepared::default()).await?;
    let choice = Legacy { set: &set, selector, namespace, options, names: &call.engine.option_names };
    let (labels, near) = (selector.to_string(), [namespace.to_owned()].into());
    let (found, _) =
        observe::scan::everything(&call.cluster, catalog, &labels, &near, &|live| choice.may_take(live)).await?;
    choice.warnings(&found).iter().for_each(|warning| call.cluster.recorder().warn(warning));
    let objects = &choice.take(found)?;
    let plan = |parent: Option<Arc<Live>>| async move {
        if parent.is_none() && !target.object.group_kind.is_built_in() {
            return Err(Error::refused(format!("the parent {} does not exist; create it first", target.object)));
        }
        check_alive(parent.as_ref())?;
        let rules = call.rules(target, parent.as_ref(), options.dry_run)?;
        let recorded =
            observe::hints::recorded(&call.cluster, catalog, &rules.set, parent.as_ref(), &call.engine.tooling);
        Ok(relabel::migrate(objects, &recorded.await?, rules))
    };
    transact(call, opened, options.dry_run, plan).await.map(drop)
}
