//! What `fsck --fix` writes, and what it leaves alone.

use crate::{fsck::damage::*, rig::*};

#[test]
fn a_fix_shows_before_and_after_and_writes_only_to_the_parent() {
    let s = fully_visible("fix");
    s.apply(shop()).ok();
    annotate(&s, "secret/set", KINDS, "ConfigMap");
    let (before, after) = (format!("- {KINDS}: \"ConfigMap\""), format!("+ {KINDS}: \"{SHOP_KINDS}\""));

    let proxy = Proxy::recording(&s);
    for flag in ["--dry-run", "--dry-run=server"] {
        s.plugin("fsck set --fix").arg(flag).via(&proxy).fails(1).has("would be repaired").has(&before).has(&after);
    }
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());

    s.plugin("fsck set --fix").via(&proxy).ok().has(&before).has(&after);
    assert!(proxy.writes().iter().all(|write| write.is("PATCH", "/secrets/set")), "{:?}", proxy.writes());
    let annotations = s.object("secret/set")["metadata"]["annotations"].clone();
    let is_record = |key: &String| {
        key.starts_with("applyset.") || [crate::field_manager::RECORD, crate::history::INDEX].contains(&&**key)
    };
    assert!(annotations.as_object().unwrap().keys().all(is_record), "{annotations}");
}

#[test]
fn a_set_of_kubectl_still_works_with_kubectl_after_a_fix() {
    let s = fully_visible("kubectl");
    s.kubectl_apply_set(shop()).ok();
    let tooling = s.object("secret/set")["metadata"]["annotations"][TOOLING].clone();
    annotate(&s, "secret/set", KINDS, Value::Null);
    annotate(&s, "secret/set", RESOURCES, "configmaps");

    assert_eq!(codes(&report(s.plugin("fsck --fix"), 0)), ["leak", "deprecated-hints"]);
    assert_eq!(s.object("secret/set")["metadata"]["annotations"][TOOLING], tooling);
    s.kubectl_apply_set([configmap("a"), service("web")]).ok().lacks("endpoint");
    assert!(!s.exists("deployment/web"));

    s.delete("secret/set");
    s.plugin("fsck set --fix").ok();
    s.kubectl_apply_set(configmap("a")).ok();
    assert!(!s.exists("service/web"));
}

#[test]
fn a_custom_resource_parent_is_mended_and_keeps_its_spec() {
    let s = fully_visible("custom");
    let set = format!("stack.{GROUP}/set");
    s.create(custom(GROUP, "Stack", "set"), "rig");
    s.plugin(&format!("apply {set} -f -")).stdin(shop()).ok();
    label(&s, &set, ID, Value::Null);
    annotate(&s, &set, KINDS, "");

    assert_eq!(codes(&report(s.plugin("fsck --fix"), 0)), ["missing-id", "leak"]);
    assert_eq!(s.hints(&set).0, SHOP_KINDS);
    assert_eq!(s.object(&set)["spec"]["size"], 1);

    s.delete(&set);
    s.plugin(&format!("fsck {set} --fix")).fails(1).has("error[orphans]").has("create stack.");
    assert!(!s.exists(&set));
}

