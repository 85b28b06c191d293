//! A member that stays keeps the backend that the API server calls for it, and what that backend runs on.

use crate::{
    invariants::*,
    rig::*,
    skip_keep_races::{SKIP, mark},
};

/// What [`backend`] makes.
pub const BACKEND: [&str; 5] =
    ["service/hook", "deployment/server", "serviceaccount/account", "configmap/settings", "secret/certificate"];

/// A Service with no endpoints, the workload that it selects, and what that uses. No two have one name.
pub fn backend() -> [Doc; 5] {
    let server = deployment("server")
        .set("/spec/template/spec/serviceAccountName", "account")
        .set("/spec/template/spec/containers/0/envFrom", json!([{"configMapRef": {"name": "settings"}}]))
        .set("/spec/template/spec/volumes", json!([{"name": "tls", "secret": {"secretName": "certificate"}}]));
    let hook = service("hook").set("/spec/selector/app", "server").set("/spec/ports/0/port", 443);
    [hook, server, Doc::new("v1", "ServiceAccount", "account"), configmap("settings"), secret("certificate")]
}

fn hook(s: &Sandbox) -> Value {
    json!({"namespace": s.ns, "name": "hook"})
}

/// Its rules match nothing that exists.
fn webhook(s: &Sandbox, kind: &str) -> Doc {
    let webhook = json!({
        "name": format!("hook.{}", s.group()), "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": hook(s)},
        "rules": [{"apiGroups": [s.group()], "apiVersions": ["v1"], "resources": ["nothings"], "operations": ["CREATE"]}],
    });
    Doc::new("admissionregistration.k8s.io/v1", kind, &s.unique("hook")).set("/webhooks", json!([webhook]))
}

pub fn validating_webhook(s: &Sandbox) -> Doc {
    webhook(s, "ValidatingWebhookConfiguration")
}

fn mutating_webhook(s: &Sandbox) -> Doc {
    webhook(s, "MutatingWebhookConfiguration")
}

