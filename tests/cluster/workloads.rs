//! With the real controllers of workloads running, so that health and pruning meet what they really write.

use crate::rig::*;

#[test]
fn what_controllers_make_of_members_is_judged_but_never_pruned() {
    let s = Sandbox::on(ControlPlane::with_workloads(), "workloads");
    let like_a_deployment = |kind: &str, name: &str| {
        let mut spec = deployment(name).0["spec"].clone();
        spec.as_object_mut().unwrap().remove("replicas");
        Doc::new("apps/v1", kind, name).set("/spec", spec)
    };
    let input = [
        like_a_deployment("Deployment", "web"),
        like_a_deployment("StatefulSet", "db").set("/spec/serviceName", "db"),
        like_a_deployment("DaemonSet", "agent"),
        service("web"),
    ];
    s.apply(&input).ok();
    eventually("both pods exist", || s.names("pod").len() == 2);
    // No node admits the DaemonSet, so it wants no pod, and the other pods never start.
    let states = || {
        let status: Value = serde_json::from_str(&s.plugin("status set -o json").run().stdout).unwrap();
        let state = |member: &Value| format!("{} {}", member["object"]["kind"], member["state"]).replace('"', "");
        status["members"].as_array().unwrap().iter().map(state).collect::<Vec<_>>()
    };
    let expected = ["Service ready", "DaemonSet ready", "Deployment progressing", "StatefulSet progressing"];
    eventually("the controllers have seen them", || states() == expected);

    let pods = s.names("pod");
    let waiting = s.apply(&input).arg("--wait").spawn();
    waiting.wait_for_output("waiting for statefulset.apps/db");
    for pod in &pods {
        let ready = json!([{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
        s.patch_status(&format!("pod/{pod}"), json!({"phase": "Running", "conditions": ready}));
    }
    waiting.wait().exits(0).has("4 unchanged");
    assert_eq!(s.names("pod"), pods);
    s.plugin("fsck set").ok();

    s.plugin("delete set --yes").ok();
    eventually("the garbage collector has taken the pods", || s.names("pod").is_empty());
}
