//! The parent: what is written on it, what can be one, and its hints in every form.

use crate::rig::*;

const ID: &str = "applyset.kubernetes.io/id";
const PART_OF: &str = "applyset.kubernetes.io/part-of";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const RESOURCES: &str = "applyset.kubernetes.io/contains-group-resources";

fn parent_crd(s: &Sandbox, kind: &str, scope: &str) -> Doc {
    crd(&s.group(), kind).label("applyset.kubernetes.io/is-parent-type", "true").set("/spec/scope", scope)
}

fn annotate_parent(s: &Sandbox, annotations: Value, manager: &str) {
    s.patch("secret/set", json!({"metadata": {"annotations": annotations}}), manager);
}

#[test]
fn the_record_is_the_one_that_kubectl_writes() {
    let (s, other) = (Sandbox::new("wire"), Sandbox::new("wire"));
    let input = [service("web"), deployment("web"), configmap("far").ns(&other.ns)];
    let record = || {
        let mut metadata = s.object("secret/set")["metadata"].take();
        let tooling = metadata["annotations"][TOOLING].take();
        metadata["annotations"]
            .as_object_mut()
            .unwrap()
            .retain(|key, _| ![crate::field_manager::RECORD, crate::history::INDEX].contains(&&**key));
        let member = s.object("deployment/web")["metadata"]["labels"].take();
        (tooling, [metadata["labels"].take(), metadata["annotations"].take(), member])
    };
    s.apply(&input).ok();
    let (tooling, ours) = record();
    assert_eq!(tooling, concat!("kubectl-applyset/v", env!("CARGO_PKG_VERSION")));
    assert_eq!(s.hints("secret/set"), ("ConfigMap,Deployment.apps,Service".into(), other.ns.clone()));

    s.plugin("delete set --yes").ok();
    // With -n, kubectl refuses a manifest of another namespace, and without it a Secret as the parent.
    s.kubectl_apply_set(&input[..2]).ok();
    let (_, theirs) = record();
    assert_eq!([&ours[0], &ours[2]], [&theirs[0], &theirs[2]]);
    s.plugin("delete set --yes").ok();
    s.apply(&input[..2]).ok();
    assert_eq!(record().1, theirs);
}

#[test]
fn an_existing_object_becomes_a_parent_and_keeps_its_own_data() {
    let s = Sandbox::new("become");
    let (group, top) = (s.group(), s.unique("top"));
    s.create([parent_crd(&s, "Stack", "Namespaced"), parent_crd(&s, "Fleet", "Cluster")], "owner");
    let parents = [
        ("secrets/s".to_owned(), "secret/s".to_owned(), secret("s")),
        ("cm/c".to_owned(), "configmap/c".to_owned(), configmap("c")),
        (format!("stacks.{group}/x"), format!("stack.{group}/x"), custom(&group, "Stack", "x")),
        (format!("fleets.{group}/{top}"), format!("fleet.{group}/{top}"), custom(&group, "Fleet", &top)),
    ];
    for (number, (set, reference, doc)) in parents.into_iter().enumerate() {
        let before = s.create(doc.label("team", "a"), "owner");
        let [stays, goes] = ["stays", "goes"].map(|name| format!("{name}-{number}"));
        let apply = |input: &[Doc]| s.plugin(&format!("apply {set} -f -")).stdin(input).ok();
        apply(&[configmap(&stays), service(&goes)]);
        apply(&[configmap(&stays)]).has(format!("service/{goes} pruned"));

        let after = s.object(&reference);
        assert_eq!([&after["data"], &after["spec"]], [&before["data"], &before["spec"]], "{set}");
        assert_eq!(after["metadata"]["labels"]["team"], "a");
        assert_eq!(
            s.object(&format!("configmap/{stays}"))["metadata"]["labels"][PART_OF],
            after["metadata"]["labels"][ID]
        );
        let namespaces = if number == 3 { s.ns.clone() } else { String::new() };
        assert_eq!(s.hints(&reference), ("ConfigMap".into(), namespaces));
        assert!(!s.exists(&format!("service/{goes}")));
    }

    // kubectl works out the id of a cluster-scoped parent for itself, and refuses any other.
    s.plugin(&format!("apply fleets.{group}/{top} --tooling=kubectl -f -")).stdin(configmap("stays-3")).ok();
    s.kubectl(&format!("apply --server-side --prune --applyset=fleets.{group}/{top} -f -"))
        .stdin(configmap("new"))
        .ok();
    assert!(!s.exists("configmap/stays-3"));
}