/// With one version, so that the server has nothing to convert and other tests can list the kind.
fn converted_crd(s: &Sandbox) -> Doc {
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": hook(s)}});
    crd(&s.group(), "Widget").set("/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}))
}

fn api_service(s: &Sandbox) -> Doc {
    let spec = json!({
        "group": s.group(), "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": hook(s), "insecureSkipTLSVerify": true,
    });
    Doc::new("apiregistration.k8s.io/v1", "APIService", &format!("v1.{}", s.group())).set("/spec", spec)
}

/// Why the member that needs the backend stays.
#[derive(Clone, Copy, Debug)]
enum Cause {
    InInput,
    SkipFlag,
    SkipKey,
    SkipKeyBeforeItsDelete,
    ForeignOwner,
    DeleteFails,
}

/// Drops the backend while `caller` stays, and returns what went wrong. Then the whole set must be able to go.
fn drop_backend(s: &Sandbox, caller: Doc, cause: Cause) -> Option<String> {
    let name = caller.0["metadata"]["name"].as_str().unwrap().to_owned();
    let reference = format!("{}/{name}", caller.0["kind"].as_str().unwrap().to_lowercase());
    s.apply([&backend()[..], &[caller.clone(), configmap("a")]].concat()).ok();

    let is_its_delete = move |seen: &Seen| seen.is("DELETE", &name) && seen.is_write();
    let proxy = match cause {
        Cause::DeleteFails => Proxy::failing(s, 403, is_its_delete),
        Cause::SkipKeyBeforeItsDelete => {
            let reference = reference.clone();
            Proxy::once(s, is_its_delete, Action::before(move |s| mark(s, &reference, SKIP)))
        }
        _ => Proxy::recording(s),
    };
    let mut run = s.apply(configmap("a")).arg("--allow=mass").via(&proxy);
    match cause {
        Cause::InInput => run = run.stdin([configmap("a"), caller]),
        Cause::SkipFlag => run = run.arg("--skip").arg(&reference),
        Cause::SkipKey => mark(s, &reference, SKIP),
        Cause::ForeignOwner => {
            let owner = s.create(Doc::new("rbac.authorization.k8s.io/v1", "ClusterRole", &s.ns), "operator");
            s.patch(&reference, json!({"metadata": {"ownerReferences": owner_references(&owner)}}), "operator");
        }
        Cause::SkipKeyBeforeItsDelete | Cause::DeleteFails => {}
    }
    let code = run.run().code;
    let lost = Vec::from_iter(BACKEND.into_iter().filter(|object| !is_alive(s, object) || !is_labelled(s, object)));
    assert!(is_alive(s, &reference), "{reference} was deleted despite {cause:?}");

    s.patch(&reference, json!({"metadata": {"annotations": {SKIP: null}, "ownerReferences": null}}), "operator");
    s.apply(configmap("a")).args("--wait --allow=mass").ok();
    assert!(!s.exists(&reference) && !BACKEND.iter().any(|object| s.exists(object)), "{reference}, {cause:?}");
    (code != 1 || !lost.is_empty()).then(|| format!("{reference}, {cause:?}: exit code {code}, lost {lost:?}"))
}

#[track_caller]
fn check_webhooks(cause: Cause) {
    let wrong = [validating_webhook, mutating_webhook, converted_crd].map(|caller| {
        let s = Sandbox::new("backend");
        drop_backend(&s, caller(&s), cause)
    });
    assert!(wrong.iter().all(Option::is_none), "{wrong:#?}");
}

#[test]
fn a_webhook_in_the_input_keeps_its_stale_backend() {
    check_webhooks(Cause::InInput);
}

#[test]
fn a_webhook_skipped_by_flag_keeps_its_backend() {
    check_webhooks(Cause::SkipFlag);
}

#[test]
fn a_webhook_skipped_by_key_keeps_its_backend() {
    check_webhooks(Cause::SkipKey);
}

#[test]
fn a_webhook_marked_just_before_its_delete_keeps_its_backend() {
    check_webhooks(Cause::SkipKeyBeforeItsDelete);
}

#[test]
fn a_refused_webhook_keeps_its_backend() {
    check_webhooks(Cause::ForeignOwner);
}

#[test]
fn a_webhook_whose_delete_fails_keeps_its_backend() {
    check_webhooks(Cause::DeleteFails);
}

#[test]
fn an_api_service_that_stays_keeps_its_backend() {
    use Cause::*;
    // A dead API would make every scan of a shared cluster incomplete.
    let plane = ControlPlane::fresh();
    let wrong = [InInput, SkipFlag, SkipKey, SkipKeyBeforeItsDelete, ForeignOwner, DeleteFails].map(|cause| {
        let s = Sandbox::on(&plane, "backend");
        drop_backend(&s, api_service(&s), cause)
    });
    assert!(wrong.iter().all(Option::is_none), "{wrong:#?}");
}

#[test]
fn a_crd_refused_for_a_foreign_instance_keeps_its_conversion_backend() {
    let s = Sandbox::new("backend-instance");
    s.apply([&backend()[..], &[converted_crd(&s)]].concat()).ok();
    s.create(custom(&s.group(), "Widget", "theirs"), "someone");
    let output = s.apply(configmap("a")).fails(1).has("theirs");
    assert!(BACKEND.iter().all(|object| is_alive(&s, object)), "{output}");
}

#[test]
fn delete_keeps_the_backend_of_a_webhook_that_it_cannot_delete() {
    let s = Sandbox::new("backend-delete");
    s.apply([&backend()[..], &[validating_webhook(&s)]].concat()).ok();
    let name = s.unique("hook");
    let proxy = Proxy::failing(&s, 403, move |seen| seen.is("DELETE", &name));
    let output = s.plugin("delete set --yes").via(&proxy).fails(1);
    assert!(BACKEND.iter().all(|object| is_alive(&s, object)) && s.exists("secret/set"), "{output}");
}

#[test]
fn a_webhook_that_stays_keeps_nothing_that_it_does_not_need() {
    let (s, other) = (Sandbox::new("backend-rest"), Sandbox::new("backend-namesake"));
    let rest = [service("other"), deployment("other"), configmap("other"), secret("settings")];
    let namesakes = backend().map(|doc| doc.ns(&other.ns));
    s.apply([&backend()[..], &namesakes, &rest, &[validating_webhook(&s)]].concat()).ok();

    let output = s.apply(validating_webhook(&s)).arg("--allow=mass").fails(1).has("service/hook").has("2 failed");
    assert!(s.exists("service/other"), "{output}");
    let needed = format!("--skip {0}/service/hook --skip {0}/deployment/server", s.ns);
    let output = s.apply(validating_webhook(&s)).arg("--allow=mass").args(&needed).ok();
    let unneeded = ["service/other", "deployment/other", "configmap/other", "secret/settings"];
    assert!(!unneeded.iter().any(|object| s.exists(object)), "{output}");
    assert!(!BACKEND.iter().any(|object| other.exists(object)), "{output}");
    assert!(BACKEND.iter().all(|object| is_alive(&s, object)), "{output}");
}
