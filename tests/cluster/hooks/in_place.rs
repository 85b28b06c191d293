//! Hooks that do not run are updated in place, and no hook's deletion gets past a guard.

use super::{app, hook, ran, task};
use crate::{
    invariants::uid,
    rig::*,
    rollouts::cluster_with_pods,
    undo::failing,
    waiting::{claim, job, waiting_for},
};

const BOTH: &str = "pre-install,pre-upgrade";

fn tidy(doc: Doc) -> Doc {
    hook(doc, BOTH).annotate("helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded")
}

fn account(name: &str) -> Doc {
    Doc::new("v1", "ServiceAccount", name)
}

#[test]
fn a_hook_that_does_not_run_keeps_its_uid_and_gets_its_manifest() {
    let s = Sandbox::new("hook-in-place");
    let input = |version: &str| {
        let hooks = [account("runner"), secret("login"), configmap("settings").set("/data/key", version)];
        [&hooks.map(|doc| hook(doc, BOTH))[..], &[app(version)]].concat()
    };
    s.apply(input("1")).ok();
    s.patch("configmap/settings", json!({"data": {"key": "theirs"}}), "a-job");
    let proxy = Proxy::recording(&s);
    assert_eq!(ran(&s.apply(input("2")).args("-o json").via(&proxy).ok()).len(), 3);
    assert!(proxy.writes().iter().all(|write| write.method != "DELETE"), "{:#?}", proxy.writes());
    assert_eq!(s.object("configmap/settings")["data"]["key"], "2");
}

#[test]
fn one_with_an_immutable_field_is_recreated_unless_a_guard_objects() {
    let s = Sandbox::new("hook-immutable");
    let input =
        |value: &str| [hook(secret("login"), BOTH).set("/immutable", true).set("/data/password", value), app("1")];
    s.apply(input("MQ==")).ok();
    s.apply(input("Mg==")).arg("--protect=secret").fails(1).has("--protect");
    s.apply(input("Mg==")).ok().has("secret/login recreated");
    assert_eq!(s.object("secret/login")["data"]["password"], "Mg==");
}

#[test]
fn no_policy_deletes_what_a_manifest_names_or_another_writer_has_filled() {
    let s = Sandbox::new("hook-guards");
    let web = deployment("web").set("/spec/template/spec/serviceAccountName", "runner");
    let fill = Action::then(|s| s.patch("secret/filled", json!({"data": {"token": "eA=="}}), "a-job"));
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/secrets/filled") && !seen.is_dry_run(), fill);
    let input = [tidy(account("runner")), tidy(account("spare")), tidy(secret("filled")), web];
    s.apply(input)
        .via(&proxy)
        .ok()
        .has("is not deleted: that would lose the keys that another writer has filled: token");
    assert!(s.exists("serviceaccount/runner") && s.exists("secret/filled") && !s.exists("serviceaccount/spare"));
}

#[test]
fn a_custom_resource_is_made_anew_unless_it_owns_data() {
    let s = Sandbox::new("hook-custom");
    let group = s.group();
    let hooks = ["task", "database"].map(|name| hook(custom(&group, "Widget", name), BOTH));
    let input = |version: &str| [&hooks[..], &[crd(&group, "Widget"), app(version)]].concat();
    let uids = || ["task", "database"].map(|name| uid(&s, &format!("widgets.{group}/{name}")));
    s.apply(input("1")).ok();
    let first = uids();
    let owner = json!([{"apiVersion": format!("{group}/v1"), "kind": "Widget", "name": "database", "uid": first[1]}]);
    s.create(claim("data", "none").set("/metadata/ownerReferences", owner), "operator");
    s.apply(input("2")).ok();
    assert!(uids()[0] != first[0] && uids()[1] == first[1]);
}

