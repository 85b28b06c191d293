//! Admission rules that a run brought are taken back first, since they may block the rest of its undo.

use super::endless;
use crate::rig::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn in_sandbox(s: &Sandbox) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": s.ns}})
}

fn updates_of(resource: &str) -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": [resource]}])
}

/// Its backend is `service/hook`, which has no endpoints, so it fails each update of `resource`.
fn webhook(s: &Sandbox, kind: &str, resource: &str) -> Doc {
    let webhook = json!({
        "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": s.ns, "name": "hook", "port": 80}},
        "namespaceSelector": in_sandbox(s), "rules": updates_of(resource),
    });
    Doc::new(ADMISSION, kind, &s.ns).set("/webhooks", json!([webhook]))
}

/// Changes a ConfigMap and then applies `blocker`. Once that is in force, the run is interrupted and must be undone.
#[track_caller]
fn assert_undone_despite(s: &Sandbox, old: &[Doc], blocker: Doc) {
    let old = [old, &[configmap("settings")]].concat();
    s.apply(&old).ok();

    let blocker =
        blocker.annotate("config.kubernetes.io/depends-on", &format!("/namespaces/{}/ConfigMap/settings", s.ns));
    let input = [configmap("settings").set("/data/key", "new"), service("hook"), blocker, endless()];
    let run = s.apply(input).arg("--atomic").spawn();
    run.wait_for_output(&format!(".admissionregistration.k8s.io/{} ", s.ns));
    let path = format!("/api/v1/namespaces/{}/configmaps/settings?dryRun=All", s.ns);
    eventually("the way back is blocked", || {
        s.plane.request("PATCH", &path, &json!({"data": {"key": "value"}})).0 != 200
    });
    run.signal("INT");
    let output = run.wait().exits(1).has("configmap/settings configured");

    assert_eq!(s.object("configmap/settings")["data"]["key"], "value", "{output}");
    s.plugin("diff set -f -").stdin(&old).ok();
}

#[test]
fn a_created_webhook_with_no_backend_is_deleted_before_the_restores() {
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        let s = Sandbox::new("undo-webhook");
        assert_undone_despite(&s, &[], webhook(&s, kind, "configmaps"));
    }
}

#[test]
fn an_updated_webhook_is_restored_first() {
    let s = Sandbox::new("undo-webhook-old");
    let webhook = |resource| webhook(&s, "ValidatingWebhookConfiguration", resource);
    assert_undone_despite(&s, &[service("hook"), webhook("podtemplates")], webhook("configmaps"));
}

#[test]
fn a_created_policy_binding_is_deleted_before_the_restores() {
    let s = Sandbox::new("undo-policy");
    // Before 1.30 there are no policies in v1, and a webhook does their job.
    if s.plane.minor_version() < 30 {
        return assert_undone_despite(&s, &[], webhook(&s, "ValidatingWebhookConfiguration", "configmaps"));
    }
    let policy = json!({
        "matchConstraints": {"namespaceSelector": in_sandbox(&s), "resourceRules": updates_of("configmaps")},
        "validations": [{"expression": "object.metadata.name != 'settings' || object.data.key == 'new'"}],
    });
    s.create(Doc::new(ADMISSION, "ValidatingAdmissionPolicy", &s.ns).set("/spec", policy), "admin");
    let binding = json!({"policyName": s.ns, "validationActions": ["Deny"]});
    assert_undone_despite(
        &s,
        &[],
        Doc::new(ADMISSION, "ValidatingAdmissionPolicyBinding", &s.ns).set("/spec", binding),
    );
}
