//! Identity, defects, lists, and objects that do not come from text.

use std::collections::HashMap;

use serde_json::json;

use super::{Input, assert_refused, json_object, located, messages, object, read, values};

#[track_caller]
fn assert_defect(text: impl AsRef<[u8]>, part: &str) {
    let input = read(text);
    let messages = messages(&input);
    assert_eq!((input.problems.len(), input.manifests.len(), messages.len()), (0, 1, 1), "{messages:?}");
    assert!(messages[0].contains(part), "{messages:?}");
}

fn core(kind: &str, fields: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: a}}\n{fields}\n")
}

#[test]
fn object_without_a_clear_identity_is_refused() {
    assert_refused("replicas: 3", 1, "apiVersion and kind are missing");
    assert_refused("kind: A", 1, "apiVersion is missing");
    assert_refused("apiVersion: v1", 1, "kind is missing");
    for api_version in ["a/b/v1", "apps/", "/v1", "apps v1"] {
        assert_refused(object("a").replace("example.com/v1", api_version), 1, "apiVersion is malformed");
    }
    assert_refused(object("a").replace("Sample", "Deployment.apps"), 1, "kind is malformed");
    assert_refused(object("''"), 1, "metadata.name is missing");
    assert_refused(object("123"), 1, "metadata.name is a number, not a string");
    assert_refused(object("a").replace("name", "generateName"), 1, "generateName");
    assert_refused(object("a").replace("name: ", "name:"), 1, "metadata is text, not a map");
    assert_refused(object("a") + "  namespace: no", 1, "metadata.namespace is a boolean");
}

#[test]
fn identifiable_object_keeps_its_defects() {
    for name in ["a/b", "..", "'%'"] {
        assert_defect(object(name), "cannot name an object");
    }
    for namespace in ["Prod", "a.b", "-a", &"a".repeat(64)] {
        assert_defect(format!("{}  namespace: {namespace}", object("a")), "cannot name a namespace");
    }
    assert_defect(object("a") + "  labels: {v: 1.10}", r#"metadata.labels["v"] is a number, not a string"#);
    assert_defect(object("a") + "  labels: [a]", "metadata.labels is a list, not a map");
    assert_defect(object("a") + "  annotations: {v: yes}", r#"metadata.annotations["v"] is a boolean"#);
    assert_defect(core("Secret", "stringData: {pin: 1234}"), r#"stringData["pin"] is a number"#);
    assert_defect(core("Secret", "data: {key: plain text}"), r#"data["key"] is not base64"#);
    assert_defect(core("ConfigMap", "data: {port: 80}"), r#"data["port"] is a number"#);
}

#[test]
fn what_the_server_takes_is_no_defect() {
    let texts = [
        object("system:a b") + "  namespace: ''\ndata: {port: 80}",
        core("Secret", "data:\n  wrapped: |\n    aGVs\n    bG8=\n  spare-bits: YR==\n  unset:"),
    ];
    assert_eq!(messages(&read(texts.join("\n---\n"))), [""; 0]);
}

#[test]
fn object_that_kubectl_would_take_for_an_empty_list_is_refused() {
    assert_refused(object("a") + "items:", 1, "top-level items");
    assert_refused(object("a").replace("Sample", "AllowList") + "items: []", 1, "top-level items");
}

#[test]
fn bad_list_item_hides_no_other() {
    let input = read(format!("kind: List\nitems:\n- null\n- {}\n- kind: A\n", json_object("a")));
    assert_eq!(located(&input), ["a@4"]);
    assert_eq!(input.problems().map(|problem| problem.origin.line).collect::<Vec<_>>(), [Some(3), Some(5)]);
    assert_refused("kind: List\nitems: {a: b}", 1, "items is a map");
}

#[test]
fn local_config_is_dropped_unless_it_says_false() {
    let marked = |flag| format!("  annotations: {{config.kubernetes.io/local-config: {flag}}}\n");
    for flag in ["'true'", "true", "''"] {
        let input = read(format!("kind: Settings\nmetadata:\n{}", marked(flag)));
        assert_eq!((input.objects().count(), input.problems().count()), (0, 0));
    }
    assert_eq!(located(&read(object("a") + &marked("'false'"))), ["a@1"]);
    assert_defect(object("a") + &marked("false"), "put the value in quotes");
    assert_refused(format!("{}{}{}", object("a"), object("b"), marked("'true'")), 6, "would be lost");
}

#[test]
fn kustomization_points_to_k_but_flux_kind_is_an_object() {
    assert_refused("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", 1, "with -k");
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}";
    let mut input = Input::new();
    input.add_reader("a/kustomization.yaml", flux.as_bytes());
    input.add_reader("b/kustomization.yaml", "resources: [a.yaml]".as_bytes());
    assert_eq!(located(&input), ["a@1"]);
    assert_eq!(
        messages(&input),
        ["b/kustomization.yaml:1: this is a kustomization, not a manifest; pass its folder with -k instead of -f"]
    );
}

#[test]
fn added_objects_are_numbered_checked_and_expanded() {
    let mut input = Input::new();
    input
        .add_object(&json!({"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "a"}, "n": 1.0}]}))
        .add_object(&json!({"apiVersion": "v1", "kind": "Pod"}))
        .add_object(&None::<u8>)
        .add_object(&HashMap::from([((1, 2), 3)]));
    assert_eq!(values(&input), [json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "n": 1})]);
    let origins: Vec<_> = input.problems().map(|problem| problem.origin.to_string()).collect();
    assert_eq!(origins, ["object 2", "object 3", "object 4"]);
}

#[test]
fn source_that_could_not_be_fetched_is_a_problem() {
    let mut input = Input::new();
    input.add_problem("https://example.com/a.yaml", "404 Not Found", "check the URL");
    assert_eq!(messages(&input), ["https://example.com/a.yaml: 404 Not Found; check the URL"]);
}
