//! `delete`: the members go as in a prune, and the parent last.

use crate::{fsck::damage::*, rig::*};

fn deletions(proxy: &Proxy) -> Vec<String> {
    let deletions = proxy.writes().into_iter().filter(|write| write.method == "DELETE");
    deletions.map(|write| write.path.rsplit('/').nth(1).unwrap().to_owned()).collect()
}

#[test]
fn members_go_in_the_order_of_a_prune_and_the_parent_last() {
    let (s, other) = (Sandbox::new("delete"), Sandbox::new("delete"));
    let group = s.group();
    let input =
        [crd(&group, "Widget"), configmap("far").ns(&other.ns), deployment("web"), custom(&group, "Widget", "w")];
    s.apply(input).ok();
    s.plugin("apply neighbour -f -").stdin(deployment("theirs")).ok();

    let proxy = Proxy::recording(&s);
    s.plugin("delete set --yes").via(&proxy).ok().has("5 pruned");
    assert_eq!(deletions(&proxy), ["widgets", "deployments", "configmaps", "customresourcedefinitions", "secrets"]);
    assert_eq!(s.names("secret"), ["neighbour"]);
    assert_eq!(s.names("deployment"), ["theirs"]);
    assert!(!other.exists("configmap/far") && !s.exists(&format!("crd/widgets.{group}")));

    s.plugin("delete set --yes").fails(1).has("there is no set");
    s.plugin("delete set --yes --ignore-not-found").ok();
}

#[test]
fn nothing_is_written_without_consent_in_a_dry_run_or_to_another_tools_set() {
    let s = Sandbox::new("delete-nothing");
    s.kubectl_apply_set(shop()).ok();
    let proxy = Proxy::recording(&s);
    s.plugin("delete set").stdin("yes\n").via(&proxy).fails(2).has("--yes");
    for flag in ["--dry-run", "--dry-run=server"] {
        s.plugin("delete set").arg(flag).via(&proxy).ok().has("service/web pruned").has("secret/set pruned");
    }
    s.plugin("delete configmap/a --yes").via(&proxy).fails(1).has("there is no set");
    annotate(&s, "secret/set", TOOLING, "rival/v1");
    s.plugin("delete set --yes").via(&proxy).fails(1).has("rival/v1");
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[test]
fn a_parent_with_data_or_of_a_custom_kind_only_loses_its_record() {
    let s = Sandbox::new("delete-parent");
    let group = s.group();
    s.create(crd(&group, "Stack").label(IS_PARENT_TYPE, "true"), "rig");
    for (parent, set) in
        [(secret("set"), "secret/set".to_owned()), (custom(&group, "Stack", "set"), format!("stack.{group}/set"))]
    {
        let before = s.create(parent.label("team", "a").annotate("note", "mine"), "rig");
        s.plugin(&format!("apply {set} -f -")).stdin(configmap("a")).ok();
        s.plugin(&format!("delete {set} --yes")).ok().has("/set kept");

        let after = s.object(&set);
        for pointer in ["/data", "/spec", "/metadata/uid", "/metadata/labels", "/metadata/annotations"] {
            assert_eq!(after.pointer(pointer), before.pointer(pointer));
        }
        assert!(!s.exists("configmap/a"));
    }
}

#[test]
fn guards_hold_and_a_refused_member_keeps_the_parent() {
    let s = Sandbox::new("delete-guards");
    s.apply([configmap("plain"), configmap("kept").annotate("helm.sh/resource-policy", "keep"), configmap("owned")])
        .ok();
    s.create(configmap("backup").label(PART_OF, &id_of(&s, "secret/set")), "backup-tool");
    let owners = owned_by(&s.create(secret("owner"), "operator"));
    s.patch("configmap/owned", json!({"metadata": {"ownerReferences": owners}}), "operator");

    s.plugin("delete set --yes").fails(1).has("--force-prune").has("secret/set skipped");
    assert_eq!(s.hints("secret/set").0, "ConfigMap");
    s.plugin("release set configmap/owned").ok();
    s.plugin("delete set --yes").ok().has("configmap/backup");
    assert_eq!(s.names("configmap"), ["backup", "kept", "owned"]);
    assert_eq!(set_of(&s, "configmap/kept"), None);
    assert!(!s.exists("secret/set"));
}

#[test]
fn a_member_that_is_held_or_cannot_be_seen_keeps_the_parent() {
    let s = Sandbox::new("delete-held");
    s.apply([configmap("a").set("/metadata/finalizers", json!(["example.com/hold"])), service("web")]).ok();
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["secrets", "services"], "verbs": ["*"]}]));
    s.plugin("delete set --yes").user(&user).fails(1).has("cannot list ConfigMap");
    s.plugin("delete set --yes --timeout 1s").fails(1).has("example.com/hold");
    assert!(s.hints("secret/set").0.contains("ConfigMap"));

    s.patch("configmap/a", json!({"metadata": {"finalizers": null}}), "operator");
    s.plugin("delete set --yes").ok();
    assert!(!s.exists("secret/set") && !s.exists("service/web"));
}

