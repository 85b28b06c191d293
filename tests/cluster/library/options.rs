//! Each field of the options changes what the cluster ends up with.

use std::time::Duration;

use kubectl_applyset::{
    Adopt, ApplyOptions, Cascade, DeleteOptions, DryRun, Engine, ErrorKind, GroupKind, Invalid, Outcome, PruneLimit,
    SkipPredicate, Validation, Wait,
};

use super::{apply, defaults, input, set};
use crate::{
    order::after,
    recreate::{frozen, uid},
    rig::*,
    skipping::{changed, value},
    waiting::{await_default_account, held, pod, roll_out},
};

/// A sandbox whose set holds `docs`, and its engine.
async fn start(label: &str, docs: &[Doc]) -> (Sandbox, Engine) {
    let s = Sandbox::new(label);
    let engine = Engine::new(s.client());
    apply(&engine, docs, defaults).await.unwrap();
    (s, engine)
}

#[tokio::test]
async fn prune_allowlist_selector_limit_and_allow_empty_decide_what_goes() {
    let kept = [configmap("kept").label("tier", "web")];
    let stale = [configmap("web").label("tier", "web"), configmap("db"), service("stale")];
    let (s, engine) = start("lib-prune", &[&kept[..], &stale].concat()).await;

    apply(&engine, &kept, |o| o.prune = false).await.unwrap();
    for limit in [PruneLimit::Count(2), PruneLimit::Percent(74)] {
        assert_eq!(apply(&engine, &kept, |o| o.max_prune = Some(limit)).await.unwrap_err().kind(), ErrorKind::Refused);
    }
    assert!(s.exists("service/stale"));
    apply(&engine, &kept, |o| o.prune_allowlist = vec![GroupKind::new("", "Service")]).await.unwrap();
    assert!(!s.exists("service/stale"));
    assert_eq!(s.names("configmap"), ["db", "kept", "web"]);
    apply(&engine, &kept, |o| o.selector = Some("tier=web".parse().unwrap())).await.unwrap();
    assert_eq!(apply(&engine, &[], defaults).await.unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(s.names("configmap"), ["db", "kept"]);
    apply(&engine, &[], |o| o.allow_empty = true).await.unwrap();
    assert!(s.names("configmap").is_empty());
}

#[tokio::test]
async fn skip_and_its_predicate_see_manifests_and_whole_stale_members() {
    let precious = configmap("precious").set("/data/frozen", "yes");
    let (s, engine) = start("lib-skip", &[configmap("a"), configmap("named"), configmap("stale"), precious]).await;
    let docs = [changed("a").set("/data/frozen", "yes"), configmap("absent"), configmap("new")];
    let skip = SkipPredicate::new(|object, content| object.name == "absent" || content["data"]["frozen"] == "yes");
    let choose = |o: &mut ApplyOptions| (o.skip, o.skip_if) = (vec!["cm/named".parse().unwrap()], Some(skip));
    assert_eq!(apply(&engine, &docs, choose).await.unwrap().count(Outcome::Skipped), 4);
    assert_eq!(s.names("configmap"), ["a", "named", "new", "precious"]);
    assert_eq!(value(&s, "a"), "value");
}

#[tokio::test]
async fn force_conflicts_and_adopt_decide_what_is_taken_from_others() {
    let (s, engine) = start("lib-take", &[configmap("a")]).await;
    s.server_apply(changed("a"), "rival");
    apply(&engine, &[configmap("a")], defaults).await.unwrap_err();
    assert_eq!(value(&s, "a"), "changed");
    apply(&engine, &[configmap("a")], |o| o.force_conflicts = true).await.unwrap();
    assert_eq!(value(&s, "a"), "value");

    s.create([configmap("loose"), configmap("helm").annotate("meta.helm.sh/release-name", "shop")], "someone");
    for (name, too_weak, enough) in [("loose", Adopt::None, Adopt::Unowned), ("helm", Adopt::Unowned, Adopt::All)] {
        let is_member = || s.object(&format!("configmap/{name}"))["metadata"]["labels"].is_object();
        apply(&engine, &[configmap(name)], |o| o.adopt = too_weak).await.unwrap_err();
        assert!(!is_member());
        apply(&engine, &[configmap(name)], |o| o.adopt = enough).await.unwrap();
        assert!(is_member());
    }
}

#[tokio::test]
async fn cascade_and_force_decide_how_owners_and_the_owned_go() {
    let (s, engine) = start("lib-cascade", &["background", "foreground", "orphan", "owned"].map(configmap)).await;
    let owned_by = |owner: &str| {
        let uid = uid(&s, owner);
        let name = owner.split_once('/').unwrap().1;
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid, "blockOwnerDeletion": true}])
    };
    let child = |owner: &str| secret(owner).set("/metadata/ownerReferences", owned_by(&format!("configmap/{owner}")));
    s.create([child("background"), held(child("foreground")), child("orphan"), configmap("boss")], "controller");
    s.patch("configmap/owned", json!({"metadata": {"ownerReferences": owned_by("configmap/boss")}}), "controller");
    let rest = ["foreground", "orphan", "owned"].map(configmap);
    let proxy = Proxy::recording(&s);
    let watched = Engine::new(proxy.client());

    apply(&watched, &rest, defaults).await.unwrap();
    eventually("the child is collected", || !s.exists("secret/background"));
    apply(&watched, &rest[1..], |o| o.deletion.cascade = Cascade::Foreground).await.unwrap();
    eventually("the child is deleted", || s.object("secret/foreground")["metadata"]["deletionTimestamp"].is_string());
    apply(&watched, &rest[2..], |o| o.deletion.cascade = Cascade::Orphan).await.unwrap();
    eventually("the owner is gone", || !s.exists("configmap/orphan"));
    assert!(s.object("secret/orphan")["metadata"]["ownerReferences"].is_null());
    assert_eq!(s.object("configmap/foreground")["metadata"]["finalizers"], json!(["foregroundDeletion"]));
    assert_eq!(proxy.writes().iter().filter(|write| write.method == "DELETE").count(), 3);

    apply(&engine, &[configmap("last")], defaults).await.unwrap_err();
    assert!(s.exists("configmap/owned"));
    apply(&engine, &[configmap("last")], |o| o.deletion.force = true).await.unwrap();
    assert!(!s.exists("configmap/owned"));
}

