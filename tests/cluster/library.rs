//! The library as a controller uses it: each option by its effect on the cluster, events, and cancellation.

mod messages;
mod options;

#[allow(dead_code, reason = "the test stands in for its `main`")]
#[path = "../../examples/controller.rs"]
mod controller;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use kubectl_applyset::{
    ApplyOptions, CancellationToken, DeleteOptions, DryRun, Engine, Error, ErrorKind, Event, FsckOptions,
    MigrateOptions, Outcome, Report, Secrets, SetRef, Sets, Tooling, Wait, manifest::Input,
};

use crate::rig::*;

const LOCK: &str = "kubectl-applyset/lock";
const TOOLING: &str = "applyset.kubernetes.io/tooling";

fn set() -> SetRef {
    "set".parse().unwrap()
}

fn input(docs: &[Doc]) -> Input {
    let mut input = Input::new();
    for doc in docs {
        input.add_object(&doc.0);
    }
    input
}

/// Applies `docs` to `secret/set` with the default options, as `choose` changes them.
async fn apply(engine: &Engine, docs: &[Doc], choose: impl FnOnce(&mut ApplyOptions)) -> Result<Report, Error> {
    let mut options = ApplyOptions::default();
    choose(&mut options);
    engine.apply(&set(), input(docs), &options).await
}

fn defaults(_: &mut ApplyOptions) {}

#[tokio::test]
async fn every_method_can_be_spawned_and_one_engine_serves_a_sets_whole_life() {
    let s = Sandbox::new("lib-life");
    s.kubectl("apply -l app=old -f -").stdin(configmap("legacy").label("app", "old")).ok();
    let (engine, ns) = (Engine::new(s.client()), s.ns.clone());
    let life = async move {
        let (set, options) = (set(), ApplyOptions::default());
        let mut migrate = MigrateOptions::default();
        migrate.allowlist.push(kubectl_applyset::GroupKind::new("", "ConfigMap"));
        assert_eq!(engine.migrate(&set, &"app=old".parse()?, &migrate).await?.count(Outcome::Adopted), 1);

        let docs = ["a", "b"].map(configmap);
        let diff = engine.diff(&set, input(&docs), &options).await?;
        assert!(diff.objects[0].diff.as_ref().unwrap().hunks().contains("+  key: value"), "{diff:?}");
        assert_eq!(engine.apply(&set, async { input(&docs) }, &options).await?.count(Outcome::Pruned), 1);
        assert_eq!(engine.list(Some(&ns)).await?.sets.len(), 1);
        assert_eq!(engine.view(&set, Secrets::Masked).await?.members.len(), 2);
        let mut patient = kubectl_applyset::StatusOptions::default();
        patient.wait = Some(Duration::from_secs(60));
        assert!(engine.status(&set, &patient).await?.ready);
        assert!(engine.fsck(&Sets::One(set.clone()), &FsckOptions::default()).await?.findings.is_empty());
        engine.release(&set, &["configmap/a".parse()?], DryRun::None).await?;
        engine.delete(&set, &DeleteOptions::default()).await?;
        assert_eq!(engine.view(&set, Secrets::Masked).await.unwrap_err().kind(), ErrorKind::NotFound);
        engine.apply(&set, input(&[configmap("c")]), &options).await?;
        engine.disband(&set, DryRun::None).await?;
        Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
    };
    tokio::spawn(life).await.unwrap().unwrap();
    assert_eq!(s.names("configmap"), ["a", "c"]);
    assert!(!s.exists("secret/set"));
}

#[tokio::test]
async fn calls_on_one_engine_share_nothing_and_see_new_kinds() {
    let (s, other) = (Sandbox::new("lib-again"), Sandbox::new("lib-other"));
    let (engine, options) = (Engine::new(s.client()), ApplyOptions::default());
    let (docs, elsewhere) = ([custom(&s.group(), "Widget", "w")], set().in_namespace(&other.ns));
    let error = apply(&engine, &docs, defaults).await.unwrap_err();
    assert_eq!((error.kind(), error.problems().len()), (ErrorKind::Input, 1), "{error}");

    s.create(crd(&s.group(), "Widget"), "admin");
    for outcome in [Outcome::Created, Outcome::Unchanged] {
        let there = engine.apply(&elsewhere, input(&docs), &options);
        let reports = tokio::try_join!(apply(&engine, &docs, defaults), there).unwrap();
        for report in [reports.0, reports.1] {
            assert_eq!((report.objects.len(), report.count(outcome)), (1, 1), "{report:?}");
        }
    }
    assert_eq!(other.names(&format!("widget.{}", s.group())), ["w"]);
}

