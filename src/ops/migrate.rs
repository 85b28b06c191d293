//! `migrate`: makes a set of the objects that `kubectl apply --prune -l` managed.

use std::{collections::BTreeSet, sync::Arc};

use super::{call::Call, transaction::transact};
use crate::{
    DryRun, Error, ErrorKind, GroupKind, Selector, SetRef,
    object::Live,
    observe::{self, parent::Opened},
    plan::{Prepared, Set, apply::ownership::Claim, relabel},
    report::{counted, listed},
    spec::keys,
};

/// Options of [`Engine::migrate`](crate::Engine::migrate).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// If not empty, the only kinds to take in.
    pub allowlist: Vec<GroupKind>,
    /// Takes objects from every namespace, where the default is the set's own. Cluster-scoped ones count either way.
    pub all_namespaces: bool,
    /// Whether to only say what would happen.
    pub dry_run: DryRun,
}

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
    let objects = &candidates(call, opened, &set, namespace, selector, options).await?;
    let plan = |parent: Option<Arc<Live>>| async move {
        if parent.is_none() && !target.object.group_kind.is_built_in() {
            return Err(Error::refused(format!("the parent {} does not exist; create it first", target.object)));
        }
        let rules = call.rules(target, parent.as_ref(), options.dry_run)?;
        let recorded =
            observe::hints::recorded(&call.cluster, catalog, &rules.set, parent.as_ref(), &call.engine.tooling);
        Ok(relabel::migrate(objects, &recorded.await?, rules))
    };
    transact(call, opened, options.dry_run, plan).await.map(drop)
}

/// The objects to take in, which are not members yet.
async fn candidates(
    call: &Call<'_>,
    opened: &Opened,
    set: &Set,
    namespace: &str,
    selector: &Selector,
    options: &MigrateOptions,
) -> Result<Vec<Arc<Live>>, Error> {
    // Operators copy labels and annotations to their children.
    let was_applied = |live: &Live| {
        live.annotation(keys::LAST_APPLIED).is_some()
            && set.foreign_owner(live).is_none()
            && !live.is_terminating()
            && live.reference != set.parent
            && (options.allowlist.is_empty() || options.allowlist.contains(&live.reference.group_kind))
    };
    let (mut scan, _) = observe::scan::everything(
        &call.cluster,
        &opened.catalog,
        &selector.to_string(),
        &[namespace.to_owned()].into(),
        &was_applied,
    )
    .await?;
    scan.gaps().iter().for_each(|gap| call.cluster.recorder().warn(format!("not searched: {gap}")));
    scan.sort();
    let is_near = |live: &Arc<Live>| {
        options.all_namespaces || live.reference.namespace.as_deref().is_none_or(|own| own == namespace)
    };
    let (mut objects, far): (Vec<_>, Vec<_>) = scan.objects.into_iter().partition(is_near);
    if !far.is_empty() {
        let namespaces: BTreeSet<_> = far.iter().filter_map(|live| live.reference.namespace.as_deref()).collect();
        call.cluster.recorder().warn(format!(
            "left out {} in other namespaces ({}); `all_namespaces` takes them too",
            counted(far.len(), "matching object"),
            listed(namespaces)
        ));
    }
    if objects.is_empty() {
        let message = format!(
            "no object matches {selector} and has the annotation {}; check the selector and the namespace",
            keys::LAST_APPLIED
        );
        return Err(Error::new(ErrorKind::Input, message));
    }
    let claimed: Vec<_> = objects
        .iter()
        .filter_map(|live| Some(format!("{} belongs to {}", live.reference, Claim::on(live, set)?)))
        .collect();
    if !claimed.is_empty() {
        return Err(Error::refused(format!("{}; nothing was written; narrow the selector", listed(claimed))));
    }
    objects.retain(|live| !set.has_member(live));
    Ok(objects)
}
