//! A run ends by itself when every write is slow, the parent's too. The rig's deadline is the only clock.

use std::time::Duration;

use crate::{
    invariants::*,
    rig::*,
    skipping::{changed, value},
};

const DELAY: Duration = Duration::from_secs(7);

/// A webhook that takes [`DELAY`] over each write of a Secret or a ConfigMap in the sandbox, until it is dropped.
fn slow_webhook(s: &Sandbox) -> Proxy {
    let server = Proxy::start(s, |seen| {
        let request = &seen.body["request"];
        let is_probe = request["name"] == "probe";
        let response = json!({"uid": request["uid"], "allowed": !is_probe});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        if is_probe { Action::Reply(200, review) } else { Action::SlowReply(DELAY, 200, review) }
    });
    let authority = s.kubeconfig()["clusters"][0]["cluster"]["certificate-authority-data"].take();
    let webhook = json!({
        "name": format!("slow.{}", s.group()), "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": server.url(), "caBundle": authority},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.ns}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets", "configmaps"], "operations": ["*"]}],
    });
    let kind = "ValidatingWebhookConfiguration";
    s.create(Doc::new("admissionregistration.k8s.io/v1", kind, &s.ns).set("/webhooks", json!([webhook])), "rig");
    let probe = format!("/api/v1/namespaces/{}/configmaps?dryRun=All", s.ns);
    eventually("the webhook is called", || s.plane.request("POST", &probe, &configmap("probe").0).0 == 400);
    server
}

/// A set that the input `changed("a")` updates and prunes.
fn existing_set(label: &str) -> Sandbox {
    let s = Sandbox::new(label);
    s.apply([configmap("a"), configmap("stale")]).ok();
    s
}

#[track_caller]
fn check_converged(s: &Sandbox) {
    assert_eq!((s.names("configmap"), value(s, "a")), (vec!["a".into()], json!("changed")));
    assert_eq!(s.hints("secret/set").0, "ConfigMap");
}

#[track_caller]
fn check_ended(s: &Sandbox, output: Output) {
    if output.code == 0 {
        check_converged(s);
    } else {
        output.exits(1);
        assert!(is_labelled(s, "configmap/a") && s.hints("secret/set").0 == "ConfigMap");
    }
}

#[test]
fn a_run_behind_a_webhook_slower_than_its_timeout_ends() {
    let s = existing_set("slow-short");
    let _webhook = slow_webhook(&s);
    check_ended(&s, s.apply(changed("a")).arg("--timeout=5s").run());
}

#[test]
fn a_run_behind_a_slow_webhook_succeeds_with_a_generous_timeout() {
    let s = existing_set("slow-long");
    let _webhook = slow_webhook(&s);
    s.apply(changed("a")).arg("--timeout=1h").ok();
    check_converged(&s);
}

#[test]
fn a_new_set_behind_a_slow_webhook_is_created_with_a_generous_timeout() {
    let s = Sandbox::new("slow-new");
    let _webhook = slow_webhook(&s);
    s.apply(changed("a")).arg("--timeout=1h").ok();
    check_converged(&s);
}

#[test]
fn a_run_ends_when_the_writes_that_it_gave_up_on_land_late() {
    let s = existing_set("slow-late");
    let proxy = Proxy::start(&s, |seen| if seen.is_write() { Action::Delay(DELAY) } else { Action::Pass });
    check_ended(&s, s.apply(changed("a")).arg("--timeout=5s").via(&proxy).run());
}
