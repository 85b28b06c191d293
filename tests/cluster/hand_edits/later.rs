//! Edits that the server sees no conflict with, and what becomes of an edit that a manifest has agreed with.

use crate::rig::*;

const APP: &str = "/spec/template/spec/containers/0";

#[test]
fn an_edit_that_the_manifest_has_taken_up_can_be_changed_and_dropped() {
    let s = Sandbox::new("hand-settled");
    let web = |env: Value| deployment("web").set(&format!("{APP}/env"), env);
    s.apply([configmap("a"), web(Value::Null)]).ok();
    s.kubectl(r#"patch configmap a -p '{"data": {"key": "hand", "more": "hand"}}'"#).ok();
    s.kubectl("set env deployment/web A=hand").ok();
    let agreed = configmap("a").set("/data", json!({"key": "hand", "more": "hand"}));
    s.apply([agreed, web(json!([{"name": "A", "value": "hand"}]))]).ok();

    let input = [configmap("a"), web(Value::Null)];
    s.plugin("diff set -f -").stdin(&input).fails(1).has("-  more: hand").lacks("warning");
    s.apply(&input).ok().has("2 configured");
    assert_eq!(s.object("configmap/a")["data"], json!({"key": "value"}));
    assert_eq!(s.object("deployment/web").pointer(&format!("{APP}/env")), None);
    s.apply(&input).ok().has("2 unchanged");
}

#[test]
fn a_replace_is_an_edit_on_an_object_that_came_from_client_side_apply() {
    let s = Sandbox::new("hand-replace");
    s.kubectl("apply -f -").stdin(configmap("a")).ok();
    s.apply(configmap("a")).ok();
    s.kubectl("replace -f -").stdin(Doc(s.object("configmap/a")).set("/data/key", "hotfix")).ok();
    s.apply(configmap("a")).fails(1).has("edit by hand").has("kubectl-replace");
    s.apply(configmap("a")).arg("--hand-edits=keep").ok();
    assert_eq!(s.object("configmap/a")["data"]["key"], "hotfix");
    s.apply(configmap("a")).arg("--hand-edits=revert").ok();
    assert_eq!(s.object("configmap/a")["data"]["key"], "value");
    s.apply(configmap("a")).ok().has("1 unchanged");
}

#[test]
fn an_edit_that_makes_the_manifest_invalid_is_named() {
    let s = Sandbox::new("hand-arm");
    let web = deployment("web").set(&format!("{APP}/livenessProbe/httpGet/port"), 80);
    let input = [service("front").set("/spec/ports/0/name", "http"), web];
    s.apply(&input).ok();
    s.patch("service/front", json!({"spec": {"ports": [{"name": "http", "port": 81}]}}), "kubectl-edit");
    let probe =
        json!([{"op": "replace", "path": format!("{APP}/livenessProbe"), "value": {"tcpSocket": {"port": 80}}}]);
    s.kubectl("patch deployment web --type=json -p").arg(probe.to_string()).ok();
    let output = s.apply(&input).arg("--invalid=skip").fails(1).has("2 failed").lacks("correct the manifest");
    output.has("kubectl-edit").has("kubectl-patch").has("--hand-edits=revert");
    s.apply(&input).arg("--hand-edits=revert").ok().has("2 configured");
}
