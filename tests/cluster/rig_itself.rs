//! The rig does what it says, judged with the real kubectl. A fault that was never injected would pass any test.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;

use crate::rig::*;

const APPLY: &str = "apply --server-side --validate=false -f -";

fn kubectl_apply_via(s: &Sandbox, proxy: &Proxy) -> Cmd {
    s.kubectl(APPLY).stdin(configmap("a")).via(proxy)
}

#[test]
fn kubectl_applies_and_prunes_through_the_proxy() {
    let s = Sandbox::new("rig");
    let proxy = Proxy::recording(&s);
    s.kubectl_apply_set([configmap("a"), secret("b"), service("c"), deployment("d")]).via(&proxy).ok();
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Deployment.apps,Secret,Service");

    s.kubectl_apply_set(configmap("a")).via(&proxy).ok().has("deployment.apps/d pruned").lacks("configmap/a pruned");
    assert_eq!(s.names("configmap"), ["a"]);
    assert!(!s.exists("deployment/d"));
    assert!(proxy.writes().iter().any(|write| write.is("DELETE", "/deployments/d") && write.code == Some(200)));
}

#[test]
fn dry_runs_are_not_writes() {
    let s = Sandbox::new("rig");
    s.create(configmap("a"), "test");
    let proxy = Proxy::recording(&s);
    kubectl_apply_via(&s, &proxy).arg("--dry-run=server").ok();
    s.kubectl("delete configmap a --dry-run=server").via(&proxy).ok();
    assert_eq!(proxy.seen().iter().filter(|seen| seen.is_dry_run()).count(), 2);
    assert!(proxy.writes().is_empty());
}

#[test]
fn faults_reach_the_server_only_where_they_say_so() {
    let cases = [
        (Action::status(503, "down"), 1, false),
        (Action::Status(429, "later".into(), Some(0)), 0, true),
        (Action::Reset, 1, false),
        (Action::LoseReply, 1, true),
        (Action::Cut(10), 1, true),
        (Action::Delay(Duration::from_millis(10)), 0, true),
        (Action::KillBefore, 137, false),
        (Action::KillAfter, 137, true),
        (Action::Signal("KILL"), 137, true),
    ];
    for (case, (action, code, written)) in cases.into_iter().enumerate() {
        let s = Sandbox::new("rig");
        let proxy = Proxy::once(&s, Seen::is_write, action);
        let output = kubectl_apply_via(&s, &proxy).run();
        proxy.settle();
        assert_eq!((output.code, s.exists("configmap/a")), (code, written), "case {case}: {output}");
    }
}

#[test]
fn hung_request_holds_the_program_until_it_is_signalled() {
    let s = Sandbox::new("rig");
    let proxy = Proxy::once(&s, Seen::is_write, Action::Hang);
    let running = kubectl_apply_via(&s, &proxy).spawn();
    eventually("the write arrives", || !proxy.writes().is_empty());
    assert!(running.is_running());
    running.signal("TERM");
    running.wait().exits(143);
    assert!(!s.exists("configmap/a"));
}

#[test]
fn edited_body_is_what_the_server_stores() {
    let s = Sandbox::new("rig");
    let proxy = Proxy::once(&s, Seen::is_write, Action::edit(|body| body["data"]["key"] = json!("edited")));
    kubectl_apply_via(&s, &proxy).ok();
    assert_eq!(s.object("configmap/a")["data"]["key"], "edited");
}

#[test]
fn staged_race_holds_up_only_its_own_request() {
    let s = Sandbox::new("rig");
    let wait_for_b = Action::before(|s| {
        eventually("b is written", || s.exists("configmap/b"));
        s.create(configmap("a").set("/data/key", "first"), "rival")
    });
    let proxy = Proxy::once(&s, Seen::is_write, wait_for_b);
    let held = kubectl_apply_via(&s, &proxy).spawn();
    eventually("the write arrives", || !proxy.writes().is_empty());
    s.kubectl(APPLY).stdin(configmap("b")).via(&proxy).ok();
    held.wait().exits(1).has("rival");
}

#[test]
#[should_panic(expected = "written by now")]
fn panic_in_a_step_fails_the_test() {
    let s = Sandbox::new("rig");
    let step = Action::then(|s| assert!(!s.exists("configmap/a"), "written by now"));
    kubectl_apply_via(&s, &Proxy::once(&s, Seen::is_write, step)).run();
}

