//! A skip or keep key that arrives in the middle of a run holds, with all that follows from it.

use crate::{
    invariants::*,
    order::after,
    recreate::frozen,
    rig::*,
    skipping::{changed, value},
};

pub const SKIP: &str = "kubectl-applyset/skip";
pub const KEEP: &str = "kubectl-applyset/keep";

pub fn mark(s: &Sandbox, reference: &str, key: &str) {
    s.patch(reference, json!({"metadata": {"annotations": {key: "true"}}}), "kubectl-annotate");
}

/// Puts `key` on `reference` just before the first write that matches.
fn marking(s: &Sandbox, reference: &str, key: &'static str, matches: fn(&Seen) -> bool) -> Proxy {
    let reference = reference.to_owned();
    Proxy::once(s, move |seen| seen.is_write() && matches(seen), Action::before(move |s| mark(s, &reference, key)))
}

fn is_any_patch(seen: &Seen) -> bool {
    seen.is("PATCH", "/configmaps/a")
}

fn is_the_update(seen: &Seen) -> bool {
    is_any_patch(seen) && seen.body["data"]["key"] == "changed"
}

/// Changes `a`, which gets the skip key just before the write that matches, and `b`, which does not.
#[track_caller]
fn check_not_updated(s: &Sandbox, matches: fn(&Seen) -> bool) {
    let output = s.apply([changed("a"), changed("b")]).via(&marking(s, "configmap/a", SKIP, matches)).ok();
    assert_eq!([value(s, "a"), value(s, "b")], ["value", "changed"], "{output}");
    output.has("configmap/a skipped");
}

fn applied_client_side(label: &str) -> Sandbox {
    let s = Sandbox::new(label);
    s.kubectl(&format!("apply --prune --applyset=set -n {} -f -", s.ns)).stdin(["a", "b"].map(configmap)).ok();
    let annotations = &s.object("configmap/a")["metadata"]["annotations"];
    assert!(annotations["kubectl.kubernetes.io/last-applied-configuration"].is_string());
    s
}

#[test]
fn a_member_marked_just_before_its_update_is_skipped() {
    let s = Sandbox::new("late-update");
    s.apply(["a", "b"].map(configmap)).ok();
    check_not_updated(&s, is_the_update);
}

#[test]
fn a_client_side_member_marked_just_before_the_first_write_to_it_is_skipped() {
    check_not_updated(&applied_client_side("late-first"), is_any_patch);
}

#[test]
fn a_client_side_member_marked_just_before_its_update_is_skipped() {
    check_not_updated(&applied_client_side("late-client"), is_the_update);
}

#[test]
fn an_object_marked_just_before_its_adoption_is_skipped() {
    let s = Sandbox::new("late-adopt");
    s.server_apply(configmap("a"), "kubectl");
    check_not_updated(&s, is_any_patch);
    assert!(!is_labelled(&s, "configmap/a"));
}

#[test]
fn a_member_marked_just_before_the_delete_of_its_recreation_is_skipped() {
    let s = Sandbox::new("late-recreate");
    s.apply(frozen(configmap("a"))).ok();
    let before = uid(&s, "configmap/a");
    let proxy = marking(&s, "configmap/a", SKIP, |seen| seen.is("DELETE", "/configmaps/a"));
    let output = s.apply(frozen(changed("a"))).arg("--recreate").via(&proxy).run();
    assert_eq!((uid(&s, "configmap/a"), value(&s, "a")), (before, json!("value")), "{output}");
    output.exits(0).has("configmap/a skipped");
}

/// Runs `command`, which would delete a chain of dependencies in two namespaces, and marks the chain's head.
#[track_caller]
fn check_dependencies_stay(command: fn(&Sandbox) -> Cmd) {
    let s = Sandbox::new("late-dependent");
    let own = s.unique("own");
    let dependent = after(&s, "/Secret/middle", configmap("user").ns(&own));
    let middle = after(&s, "/ConfigMap/base", secret("middle"));
    s.apply([namespace(&own), dependent, middle, configmap("base"), configmap("a")]).ok();

    let user = format!("{own}/configmap/user");
    let proxy = marking(&s, &user, SKIP, |seen| seen.is("DELETE", "/configmaps/user"));
    let output = command(&s).via(&proxy).run();
    for member in [&user, "secret/middle", "configmap/base", &format!("namespace/{own}")] {
        assert!(is_alive(&s, member) && is_labelled(&s, member), "{member} is lost:\n{output}");
    }
    output.exits(1);
    assert_eq!(s.hints("secret/set"), ("ConfigMap,Namespace,Secret".into(), own));
}

#[test]
fn a_stale_dependent_marked_just_before_its_delete_keeps_its_dependencies_and_its_namespace() {
    check_dependencies_stay(|s| s.apply(configmap("a")));
}

#[test]
fn delete_leaves_what_a_dependent_marked_just_before_its_turn_needs() {
    check_dependencies_stay(|s| s.plugin("delete set --yes"));
}

/// Drops a Namespace and the member in it, which gets `key` just before its delete.
#[track_caller]
fn check_namespace_stays(key: &'static str, flags: &str) {
    let s = Sandbox::new("late-namespace");
    let own = s.unique("own");
    s.apply([namespace(&own), configmap("data").ns(&own), configmap("a")]).ok();
    let data = format!("{own}/configmap/data");
    let proxy = marking(&s, &data, key, |seen| seen.is("DELETE", "/configmaps/data"));
    let output = s.apply(configmap("a")).args(flags).via(&proxy).run();
    assert!(is_alive(&s, &data) && is_alive(&s, &format!("namespace/{own}")), "{output}");
    output.exits(1).has(&own);
    assert_eq!(is_labelled(&s, &data), key == SKIP);
}

#[test]
fn a_late_keep_key_keeps_the_namespace() {
    check_namespace_stays(KEEP, "");
}

#[test]
fn a_late_keep_key_keeps_the_namespace_even_when_forced() {
    check_namespace_stays(KEEP, "--force-prune");
}

#[test]
fn a_late_skip_key_keeps_the_namespace_even_when_forced() {
    check_namespace_stays(SKIP, "--force-prune");
}

#[test]
fn a_mark_on_the_parents_namespace_keeps_the_parent() {
    let s = Sandbox::on(&ControlPlane::fresh(), "late-home");
    let home = s.unique("home");
    s.apply([namespace(&home), configmap("a")]).args(&format!("-n {home}")).ok();
    let (reference, path) = (format!("namespace/{home}"), format!("/namespaces/{home}"));
    let skip = json!({"metadata": {"annotations": {"kubectl-applyset/skip": "true"}}});
    let mark = Action::before(move |s| s.patch(&reference, skip, "someone"));
    let proxy = Proxy::once(&s, move |seen| seen.is("DELETE", &path), mark);
    s.plugin(&format!("delete set --yes -n {home}")).via(&proxy).fails(1);
    assert_eq!(s.hints(&format!("{home}/secret/set")).0, "ConfigMap,Namespace");
}