#[test]
fn another_tools_set_is_reported_and_never_written_to() {
    let s = fully_visible("foreign");
    s.apply(shop()).ok();
    annotate(&s, "secret/set", TOOLING, "rival/v2");
    annotate(&s, "secret/set", KINDS, "ConfigMap");
    // With no tooling and no trace of kubectl, it could be anybody's.
    s.create(secret("unknown").label(ID, &format!("applyset-{}-v1", s.ns)), "someone");

    let proxy = Proxy::recording(&s);
    s.plugin("fsck set --fix --yes").via(&proxy).fails(1).has("error[leak]").has("its own tool, rival/v2");
    s.plugin("fsck --fix --yes").via(&proxy).fails(1).has("missing-tooling");
    annotate(&s, "secret/set", KINDS, Value::Null);
    s.plugin("fsck set --fix").via(&proxy).ok().has("clean");
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

/// A set whose parent was restored under the name `set`, so that it and its members have the id of the old name.
fn renamed(label: &str) -> (Sandbox, String) {
    let s = fully_visible(label);
    s.plugin("apply old -f -").stdin(shop()).ok();
    let old = s.object("secret/old")["metadata"].clone();
    let metadata = json!({"name": "set", "labels": old["labels"], "annotations": old["annotations"]});
    s.create(Doc::new("v1", "Secret", "set").set("/metadata", metadata), "restore");
    s.delete("secret/old");
    let id = id_of(&s, "secret/set");
    (s, id)
}

#[test]
fn an_id_changes_only_with_consent_and_the_members_follow_it() {
    let (s, old) = renamed("consent");
    s.plugin("fsck set --fix").fails(1).has("pass --yes");
    s.plugin("fsck set --fix --dry-run").fails(1).has("would be repaired").has("service/web");
    assert_eq!((id_of(&s, "secret/set"), set_of(&s, "service/web")), (old.clone(), Some(old.clone())));

    s.plugin("fsck set --fix --yes").ok();
    assert_ne!(id_of(&s, "secret/set"), old);
    s.plugin("fsck").ok();
    s.apply(configmap("a")).ok().has("2 pruned");
}

#[test]
fn an_interrupted_change_of_id_is_finished_by_the_next_fix() {
    let (s, _) = renamed("interrupted");
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), Action::KillAfter);
    s.plugin("fsck set --fix --yes --concurrency 1").via(&proxy).fails(137);
    proxy.settle();

    s.plugin("fsck set --fix --yes --break-lock").ok();
    s.plugin("fsck").ok();
    s.apply(service("web")).ok().has("2 pruned");
}

#[test]
fn a_cloned_namespace_is_no_leak_of_the_original_and_becomes_a_set_of_its_own() {
    let (s, clone) = (fully_visible("original"), fully_visible("clone"));
    s.apply([configmap("a"), configmap("b")]).ok();
    let (id, annotations) = (id_of(&s, "secret/set"), s.object("secret/set")["metadata"]["annotations"].clone());
    let parent = secret("set").label(ID, &id).set("/metadata/annotations", annotations);
    clone.server_apply([parent, configmap("a").label(PART_OF, &id), configmap("b").label(PART_OF, &id)], "kubectl");

    for command in ["fsck --fix --yes", "fsck set --fix --yes"] {
        s.plugin(command).ok().has("clean");
    }
    for command in ["view set", "status set"] {
        clone.plugin(command).fails(1).has("--fix");
    }
    clone.plugin("fsck set --fix --yes").ok().has("borrowed-id").has("2 members");
    s.plugin("fsck").ok();
    clone.plugin("fsck").ok();
    clone.apply(configmap("b")).ok().has("1 pruned");
    s.apply(configmap("a")).ok().has("1 pruned");
    assert_eq!([s.names("configmap"), clone.names("configmap")], [["a"], ["b"]]);
}

#[test]
fn a_copy_of_a_parent_takes_none_of_the_originals_members() {
    let (s, other) = (fully_visible("original"), fully_visible("copy"));
    s.apply([configmap("a"), configmap("far").ns(&other.ns)]).ok();
    let id = id_of(&s, "secret/set");
    let annotations = s.object("secret/set")["metadata"]["annotations"].clone();
    other.create(secret("set").label(ID, &id).set("/metadata/annotations", annotations), "replicator");

    other.plugin("fsck --fix --yes").ok().has("borrowed-id");
    other.plugin("delete set --yes").ok();
    assert_eq!(set_of(&other, "configmap/far"), Some(id));
}

#[test]
fn a_member_that_appears_after_the_scan_keeps_its_hint() {
    let s = fully_visible("race");
    s.apply(configmap("a")).ok();
    annotate(&s, "secret/set", KINDS, "ConfigMap,Service");
    let meanwhile = Action::before(|s| s.apply(shop()).ok());
    let proxy = Proxy::once(&s, Seen::is_write, meanwhile);

    s.plugin("fsck set --fix").via(&proxy).ok();
    assert_eq!(s.hints("secret/set").0, SHOP_KINDS);
}

#[test]
fn a_fix_keeps_the_hint_of_an_owned_member_of_another_field_manager() {
    let s = Sandbox::new("fsck-manager");
    let boss = s.create(configmap("boss"), "someone");
    let owners = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "boss", "uid": boss["metadata"]["uid"]}]);
    s.apply([configmap("a"), secret("owned").set("/metadata/ownerReferences", owners)]).arg("--field-manager=ci").ok();
    s.plugin("fsck set --fix").ok().has("clean");
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Secret");
}
