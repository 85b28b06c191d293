//! Each finding of `fsck`: a real set is damaged, checked, mended and applied again.

pub mod damage;
mod scan;

use crate::rig::*;
use damage::*;

fn applied_shop(label: &str) -> Sandbox {
    let s = fully_visible(label);
    s.apply(shop()).ok();
    s
}

#[test]
fn healthy_sets_are_clean_although_endpoints_carry_the_label() {
    let s = fully_visible("healthy");
    let account = Doc::new("v1", "ServiceAccount", "paused");
    s.plugin("apply secrets/set -f -").stdin([account.clone(), secret("set")]).ok();
    let skipped = account.annotate("kubectl-applyset/skip", "true");
    s.apply([shop(), vec![secret("set"), skipped]].concat()).ok();
    let role = Doc::new("rbac.authorization.k8s.io/v1", "ClusterRole", &s.unique("role"));
    s.kubectl(&format!("apply --prune --applyset=configmaps/theirs -n {} -f -", s.ns))
        .stdin([service("db"), role])
        .ok();
    s.plugin("apply empty --allow-empty -f -").ok();
    eventually("the controllers have copied the label", || {
        let labelled = |object: &&Value| object["metadata"]["labels"][PART_OF].is_string();
        ["endpoints", "endpointslice"].iter().all(|kind| s.list(kind).iter().filter(labelled).count() >= 2)
    });

    let proxy = Proxy::recording(&s);
    s.plugin("fsck --fix").via(&proxy).ok().has("3 sets checked: clean").lacks("warning");
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[test]
fn the_deprecated_hint_is_replaced_whether_alone_or_beside_the_new_one() {
    let s = applied_shop("deprecated");
    for kinds in [Value::Null, json!("ConfigMap")] {
        annotate(&s, "secret/set", RESOURCES, "configmaps,deployments.apps,services");
        annotate(&s, "secret/set", KINDS, kinds);
        finds_and_mends(&s, &["deprecated-hints"], shop());
        assert_eq!(s.hints("secret/set").0, SHOP_KINDS);
        assert!(s.object("secret/set")["metadata"]["annotations"][RESOURCES].is_null());
    }
}

#[test]
fn missing_unsorted_and_malformed_hints_are_rewritten() {
    let s = applied_shop("form");
    for (key, value, code) in [
        (KINDS, Value::Null, "missing-hints"),
        (KINDS, json!("Service, ConfigMap,Deployment.apps,Service"), "unsorted-hints"),
        (KINDS, json!("ConfigMap,apps/v1/Deployment"), "malformed-hints"),
        (NAMESPACES, json!("Not A Namespace"), "malformed-hints"),
    ] {
        annotate(&s, "secret/set", key, value);
        finds_and_mends(&s, &[code], shop());
        assert_eq!(s.hints("secret/set"), (SHOP_KINDS.to_owned(), String::new()));
    }
}

#[test]
fn needless_hints_and_kinds_that_do_not_exist_are_dropped() {
    let s = applied_shop("excess");
    for (key, value, code) in [
        (KINDS, "ConfigMap,Deployment.apps,Endpoints,Service", "non-minimal-hints"),
        (NAMESPACES, "default", "non-minimal-hints"),
        (NAMESPACES, s.ns.as_str(), "non-minimal-hints"),
        (KINDS, "ConfigMap,Deployment.apps,Service,Widget.gone.example.com", "unknown-kind"),
    ] {
        annotate(&s, "secret/set", key, value);
        finds_and_mends(&s, &[code], shop());
        assert_eq!(s.hints("secret/set"), (SHOP_KINDS.to_owned(), String::new()));
    }
}

#[test]
fn leaked_members_can_be_pruned_after_a_fix() {
    let (s, other) = (fully_visible("leak"), fully_visible("leak"));
    let role = Doc::new("rbac.authorization.k8s.io/v1", "ClusterRole", &s.unique("role"));
    let input = [configmap("a"), configmap("far").ns(&other.ns), custom(GROUP, "Pile", "p"), role];
    s.apply(&input).ok();
    let hints = s.hints("secret/set");

    annotate(&s, "secret/set", NAMESPACES, "");
    s.plugin("fsck").fails(1).has("error[leak]").has("configmap/far").has(&other.ns).lacks("configmap/a");
    finds_and_mends(&s, &["leak"], &input);
    annotate(&s, "secret/set", KINDS, "ConfigMap");
    finds_and_mends(&s, &["leak"], &input);
    assert_eq!(s.hints("secret/set"), hints);

    s.apply(configmap("a")).ok().has("3 pruned");
    assert!(!other.exists("configmap/far") && !s.exists(&format!("clusterrole/{}", s.unique("role"))));
}

#[test]
fn a_kind_spelled_as_its_resource_is_corrected() {
    let s = applied_shop("misspelt");
    annotate(&s, "secret/set", KINDS, "ConfigMap,Service,deployments.apps");
    finds_and_mends(&s, &["leak", "unknown-kind"], shop());
    assert_eq!(s.hints("secret/set").0, SHOP_KINDS);
}

#[test]
fn a_missing_or_wrong_id_is_restored() {
    let s = applied_shop("id");
    let id = id_of(&s, "secret/set");
    for (value, code) in [(Value::Null, "missing-id"), (json!("applyset-typo-v1"), "wrong-id")] {
        label(&s, "secret/set", ID, value);
        s.apply(shop()).fails(1).has("fsck secret/set").has("--fix");
        finds_and_mends(&s, &[code], shop());
        assert_eq!(id_of(&s, "secret/set"), id);
    }
}

#[test]
fn a_borrowed_id_is_corrected_and_its_members_stay_with_their_set() {
    let s = applied_shop("borrowed");
    s.plugin("apply lender -f -").stdin(configmap("theirs")).ok();
    let theirs = id_of(&s, "secret/lender");
    label(&s, "secret/set", ID, theirs.as_str());

    s.plugin("fsck").fails(1).has("error[borrowed-id] secret/set").has("secret/lender");
    finds_and_mends(&s, &["borrowed-id"], shop());
    assert_eq!(set_of(&s, "configmap/theirs"), Some(theirs));
}

#[test]
fn missing_or_malformed_tooling_is_restored_so_that_both_tools_can_work() {
    let s = applied_shop("tooling");
    // The members' field manager shows whose set it is.
    annotate(&s, "secret/set", TOOLING, Value::Null);
    finds_and_mends(&s, &["missing-tooling"], shop());
    s.kubectl_apply_set(configmap("a")).fails(1).has("kubectl-applyset");

    s.apply(shop()).arg("--tooling=kubectl").ok();
    for (value, code) in [(Value::Null, "missing-tooling"), (json!("v1.2"), "malformed-tooling")] {
        annotate(&s, "secret/set", TOOLING, value);
        s.apply(shop()).fails(1).has("--fix");
        finds_and_mends(&s, &[code], shop());
    }
    s.kubectl_apply_set(configmap("a")).ok();
    assert!(!s.exists("service/web"));
}

#[test]
fn a_parent_kind_that_is_not_allowed_is_reported_with_a_command_that_mends_it() {
    let s = fully_visible("parent-type");
    let (crd, set) = (format!("crd/piles.{GROUP}"), format!("piles.{GROUP}/set"));
    label(&s, &crd, IS_PARENT_TYPE, "true");
    s.create(custom(GROUP, "Pile", "set"), "rig");
    s.plugin(&format!("apply {set} -f -")).stdin(shop()).ok();
    label(&s, &crd, IS_PARENT_TYPE, Value::Null);

    let found = report(s.plugin("fsck --fix"), 1);
    assert_eq!(codes(&found), ["not-a-parent-type"]);
    s.kubectl(found["findings"][0]["remedy"].as_str().unwrap().strip_prefix("kubectl ").unwrap()).ok();
    s.plugin(&format!("fsck {set}")).ok();
    s.plugin(&format!("apply {set} -f -")).stdin(shop()).ok().has("3 unchanged");
}

#[test]
fn a_lost_parent_is_rebuilt_from_its_orphans() {
    let (s, other) = (fully_visible("orphans"), fully_visible("orphans"));
    let input = [shop(), vec![configmap("far").ns(&other.ns)]].concat();
    s.apply(&input).ok();
    s.delete("secret/set");

    // An id is a hash, so without the set's name there is nothing to rebuild.
    s.plugin("fsck --fix").fails(1).has("error[orphans]").has("service/web").lacks("endpoint");
    s.plugin("fsck set --fix --dry-run=server").fails(1).has("would be repaired");
    s.plugin("fsck configmaps/set --fix").fails(2).has("there is no set");
    assert!(!s.exists("secret/set") && !s.exists("configmap/set"));
    finds_and_mends(&s, &["orphans"], &input);
    assert_eq!(s.hints("secret/set"), (SHOP_KINDS.to_owned(), other.ns.clone()));
}

#[test]
fn a_parent_that_lost_all_of_its_metadata_is_mended_and_keeps_its_data() {
    let s = fully_visible("wiped");
    s.plugin("apply cm/set -f -").stdin(shop()).ok();
    s.kubectl("replace -f -").stdin(configmap("set")).ok();

    let fixed = report(s.plugin("fsck cm/set --fix"), 0);
    assert_eq!(codes(&fixed), ["missing-id", "missing-tooling", "missing-hints"]);
    assert_eq!(s.object("configmap/set")["data"]["key"], "value");
    s.plugin("apply cm/set -f -").stdin(configmap("a")).ok().has("2 pruned");
}

#[test]
fn a_parent_in_another_namespace_or_of_another_tools_kind_is_not_gone() {
    let (s, home) = (fully_visible("elsewhere"), fully_visible("elsewhere"));
    home.apply(configmap("a").ns(&s.ns)).ok();
    let id = format!("applyset-{}-v1", s.ns);
    s.create(custom(GROUP, "Rival", &s.ns).label(ID, &id).annotate(TOOLING, "rival/v1"), "rival");
    s.server_apply(configmap("b").label(PART_OF, &id), "rival");
    s.plugin("fsck").ok().has("0 sets checked: clean");

    s.delete(&format!("rival.{GROUP}/{}", s.ns));
    let found = report(s.plugin("fsck"), 1);
    assert_eq!(codes(&found), ["orphans"]);
    assert_eq!(each(&found["findings"][0]["objects"], "name"), ["b"]);
}

#[test]
fn a_parent_that_is_its_own_member_loses_that_label() {
    let s = applied_shop("own-member");
    label(&s, "secret/set", PART_OF, id_of(&s, "secret/set"));
    finds_and_mends(&s, &["parent-is-member"], shop());
    assert_eq!(set_of(&s, "secret/set"), None);
    assert_eq!(s.hints("secret/set").0, SHOP_KINDS);
}

#[test]
fn unproven_owned_and_terminating_members_are_left_to_the_user() {
    let s = fully_visible("decisions");
    s.apply([configmap("a"), configmap("owned"), configmap("stuck")]).ok();
    s.create(secret("backup").label(PART_OF, &id_of(&s, "secret/set")), "backup-tool");
    let owners = owned_by(&s.create(secret("owner"), "operator"));
    s.patch("configmap/owned", json!({"metadata": {"ownerReferences": owners}}), "operator");
    s.patch("configmap/stuck", json!({"metadata": {"finalizers": ["example.com/hold"]}}), "operator");
    s.delete("configmap/stuck");

    let proxy = Proxy::recording(&s);
    let found = report(s.plugin("fsck set --fix --yes").via(&proxy), 1);
    assert_eq!(codes(&found), ["unproven-member", "foreign-owner", "stuck-terminating"]);
    for (index, name) in ["backup", "owned", "stuck"].into_iter().enumerate() {
        assert_eq!(each(&found["findings"][index]["objects"], "name"), [name]);
    }
    assert!(each(&found["findings"], "message")[2].contains("example.com/hold"));
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());

    s.kubectl(&format!("label secret/backup {PART_OF}-")).ok();
    s.plugin("release set configmap/owned").ok();
    s.patch("configmap/stuck", json!({"metadata": {"finalizers": null}}), "operator");
    s.plugin("fsck set").ok();
    s.apply(configmap("a")).ok().lacks("pruned").lacks("warning");
}

