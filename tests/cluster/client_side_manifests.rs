//! Manifests written for client-side `kubectl apply`, which server-side apply alone would refuse or misread.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{
    differential::stored::{at, content, items},
    invariants::uid,
    rig::*,
};

const POD: &str = "/spec/template/spec";
const APP: &str = "/spec/template/spec/containers/0";
const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// Applies the input, and returns the run's output and the object at `reference`.
///
/// `diff` must have foreseen that object, and a second run must change and write nothing.
#[track_caller]
fn settle(s: &Sandbox, input: &[Doc], reference: &str, options: impl Fn(Cmd) -> Cmd) -> (Output, Value) {
    let diff = options(s.plugin("diff set -f - -o json --show-secrets").stdin(input)).fails(1);
    let output = options(s.apply(input)).ok();
    let stored = s.object(reference);

    let foreseen: Value = serde_json::from_str(&diff.stdout).unwrap();
    let result = items(&foreseen["objects"]).iter().find(|result| {
        result["object"]["kind"] == stored["kind"] && result["object"]["name"] == stored["metadata"]["name"]
    });
    let after = result.and_then(|result| result["diff"]["after"].as_str()).unwrap_or_else(|| panic!("{diff}"));
    assert_eq!(content(serde_yaml::from_str(after).unwrap()), content(stored.clone()), "diff foresaw another object");

    assert_unchanged(s, input, options);
    (output, stored)
}