#[test]
fn a_delete_that_is_killed_after_any_write_can_be_run_again() {
    for last in 0.. {
        let s = Sandbox::new("delete-killed");
        s.apply(shop()).ok();
        let mut writes = 0;
        let is_last = move |seen: &Seen| {
            writes += usize::from(seen.is_write());
            writes > last
        };
        let proxy = Proxy::once(&s, is_last, Action::KillAfter);
        s.plugin("delete set --yes").via(&proxy).fails(137);
        proxy.settle();

        let was_finished = !s.exists("secret/set");
        s.plugin("delete set --yes --break-lock --ignore-not-found").ok();
        for kind in ["configmap", "deployment", "service", "secret"] {
            assert!(s.names(kind).is_empty(), "a {kind} is left after a kill at write {last}");
        }
        if was_finished {
            break;
        }
    }
}

#[test]
fn the_parents_own_namespace_goes_last_unless_it_holds_foreign_objects() {
    let s = fully_visible("delete-home");
    let home = s.unique("home");
    s.apply([namespace(&home), configmap("a"), service("web")]).args(&format!("-n {home}")).ok();
    s.create(secret("foreign").ns(&home), "someone");
    let delete = format!("delete set -n {home} --yes");

    s.plugin(&delete).fails(1).has("secret/foreign");
    assert!(s.object(&format!("namespace/{home}"))["metadata"]["deletionTimestamp"].is_null());
    assert!(s.exists(&format!("{home}/secret/set")) && s.exists(&format!("{home}/configmap/a")));

    s.delete(&format!("{home}/secret/foreign"));
    s.plugin(&delete).ok();
    assert!(!s.exists(&format!("namespace/{home}")));
}

#[test]
fn a_member_that_kubectl_adds_meanwhile_is_not_orphaned() {
    let s = Sandbox::new("delete-race");
    s.kubectl_apply_set(configmap("a")).ok();
    let meanwhile = Action::then(|s| s.kubectl_apply_set(service("late")).ok());
    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/configmaps/a"), meanwhile);

    s.plugin("delete set --yes").via(&proxy).fails(1).has("service/late");
    s.plugin("delete set --yes").ok();
    assert!(!s.exists("service/late") && !s.exists("secret/set"));
}

#[test]
fn a_parent_that_a_finalizer_holds_is_reported_and_left_unlocked() {
    let s = Sandbox::new("delete-held");
    s.apply(configmap("a")).ok();
    s.patch("secret/set", json!({"metadata": {"finalizers": ["example.com/hold"]}}), "operator");
    for _ in 0..2 {
        s.plugin("delete set --yes --lock-timeout=0").ok().has("held by the finalizer example.com/hold");
        assert!(s.object("secret/set")["metadata"]["annotations"]["kubectl-applyset/lock"].is_null());
    }
}