#[test]
fn a_hook_may_have_the_name_of_an_ordinary_object() {
    let s = Sandbox::new("hook-twin");
    let input = |version: &str| {
        let early = tidy(configmap("app").set("/data/early", "yes"));
        [app(version), early, account("runner"), hook(account("runner").label("late", "yes"), "post-upgrade")]
    };
    assert_eq!(ran(&s.apply(input("1")).args("-o json").ok()), ["app pre-install"]);
    let first = uid(&s, "configmap/app");
    s.apply(input("2")).ok();
    s.apply([&input("2")[..], &[configmap("more")]].concat()).ok();
    assert_eq!((&s.object("configmap/app")["data"], uid(&s, "configmap/app")), (&json!({"key": "2"}), first));
    let proxy = Proxy::recording(&s);
    s.apply([&input("2")[..], &[configmap("more")]].concat()).via(&proxy).ok();
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn what_a_hook_has_done_to_a_member_is_put_right() {
    for is_saved in [false, true] {
        let (s, _kubelet) = cluster_with_pods("hook-restores");
        let web = |name: &str, version: &str| deployment(name).set("/spec/replicas", 1).label("version", version);
        let input = |version: &str| {
            [hook(task("stop", "done"), "pre-upgrade"), web("same", "1"), web("new", version), configmap("lost")]
        };
        s.apply(input("1")).ok();
        let meddle = Action::then(|s| {
            s.kubectl("scale deployment same --replicas=0").ok();
            s.patch("deployment/new", json!({"spec": {"replicas": 0}}), "a-job");
            s.delete("configmap/lost");
        });
        let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/jobs/stop") && !seen.is_dry_run(), meddle);
        s.plugin("plan set -f - --out set.plan").stdin(input("2")).ok();
        let run = if is_saved { s.plugin("apply set --plan set.plan") } else { s.apply(input("2")) };
        run.via(&proxy).ok().has("deployment.apps/same configured").has("configmap/lost created");
        assert!(s.list("deployment").iter().all(|it| it["spec"]["replicas"] == 1));
    }
}

#[test]
fn a_workflow_is_waited_for_by_its_phase() {
    let s = Sandbox::on(&ControlPlane::fresh(), "hook-workflow");
    let input =
        |version: &str| [crd("argoproj.io", "Workflow"), tidy(custom("argoproj.io", "Workflow", "w")), app(version)];
    for (version, phase, code) in [("1", "Succeeded", 0), ("2", "Error", 1)] {
        let run = waiting_for(s.apply(input(version)), "pending");
        s.patch_status("workflows.argoproj.io/w", json!({"phase": phase}));
        run.wait().exits(code);
        assert_eq!(s.exists("workflows.argoproj.io/w"), code == 1);
    }
    assert_eq!(s.object("configmap/app")["data"]["key"], "1");
}

#[test]
fn a_hooks_kind_may_come_from_an_earlier_hook() {
    let s = Sandbox::new("hook-late-kind");
    let group = s.group();
    let late = custom(&group, "Widget", "argos")
        .annotate("argocd.argoproj.io/sync-wave", "1")
        .annotate("argocd.argoproj.io/sync-options", "Prune=true, SkipDryRunOnMissingResource=true");
    let input = [hook(job("define"), "pre-install"), late, hook(custom(&group, "Widget", "helms"), "post-install")];
    let run = s.apply(input).spawn();
    eventually("the Job exists", || s.exists("job/define"));
    s.create(crd(&group, "Widget"), "a-job");
    let (time, met) =
        ("2030-01-01T00:00:00Z", ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"})));
    s.patch_status("job/define", json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": met}));
    run.wait().exits(0);
    assert_eq!(s.names(&format!("widgets.{group}")), ["argos", "helms"]);
}

#[test]
fn the_log_of_a_hook_that_succeeds_is_shown_if_its_policy_says_so() {
    let (s, _kubelet) = cluster_with_pods("hook-logs");
    let loud =
        hook(task("loud", "done"), BOTH).annotate("helm.sh/hook-output-log-policy", "hook-failed, hook-succeeded");
    let log =
        |seen: &Seen| if seen.path.ends_with("/log") { Action::Text(format!("{}\n", seen.path)) } else { Action::Pass };
    let proxy = Proxy::start(&s, log);
    s.apply([loud, hook(task("quiet", "done"), BOTH), app("1")])
        .via(&proxy)
        .ok()
        .has("/pods/loud-")
        .lacks("/pods/quiet-");
}

#[test]
fn a_test_and_an_undo_delete_no_hook_that_data_or_a_manifest_needs() {
    let s = Sandbox::new("hook-other-verbs");
    let (group, all) = (s.group(), "pre-install,pre-upgrade,pre-rollback,test");
    let web = deployment("web").set("/spec/template/spec/serviceAccountName", "runner");
    let runner = tidy(account("runner")).annotate("helm.sh/hook", all);
    let input = [crd(&group, "Widget"), hook(custom(&group, "Widget", "database"), all), runner, web];
    s.apply(&input).ok();
    let uids = || [&format!("widgets.{group}/database"), "serviceaccount/runner"].map(|name| uid(&s, name));
    let first = uids();
    let owner = json!([{"apiVersion": format!("{group}/v1"), "kind": "Widget", "name": "database", "uid": first[0]}]);
    s.create(claim("data", "none").set("/metadata/ownerReferences", owner), "operator");
    s.plugin("test set").ok();
    s.apply([&input[..], &[failing()]].concat()).arg("--atomic").fails(1).has("pre-rollback hook");
    assert_eq!(uids(), first);
}

#[test]
fn an_undo_goes_back_to_before_the_hooks() {
    for end in ["done", "failed"] {
        let (s, _kubelet) = cluster_with_pods("hook-undone");
        let map = |name: &str, version: &str| configmap(name).set("/data", json!({"key": version, "size": "3"}));
        let hooks = [hook(task("stop", end), "pre-upgrade"), hook(configmap("app"), "pre-upgrade")];
        let input = |version: &str| {
            let changed = if end == "done" { version } else { "1" };
            [&hooks[..], &["app", "edited", "lost"].map(|name| map(name, changed))].concat()
        };
        s.apply(input("1")).ok();
        let meddle = Action::then(|s| {
            s.patch("configmap/edited", json!({"data": {"size": "0"}}), "a-job");
            s.delete("configmap/lost");
        });
        let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/jobs/stop") && !seen.is_dry_run(), meddle);
        s.apply([input("2"), vec![failing()]].concat()).args("--atomic --preflight=false").via(&proxy).fails(1);
        for name in ["app", "edited", "lost"] {
            assert_eq!(s.object(&format!("configmap/{name}"))["data"], map(name, "1").0["data"], "{end}: {name}");
        }
    }
}

#[test]
fn a_key_that_a_hooks_secret_leaves_empty_is_for_another_writer_to_fill() {
    let s = Sandbox::new("hook-blank");
    let input = |version: &str| [hook(secret("login"), BOTH).set("/data/token", ""), app(version)];
    s.apply(input("1")).ok();
    s.patch("secret/login", json!({"data": {"token": "eA=="}}), "a-job");
    s.apply(input("1")).ok().lacks("upgrade hook");
    s.apply(input("2")).ok();
    s.patch("secret/login", json!({"data": {"password": "eA=="}}), "a-job");
    s.apply(input("3")).fails(1).has("conflict");
    assert_eq!(s.object("secret/login")["data"], json!({"token": "eA==", "password": "eA=="}));
}
