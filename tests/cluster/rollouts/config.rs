//! Configuration outlives the pods that use it.

use super::*;

fn release(config: &str, behaviour: &str) -> [Doc; 4] {
    let web = playing(deployment("web"), behaviour)
        .set("/spec/template/spec/serviceAccountName", config)
        .set("/spec/template/spec/volumes", json!([{"name": "config", "configMap": {"name": config}}]))
        .set(&format!("{APP}/envFrom"), json!([{"secretRef": {"name": config}}]));
    [configmap(config), secret(config), Doc::new("v1", "ServiceAccount", config), web]
}

fn has_all_of(s: &Sandbox, config: &str) -> [bool; 3] {
    ["configmap", "secret", "serviceaccount"].map(|kind| s.exists(&format!("{kind}/{config}")))
}

#[test]
fn stale_configuration_stays_tracked_until_its_last_pod_has_gone() {
    let (s, _kubelet) = cluster_with_pods("in-use");
    s.apply(release("one", "ready")).args("--wait --stable-for=0").ok();
    for _ in 0..2 {
        s.apply(release("two", "image")).ok().has("configmap/one skipped").has("still uses it");
        assert_eq!(has_all_of(&s, "one"), [true; 3]);
    }
    s.apply(release("three", "ready")).args("--wait --stable-for=0").ok().has("configmap/one pruned");
    assert_eq!([has_all_of(&s, "one"), has_all_of(&s, "two")], [[false; 3]; 2]);
    s.apply(release("four", "image")).arg("--force-prune").ok().has("configmap/three pruned");
}

#[test]
fn pods_that_cannot_be_listed_are_not_taken_for_none() {
    let (s, _kubelet) = cluster_with_pods("in-use-unread");
    s.apply(release("one", "ready")).args("--wait --stable-for=0").ok();
    let failing = |code| Proxy::failing(&s, code, |seen| seen.is("GET", "/pods"));
    s.apply(release("two", "image")).via(&failing(403)).ok().has("may still use it");
    s.apply(release("two", "image")).via(&failing(404)).fails(1).has("may still use it");
    assert_eq!(has_all_of(&s, "one"), [true; 3]);
}
