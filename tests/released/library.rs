//! A program that uses what docs/library.md shows, and nothing else. An edit that it needs is an upgrade step for
//! CHANGELOG.md.
//!
//! Where the page gives a name but no signature or type, only the name is used.

use std::{error::Error as _, path::Path};

use kubectl_applyset::{
    Adopt, ApplyOptions, CancellationToken, DryRun, Engine, Error, ErrorKind, Event, GroupKind, ObjectRef,
    ObjectResult, Outcome, Report, SavedPlan, ServerStatus, SetRef, SkipPredicate, Tooling, Wait,
    manifest::{Input, Walk},
};
use serde_json::{Value, json};

/// The examples of the page. `manifests` holds one object, and `namespace` is empty.
pub async fn run(
    client: kube::Client,
    namespace: String,
    manifests: impl AsRef<Path>,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let configmap = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let input = |object: &Value| {
        let mut input = Input::new();
        input.add_path(manifests.as_ref(), Walk::Recursive).add_object(object);
        input
    };
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let stop = CancellationToken::new();
    let engine = Engine::new(client)
        .tooling(Tooling::Custom { name: "site-controller".into(), version: "v1.0.0".into() })
        .field_manager("site-controller")
        .on_event(move |event| drop(sender.send(event.clone())))
        .cancel_on(stop.clone());

    let mut options = ApplyOptions::default();
    options.wait = Wait::All;
    options.adopt = Adopt::All;
    let set = "configmaps/shop".parse::<SetRef>()?.in_namespace(&namespace);
    let report: Report = engine.apply(&set, input(&configmap("old")), &options).await?;
    assert_eq!(report.count(Outcome::Created), 2);
    assert!(events.try_recv().is_ok());

    options.skip_if = Some(SkipPredicate::new(|object, content| {
        object.group_kind.kind == "ConfigMap" && content["metadata"]["name"] == "skipped"
    }));
    let parent = ObjectRef::new(GroupKind::new("", "ConfigMap"), Some(&namespace), "shop");
    let report = engine.apply(&SetRef::from(&parent), input(&configmap("skipped")), &options).await?;
    assert_eq!((report.count(Outcome::Skipped), report.count(Outcome::Pruned)), (1, 1));

    let error: Error = engine.apply(&set, Input::new(), &options).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.problems().len() == 1);
    assert!(error.report().is_none() && error.status().is_none());
    assert!(!error.source().is_some_and(|source| source.is::<ServerStatus>()));

    stop.cancel();
    let cancelled = engine.apply(&set, input(&configmap("late")), &options).await.unwrap_err();
    assert!(cancelled.kind() == ErrorKind::Cancelled);
    engine.clone().cancel_on(CancellationToken::new()).apply(&set, input(&configmap("new")), &options).await?;
    Ok(())
}

// The other names on the page. Compiling is the check.

/// Looks the method up and stops there, so that its parameters stay free.
macro_rules! methods {
    ($type:ty: $($name:ident),+) => {
        const _: () = { $(let _ = <$type>::$name;)+ };
    };
}

methods!(Engine: apply_plan, delete, delete_with_hooks, status, owner, view, list, release, disband, migrate, fsck);
methods!(Engine: occasion, concurrency, request_timeout, lock_timeout, break_lock, only_as_shown);
methods!(SavedPlan: to_json, from_json);
methods!(Input: rendered_for);
methods!(Event: set);

const _: fn(Engine, &SetRef, Input) = |engine, set, mut input| {
    let mut options = ApplyOptions::default();
    options.dry_run = DryRun::Client;
    drop(engine.diff(set, Input::new(), &options));
    drop(async { engine.plan(set, Input::new(), &options).await.map(|_: SavedPlan| ()) });
    input.add_definitions("crds/a.yaml", std::io::empty());
    drop(engine.server("https://cluster.example").name_options(|_, _| None));
};

const _: fn(&ApplyOptions) = |o| {
    let _ = (&o.prune, &o.prune_allowlist, &o.selector, &o.allow_empty, &o.max_prune);
    let _ = (&o.deletion.cascade, &o.deletion.grace_period, &o.deletion.force);
    let _ = (&o.force_conflicts, &o.validation, &o.hand_edits, &o.ignore_fields, &o.timeout, &o.rollout);
    let _ = (&o.preflight, &o.atomic, &o.skip, &o.invalid, &o.recreate, &o.resend, &o.show_secrets);
    let _ = (&o.hooks, &o.protect, &o.note, &o.create_namespace);
};

const _: fn(&ObjectResult) = |result| {
    let _ = &result.status;
};

const _: [ErrorKind; 4] = [ErrorKind::NotFound, ErrorKind::Refused, ErrorKind::Outdated, ErrorKind::Cluster];
const _: [ErrorKind; 3] = [ErrorKind::Locked, ErrorKind::LockLost, ErrorKind::Incomplete];