#[track_caller]
fn assert_unchanged(s: &Sandbox, input: &[Doc], options: impl Fn(Cmd) -> Cmd) {
    let proxy = Proxy::recording(s);
    options(s.apply(input)).via(&proxy).ok().has(format!("{} unchanged", input.len()));
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

/// [`settle`] for one object and no options.
#[track_caller]
fn stored(s: &Sandbox, doc: Doc, reference: &str) -> Value {
    settle(s, &[doc], reference, |run| run).1
}

fn widgets(s: &Sandbox) -> Doc {
    let text = json!({"type": "string"});
    let fields = json!({
        "size": {"type": "integer"},
        "b": text,
        "maybe": {"type": "string", "nullable": true},
        "policy": {"type": "object", "properties": {"heal": text}},
    });
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    crd(&s.group(), "Widget").set(SCHEMA, schema)
}

/// A Widget, and the reference to it.
fn widget(s: &Sandbox) -> (Doc, String) {
    (custom(&s.group(), "Widget", "w"), format!("widget.{}/w", s.group()))
}

fn with_env(entries: &[(&str, &str)]) -> Doc {
    let env = Value::from_iter(entries.iter().map(|(name, value)| json!({"name": name, "value": value})));
    deployment("web").set(&format!("{APP}/env"), env)
}

fn warns(output: &Output) -> bool {
    output.stderr.to_lowercase().contains("warning")
}

#[test]
fn a_switch_to_recreate_drops_the_defaulted_rolling_update() {
    let s = Sandbox::new("plain-recreate");
    s.apply(deployment("web")).ok();
    let web = stored(&s, deployment("web").set("/spec/strategy/type", "Recreate"), "deployment/web");
    assert_eq!(web["spec"]["strategy"], json!({"type": "Recreate"}));
}

#[test]
fn a_null_limit_is_absent() {
    let s = Sandbox::new("plain-limit");
    let limits = format!("{APP}/resources/limits");
    let web = stored(&s, deployment("web").set(&limits, json!({"cpu": null, "memory": "1Gi"})), "deployment/web");
    assert_eq!(*at(&web, &limits), json!({"memory": "1Gi"}));
}

#[test]
fn a_null_data_key_is_absent() {
    let s = Sandbox::new("plain-data");
    let a = stored(&s, configmap("a").set("/data", json!({"k": "1", "unset": null})), "configmap/a");
    assert_eq!(a["data"], json!({"k": "1"}));
}

#[test]
fn a_null_in_a_typed_custom_resource_is_absent() {
    let s = Sandbox::new("plain-null");
    s.create(widgets(&s), "owner");
    let (doc, reference) = widget(&s);
    assert_eq!(stored(&s, doc.set("/spec/b", Value::Null), &reference)["spec"], json!({"size": 1}));
}

#[test]
fn an_emptied_object_in_a_typed_custom_resource_stays_empty() {
    let s = Sandbox::new("plain-emptied");
    s.create(widgets(&s), "owner");
    let (doc, reference) = widget(&s);
    s.apply(doc.clone().set("/spec/policy/heal", "x")).ok();
    assert_eq!(stored(&s, doc.set("/spec/policy", json!({})), &reference)["spec"], json!({"size": 1, "policy": {}}));
}

/// `others` come before a Widget with two nulls, of which only the nullable one must be stored.
#[track_caller]
fn assert_keeps_nullable_null(s: &Sandbox, others: &[Doc], options: impl Fn(Cmd) -> Cmd) {
    let (doc, reference) = widget(s);
    let doc = doc.set("/spec/maybe", Value::Null).set("/spec/b", Value::Null);
    let (_, stored) = settle(s, &[others, &[doc]].concat(), &reference, options);
    assert_eq!(stored["spec"], json!({"size": 1, "maybe": null}));
}

#[test]
fn a_nullable_null_is_kept_when_the_crd_is_in_the_input() {
    let s = Sandbox::new("plain-nullable-new");
    assert_keeps_nullable_null(&s, &[widgets(&s)], |run| run);
}

#[test]
fn a_nullable_null_is_kept_when_the_crd_is_installed() {
    let s = Sandbox::new("plain-nullable");
    s.create(widgets(&s), "owner");
    assert_keeps_nullable_null(&s, &[], |run| run);
}

#[test]
fn a_nullable_null_is_kept_for_a_user_who_may_not_read_crds() {
    let s = Sandbox::new("plain-nullable-user");
    s.create(widgets(&s), "owner");
    let user =
        s.user_with(json!([{"apiGroups": ["", s.group()], "resources": ["secrets", "widgets"], "verbs": ["*"]}]));
    eventually("the server publishes the schema", || {
        s.plane.request("GET", &format!("/openapi/v3/apis/{}/v1", s.group()), &Value::Null).0 == 200
    });
    assert_keeps_nullable_null(&s, &[], |run| run.user(&user));
}

/// Tries each mode of `--validate` on an object with a `spec`, which must not exist yet.
#[track_caller]
fn assert_unknown_field_follows_validate(s: &Sandbox, doc: Doc, reference: &str) {
    let doc = doc.set("/spec/nonesuch", 1);
    s.apply(&doc).fails(1).has("nonesuch");
    s.apply(&doc).arg("--validate=strict").fails(1).has("nonesuch");
    assert!(!s.exists(reference));

    for mode in ["warn", "ignore"] {
        let input = [doc.clone().label("mode", mode)];
        let (output, stored) = settle(s, &input, reference, |run| run.arg(format!("--validate={mode}")));
        assert_eq!(stored["metadata"]["labels"]["mode"], mode);
        assert_eq!(stored["spec"].get("nonesuch"), None);
        assert_eq!([warns(&output), output.stderr.contains("nonesuch")], [mode == "warn"; 2], "{output}");
    }
}

#[test]
fn an_unknown_field_of_a_built_in_kind_is_dropped_unless_validation_is_strict() {
    assert_unknown_field_follows_validate(&Sandbox::new("plain-unknown"), deployment("web"), "deployment/web");
}

#[test]
fn an_unknown_field_of_a_custom_kind_is_dropped_unless_validation_is_strict() {
    let s = Sandbox::new("plain-unknown-custom");
    s.create(widgets(&s), "owner");
    let (doc, reference) = widget(&s);
    assert_unknown_field_follows_validate(&s, doc, &reference);
}

#[test]
fn the_last_of_two_env_entries_with_one_name_wins_with_a_warning() {
    let s = Sandbox::new("plain-twice");
    let (output, web) = settle(&s, &[with_env(&[("A", "1"), ("B", "b"), ("A", "2")])], "deployment/web", |run| run);
    assert_eq!(at(&web, APP)["env"], json!([{"name": "B", "value": "b"}, {"name": "A", "value": "2"}]));
    assert!(warns(&output), "{output}");
}

#[test]
fn a_reference_to_an_overridden_env_entry_keeps_its_value() {
    let s = Sandbox::new("plain-reference");
    let web = stored(&s, with_env(&[("A", "1"), ("B", "$(A)"), ("A", "2")]), "deployment/web");
    // As the kubelet does: each value is expanded with the entries before it.
    let mut effective = BTreeMap::<&str, String>::new();
    for entry in items(&at(&web, APP)["env"]) {
        let mut value = entry["value"].as_str().unwrap().to_owned();
        for (name, earlier) in &effective {
            value = value.replace(&format!("$({name})"), earlier);
        }
        effective.insert(entry["name"].as_str().unwrap(), value);
    }
    assert_eq!(json!(effective), json!({"A": "2", "B": "1"}));
}

#[test]
fn a_dropped_service_account_leaves_the_pod_template() {
    let s = Sandbox::new("plain-account");
    let account = Doc::new("v1", "ServiceAccount", "old");
    s.apply([account, deployment("web").set(&format!("{POD}/serviceAccountName"), "old")]).ok();
    let web = stored(&s, deployment("web"), "deployment/web");
    assert_eq!(["serviceAccountName", "serviceAccount"].map(|field| at(&web, POD).get(field)), [None, None]);
    assert!(!s.exists("serviceaccount/old"));
}

#[test]
fn a_headless_service_gets_an_address_only_by_being_recreated() {
    let s = Sandbox::new("plain-headless");
    s.apply(service("web").set("/spec/clusterIP", "None")).ok();
    let headless = uid(&s, "service/web");

    s.plugin("diff set -f -").stdin(service("web")).fails(2).has("--recreate");
    s.apply(service("web")).fails(1).has("--recreate");
    assert_eq!(uid(&s, "service/web"), headless);
    assert_eq!(s.object("service/web")["spec"]["clusterIP"], "None");

    let (_, web) = settle(&s, &[service("web")], "service/web", |run| run.arg("--recreate"));
    assert_ne!(web["metadata"]["uid"], headless);
    assert_ne!(web["spec"]["clusterIP"], "None");
}

#[test]
fn a_crd_with_a_placeholder_bundle_is_established_and_keeps_an_injected_one() {
    let s = Sandbox::new("plain-bundle");
    let (reference, bundle) = (format!("crd/widgets.{}", s.group()), "/spec/conversion/webhook/clientConfig/caBundle");
    // With one version there is nothing to convert, so the webhook is never called.
    let client = json!({"service": {"namespace": s.ns, "name": "absent"}, "caBundle": "Cg=="});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    let definition = widgets(&s).set("/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}));
    stored(&s, definition.clone(), &reference);
    eventually("the CRD is established", || {
        let conditions = s.object(&reference)["status"]["conditions"].take();
        items(&conditions).iter().any(|condition| condition["type"] == "Established" && condition["status"] == "True")
    });

    let real = BASE64_STANDARD.encode(std::fs::read(s.plane.dir().join("ca.crt")).unwrap());
    s.patch(&reference, Doc(json!({})).set(bundle, real.as_str()).0, "injector");
    assert_unchanged(&s, std::slice::from_ref(&definition), |run| run);
    assert_eq!(*at(&stored(&s, definition.label("edition", "2"), &reference), bundle), real);
}

#[test]
fn an_object_is_applied_though_another_writer_used_a_version_that_is_gone() {
    let s = Sandbox::new("plain-version");
    let (group, current) = (s.group(), widgets(&s).0["spec"]["versions"][0].take());
    let old = Doc(current.clone()).set("/name", "v1beta1").set("/storage", false).0;
    s.create(widgets(&s).set("/spec/versions", json!([current, old])), "owner");
    let (doc, reference) = widget(&s);
    s.apply(&doc).ok();
    s.server_apply(Doc::new(&format!("{group}/v1beta1"), "Widget", "w").set("/spec/b", "theirs"), "controller");
    s.patch(&format!("crd/widgets.{group}"), json!({"spec": {"versions": [current]}}), "owner");
    eventually("the old version is gone", || {
        let path = format!("/apis/{group}/v1beta1/namespaces/{}/widgets/w", s.ns);
        s.plane.request("GET", &path, &Value::Null).0 == 404
    });

    assert_eq!(stored(&s, doc.set("/spec/size", 2), &reference)["spec"], json!({"size": 2, "b": "theirs"}));
}

#[test]
fn an_edit_that_needs_repair_passes_through_no_other_pod_template() {
    let s = Sandbox::new("plain-rollout");
    let context = format!("{APP}/securityContext");
    s.apply(deployment("web").set("/spec/strategy/type", "Recreate").set(&context, json!({"runAsUser": 1000}))).ok();
    let before = s.object("deployment/web");
    let edited = deployment("web").set("/spec/strategy/type", "Recreate").set(&context, json!({}));
    let after = stored(&s, edited.set(&format!("{APP}/image"), "example.com/app:2"), "deployment/web");
    assert_eq!(after["spec"]["strategy"], json!({"type": "Recreate"}));

    // A watch from the old version replays every state since, and ends at the deletion.
    let since = before["metadata"]["resourceVersion"].as_str().unwrap();
    let path = format!("/apis/apps/v1/namespaces/{}/deployments?watch=1&resourceVersion={since}", s.ns);
    s.delete("deployment/web");
    let watch = s.kubectl("get --raw").arg(path).spawn();
    watch.wait_for_output("\"DELETED\"").signal("TERM");
    let history = watch.wait().stdout;
    let events = history.lines().take_while(|line| !line.contains("\"DELETED\""));
    let states = Vec::from_iter(events.map(|line| serde_json::from_str::<Value>(line).unwrap()["object"].take()));
    assert_eq!(states.last().map(|state| &state["spec"]), Some(&after["spec"]));
    for state in states {
        // The new template under the old strategy would start a rolling update.
        let old_template = state["spec"]["template"] == before["spec"]["template"];
        assert!(old_template || state["spec"] == after["spec"], "{}", state["spec"]);
    }
}

#[test]
fn an_empty_key_of_a_list_item_is_its_default() {
    let s = Sandbox::new("plain-blank");
    let web = deployment("web")
        .set("/spec/template/spec/containers/0/ports", json!([{"containerPort": 80, "protocol": ""}]))
        .set("/spec/template/spec/imagePullSecrets", json!([{}, {"name": ""}]));
    let held = configmap("held").set("/metadata/finalizers", json!(["example.com/a", "example.com/a"]));
    let input = [web, service("web").set("/spec/ports/0/protocol", ""), held];
    s.apply(&input).ok();
    s.apply(&input).ok().has("3 unchanged");
}

#[test]
fn an_adopted_variable_can_take_its_value_from_elsewhere() {
    let s = Sandbox::new("plain-value");
    s.create(with_env(&[("A", "1")]), "kubectl-create");
    let entry = json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "a", "key": "a"}}});
    let pointer = "/spec/template/spec/containers/0/env/0";
    s.apply(with_env(&[("A", "1")]).set(pointer, entry.clone())).ok().has("adopted");
    assert_eq!(s.list("deployment")[0].pointer(pointer), Some(&entry));
}