#[test]
fn watches_stream_until_they_are_closed() {
    let s = Sandbox::new("rig");
    let watch = format!("get --raw /api/v1/namespaces/{}/configmaps?watch=true&resourceVersion=0", s.ns);
    let proxy = Proxy::once(&s, Seen::is_watch, Action::Close(Duration::from_millis(50)));
    s.kubectl(&watch).via(&proxy).ok();

    let watching = s.kubectl(&watch).via(&proxy).spawn();
    s.create(configmap("late"), "test");
    assert!(watching.wait_for_output("\"late\"").is_running());
}

#[test]
fn references_reach_custom_kinds_and_other_namespaces() {
    let s = Sandbox::new("rig");
    let (group, other) = (s.group(), s.unique("other"));
    let widget = format!("{other}/widget.{group}/w");
    assert!(!s.exists(&widget));

    s.server_apply([namespace(&other), crd(&group, "Widget"), custom(&group, "Widget", "w").ns(&other)], "test");
    s.patch(&widget, json!({"spec": {"size": 2}}), "test");
    s.patch_status(&widget, json!({"phase": "Ready"}));
    let live = s.object(&widget);
    assert_eq!((&live["spec"]["size"], &live["status"]["phase"]), (&json!(2), &json!("Ready")));
    assert!(s.names(&format!("widget.{group}")).is_empty());

    s.delete(&widget);
    assert!(!s.exists(&widget));
}

#[test]
fn user_has_only_the_granted_rights() {
    let s = Sandbox::new("rig");
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}]));
    let proxy = Proxy::recording(&s);
    s.kubectl("get configmaps").user(&user).ok();
    s.kubectl("get secrets").user(&user).via(&proxy).fails(1).has("forbidden");
    s.grant(&user, json!([]));
    s.kubectl("get configmaps").user(&user).fails(1).has("forbidden");
}

#[test]
fn controllers_copy_labels_and_collect_garbage() {
    let s = Sandbox::new("rig");
    s.create(service("web").label("team", "a"), "test");
    eventually("the Service has a slice", || !s.names("endpointslice").is_empty());
    assert_eq!(s.list("endpointslice")[0]["metadata"]["labels"]["team"], "a");
    s.delete("service/web");
    eventually("the slice is collected", || s.names("endpointslice").is_empty());
}

#[tokio::test]
async fn async_tests_mix_the_client_with_blocking_calls() {
    let s = Sandbox::new("rig");
    s.create(configmap("a"), "test");
    let proxy = Proxy::recording(&s);
    for client in [s.client(), proxy.client()] {
        let object = kube::Api::<ConfigMap>::default_namespaced(client).get("a").await.unwrap();
        assert_eq!(object.data.unwrap()["key"], "value");
    }
    assert_eq!(proxy.seen().len(), 1);
}

#[test]
fn fresh_control_plane_is_apart_and_ends_on_drop() {
    let s = Sandbox::on(&ControlPlane::fresh(), "rig");
    assert_eq!(s.names("namespace"), ["default", "kube-node-lease", "kube-public", "kube-system", &s.ns]);
    assert!(s.plane.minor_version() >= 25);
    let dir = s.plane.dir().to_owned();
    drop(s);
    assert!(!dir.exists());
}

#[test]
fn control_plane_never_dials_the_cluster_ip_of_a_service() {
    let s = Sandbox::new("rig");
    s.create(service("hook").set("/spec/ports/0/port", 443), "test");
    let hook = json!({
        "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": s.ns, "name": "hook"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.ns}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    });
    let hooks = Doc::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &s.unique("hook"));
    s.create(hooks.set("/webhooks", json!([hook])), "test");

    // It looks for endpoints instead, and finds none.
    let path = format!("/api/v1/namespaces/{}/secrets?dryRun=All", s.ns);
    eventually("the webhook is called", || {
        let message = s.plane.request("POST", &path, &secret("a").0).1["message"].to_string();
        assert!(!message.contains("dial"), "{message}");
        message.contains("no endpoints available") || message.contains(r#"endpoints \"hook\" not found"#)
    });
}
