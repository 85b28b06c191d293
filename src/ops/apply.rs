//! `apply` and `diff`: make the cluster match the input, or show what that would do.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::join;
use tokio::time::Instant;

use super::{call::Call, preflight, transaction::transact};
use crate::{
    ApplyOptions, DryRun, Error, ErrorKind, SetRef,
    cluster::Cluster,
    manifest::Input,
    object::{Catalog, GroupKind, Live},
    observe::{self, parent::Opened},
    plan::{
        Rules,
        input::{Kinds, declared_kinds, kind_of, prepare},
        parent::{check_alive, check_record},
    },
};

/// The input may come from a slow pipeline, and what was read this long before it ended is out of date.
const FRESH: Duration = Duration::from_secs(2);

/// With `diffs`, each change gets its diff.
pub(super) async fn apply(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: &ApplyOptions,
    diffs: bool,
) -> Result<(), Error> {
    let (cluster, tooling) = (&call.cluster, &call.engine.tooling);
    let options = &options.completed();
    let (input, declared, opened) = open(call, set, input).await?;
    let Opened { catalog, target, live } = &opened;
    call.announce(target, options.dry_run);

    let (kinds, namespace) = (Kinds { served: catalog, declared: &declared }, call.namespace_of(set)?);
    let prepared = prepare(input, &kinds, &call.set(target, live.as_ref()), namespace, options);
    let prepared = &Arc::new(prepared.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?);
    check_record(live.as_ref(), tooling)?;
    observe::parent::check_kind(cluster, target, prepared).await?;
    let plan_for = |cluster: Cluster, parent: Option<Arc<Live>>, dry_run| async move {
        check_alive(parent.as_ref())?;
        let rules = call.rules(target, parent.as_ref(), dry_run)?;
        let (prepared, namespace) = (prepared.clone(), namespace.into());
        let options = ApplyOptions { dry_run, atomic: options.atomic && dry_run == DryRun::None, ..options.clone() };
        observe::plan(&cluster, catalog, parent, Rules { prepared, options, namespace, diffs, ..rules }, tooling).await
    };
    let opened = &opened;
    let plan = |parent: Option<Arc<Live>>| async move {
        let plan = plan_for(cluster.clone(), parent.clone(), options.dry_run).await?;
        if options.preflight && !plan.rules.is_dry() && (plan.needs_lock || plan.founding.is_some()) {
            preflight::check(cluster, opened, |muted| plan_for(muted, parent, DryRun::Server)).await?;
        }
        Ok(plan)
    };
    transact(call, opened, options.dry_run, plan).await.map(drop)
}

/// Finds the parent while the input is read. Returns too the kinds that the input defines.
async fn open(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
) -> Result<(Input, Catalog, Opened), Error> {
    let (cluster, namespace) = (&call.cluster, call.namespace_of(set)?);
    let prefetch = || observe::parent::prefetch(cluster, set, namespace);
    let timed = async { (prefetch().await, Instant::now()) };
    let ((mut fetched, fetched_at), input) = join(timed, cluster.stop().run_until_cancelled(input)).await;
    cluster.go_on()?;
    let input = input.unwrap_or_default();
    if fetched.is_ok() && fetched_at.elapsed() > FRESH {
        fetched = prefetch().await;
    }
    input.warnings().iter().for_each(|warning| cluster.recorder().warn(warning));
    let mut fetched = fetched.map_err(|error| match input.problems().cloned().collect::<Vec<_>>() {
        problems if problems.is_empty() => error,
        problems => Error::with_problems(ErrorKind::Input, problems),
    })?;

    let declared = declared_kinds(&input);
    let used: BTreeSet<GroupKind> = input.objects().map(|(manifest, _)| kind_of(manifest)).collect();
    let undeclared = used.into_iter().filter(|kind| declared.preferred(kind).is_none()).collect();
    observe::kinds::catch_up(cluster, &mut fetched.catalog, undeclared).await;
    let opened = observe::parent::locate(cluster, set, namespace, fetched, &declared).await?;
    Ok((input, declared, opened))
}

impl IntoFuture for Input {
    type Output = Self;
    type IntoFuture = std::future::Ready<Self>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(self)
    }
}
