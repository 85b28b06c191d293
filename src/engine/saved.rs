//! `plan` and `apply_plan`: save what an apply would do, and later do just that.

use std::sync::{Arc, OnceLock};

use super::{
    Engine,
    apply::{self, Purpose},
    call::Call,
};
use crate::{
    cluster::Class,
    manifest::Input,
    object::{Live, Resource, Target},
    options::{ApplyOptions, DryRun},
    parent::who_and_when,
    plan::{
        input::hook::Lifecycle,
        saved::{ClusterMarks, Content, SavedOptions, SavedPlan, record},
    },
    report::{Error, Report},
    spec::{Deploy, SetRef},
};

pub(super) async fn plan(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: &ApplyOptions,
) -> Result<SavedPlan, Error> {
    let kept = OnceLock::new();
    let input = async {
        let input = input.await;
        kept.get_or_init(|| (input.manifests.clone(), input.notes(options.show_secrets)));
        input
    };
    let (plan, cluster) = futures::join!(apply::diff(call, set, input, options), marks(call, call.namespace_of(set)?));
    let (plan, report) = call.finish(plan)?;
    let ((manifests, notes), rules) = (kept.into_inner().unwrap_or_default(), &plan.rules);
    let content = Content {
        created_at: who_and_when().1,
        cluster,
        parent: rules.set.parent.clone(),
        parent_uid: rules.set.parent_uid.clone(),
        namespace: rules.namespace.clone(),
        read_only: rules.options.dry_run == DryRun::Client,
        deploy: if let Some(Lifecycle::Deploy(deploy)) = plan.lifecycle { deploy } else { Deploy::Upgrade },
        is_chart: rules.prepared.deploy.is_some(),
        runs_hooks: plan.has_hooks,
        options: SavedOptions::new(options, &call.engine.field_manager, &call.engine.tooling),
        operations: record(&plan, &manifests, &report),
        notes,
    };
    Ok(SavedPlan { content, report })
}

pub(super) async fn apply(
    engine: &Engine,
    set: &SetRef,
    saved: &Content,
    given: &ApplyOptions,
) -> Result<Report, Error> {
    let tooling = saved.options.tooling().unwrap_or(engine.tooling.clone());
    let engine = engine.clone().field_manager(&saved.options.field_manager).tooling(tooling);
    let mut options = saved.options.for_a_run(given)?;
    options.preflight |= saved.read_only;
    let (call, (input, reviewed)) = (Call { is_atomic: options.atomic, ..Call::new(&engine) }, saved.unpack());
    let followed =
        apply::apply(&call, set, input.into_future(), &options, Purpose::Follow(saved, &Arc::new(reviewed))).await;
    call.report(followed.map(apply::discard))
}

/// Refuses a plan for another set or another cluster.
pub(super) async fn check_place(
    call: &Call<'_>,
    saved: &Content,
    parent: &Target,
    live: Option<&Live>,
) -> Result<(), Error> {
    let is_same_parent = live.is_some_and(|live| saved.parent_uid.as_ref() == Some(&live.meta.uid));
    let here = if is_same_parent { ClusterMarks::default() } else { marks(call, &saved.namespace).await };
    saved.check_place(&parent.object, live, &here)
}

/// A user who may read neither object has only the server's address to go by.
async fn marks(call: &Call<'_>, namespace: &str) -> ClusterMarks {
    let targets = [
        Target::named(Resource::namespaces(), None, "kube-system"),
        Target::named(Resource::config_maps(), Some(namespace), "kube-root-ca.crt"),
    ];
    let found = call.cluster.each(targets.len(), |index| call.cluster.get(&targets[index], Class::Read)).await;
    let uids = found.into_iter().flatten().flatten().map(|live| (live.reference.short(), live.meta.uid.clone()));
    ClusterMarks { server: call.engine.server.clone(), uids: uids.collect() }
}
