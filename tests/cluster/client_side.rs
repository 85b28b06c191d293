//! Taking over from kubectl, client-side or server-side, and handing back.

use crate::rig::*;

const TOOLING: &str = "applyset.kubernetes.io/tooling";
const ENV: &str = "/spec/template/spec/containers/0/env";

fn web(variables: &[&str]) -> Doc {
    deployment("web").set(ENV, Vec::from_iter(variables.iter().map(|name| json!({"name": name, "value": "1"}))))
}

fn variables(s: &Sandbox) -> Vec<Value> {
    s.object("deployment/web").pointer(ENV).unwrap().as_array().unwrap().iter().map(|v| v["name"].clone()).collect()
}

#[test]
fn fields_applied_client_side_go_when_the_manifest_drops_them() {
    let s = Sandbox::new("client-side");
    let old = [web(&["A", "B"]).label("old", "x").annotate("old", "x"), configmap("c").set("/data/old", "x")];
    s.kubectl("apply -f -").stdin(&old).ok();
    s.patch("configmap/c", json!({"data": {"theirs": "x"}}), "controller");

    let new = [web(&["A"]).set("/spec/replicas", 2), configmap("c")];
    s.apply(&new).ok().has("2 adopted");
    let live = s.object("deployment/web");
    assert!(live["metadata"]["labels"]["old"].is_null() && live["metadata"]["annotations"]["old"].is_null(), "{live}");
    assert_eq!((variables(&s), &live["spec"]["replicas"]), (vec![json!("A")], &json!(2)));
    assert_eq!(s.object("configmap/c")["data"], json!({"key": "value", "theirs": "x"}));

    let proxy = Proxy::recording(&s);
    s.apply(&new).via(&proxy).ok().has("2 unchanged");
    assert!(proxy.seen().iter().all(|seen| seen.method == "GET"), "{:#?}", proxy.seen());
}

#[test]
fn client_side_applies_and_ours_can_take_turns() {
    let s = Sandbox::new("turns");
    let kubectl = |doc| s.kubectl(&format!("apply --prune --applyset=set -n {} -f -", s.ns)).stdin(doc).ok();
    kubectl(web(&["A", "B"]));
    s.apply(web(&["A", "C"])).ok();
    assert_eq!(variables(&s), ["A", "C"]);
    kubectl(web(&["A", "D"]).set("/spec/replicas", 2));
    assert_eq!(variables(&s), ["A", "D"]);
    s.apply(web(&["A"])).ok();
    assert_eq!(variables(&s), ["A"]);
    s.kubectl_apply_set(web(&["E"])).ok();
    assert_eq!(variables(&s), ["E"]);
    s.apply(web(&["E"])).ok().has("1 unchanged");
}

#[test]
fn a_migration_leaves_what_controllers_wrote() {
    let s = Sandbox::new("claim");
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let input = [Doc::new("v1", "PersistentVolumeClaim", "data").set("/spec", spec), service("web")];
    s.kubectl("apply -f -").stdin(&input).ok();
    s.patch("pvc/data", json!({"spec": {"volumeName": "bound"}}), "kube-controller-manager");
    let specs = || ["pvc/data", "service/web"].map(|reference| s.object(reference)["spec"].take());
    let before = specs();
    s.apply(&input).ok();
    assert_eq!(specs(), before);
}

#[test]
fn an_object_that_predates_managed_fields_is_migrated_too() {
    let s = Sandbox::new("ancient");
    s.kubectl("apply -f -").stdin(configmap("c").set("/data/old", "x")).ok();
    let stripped = s.patch("configmap/c", json!({"metadata": {"managedFields": [{}]}}), "rig");
    assert!(stripped["metadata"]["managedFields"].is_null());
    s.apply(configmap("c").set("/data/key", "new")).ok();
    assert_eq!(s.object("configmap/c")["data"], json!({"key": "new"}));
}

#[test]
fn a_set_of_kubectl_moves_back_and_forth_without_conflicts() {
    let s = Sandbox::new("peer");
    let tooling = || s.object("secret/set")["metadata"]["annotations"][TOOLING].take();
    s.kubectl_apply_set([web(&["A"]), configmap("first")]).ok();
    let (stamp, proxy) = (tooling(), Proxy::recording(&s));
    s.apply([web(&["A"]), configmap("first")]).via(&proxy).ok().has("2 unchanged");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    // kubectl's own line, with one word more.
    let line = format!("applyset apply --server-side --prune --applyset=set -n {} -f -", s.ns);
    s.kubectl(&line).stdin([web(&["B"]).set("/spec/replicas", 2), service("second")]).ok();
    assert_eq!((variables(&s), tooling()), (vec![json!("B")], stamp));
    assert!(!s.exists("configmap/first"));

    s.kubectl_apply_set(web(&["C"]).set("/spec/replicas", 3)).ok();
    assert_eq!(variables(&s), ["C"]);
    assert!(!s.exists("service/second"));
}

#[test]
fn the_tooling_flag_hands_a_set_to_kubectl_and_takes_it_back() {
    let s = Sandbox::new("tooling");
    s.apply(configmap("a")).ok();
    s.kubectl_apply_set(configmap("b")).fails(1).has("kubectl-applyset");
    s.apply(configmap("a")).arg("--tooling=kubectl").ok().has("1 unchanged");
    s.kubectl_apply_set(configmap("b")).ok();
    assert_eq!(s.names("configmap"), ["b"]);
    s.apply(configmap("b")).arg("--tooling=kubectl-applyset").ok();
    s.kubectl_apply_set(configmap("c")).fails(1);
    assert_eq!(s.names("configmap"), ["b"]);
}