#[tokio::test]
async fn events_tell_what_the_report_does_and_an_error_carries_the_report() {
    let s = Sandbox::new("lib-events");
    apply(&Engine::new(s.client()), &[configmap("old")], defaults).await.unwrap();
    let events = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&events);
    let engine = Engine::new(s.client()).on_event(move |event| sink.lock().unwrap().push(json!(event)));

    let report = apply(&engine, &[configmap("new")], defaults).await.unwrap();
    let mut events = std::mem::take(&mut *events.lock().unwrap());
    events.retain(|event| event["event"] != "retrying");
    assert_eq!(
        events.iter().map(|event| &event["event"]).collect::<Vec<_>>(),
        ["started", "planned", "object", "object"]
    );
    assert_eq!(events[2..], report.objects.into_iter().map(|result| json!(Event::Object(result))).collect::<Vec<_>>());

    let error = apply(&engine, &[configmap("ok"), configmap("bad").set("/data/a b", "x")], defaults).await.unwrap_err();
    let outcomes: Vec<_> = error.report().unwrap().objects.iter().map(|result| result.outcome).collect();
    assert_eq!(error.kind(), ErrorKind::Incomplete);
    assert_eq!(outcomes, [Outcome::Created, Outcome::Failed, Outcome::Skipped]);
    assert!(error.to_string().contains("configmap/bad"), "{error}");
}

#[tokio::test]
async fn a_cancelled_run_prunes_nothing_releases_its_lock_and_can_be_repeated() {
    let s = Sandbox::new("lib-cancel");
    let (engine, token) = (Engine::new(s.client()), CancellationToken::new());
    apply(&engine, &[configmap("old")], defaults).await.unwrap();
    let cancelling = engine.clone().cancel_on(token.clone()).on_event(move |event| {
        if matches!(event, Event::Waiting { .. }) {
            token.cancel();
        }
    });
    let error = apply(&cancelling, &[deployment("web")], |o| o.wait = Wait::All).await.unwrap_err();
    assert_eq!((error.kind(), error.report().unwrap().count(Outcome::Created)), (ErrorKind::Cancelled, 1));
    assert!(s.object("secret/set")["metadata"]["annotations"][LOCK].is_null());
    assert_eq!(apply(&cancelling, &[configmap("late")], defaults).await.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(s.names("configmap"), ["old"]);

    apply(&engine, &[deployment("web")], defaults).await.unwrap();
    assert!(s.names("configmap").is_empty());
}

#[tokio::test]
async fn a_dropped_run_leaves_a_lock_that_can_be_waited_for_or_broken() {
    let s = Sandbox::new("lib-drop");
    let (engine, waiting) = (Engine::new(s.client()), CancellationToken::new());
    let signal = waiting.clone();
    let dropped = engine.clone().on_event(move |event| {
        if matches!(event, Event::Waiting { .. }) {
            signal.cancel();
        }
    });
    let docs = [deployment("web")];
    assert!(waiting.run_until_cancelled(apply(&dropped, &docs, |o| o.wait = Wait::All)).await.is_none());

    let impatient = engine.clone().lock_timeout(Duration::from_millis(1));
    assert_eq!(apply(&impatient, &[configmap("a")], defaults).await.unwrap_err().kind(), ErrorKind::Locked);
    apply(&impatient.break_lock(), &[configmap("a")], defaults).await.unwrap();
    assert!(s.exists("configmap/a") && !s.exists("deployment/web"));
}

#[tokio::test]
async fn a_callers_tooling_and_field_manager_make_the_set_its_own() {
    let s = Sandbox::new("lib-tooling");
    let tooling = Tooling::Custom { name: "example.com/shop".into(), version: "v1.2.3".into() };
    let engine = Engine::new(s.client()).tooling(tooling).field_manager("shop");
    apply(&engine, &["a", "b"].map(configmap), defaults).await.unwrap();
    assert_eq!(s.object("secret/set")["metadata"]["annotations"][TOOLING], "example.com/shop/v1.2.3");
    assert_eq!(s.object("configmap/a")["metadata"]["managedFields"][0]["manager"], "shop");
    s.apply(configmap("a")).fails(1).has("read-only");
    apply(&engine, &[configmap("a")], defaults).await.unwrap();
    assert_eq!(s.names("configmap"), ["a"]);

    s.plugin("apply theirs -f -").stdin(configmap("c")).ok();
    let error = engine.delete(&"theirs".parse().unwrap(), &DeleteOptions::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
}

#[tokio::test]
async fn a_silent_request_is_sent_again_and_concurrency_one_sends_one_at_a_time() {
    let s = Sandbox::new("lib-requests");
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), Action::Hang);
    let reasons = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&reasons);
    let engine = Engine::new(proxy.client()).request_timeout(Duration::from_secs(3)).on_event(move |event| {
        if let Event::Retrying { reason, .. } = event {
            sink.lock().unwrap().push(reason.clone());
        }
    });
    apply(&engine, &[configmap("a")], defaults).await.unwrap();
    assert!(reasons.lock().unwrap().iter().any(|reason| reason.contains("3s")), "{reasons:?}");

    // Each create is looked for as the next arrives, so none may still be on its way.
    let (observer, mut previous) = (s.clone(), None::<String>);
    let proxy = Proxy::start(&s, move |seen| {
        let Some((_, name)) = seen.path.split_once("/configmaps/").filter(|_| seen.is_write()) else {
            return Action::Pass;
        };
        let previous = previous.replace(format!("configmap/{name}"));
        assert!(previous.is_none_or(|previous| observer.exists(&previous)), "two creates were in flight");
        Action::Delay(Duration::from_millis(50))
    });
    apply(&Engine::new(proxy.client()).concurrency(1), &["a", "b", "c", "d"].map(configmap), defaults).await.unwrap();
    assert_eq!(s.names("configmap").len(), 4);
}

