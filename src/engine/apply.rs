//! `apply` and `diff`: make the cluster match the input, or show what that would do.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::future::join;
use tokio::time::Instant;

use super::{call::Call, preflight, saved, transaction::transact};
use crate::{
    cluster::{Cluster, Prefetch},
    manifest::Input,
    object::{Catalog, GroupKind, Live},
    observe::{self, parent::Opened},
    options::{ApplyOptions, DryRun},
    parent::who_and_when,
    plan::{
        Plan, Prepared, Rules,
        input::{Kinds, declared_kinds, kind_of, prepare},
        parent::{check_alive, check_record},
        saved::{Content, Reviewed},
    },
    report::{Error, ErrorKind, Event},
    spec::{Note, SetRef},
};

/// The input may come from a slow pipeline, and what was read this long before it ended is out of date.
const FRESH: Duration = Duration::from_secs(2);

/// What a run is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Apply,
    /// Each change gets its diff.
    Diff,
    /// It does what this saved plan says, and no more.
    Follow(&'a Content, &'a Arc<Reviewed>),
}

/// Returns the plan that it has followed.
pub(super) async fn apply(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: &ApplyOptions,
    purpose: Purpose<'_>,
) -> Result<Plan, Error> {
    let (cluster, tooling) = (&call.cluster, &call.engine.tooling);
    let options = &options.completed();
    let (input, declared, opened, prefetch) = open(call, set, input).await?;
    let prefetch = &Mutex::new(prefetch);
    input.occasion.iter().for_each(|occasion| drop(call.occasion.set(occasion.clone())));
    let notes = input.notes(options.show_secrets);
    let opened @ Opened { catalog, target, live } = &opened;
    call.announce(target, options.dry_run);
    let (kinds, mut namespace) = (Kinds { served: catalog, declared: &declared }, call.namespace_of(set)?);
    let (mut reviewed, mut rendered_for) = (None, None);
    if let Purpose::Follow(saved, held_to) = purpose {
        saved::check_place(call, saved, target, live.as_deref()).await?;
        (namespace, reviewed, rendered_for) = (&saved.namespace, Some(held_to), saved.is_chart.then_some(saved.deploy));
    }
    let rules = Rules {
        namespace: namespace.into(),
        options: options.clone(),
        names: call.engine.option_names.clone(),
        ..Rules::new(call.set(target, live.as_ref()), target, options.dry_run)
    };
    let prepared = prepare(input, &kinds, &rules);
    let prepared = prepared.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?;
    let prepared = &Arc::new(Prepared { deploy: prepared.deploy.or(rendered_for), ..prepared });
    check_record(live.as_ref(), tooling)?;
    observe::parent::check_kind(cluster, target, prepared).await?;

    let plan_for = |cluster: Cluster, parent: Option<Arc<Live>>, dry_run| async move {
        check_alive(parent.as_ref())?;
        let (by, at) = who_and_when();
        let rules = Rules {
            prepared: prepared.clone(),
            options: ApplyOptions { dry_run, atomic: options.atomic && dry_run == DryRun::None, ..options.clone() },
            namespace: namespace.into(),
            diffs: matches!(purpose, Purpose::Diff),
            reviewed: reviewed.cloned(),
            note: options.note.clone().map(|text| Note { text, by, at }),
            ..call.rules(target, parent.as_ref(), dry_run)?
        };
        let prefetch = std::mem::take(&mut *prefetch.lock().unwrap_or_else(PoisonError::into_inner));
        observe::plan(&cluster, catalog, parent, rules, tooling, prefetch).await
    };
    let plan = |parent: Option<Arc<Live>>| async move {
        let plan = plan_for(cluster.clone(), parent.clone(), options.dry_run).await?;
        if options.preflight && !plan.rules.is_dry() && (plan.needs_lock || plan.parent_creation.is_some()) {
            preflight::check(cluster, opened, |muted| plan_for(muted, parent, DryRun::Server)).await?;
        }
        Ok(plan)
    };
    let plan = transact(call, opened, options.dry_run, plan).await?;
    if let Some(text) = notes.filter(|_| !plan.rules.is_dry() && cluster.recorder().has_changed_without_failure()) {
        cluster.recorder().emit(Event::Notes { set: None, text });
    }
    Ok(plan)
}

/// To free a large plan takes a while, which the caller need not wait for.
pub(super) fn discard(plan: Plan) {
    tokio::task::spawn_blocking(move || drop(plan));
}

/// Follows the plan as a dry run. With [`DryRun::Client`] it only reads.
pub(super) async fn diff(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: &ApplyOptions,
) -> Result<Plan, Error> {
    let dry_run = if options.dry_run == DryRun::Client { DryRun::Client } else { DryRun::Server };
    let plan = apply(call, set, input, &ApplyOptions { dry_run, ..options.clone() }, Purpose::Diff).await?;
    if dry_run == DryRun::Client && plan.steps().any(|(_, step)| step.patch().is_some()) {
        call.cluster.recorder().warn(
            "this was merged without the server, so it lacks the defaults of new and dropped fields, what webhooks \
             change, and whatever validation would refuse",
        );
    }
    Ok(plan)
}

/// Finds the parent while the input is read. Returns too the kinds that the input defines, and the lists that are on
/// their way.
async fn open(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
) -> Result<(Input, Catalog, Opened, Prefetch), Error> {
    let (cluster, namespace) = (&call.cluster, call.namespace_of(set)?);
    let fetch = || observe::parent::prefetch(cluster, set, namespace);
    let timed = async { (fetch().await, Instant::now()) };
    let input = async {
        let input = cluster.stop().run_until_cancelled(input).await.unwrap_or_default();
        let parent = observe::parent::plain_target(set, namespace);
        (parent.map(|parent| observe::prefetch::members(cluster, &parent.object, &input)).unwrap_or_default(), input)
    };
    let ((mut fetched, fetched_at), (prefetch, input)) = join(timed, input).await;
    cluster.check_stopped()?;
    if fetched.is_ok() && fetched_at.elapsed() > FRESH {
        fetched = fetch().await;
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
    Ok((input, declared, opened, prefetch))
}

impl IntoFuture for Input {
    type Output = Self;
    type IntoFuture = std::future::Ready<Self>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(self)
    }
}
