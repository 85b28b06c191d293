//! `release` and `disband`: objects leave a set and go on running.

use crate::{fsck::damage::*, rig::*};

/// All of an object that must outlast its release.
fn content(s: &Sandbox, reference: &str) -> Value {
    let mut object = s.object(reference);
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| !["resourceVersion", "managedFields"].contains(&key.as_str()));
    metadata["labels"].as_object_mut().unwrap().remove(PART_OF);
    object
}

fn labelled_shop() -> Vec<Doc> {
    shop().into_iter().map(|doc| doc.label("team", "a").annotate("note", "mine")).collect()
}

#[test]
fn release_removes_only_the_label_and_no_later_prune_takes_the_object() {
    let s = Sandbox::new("release");
    s.kubectl_apply_set(labelled_shop()).ok();
    let released = ["deployment/web", "service/web"];
    let before = released.map(|object| content(&s, object));

    s.plugin("release set deploy/web svc/web services/web").ok().has("2 kept");
    assert_eq!(released.map(|object| set_of(&s, object)), [None, None]);
    assert_eq!(s.hints("secret/set").0, "ConfigMap");
    s.plugin("release --applyset=set deploy/web").ok().has("not a member");

    s.kubectl_apply_set(configmap("a")).ok();
    s.apply(configmap("b")).ok().has("1 pruned");
    assert_eq!(released.map(|object| content(&s, object)), before);
    s.plugin("apply next -f -").stdin(service("web")).ok().has("service/web adopted");
}

#[test]
fn a_wrong_or_ambiguous_name_releases_nothing() {
    let (s, other) = (Sandbox::new("release-names"), Sandbox::new("release-names"));
    s.apply([configmap("a"), configmap("twin"), configmap("twin").ns(&other.ns)]).ok();
    s.plugin("apply neighbour -f -").stdin(configmap("theirs")).ok();

    s.plugin("release set").fails(2).has("disband");
    s.plugin("release set a").fails(2).has("KIND/NAME");
    s.plugin("release set cm/a cm/typo").fails(1).has("no such member");
    s.plugin("release set cm/a no-such-kind/a").fails(1).has("no such kind");
    s.plugin("release set cm/a cm/twin").fails(1).has("NAMESPACE/KIND/NAME");
    s.plugin("release set cm/theirs").ok().has("not a member");
    assert!(["a", "twin", "theirs"].iter().all(|name| set_of(&s, &format!("configmap/{name}")).is_some()));

    s.plugin(&format!("release set {}/cm/twin", other.ns)).ok();
    assert!(set_of(&other, "configmap/twin").is_none() && set_of(&s, "configmap/twin").is_some());
    assert_eq!(s.hints("secret/set"), ("ConfigMap".to_owned(), String::new()));
}

#[test]
fn a_member_that_moves_to_another_set_meanwhile_keeps_its_new_label() {
    let s = Sandbox::new("release-race");
    s.apply(configmap("a")).ok();
    let meanwhile = Action::before(|s| s.plugin("apply thief --adopt=all -f -").stdin(configmap("a")).ok());
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), meanwhile);

    s.plugin("release set cm/a").via(&proxy).ok().has("configmap/a skipped");
    assert_eq!(set_of(&s, "configmap/a"), Some(id_of(&s, "secret/thief")));
}

#[test]
fn nothing_is_written_without_consent_in_a_dry_run_or_to_another_tools_set() {
    let s = Sandbox::new("release-nothing");
    s.apply(shop()).ok();
    let proxy = Proxy::recording(&s);
    s.plugin("disband set").via(&proxy).fails(2).has("--yes");
    for command in ["release set cm/a", "disband set"] {
        for flag in ["--dry-run", "--dry-run=server"] {
            s.plugin(command).arg(flag).via(&proxy).ok().has("configmap/a kept").has("dry run");
        }
    }
    annotate(&s, "secret/set", TOOLING, "rival/v1");
    for command in ["release set cm/a", "disband set --yes"] {
        s.plugin(command).via(&proxy).fails(1).has("rival/v1");
    }
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
}

