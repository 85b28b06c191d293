//! A value that comes by apply-time mutation is reviewed like any other, or shown as unknown.

use super::{apply, plan, staleness::assert_stale, version};
use crate::rig::*;

/// A ConfigMap whose `key` is the value at `path` of the object `source`.
fn target(kind: &str, path: &str) -> Doc {
    let copy = json!([{"sourceRef": {"kind": kind, "name": "source"}, "sourcePath": path, "targetPath": "$.data.key"}]);
    configmap("target").annotate("config.kubernetes.io/apply-time-mutation", &copy.to_string())
}

fn address_target() -> Doc {
    target("ConfigMap", "$.data.address")
}

fn publish(s: &Sandbox, address: &str) {
    s.patch("configmap/source", json!({"data": {"address": address}}), "controller");
}

fn with_source(label: &str) -> Sandbox {
    let s = Sandbox::new(label);
    s.apply(version("source", "1")).ok();
    publish(&s, "first");
    s
}

/// A plan of `source` and its target must be stale for as long as the source has another address.
#[track_caller]
fn assert_only_the_reviewed_value_is_written(s: &Sandbox, source: Doc) {
    publish(s, "reviewed");
    let planned = plan(s, [source, address_target()]).ok();
    publish(s, "unseen");
    assert_stale(s, apply(s)).has("configmap/target");
    planned.has("key: reviewed");

    publish(s, "reviewed");
    apply(s).ok();
    assert_eq!(s.object("configmap/target")["data"]["key"], "reviewed");
}

#[test]
fn a_new_target_is_stale_once_its_source_has_changed() {
    assert_only_the_reviewed_value_is_written(&with_source("plan-target-new"), version("source", "1"));
}

#[test]
fn an_updated_target_is_stale_once_its_source_has_changed() {
    let s = with_source("plan-target-old");
    s.apply([version("source", "1"), address_target()]).ok();
    assert_only_the_reviewed_value_is_written(&s, version("source", "1"));
}

#[test]
fn a_value_is_known_although_the_plan_updates_another_field_of_its_source() {
    assert_only_the_reviewed_value_is_written(&with_source("plan-source"), version("source", "2"));
}

#[test]
fn a_source_that_changes_during_the_run_gives_no_unreviewed_value() {
    let s = with_source("plan-source-race");
    plan(&s, [version("source", "2"), address_target()]).ok();
    let is_source = |seen: &Seen| seen.is_write() && seen.path.ends_with("/source");
    let output = apply(&s).via(&Proxy::once(&s, is_source, Action::before(|s| publish(s, "unseen")))).run();
    match s.get("configmap/target") {
        Some(target) => assert_eq!(target["data"]["key"], "first", "{output}"),
        None => drop(output.exits(1)),
    }
}

#[test]
fn a_value_that_cannot_be_known_is_shown_as_unknown_and_applied_as_it_turns_out() {
    for has_target in [false, true] {
        let s = Sandbox::new("plan-unknown");
        s.apply(configmap(if has_target { "target" } else { "other" })).ok();
        let planned = plan(&s, [service("source"), target("Service", "$.spec.clusterIP")]).ok();
        apply(&s).ok();
        assert_eq!(s.object("configmap/target")["data"]["key"], s.object("service/source")["spec"]["clusterIP"]);

        planned.has("(known after apply)");
        let changes = operation(&s, "target")["changes"].as_array().unwrap().clone();
        let unknown = Vec::from_iter(changes.iter().filter(|it| it["unknown"] == true).map(|it| &it["path"]));
        assert_eq!(unknown, [".data.key"], "{changes:#?}");
        assert_eq!(saved(&s)["version"], 2);
    }
}

fn saved(s: &Sandbox) -> Value {
    serde_json::from_slice(&std::fs::read(s.dir().join("set.plan")).unwrap()).unwrap()
}

/// What the saved plan does to the object of this name.
pub fn operation(s: &Sandbox, name: &str) -> Value {
    saved(s)["operations"].as_array().unwrap().iter().find(|it| it["object"]["name"] == name).unwrap().clone()
}