#[test]
fn text_and_json_tell_the_same_finding() {
    let s = applied_shop("output");
    annotate(&s, "secret/set", KINDS, "ConfigMap,Deployment.apps");

    let finding = &report(s.plugin("fsck"), 1)["findings"][0];
    assert_eq!((&finding["severity"], &finding["fixable"]), (&json!("error"), &json!(true)));
    assert_eq!(finding["id"], id_of(&s, "secret/set"));
    assert_eq!(finding["objects"], json!([{"group": "", "kind": "Service", "namespace": s.ns, "name": "web"}]));
    let (message, remedy) = (finding["message"].as_str().unwrap(), finding["remedy"].as_str().unwrap());
    let text = s.plugin("fsck").fails(1).stdout;
    for part in ["error[leak] secret/set", "service/web", message, remedy] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    s.kubectl(remedy.strip_prefix("kubectl ").unwrap()).ok().has("1 finding, 1 fixed");
}

#[test]
fn a_terminating_parent_is_reported_and_rebuilt_once_it_is_gone() {
    let s = applied_shop("faulty");
    s.patch("secret/set", json!({"metadata": {"finalizers": ["example.com/hold"]}}), "operator");
    s.delete("secret/set");
    assert_eq!(codes(&report(s.plugin("fsck --fix"), 1)), ["terminating-parent"]);
    s.apply(configmap("a")).fails(1).has("fsck secret/set");

    s.patch("secret/set", json!({"metadata": {"finalizers": null}}), "operator");
    s.plugin("fsck set --fix").ok();
    s.apply(configmap("a")).ok().has("2 pruned");
}
