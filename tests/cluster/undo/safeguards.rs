//! The safeguards of a run hold in its undo.

use super::{cluster_with_pods, endless, failing, is_labelled, playing, uid};
use crate::rig::*;

fn owner_uid(s: &Sandbox, reference: &str) -> Value {
    s.object(reference)["metadata"]["ownerReferences"][0]["uid"].clone()
}

#[test]
fn the_undo_of_a_recreation_that_orphaned_its_pods_keeps_them() {
    let (s, _kubelet) = cluster_with_pods("undo-orphan");
    let database = |service: &str| {
        playing(deployment("db"), "ready").set("/kind", "StatefulSet").set("/spec/serviceName", service)
    };
    s.apply(database("old")).args("--wait --stable-for=0").ok();
    let (pod, old) = (uid(&s, "pod/db-0"), uid(&s, "statefulset/db"));

    let run = s.apply([database("new"), endless()]).args("--recreate --cascade=orphan --atomic").spawn();
    run.wait_for_output("statefulset.apps/db recreated");
    eventually("the new StatefulSet has the pod", || ![&old, &Value::Null].contains(&&owner_uid(&s, "pod/db-0")));
    run.signal("INT");
    let output = run.wait().exits(1);
    assert_eq!(s.object("statefulset/db")["spec"]["serviceName"], "old", "{output}");
    assert_eq!(uid(&s, "pod/db-0"), pod, "{output}");
}

#[test]
fn the_undo_of_a_creation_orphans_if_the_run_does() {
    let s = Sandbox::new("undo-orphan-new");
    let run = s.apply([configmap("owner"), endless()]).args("--cascade=orphan --atomic").spawn();
    run.wait_for_output("configmap/owner created");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid(&s, "configmap/owner")});
    s.create(configmap("dependent").set("/metadata/ownerReferences", json!([owner])), "operator");
    run.signal("INT");
    let output = run.wait().exits(1);
    eventually("the garbage collector has acted", || {
        s.get("configmap/dependent").is_none_or(|it| it["metadata"]["ownerReferences"].is_null())
    });
    assert_eq!(s.names("configmap"), ["dependent"], "{output}");
}

#[test]
fn an_undo_deletes_no_object_of_a_protected_kind() {
    let s = Sandbox::new("undo-protect");
    let output = s.apply([service("web"), failing()]).args("--atomic --protect=service").fails(1);
    assert!(s.exists("service/web") && !s.exists("configmap/faulty"), "{output}");
    assert!(is_labelled(&s, "service/web") && s.hints("secret/set").0.contains("Service"));
}
