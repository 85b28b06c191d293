//! Applying: order, exports, conflicts, warnings and failures.

use std::sync::{Arc, Barrier};

use crate::rig::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The fields of `object` that our manager has applied.
fn our_fields(object: &Value) -> &Value {
    let mut entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
    &entries.find(|entry| entry["manager"] == "applyset" && entry["operation"] == "Apply").unwrap()["fieldsV1"]
}

#[test]
fn a_whole_stack_installs_in_one_run_whatever_its_order() {
    let s = Sandbox::new("stack");
    let (group, home, other, hook) = (s.group(), s.unique("home"), s.unique("other"), s.unique("hook"));
    // It would turn away the Gadget, as nothing answers behind it.
    let webhook = json!([{
        "name": format!("hook.{group}"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": home, "name": "hook"}},
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["gadgets"], "operations": ["CREATE"]}],
    }]);
    let input = [
        Doc::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &hook).set("/webhooks", webhook),
        custom(&group, "Gadget", "g").ns(&other),
        service("hook"),
        deployment("hook"),
        crd(&group, "Gadget"),
        namespace(&other),
        namespace(&home),
    ];
    let proxy = Proxy::recording(&s);
    let apply = || s.apply(&input).args(&format!("-n {home}")).via(&proxy).ok();
    apply().has("deployment.apps/hook created\n").has(format!("/g created (namespace {other})")).has("7 created");

    let writes = proxy.writes();
    let last_member = writes.iter().rfind(|write| !write.path.ends_with("/secrets/set")).unwrap();
    assert!(last_member.path.ends_with(&hook), "{writes:#?}");
    assert!(s.exists(&format!("{other}/gadget.{group}/g")));
    assert_eq!(s.hints(&format!("{home}/secret/set")).1, other);
    assert!(s.object(&format!("namespace/{home}"))["metadata"]["annotations"].is_null());

    apply().has("7 unchanged");
    assert_eq!(proxy.writes().len(), writes.len());
}

#[test]
fn a_crd_gains_a_version_and_a_field_in_the_run_that_uses_them() {
    let s = Sandbox::new("upgrade");
    let group = s.group();
    let schema = |fields| json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let (at, integer) = ("/spec/versions/0/schema/openAPIV3Schema", json!({"type": "integer"}));
    s.apply([crd(&group, "Widget").set(at, schema(json!({"size": integer}))), custom(&group, "Widget", "w")]).ok();
    let uid = s.object(&format!("widget.{group}/w"))["metadata"]["uid"].take();

    let mut definition = crd(&group, "Widget").set(at, schema(json!({"size": integer, "depth": integer})));
    let deep = custom(&group, "Widget", "w").set("/spec/depth", 2);
    s.apply([&definition, &deep].map(Doc::clone)).ok().has("2 configured");

    let versions = definition.0["spec"]["versions"].as_array_mut().unwrap();
    versions.push(Doc(versions[0].clone()).set("/name", "v2").set("/storage", false).0);
    let input = [definition, deep.set("/apiVersion", format!("{group}/v2")).set("/spec/depth", 3)];
    s.apply(&input).ok().has("2 configured").lacks("pruned");
    s.apply(&input).ok().has("2 unchanged");
    let widget = s.object(&format!("widget.{group}/w"));
    assert_eq!((&widget["metadata"]["uid"], &widget["spec"]["depth"]), (&uid, &json!(3)));
}

#[test]
fn independent_objects_are_in_flight_together() {
    let s = Sandbox::new("together");
    // No request is answered before all three have arrived.
    let all_there = Arc::new(Barrier::new(3));
    let proxy = Proxy::start(&s, move |seen| {
        let all_there = Arc::clone(&all_there);
        let is_member = seen.is_write() && !seen.path.ends_with("/secrets/set");
        if is_member { Action::before(move |_| all_there.wait()) } else { Action::Pass }
    });
    s.apply([configmap("a"), service("b"), deployment("c")]).via(&proxy).ok().has("3 created");
}

