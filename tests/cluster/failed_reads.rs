//! A read that failed never clears an object for deletion.

use crate::{invariants::*, recreate::frozen, rig::*, skipping::changed};

/// Drops a custom resource and its operator while the kind's list gets `code`.
#[track_caller]
fn check_operator_stays(code: u16, command: fn(&Sandbox) -> Cmd) {
    let s = Sandbox::new("unread-kind");
    let group = s.group();
    let account = Doc::new("v1", "ServiceAccount", "operator");
    let operator = [crd(&group, "Widget"), deployment("operator"), account, configmap("settings")];
    s.apply([&operator[..], &[custom(&group, "Widget", "w"), secret("a")]].concat()).ok();
    let (widget, definition) = (format!("widget.{group}/w"), format!("crd/widgets.{group}"));
    let members = [&widget, &definition, "deployment/operator", "serviceaccount/operator", "configmap/settings"];

    let proxy = Proxy::failing(&s, code, move |seen| seen.is("GET", "/widgets") && seen.path.contains(&group));
    let output = command(&s).via(&proxy).fails(1).has("Widget");
    assert!(members.iter().all(|member| is_alive(&s, member)), "{output}");

    command(&s).ok();
    assert!(!members.iter().any(|member| is_alive(&s, member)));
}

#[test]
fn an_operator_stays_while_its_kind_may_not_be_listed() {
    check_operator_stays(403, |s| s.apply(secret("a")).arg("--allow=mass"));
}

#[test]
fn an_operator_stays_while_the_list_of_its_served_kind_is_not_found() {
    check_operator_stays(404, |s| s.apply(secret("a")).arg("--allow=mass"));
}

#[test]
fn delete_leaves_an_operator_while_its_kind_may_not_be_listed() {
    check_operator_stays(403, |s| s.plugin("delete set --yes"));
}

/// Runs `command` on a set whose `top` owns a foreign `middle`, which cannot be read and owns the member `leaf`.
#[track_caller]
fn check_top_stays(command: fn(&Sandbox) -> Cmd) {
    let outcomes = [500, 403, 404].map(|code| {
        let s = Sandbox::new("unread-owner");
        s.apply([frozen(configmap("top")), configmap("leaf")]).ok();
        let top = s.object("configmap/top");
        let middle = s.create(configmap("middle").set("/metadata/ownerReferences", owner_references(&top)), "operator");
        s.patch("configmap/leaf", json!({"metadata": {"ownerReferences": owner_references(&middle)}}), "operator");

        let proxy = Proxy::failing(&s, code, |seen| seen.is("GET", "/configmaps/middle"));
        let exit = command(&s).via(&proxy).run().code;
        (code, exit, s.get("configmap/top").as_ref() == Some(&top) && is_alive(&s, "configmap/leaf"))
    });
    assert_eq!(outcomes, [(500, 1, true), (403, 1, true), (404, 1, true)], "(answer, exit code, all is still there)");
}

#[test]
fn a_stale_member_is_not_pruned_while_an_owner_of_what_stays_cannot_be_read() {
    check_top_stays(|s| s.apply(configmap("leaf")));
}

#[test]
fn a_member_is_not_recreated_while_an_owner_of_what_stays_cannot_be_read() {
    check_top_stays(|s| s.apply([frozen(changed("top")), configmap("leaf")]).arg("--recreate"));
}

/// Drops a Namespace that holds `foreign`, while the lists of `plural` get 404.
#[track_caller]
fn check_namespace_stays(s: &Sandbox, foreign: Doc, plural: &'static str) {
    let shared = s.unique("shared");
    s.apply([namespace(&shared), secret("a")]).ok();
    s.create(foreign.ns(&shared), "someone");
    let proxy = Proxy::failing(s, 404, move |seen| seen.is("GET", plural));
    let output = s.apply(secret("a")).via(&proxy).run();
    assert!(is_alive(s, &format!("namespace/{shared}")), "{output}");
    output.exits(1).has(&shared);
    assert!(s.hints("secret/set").0.contains("Namespace"));
}

#[test]
fn a_namespace_is_refused_when_the_list_of_a_built_in_kind_is_not_found() {
    check_namespace_stays(&Sandbox::new("unread-ns"), configmap("theirs"), "/configmaps");
}

#[test]
fn a_namespace_is_refused_when_the_list_of_a_served_custom_kind_is_not_found() {
    let s = Sandbox::new("unread-ns");
    s.create(crd(&s.group(), "Heirloom"), "someone");
    check_namespace_stays(&s, custom(&s.group(), "Heirloom", "theirs"), "/heirlooms");
}

/// Drops a CRD that has a foreign instance, while the reads of a path with this end get 404.
#[track_caller]
fn check_crd_stays(s: &Sandbox, path_end: String) {
    let (group, definition) = (s.group(), format!("crd/widgets.{}", s.group()));
    s.apply([crd(&group, "Widget"), secret("a")]).ok();
    s.create(custom(&group, "Widget", "theirs"), "someone");
    let proxy = Proxy::failing(s, 404, move |seen| seen.is("GET", &path_end));
    let output = s.apply(secret("a")).via(&proxy).run();
    assert!(is_alive(s, &definition) && is_alive(s, &format!("widget.{group}/theirs")), "{output}");
    output.exits(1).has(format!("widgets.{group}"));
    assert!(s.hints("secret/set").0.contains("CustomResourceDefinition"));
}

#[test]
fn a_crd_is_refused_when_the_list_of_its_instances_is_not_found() {
    let s = Sandbox::new("unread-crd");
    check_crd_stays(&s, format!("/{}/v1/widgets", s.group()));
}

#[test]
fn a_crd_is_refused_when_its_own_path_is_not_found() {
    let s = Sandbox::new("unread-crd");
    check_crd_stays(&s, format!("/customresourcedefinitions/widgets.{}", s.group()));
}

#[test]
fn a_prune_that_a_failed_read_holds_back_fails_the_run() {
    let s = Sandbox::new("failed-read");
    s.apply([configmap("a"), configmap("old")]).ok();
    let proxy = Proxy::failing(&s, 403, |seen| seen.is("GET", "/secrets/x"));
    s.apply([configmap("a"), secret("x").annotate("kubectl-applyset/skip", "true")]).via(&proxy).fails(1);
    assert!(s.exists("configmap/old"));
}