#[tokio::test]
async fn the_grace_period_and_the_options_of_delete_reach_the_server() {
    let (s, engine) = start("lib-grace", &[configmap("a")]).await;
    await_default_account(&s);
    // Only a Pod that is on a node gets time to stop.
    let pods = ["first", "second"].map(|name| pod(name).set("/spec/nodeName", "nowhere"));
    let grace = |name| s.object(name)["metadata"]["deletionGracePeriodSeconds"].clone();
    apply(&engine, &pods, defaults).await.unwrap();
    apply(&engine, &pods[1..], |o| o.deletion.grace_period = Some(700)).await.unwrap();
    assert_eq!(grace("pod/first"), 700);

    let mut options = DeleteOptions::default();
    options.dry_run = DryRun::Server;
    engine.delete(&set(), &options).await.unwrap();
    assert_eq!(grace("pod/second"), Value::Null);
    (options.dry_run, options.timeout) = (DryRun::None, Duration::from_secs(1));
    options.deletion.grace_period = Some(800);
    let error = engine.delete(&set(), &options).await.unwrap_err();
    assert!(error.to_string().contains("after 1s"), "{error}");
    assert_eq!(grace("pod/second"), 800);
}

#[tokio::test]
async fn a_dry_run_writes_nothing_and_only_the_servers_validates() {
    let (s, _) = start("lib-dry", &[configmap("old")]).await;
    let proxy = Proxy::recording(&s);
    let (engine, bad) = (Engine::new(proxy.client()), [configmap("bad").set("/data/a b", "x")]);
    for mode in [DryRun::Client, DryRun::Server] {
        let report = apply(&engine, &[configmap("new")], |o| o.dry_run = mode).await.unwrap();
        assert_eq!([report.count(Outcome::Created), report.count(Outcome::Pruned)], [1, 1]);
        assert_eq!(apply(&engine, &bad, |o| o.dry_run = mode).await.is_ok(), mode == DryRun::Client);
    }
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    assert_eq!(s.names("configmap"), ["old"]);
}

#[tokio::test]
async fn wait_and_timeout_decide_what_happens_before_readiness() {
    let (s, engine) = start("lib-wait", &[configmap("old")]).await;
    let docs = [deployment("db"), after(&s, "apps/Deployment/db", configmap("user"))];
    let briefly = |wait| move |o: &mut ApplyOptions| (o.wait, o.timeout) = (wait, Duration::from_millis(500));
    let error = apply(&engine, &docs, briefly(Wait::Dependencies)).await.unwrap_err();
    assert!(error.to_string().contains("after 500ms"), "{error}");
    assert_eq!(s.names("configmap"), ["old"]);
    apply(&engine, &docs, briefly(Wait::None)).await.unwrap();
    apply(&engine, &docs[..1], briefly(Wait::All)).await.unwrap_err();
    assert_eq!(s.names("configmap"), ["user"]);
    roll_out(&s, "db", 1);
    apply(&engine, &docs[..1], |o| o.wait = Wait::All).await.unwrap();
    assert!(s.names("configmap").is_empty());
}

#[tokio::test]
async fn invalid_and_recreate_decide_what_becomes_of_a_refused_change() {
    let (s, engine) = start("lib-refused", &[frozen(configmap("a")), configmap("old")]).await;
    let docs = [frozen(changed("a"))];
    apply(&engine, &docs, defaults).await.unwrap_err();
    assert_eq!(s.names("configmap"), ["a", "old"]);
    apply(&engine, &docs, |o| o.invalid = Invalid::Skip).await.unwrap();
    assert_eq!((s.names("configmap").len(), value(&s, "a")), (1, json!("value")));
    apply(&engine, &docs, |o| o.recreate = true).await.unwrap();
    assert_eq!(value(&s, "a"), "changed");
}

#[tokio::test]
async fn resend_validation_and_show_secrets_change_what_is_sent_and_shown() {
    let (s, _) = start("lib-send", &[secret("s")]).await;
    let proxy = Proxy::recording(&s);
    let engine = Engine::new(proxy.client());
    apply(&engine, &[secret("s")], defaults).await.unwrap();
    // Server-side apply refuses unknown fields in every mode, so only the request shows which one was asked for.
    for validation in [Validation::Strict, Validation::Warn, Validation::Ignore] {
        apply(&engine, &[secret("s")], |o| (o.resend, o.validation) = (true, validation)).await.unwrap();
    }
    let writes = proxy.writes();
    let sent = writes.iter().filter(|write| write.is("PATCH", "/secrets/s"));
    let modes: Vec<_> = sent.filter_map(|write| write.param("fieldValidation")).collect();
    assert_eq!(modes, ["Strict", "Warn", "Ignore"]);

    let mut options = ApplyOptions::default();
    for show in [false, true] {
        options.show_secrets = show;
        let report = engine.diff(&set(), input(&[configmap("a")]), &options).await.unwrap();
        assert_eq!(format!("{report:?}").contains("aHVudGVyMg=="), show);
    }
}
