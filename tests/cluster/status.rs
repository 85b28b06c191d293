//! `status -f` and `status -A`. `waiting` has the health of one set.

use crate::rig::*;

#[test]
fn status_with_manifests_names_what_is_missing_stale_and_drifted() {
    let s = Sandbox::new("drift");
    let input = [configmap("edited"), configmap("lost"), configmap("fine"), secret("login")];
    s.apply(&input).ok();
    let reader =
        s.user_with(json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "list"]}]));
    let status = || s.plugin("status set -f -").stdin(&input).user(&reader);
    s.patch("configmap/fine", json!({"data": {"theirs": "x"}}), "controller");
    status().ok().has("no drift").lacks("warning");

    s.apply(configmap("extra")).arg("--prune=false").ok();
    s.delete("configmap/lost");
    s.patch("configmap/edited", json!({"data": {"key": "hotfix"}}), "kubectl-edit");
    s.patch("secret/login", json!({"stringData": {"password": "swordfish"}}), "controller");
    status()
        .fails(1)
        .has("1 missing, 1 stale, 2 drifted")
        .has("-  key: hotfix")
        .lacks("c3dvcmRmaXNo")
        .lacks("aHVudGVyMg");
    let document: Value =
        serde_json::from_str(&status().args("-o json --ignore-field secret/*:.data").fails(1).stdout).unwrap();
    let drift = document["drift"]
        .as_array()
        .unwrap()
        .iter()
        .map(|drift| format!("{} {}", drift["object"]["name"], drift["state"]));
    assert_eq!(Vec::from_iter(drift).join(", ").replace('"', ""), "edited drifted, lost missing, extra stale");
    status().via(&Proxy::failing(&s, 403, |seen| seen.is("GET", "/lost"))).fails(1).has("error").lacks("missing");
}

#[test]
fn status_of_all_sets_has_a_line_for_each() {
    let s = Sandbox::on(&ControlPlane::fresh(), "status-all");
    s.apply(configmap("a")).ok();
    s.plugin("status -A").ok().has("secret/set").has("1/1");
    s.plugin("apply slow -n default -f -").stdin([deployment("web"), configmap("b")]).ok();
    let output = s.plugin("status -A").fails(1).has("1/2").has("deployment.apps/web: not yet seen");
    assert_eq!(output.stdout.lines().count(), 3, "{output}");
}