#[test]
fn an_export_applies_over_its_originals_and_after_their_deletion() {
    let s = Sandbox::new("export");
    let widget = format!("widget.{}/w", s.group());
    s.create(crd(&s.group(), "Widget"), "owner");
    s.apply([deployment("web"), service("web"), custom(&s.group(), "Widget", "w")]).ok();
    s.patch_status("deployment/web", json!({"replicas": 1}));
    s.patch_status(&widget, json!({"phase": "Old"}));
    let export =
        s.kubectl(&format!("get deployment/web service/web {widget} -o yaml --show-managed-fields")).ok().stdout;
    s.patch_status(&widget, json!({"phase": "New"}));

    s.apply(&export).ok();
    assert_eq!(s.object(&widget)["status"]["phase"], "New");
    s.delete("deployment/web");
    s.delete(&widget);
    s.apply(&export).ok().has("2 created, 1 unchanged");
    for reference in ["deployment/web", "service/web", &widget] {
        assert!(our_fields(&s.object(reference))["f:status"].is_null(), "{reference}");
    }
    s.patch_status(&widget, json!({"phase": "Newer"}));
    s.apply(&export).ok().has("3 unchanged");
}

#[test]
fn an_exported_job_applies_without_its_generated_selector() {
    let plain = crate::waiting::job("j");
    let with = |metadata| plain.clone().set("/spec/template/metadata", metadata);
    for original in [plain.clone(), with(json!({})), with(json!({"creationTimestamp": null}))] {
        let s = Sandbox::new("export-job");
        s.apply(&original).ok();
        let export = s.plugin("view set -o yaml").ok().has("controller-uid").stdout;
        s.apply(&export).ok();
        s.apply(&plain).ok();
        s.apply(&original).ok();
        s.plugin("delete set --yes").ok();
        s.apply(&export).ok().has("job.batch/j created");
    }
}

#[test]
fn a_job_whose_export_kubectl_applied_keeps_its_selector_until_it_is_recreated() {
    for how in ["--server-side", ""] {
        let s = Sandbox::new("export-job-owned");
        let original = crate::waiting::job("j");
        s.kubectl("create -f -").stdin(&original).ok();
        let mut export = Doc(s.object("job/j"));
        let metadata = export.0["metadata"].as_object_mut().unwrap();
        metadata.retain(|key, _| ["name", "labels"].contains(&key.as_str()));
        s.kubectl(&format!("apply {how} -f -")).stdin(&export).ok();
        let selector = s.object("job/j")["spec"]["selector"].clone();

        s.apply(&export).ok();
        s.apply(&export).ok().has("1 unchanged");
        s.apply(&original).ok();
        assert_eq!(s.object("job/j")["spec"]["selector"], selector, "{how}");
        let next = export.set("/spec/template/spec/containers/0/image", "two");
        s.apply(next).args("--recreate --force-conflicts").ok().has("recreated");
        assert_ne!(s.object("job/j")["spec"]["selector"], selector, "{how}");
    }
}

#[test]
fn status_is_sent_where_it_is_an_ordinary_field() {
    let s = Sandbox::new("status-field");
    let group = s.group();
    let definition = crd(&group, "Note").set("/spec/versions/0/subresources", json!({}));
    s.apply([definition, custom(&group, "Note", "n").set("/status/text", "mine")]).ok();
    assert_eq!(s.object(&format!("note.{group}/n"))["status"]["text"], "mine");
}

#[test]
fn a_key_removed_from_string_data_goes_whoever_applied_it() {
    let s = Sandbox::new("string-data");
    let with = |name, texts| Doc::new("v1", "Secret", name).set("/stringData", texts);
    let both = json!({"a": "1", "b": "2"});
    s.apply(with("ours", both.clone())).ok();
    s.kubectl("apply --server-side -f -").stdin(with("server-side", both.clone())).ok();
    s.kubectl("apply -f -").stdin(with("client-side", both)).ok();

    let names = ["ours", "server-side", "client-side"];
    let input = names.map(|name| with(name, json!({"a": "3"})));
    s.apply(&input).arg("--adopt=unowned").ok();
    for name in names {
        assert_eq!(s.object(&format!("secret/{name}"))["data"], json!({"a": "Mw=="}), "{name}");
    }
    s.apply(&input).ok().has("3 unchanged");
}

