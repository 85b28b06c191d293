//! One request that goes wrong at a bad moment must neither lose an object in silence nor wedge a set.

use std::time::Duration;

use crate::{
    promises::*,
    recreate::frozen,
    rig::*,
    skipping::{changed, value},
};

#[test]
fn a_mark_on_the_parents_namespace_keeps_the_parent() {
    let s = Sandbox::on(&ControlPlane::fresh(), "mishap-home");
    let home = s.unique("home");
    s.apply([namespace(&home), configmap("a")]).args(&format!("-n {home}")).ok();
    let (reference, path) = (format!("namespace/{home}"), format!("/namespaces/{home}"));
    let skip = json!({"metadata": {"annotations": {"kubectl-applyset/skip": "true"}}});
    let mark = Action::before(move |s| s.patch(&reference, skip, "someone"));
    let proxy = Proxy::once(&s, move |seen| seen.is("DELETE", &path), mark);
    s.plugin(&format!("delete set --yes -n {home}")).via(&proxy).fails(1);
    assert_eq!(s.hints(&format!("{home}/secret/set")).0, "ConfigMap,Namespace");
}

#[test]
fn a_parent_of_the_input_that_cannot_be_read_is_not_created_plain() {
    let s = Sandbox::new("mishap-parent");
    let input = [secret("set").set("/type", "example.com/mine"), configmap("a")];
    let mut reads = 0;
    let proxy = Proxy::failing(&s, 403, move |seen| {
        reads += usize::from(seen.is("GET", "/secrets/set"));
        reads == 2 && seen.is("GET", "/secrets/set")
    });
    s.apply(&input).via(&proxy).fails(1);
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
    s.apply(&input).ok();
}

#[test]
fn a_404_on_the_path_of_a_custom_parent_is_not_a_missing_set() {
    let s = Sandbox::new("mishap-404");
    let (group, is_parent_type) = (s.group(), "applyset.kubernetes.io/is-parent-type");
    let input = [crd(&group, "Stack").label(is_parent_type, "true"), custom(&group, "Stack", "x"), configmap("a")];
    s.plugin(&format!("apply stacks.{group}/x -f -")).stdin(input).ok();
    let proxy = Proxy::failing(&s, 404, |seen| seen.is("GET", "/stacks/x"));
    s.plugin(&format!("delete stacks.{group}/x --yes --ignore-not-found")).via(&proxy).fails(1);
}

#[test]
fn an_object_that_another_set_takes_just_after_our_apply_stays_theirs() {
    let s = Sandbox::new("mishap-taken");
    s.kubectl(&format!("apply --prune --applyset=set -n {} -f -", s.ns)).stdin(configmap("a")).ok();
    s.apply(configmap("a")).ok();
    let theirs = configmap("a").set("/data/key", "theirs");
    let rival = Action::then(|s| s.plugin("apply other -f - --adopt=all").stdin(theirs).ok());
    let proxy = Proxy::once(&s, |seen| seen.is_write() && seen.is("PATCH", "/configmaps/a"), rival);
    s.apply(changed("a")).via(&proxy).run();
    assert!(value(&s, "a") == "theirs" && !is_labelled(&s, "configmap/a"));
}

#[test]
fn a_prune_that_a_failed_read_holds_back_fails_the_run() {
    let s = Sandbox::new("mishap-unread");
    s.apply([configmap("a"), configmap("old")]).ok();
    let proxy = Proxy::failing(&s, 403, |seen| seen.is("GET", "/secrets/x"));
    s.apply([configmap("a"), secret("x").annotate("kubectl-applyset/skip", "true")]).via(&proxy).fails(1);
    assert!(s.exists("configmap/old"));
}

#[test]
fn a_new_version_of_a_crd_is_no_recreation() {
    let s = Sandbox::new("mishap-version");
    let (group, mut definition) = (s.group(), crd(&s.group(), "Widget"));
    s.apply([definition.clone(), custom(&group, "Widget", "w")]).ok();
    let second = Doc(definition.0["spec"]["versions"][0].clone()).set("/name", "v2").set("/storage", false);
    definition.0["spec"]["versions"].as_array_mut().unwrap().push(second.0);
    let moved = custom(&group, "Widget", "w").set("/apiVersion", format!("{group}/v2"));
    s.apply([definition, moved]).args("--recreate --max-prune=0").ok().has("2 configured");
}

#[test]
fn a_recreation_survives_an_interrupt_during_its_delete_and_a_lost_reply_to_its_create() {
    let s = Sandbox::new("mishap-recreate");
    s.apply(frozen(configmap("a"))).ok();
    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/configmaps/a"), Action::Delay(Duration::from_secs(4)));
    let running = s.apply(frozen(changed("a"))).arg("--recreate").via(&proxy).spawn();
    eventually("the delete is sent", || proxy.writes().iter().any(|write| write.method == "DELETE"));
    running.signal("INT");
    running.wait().has("configmap/a recreated");
    assert_eq!(s.object("configmap/a")["data"], changed("a").0["data"]);

    let mut is_deleted = false;
    let is_create = move |seen: &Seen| {
        is_deleted |= seen.method == "DELETE";
        is_deleted && seen.is_write() && seen.is("PATCH", "/configmaps/a")
    };
    let proxy = Proxy::once(&s, is_create, Action::LoseReply);
    s.apply(frozen(configmap("a"))).arg("--recreate").via(&proxy).ok().has("configmap/a recreated");
}

#[test]
fn migrate_adds_no_member_to_a_parent_that_is_being_deleted() {
    let s = Sandbox::new("mishap-migrate");
    s.apply([held(Doc::new("v1", "Secret", "set")), configmap("a")]).ok();
    s.delete("secret/set");
    s.kubectl("apply -f -").stdin(configmap("b").label("app", "x")).ok();
    s.plugin("migrate set -l app=x").fails(1).has("is being deleted");
    assert!(!is_labelled(&s, "configmap/b"));
}