// The rig blocks, so the controller needs a thread besides the test's.
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_example_controller_deploys_prunes_and_cleans_up_for_its_resource() {
    const SITE: &str = "site.example.com/blog";
    let s = Sandbox::new("lib-example");
    s.server_apply(include_str!("../../examples/site-crd.yaml"), "admin");
    let stop = CancellationToken::new();
    let running = tokio::spawn(controller::run(s.client(), stop.clone()));
    let reconciled = |generation: u64| {
        eventually("the site is reconciled", || s.object(SITE)["status"]["observedGeneration"] == generation);
        s.object(SITE)["status"]["error"].clone()
    };

    s.create(Doc::new("example.com/v1", "Site", "blog").set("/spec", json!({"image": "blog:1", "port": 80})), "user");
    assert_eq!(reconciled(1), Value::Null);
    assert_eq!(s.hints(SITE).0, "Deployment.apps,Service");
    assert_eq!(s.object(SITE)["metadata"]["annotations"][TOOLING], "site-controller/v1.0.0");
    assert_eq!(s.object("service/blog")["metadata"]["managedFields"][0]["manager"], "site-controller");
    s.plugin("view sites.example.com/blog -o name").ok().has("deployment.apps/blog").has("service/blog");

    s.patch(SITE, json!({"spec": {"port": 70000}}), "user");
    assert!(reconciled(2).to_string().contains("65535"));

    s.patch(SITE, json!({"spec": {"image": "blog:2", "port": null}}), "user");
    assert_eq!(reconciled(3), Value::Null);
    assert_eq!(s.object("deployment/blog")["spec"]["template"]["spec"]["containers"][0]["image"], "blog:2");
    assert!(!s.exists("service/blog"));

    s.delete(SITE);
    eventually("the site is gone", || !s.exists(SITE));
    assert!(!s.exists("deployment/blog"));
    stop.cancel();
    running.await.unwrap();
}