#[test]
fn a_conflict_names_the_field_its_manager_and_the_way_out() {
    let s = Sandbox::new("conflict");
    s.apply(deployment("web")).ok();
    s.patch("deployment/web", json!({"spec": {"replicas": 5}}), "autoscaler");
    s.apply(deployment("web")).fails(1).has("stdin:2").has(".spec.replicas").has("autoscaler").has("--force-conflicts");

    let mut unscaled = deployment("web");
    unscaled.0["spec"].as_object_mut().unwrap().remove("replicas");
    s.apply(unscaled).ok();
    assert_eq!(s.object("deployment/web")["spec"]["replicas"], 5);
    s.apply(deployment("web")).arg("--force-conflicts").ok().has("configured");
    assert_eq!(s.object("deployment/web")["spec"]["replicas"], 1);
}

#[test]
fn an_aggregated_role_with_empty_rules_does_not_fight_its_controller() {
    let s = Sandbox::new("aggregated");
    let (whole, part) = (s.unique("whole"), s.unique("part"));
    let input = [
        Doc::new(RBAC, "ClusterRole", &whole)
            .set("/aggregationRule/clusterRoleSelectors", json!([{"matchLabels": {"part-of": whole}}]))
            .set("/rules", json!([])),
        Doc::new(RBAC, "ClusterRole", &part)
            .label("part-of", &whole)
            .set("/rules", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])),
    ];
    s.apply(&input).ok();
    eventually("the rules are aggregated", || s.object(&format!("clusterrole/{whole}"))["rules"][0].is_object());
    s.apply(&input).arg("--resend").ok().has("2 unchanged");
}

#[test]
fn a_server_warning_is_shown_once_and_an_unknown_field_fails_at_once() {
    let s = Sandbox::new("warning");
    let group = s.group();
    let old = crd(&group, "Relic").set("/spec/versions/0/deprecated", true);
    s.create(old.set("/spec/versions/0/deprecationWarning", "relics are history"), "owner");
    let output = s.apply(["a", "b", "c"].map(|name| custom(&group, "Relic", name))).ok();
    assert_eq!(output.stderr.matches("relics are history").count(), 1, "{output}");

    let typo = custom(&group, "Relic", "typo").set("/metadata/lables/a", "b");
    let proxy = Proxy::recording(&s);
    s.apply([typo, configmap("typo").set("/dtaa/a", "b")]).via(&proxy).fails(1).has("lables").has("dtaa");
    let attempts = proxy.writes().iter().filter(|write| write.path.ends_with("/typo")).count();
    assert_eq!(attempts, 2, "a typo is not worth a retry");
    assert!(!s.exists("configmap/typo"));
}

#[test]
fn a_failed_object_stops_only_what_needs_it_and_the_prune() {
    let s = Sandbox::new("failure");
    let broken = s.unique("broken");
    s.apply(service("stale")).ok();
    let input = [
        deployment("bad").set("/spec/replicas", -1),
        namespace(&broken).label("not a key", "x"),
        configmap("inside").ns(&broken),
        configmap("fine"),
    ];
    let output = s.apply(input).fails(1).has("deployment.apps/bad failed").has("spec.replicas").has("stdin:2");
    output.has("configmap/inside skipped").has("configmap/fine created").has("service/stale skipped");
    assert!(s.exists("configmap/fine") && s.exists("service/stale"));

    s.apply(secret("next")).ok();
    assert!(!s.exists("configmap/fine") && !s.exists("service/stale"));
    assert_eq!(s.hints("secret/set"), ("Secret".into(), String::new()));
}

#[test]
fn awkward_text_and_names_arrive_intact() {
    let s = Sandbox::new("text");
    let text = "del\u{7f} nel\u{85} ls\u{2028} \u{ffff} 🦀 \t\r\n: # yes";
    let escaped = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"},
        "data": {"key": "del\u007f nel\u0085 ls\u2028 \uffff 🦀 \t\r\n: # yes"}}"#;
    s.file("a.json", escaped);
    s.file("role.yaml", Doc::new(RBAC, "Role", "system:a b?c#d"));
    s.plugin("apply set -f .").ok();
    assert_eq!(s.object("configmap/a")["data"]["key"], text);
    assert_eq!(s.names("role"), ["system:a b?c#d"]);
    s.plugin("apply set -f a.json").ok().has("1 unchanged, 1 pruned");
    assert!(s.names("role").is_empty());
}
