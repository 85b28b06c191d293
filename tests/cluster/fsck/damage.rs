//! A cluster in which every kind can be listed, ways to damage a set, and ways to read the verdict.

use std::sync::LazyLock;

use crate::rig::*;

pub const ID: &str = "applyset.kubernetes.io/id";
pub const PART_OF: &str = "applyset.kubernetes.io/part-of";
pub const TOOLING: &str = "applyset.kubernetes.io/tooling";
pub const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
pub const RESOURCES: &str = "applyset.kubernetes.io/contains-group-resources";
pub const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
pub const IS_PARENT_TYPE: &str = "applyset.kubernetes.io/is-parent-type";

/// The group of the custom kinds in a [`fully_visible`] sandbox: `Stack` may be a parent, `Pile` and `Rival` may not.
pub const GROUP: &str = "fsck.example.com";

/// A sandbox in which a scan is complete, unlike on the shared control plane, where tests leave broken APIs.
///
/// Its tests must not add or remove CRDs: discovery is incomplete for a moment after either.
pub fn fully_visible(label: &str) -> Sandbox {
    static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
        let s = Sandbox::on(&ControlPlane::fresh(), "setup");
        let rival = crd(GROUP, "Rival").set("/spec/scope", "Cluster");
        s.create([crd(GROUP, "Stack").label(IS_PARENT_TYPE, "true"), crd(GROUP, "Pile"), rival], "rig");
        eventually("discovery is complete", || {
            s.kubectl("api-resources --cached=false -o name").run().stdout.matches(GROUP).count() == 3
                && report(s.plugin("fsck"), 0)["unseen"] == json!([])
        });
        s.plane
    });
    Sandbox::on(&PLANE, label)
}

/// The hinted kinds of [`shop`].
pub const SHOP_KINDS: &str = "ConfigMap,Deployment.apps,Service";

pub fn shop() -> Vec<Doc> {
    vec![configmap("a"), deployment("web"), service("web")]
}

/// Sets an annotation, or with null removes it.
pub fn annotate(s: &Sandbox, object: &str, key: &str, value: impl Into<Value>) {
    s.patch(object, json!({"metadata": {"annotations": {key: value.into()}}}), "kubectl-edit");
}

/// Sets a label, or with null removes it.
pub fn label(s: &Sandbox, object: &str, key: &str, value: impl Into<Value>) {
    s.patch(object, json!({"metadata": {"labels": {key: value.into()}}}), "kubectl-edit");
}

pub fn id_of(s: &Sandbox, parent: &str) -> String {
    s.object(parent)["metadata"]["labels"][ID].as_str().expect("the parent has no id").to_owned()
}

/// The id of the set that `object` is labelled for.
pub fn set_of(s: &Sandbox, object: &str) -> Option<String> {
    s.object(object)["metadata"]["labels"][PART_OF].as_str().map(str::to_owned)
}

/// Owner references that name an existing object.
pub fn owned_by(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}])
}

/// What a command that must exit with `code` prints with `-o json`.
#[track_caller]
pub fn report(command: Cmd, code: i32) -> Value {
    serde_json::from_str(&command.args("-o json").fails(code).stdout).unwrap()
}

/// The text of `field` in each item of a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

pub fn codes(report: &Value) -> Vec<&str> {
    each(&report["findings"], "code")
}

/// Checks that `secret/set` has exactly these findings, that a fix mends them, and that `input` then changes nothing.
#[track_caller]
pub fn finds_and_mends(s: &Sandbox, expected: &[&str], input: impl Input) {
    let proxy = Proxy::recording(s);
    assert_eq!(codes(&report(s.plugin("fsck set").via(&proxy), 1)), expected);
    s.plugin("fsck set --fix --yes").ok();
    s.plugin("fsck set").via(&proxy).ok().has("1 set checked: clean");
    s.apply(input).via(&proxy).ok().lacks("warning");
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}