#[test]
fn disband_removes_the_labels_and_the_parent_and_nothing_else() {
    let s = Sandbox::new("disband");
    s.apply(labelled_shop()).ok();
    let members = ["configmap/a", "deployment/web", "service/web"];
    let before = members.map(|object| content(&s, object));
    // The garbage collector must not take this one after the parent.
    s.patch("configmap/a", json!({"metadata": {"ownerReferences": owned_by(&s.object("secret/set"))}}), "rig");

    s.plugin("disband set --yes").ok().has("3 kept");
    eventually("the parent is gone", || !s.exists("secret/set"));
    assert_eq!(members.map(|object| set_of(&s, object)), [None, None, None]);
    assert_eq!(members.map(|object| content(&s, object)), before);
}

#[test]
fn a_disband_that_fails_half_way_keeps_the_parent_and_can_be_run_again() {
    let s = Sandbox::new("disband-again");
    s.create(secret("set"), "rig");
    s.plugin("apply secrets/set -f -").stdin(shop()).ok();
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/services/web"), Action::status(403, "not today"));
    s.plugin("disband set --yes").via(&proxy).fails(1).has("service/web failed");
    assert_eq!(set_of(&s, "service/web"), Some(id_of(&s, "secret/set")));

    s.plugin("disband set --yes").ok();
    assert_eq!(set_of(&s, "service/web"), None);
    let parent = s.object("secret/set");
    assert_eq!(parent["data"], secret("set").0["data"]);
    assert!(parent["metadata"]["labels"].is_null() && parent["metadata"]["annotations"].is_null(), "{parent}");
}

#[test]
fn a_repeated_ending_spares_what_the_parent_owns_and_the_first_attempt_released() {
    for command in ["disband set --yes", "delete set --yes"] {
        let s = Sandbox::new("ending-retry");
        s.apply([configmap("a").annotate("kubectl-applyset/keep", "true"), service("web")]).ok();
        let owners = owned_by(&s.object("secret/set"));
        s.patch("configmap/a", json!({"metadata": {"ownerReferences": owners}}), "operator");
        let user = s.user_with(json!([
            {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]},
            {"apiGroups": [""], "resources": ["services"], "verbs": ["list"]},
        ]));
        s.plugin(command).user(&user).fails(1).has("configmap/a kept");

        s.plugin(command).ok();
        eventually("the parent is gone", || !s.exists("secret/set"));
        assert!(s.object("configmap/a")["metadata"]["ownerReferences"].is_null(), "{command}");
    }
}

#[test]
fn what_was_released_long_ago_does_not_go_with_the_parent() {
    let s = Sandbox::new("release-owned");
    s.apply([configmap("a"), service("web")]).ok();
    s.patch("configmap/a", json!({"metadata": {"ownerReferences": owned_by(&s.object("secret/set"))}}), "operator");
    s.plugin("release set configmap/a").ok();
    assert_eq!(s.hints("secret/set").0, "Service");
    s.plugin("delete set --yes").ok();
    assert!(s.object("configmap/a")["metadata"]["ownerReferences"].is_null());
}

#[test]
fn an_empty_parent_that_another_tool_claims_is_not_deleted() {
    for command in ["disband set --yes", "delete set --yes"] {
        let s = Sandbox::new("ending-claimed");
        s.create(Doc::new("v1", "Secret", "set").annotate("meta.helm.sh/release-name", "shop"), "helm");
        s.apply(configmap("a")).ok();
        s.plugin(command).ok().has("only lost its ApplySet metadata");
        assert!(s.object("secret/set")["metadata"]["labels"][ID].is_null(), "{command}");
    }
}

#[test]
fn a_repeated_release_from_a_cluster_scoped_parent_looks_in_the_given_namespace() {
    let s = Sandbox::new("release-wide");
    let (group, name) = (s.group(), s.unique("wide"));
    let definition = crd(&group, "Stack").set("/spec/scope", "Cluster").label(IS_PARENT_TYPE, "true");
    s.plugin("apply base -f -").stdin([definition, custom(&group, "Stack", &name)]).ok();
    let set = format!("stacks.{group}/{name}");
    s.plugin(&format!("apply {set} -f -")).stdin(configmap("a")).ok();
    s.plugin(&format!("release {set} cm/a")).ok().has("1 kept");
    s.plugin(&format!("release {set} cm/a")).ok().has("not a member");
}