#[test]
fn a_parent_comes_in_one_run_with_its_namespace_and_crd() {
    let s = Sandbox::new("bootstrap");
    let (group, home) = (s.group(), s.unique("home"));
    let input = [configmap("a"), custom(&group, "Stack", "x"), parent_crd(&s, "Stack", "Namespaced"), namespace(&home)];
    let apply = || s.plugin(&format!("apply stacks.{group}/x -n {home} -f -")).stdin(&input);
    apply().ok().has("4 created");

    let parent = format!("{home}/stack.{group}/x");
    let labels = s.object(&parent)["metadata"]["labels"].take();
    assert!(labels[PART_OF].is_null(), "the parent is its own member");
    for member in [format!("namespace/{home}"), format!("crd/stacks.{group}"), format!("{home}/configmap/a")] {
        assert_eq!(s.object(&member)["metadata"]["labels"][PART_OF], labels[ID], "{member}");
    }
    assert_eq!(s.hints(&parent).0, "ConfigMap,CustomResourceDefinition.apiextensions.k8s.io,Namespace");
    let proxy = Proxy::recording(&s);
    apply().via(&proxy).ok().has("4 unchanged");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn a_secret_parent_in_the_input_gets_its_data_and_is_never_pruned() {
    let s = Sandbox::new("own-parent");
    s.plugin("apply secrets/set -f -").stdin([secret("set"), configmap("a")]).ok().has("secret/set created");
    s.apply([secret("set").set("/data/password", "bmV3"), service("b")]).ok().has("secret/set configured");
    s.apply(service("b")).ok().lacks("pruned");
    assert_eq!(s.object("secret/set")["data"], json!({"password": "bmV3"}));
    assert_eq!(s.hints("secret/set").0, "Service");
}

#[test]
fn what_may_not_be_our_parent_is_refused_before_any_write() {
    let s = Sandbox::new("refused");
    let group = s.group();
    s.apply(configmap("a")).ok();
    let id = s.object("secret/set")["metadata"]["labels"][ID].take();
    let copy = secret("copy").label(ID, id.as_str().unwrap()).annotate(TOOLING, "kubectl/v1.34.3");
    s.create([copy.annotate(KINDS, "ConfigMap"), crd(&group, "Plain"), custom(&group, "Plain", "p")], "owner");
    s.create([parent_crd(&s, "Stack", "Namespaced"), deployment("d")], "owner");
    annotate_parent(&s, json!({TOOLING: "kro/v0.4.0"}), "kro");

    let proxy = Proxy::recording(&s);
    for (set, says) in [
        ("set".to_owned(), "kro/v0.4.0"),
        ("copy".to_owned(), "fsck"),
        (format!("plains.{group}/p"), "is-parent-type"),
        (format!("stacks.{group}/absent"), "does not exist"),
        ("deployments.apps/d".to_owned(), "cannot be a set's parent"),
        ("nonesuch/x".to_owned(), "nonesuch"),
    ] {
        s.plugin(&format!("apply {set} -f -")).stdin(configmap("b")).via(&proxy).fails(1).has(says);
    }
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    s.plugin("apply My_Set -f -").stdin(configmap("b")).fails(1).has("cannot be the name of a set").lacks("manifest");
    let nowhere = s.unique("nowhere");
    s.apply(configmap("b").ns(&s.ns)).args(&format!("-n {nowhere}")).fails(1).has(&nowhere);
    assert_eq!(s.names("configmap"), ["a"]);
}

#[test]
fn hints_are_wide_before_the_first_apply_and_narrow_after_the_prune() {
    let (s, old, new) = (Sandbox::new("hints"), Sandbox::new("hints"), Sandbox::new("hints"));
    s.apply(configmap("a").ns(&old.ns)).ok();
    let (watcher, wide) = (s.clone(), ("ConfigMap,Service".to_owned(), format!("{},{}", old.ns, new.ns)));
    let proxy = Proxy::start(&s, move |seen| {
        if seen.is_write() && !seen.path.ends_with("/secrets/set") {
            assert_eq!(watcher.hints("secret/set"), wide, "at {seen:?}");
        }
        Action::Pass
    });
    s.apply(service("b").ns(&new.ns)).via(&proxy).ok().has("1 created, 1 pruned");
    assert_eq!(s.hints("secret/set"), ("Service".into(), new.ns.clone()));
}

#[test]
fn the_deprecated_hint_is_read_and_replaced_whoever_owns_it() {
    for (manager, kinds, resources) in [
        ("kubectl-applyset", Value::Null, "configmaps,deployments.apps,gones.nowhere.example.com,services"),
        ("somebody", Value::Null, "configmaps,deployments.apps,services"),
        ("somebody", json!("ConfigMap,Service"), "deployments.apps"),
    ] {
        let s = Sandbox::new("deprecated");
        s.apply([configmap("a"), service("b"), deployment("c")]).ok();
        annotate_parent(&s, json!({KINDS: kinds, RESOURCES: resources, TOOLING: "kubectl/v1.27.3"}), manager);

        s.apply(configmap("a")).ok().has("2 pruned").lacks("every kind");
        assert!(!s.exists("service/b") && !s.exists("deployment/c"));
        let annotations = s.object("secret/set")["metadata"]["annotations"].take();
        assert_eq!([&annotations[KINDS], &annotations[RESOURCES]], [&json!("ConfigMap"), &Value::Null]);

        // With nothing else to do, too.
        annotate_parent(&s, json!({KINDS: null, RESOURCES: "configmaps"}), manager);
        s.apply(configmap("a")).ok().has("1 unchanged");
        assert_eq!(s.object("secret/set")["metadata"]["annotations"], annotations);
        s.kubectl_apply_set(configmap("z")).ok();
        assert_eq!(s.names("configmap"), ["z"]);
    }
}

#[test]
fn a_parent_without_hints_has_every_kind_searched() {
    // A kind that another test has made unreadable would rightly keep the hints from being written.
    let plane = ControlPlane::fresh();
    let (s, other) = (Sandbox::on(&plane, "hintless"), Sandbox::on(&plane, "hintless"));
    let role = Doc::new("rbac.authorization.k8s.io/v1", "ClusterRole", "stale");
    s.apply([configmap("a"), service("b"), deployment("far").ns(&other.ns), role]).ok();
    annotate_parent(&s, json!({KINDS: null, "applyset.kubernetes.io/additional-namespaces": null}), "somebody");

    s.apply(configmap("a")).ok().has("every kind is searched").has("1 unchanged, 3 pruned");
    assert!(!s.exists("service/b") && !other.exists("deployment/far") && !s.exists("clusterrole/stale"));
    assert_eq!(s.hints("secret/set"), ("ConfigMap".into(), String::new()));
    s.apply(configmap("a")).ok().lacks("every kind");
}

#[test]
fn a_parent_of_the_input_that_cannot_be_read_is_not_created_plain() {
    let s = Sandbox::new("parent-unreadable");
    let input = [secret("set").set("/type", "example.com/mine"), configmap("a")];
    let mut reads = 0;
    let proxy = Proxy::failing(&s, 403, move |seen| {
        reads += usize::from(seen.is("GET", "/secrets/set"));
        reads == 2 && seen.is("GET", "/secrets/set")
    });
    let apply = || s.plugin("apply secrets/set -f -").stdin(&input);
    apply().via(&proxy).fails(1);
    assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
    apply().ok();
}

#[test]
fn a_404_on_the_path_of_a_custom_parent_is_not_a_missing_set() {
    let s = Sandbox::new("parent-404");
    let (group, is_parent_type) = (s.group(), "applyset.kubernetes.io/is-parent-type");
    let input = [crd(&group, "Stack").label(is_parent_type, "true"), custom(&group, "Stack", "x"), configmap("a")];
    s.plugin(&format!("apply stacks.{group}/x -f -")).stdin(input).ok();
    let proxy = Proxy::failing(&s, 404, |seen| seen.is("GET", "/stacks/x"));
    s.plugin(&format!("delete stacks.{group}/x --yes --ignore-not-found")).via(&proxy).fails(1);
}
