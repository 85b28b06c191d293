//! The undo of a CRD's new storage version, which the server does not let go again.

use super::failing;
use crate::rig::*;

/// Fails a release that makes v2 the storage version, and changes an instance in `version`.
#[track_caller]
fn assert_undone(version: &str) {
    let s = Sandbox::new("undo-storage");
    let group = s.group();
    let (old, widget) = (crd(&group, "Widget"), custom(&group, "Widget", "w"));
    s.apply([old.clone(), widget.clone()]).ok();

    let v1 = Doc(old.0["spec"]["versions"][0].clone());
    let new = old.set("/spec/versions", json!([v1.clone().set("/storage", false).0, v1.set("/name", "v2").0]));
    let changed = widget.set("/apiVersion", format!("{group}/{version}")).set("/spec/size", 2);
    let output =
        s.apply([new, changed, failing()]).arg("--atomic").fails(1).has(format!("widget.{group}/w configured"));

    assert_eq!(s.object(&format!("widget.{group}/w"))["spec"]["size"], 1, "{output}");
    let definition = s.object(&format!("crd/widgets.{group}"));
    let versions = definition["spec"]["versions"].as_array().unwrap();
    let storage = Value::from_iter(versions.iter().map(|it| (it["name"].as_str().unwrap(), it["storage"].clone())));
    assert_eq!(storage, json!({"v1": true, "v2": false}), "{output}");
}

#[test]
fn the_old_version_is_stored_again_and_the_new_one_stays_listed() {
    assert_undone("v1");
}

#[test]
fn an_instance_that_moved_to_the_new_version_is_restored() {
    assert_undone("v2");
}
