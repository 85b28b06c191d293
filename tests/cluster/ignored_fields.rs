//! Fields that are set at creation and then left to the cluster, because the user names them.

mod autoscalers;
mod ca_bundles;

use crate::{backends::validating_webhook, convergence::*, rig::*};

const IGNORE: &str = "kubectl-applyset/ignore-fields";
const WEB: &str = "deployment/web";
const REPLICAS: &str = "/spec/replicas";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

fn web(replicas: u32, image: &str) -> Doc {
    deployment("web").set(REPLICAS, replicas).set(IMAGE, image)
}

#[track_caller]
fn check_web(s: &Sandbox, replicas: u32, image: &str) {
    assert_eq!((field(s, WEB, REPLICAS), field(s, WEB, IMAGE)), (json!(replicas), json!(image)));
}

/// A configuration of the webhooks `a` and `b`, and its reference.
fn webhooks(s: &Sandbox) -> (Doc, String) {
    let doc = validating_webhook(s);
    let hook = |name| Doc(doc.0["webhooks"][0].clone()).set("/name", name).set("/failurePolicy", "Ignore").0;
    let hooks = json!([hook("a.example.com"), hook("b.example.com")]);
    (doc.set("/webhooks", hooks), format!("validatingwebhookconfiguration/{}", s.unique("hook")))
}

/// Changes one field as a controller does, also inside a list.
fn write_as(s: &Sandbox, manager: &str, reference: &str, pointer: &str, value: impl Into<Value>) {
    let patch = json!([{"op": "add", "path": pointer, "value": value.into()}]);
    s.kubectl(&format!("patch {reference} --field-manager={manager} --type=json -p")).arg(patch.to_string()).ok();
}

#[test]
fn an_ignored_field_is_set_at_creation_and_then_left_to_its_controller() {
    let s = Sandbox::new("ignored");
    let ceding = |doc: Doc| doc.annotate(IGNORE, "$.spec.replicas");
    settle(&s, ceding(web(3, "one")), "");
    check_web(&s, 3, "one");
    write_as(&s, "operator", WEB, REPLICAS, 5);
    settle(&s, ceding(web(3, "one")), "").reports(WEB, "unchanged");
    settle(&s, ceding(web(3, "two")), "");
    check_web(&s, 5, "two");
    settle(&s, ceding(web(4, "three")), "--force-conflicts");
    check_web(&s, 5, "three");
    // The controller must still be able to apply its field without force.
    let theirs = Doc::new("apps/v1", "Deployment", "web").set(REPLICAS, 6);
    s.server_apply(theirs.clone(), "operator");
    settle(&s, ceding(web(4, "four")), "");
    s.kubectl("apply --server-side --field-manager=operator -f -").stdin(theirs.set(REPLICAS, 7)).ok();
}

#[test]
fn an_ignored_field_that_nobody_else_wrote_survives_a_change_and_a_removal_in_the_manifest() {
    let s = Sandbox::new("ignored");
    let ceding = |doc: Doc| doc.annotate(IGNORE, "$.spec.replicas");
    s.apply(ceding(web(3, "one"))).ok();
    settle(&s, ceding(web(4, "one")), "").reports(WEB, "unchanged");
    settle(&s, ceding(web(4, "two")), "");
    check_web(&s, 3, "two");
    settle(&s, ceding(without(web(4, "three"), REPLICAS)), "");
    check_web(&s, 3, "three");

    settle(&s, web(4, "three"), "");
    check_web(&s, 4, "three");
}

#[test]
fn paths_come_one_a_line_or_between_commas() {
    for paths in [
        "$.data.a\n.data['b.txt']\n",
        "$.data.a, $.data['b.txt']",
        ".data['a','b.txt']",
        ".data.a,.data['b.txt'],.absent",
    ] {
        let s = Sandbox::new("ignored");
        let version = |text| configmap("c").set("/data", json!({"a": text, "b.txt": text, "c": text}));
        s.apply(version("one").annotate(IGNORE, paths)).ok();
        settle(&s, version("two").annotate(IGNORE, paths), "");
        assert_eq!(field(&s, "configmap/c", "/data"), json!({"a": "one", "b.txt": "one", "c": "two"}), "{paths}");
    }
}

#[test]
fn a_wildcard_ignores_a_field_of_every_item_wherever_the_item_moves() {
    let s = Sandbox::new("ignored");
    let (hooks, reference) = webhooks(&s);
    let mut hooks = hooks.annotate(IGNORE, ".webhooks[*].failurePolicy");
    s.apply(&hooks).ok();
    write_as(&s, "operator", &reference, "/webhooks/0/failurePolicy", "Fail");
    settle(&s, &hooks, "").reports(&reference, "unchanged");

    hooks.0["webhooks"].as_array_mut().unwrap().reverse();
    settle(&s, hooks.set("/webhooks/0/timeoutSeconds", 3), "");
    for hook in field(&s, &reference, "/webhooks").as_array().unwrap() {
        let expected = if hook["name"] == "a.example.com" { json!(["Fail", 10]) } else { json!(["Ignore", 3]) };
        assert_eq!(json!([hook["failurePolicy"], hook["timeoutSeconds"]]), expected, "{hook}");
    }
}

#[test]
fn a_filter_ignores_only_the_items_that_it_matches() {
    let s = Sandbox::new("ignored");
    let (hooks, reference) = webhooks(&s);
    let hooks = hooks.annotate(IGNORE, "$.webhooks[?(@.name == 'b.example.com')].failurePolicy");
    s.apply(&hooks).ok();
    write_as(&s, "operator", &reference, "/webhooks/1/failurePolicy", "Fail");
    settle(&s, &hooks, "");
    assert_eq!(field(&s, &reference, "/webhooks/1/failurePolicy"), "Fail");
    write_as(&s, "operator", &reference, "/webhooks/0/failurePolicy", "Fail");
    s.apply(&hooks).fails(1).has("a.example.com");
}

#[test]
fn a_secrets_ignored_key_keeps_its_first_value() {
    let s = Sandbox::new("ignored");
    let login = |text| {
        let texts = json!({"password": text, "user": text});
        Doc::new("v1", "Secret", "login").set("/stringData", texts).annotate(IGNORE, "$.data.password")
    };
    s.apply(login("one")).ok();
    settle(&s, login("two"), "");
    assert_eq!(field(&s, "secret/login", "/data"), json!({"password": "b25l", "user": "dHdv"}));
}

#[test]
fn revert_leaves_a_hand_edit_of_an_ignored_field() {
    let s = Sandbox::new("ignored");
    let ceding = web(3, "one").annotate(IGNORE, "$.spec.replicas");
    s.apply(&ceding).ok();
    s.kubectl("scale deployment/web --replicas=5").ok();
    for flags in ["", "--hand-edits=revert"] {
        settle(&s, &ceding, flags);
        check_web(&s, 5, "one");
    }
}

#[test]
fn the_flag_ignores_a_field_of_one_object_or_of_every_object_of_a_kind() {
    let s = Sandbox::new("ignored");
    let input = |text: &str| {
        [
            configmap("a").set("/data/key", text),
            configmap("b").set("/data/key", text),
            secret("a").set("/data/key", text),
        ]
    };
    let values = || ["configmap/a", "configmap/b", "secret/a"].map(|reference| field(&s, reference, "/data/key"));
    settle(&s, input("AAAA"), "--ignore-field configmap/a:$.data.key");
    assert_eq!(values(), ["AAAA", "AAAA", "AAAA"]);
    settle(&s, input("BBBB"), "--ignore-field configmap/a:$.data.key");
    assert_eq!(values(), ["AAAA", "BBBB", "BBBB"]);
    settle(&s, input("CCCC"), "--ignore-field ConfigMap/*:.data.key");
    assert_eq!(values(), ["AAAA", "BBBB", "CCCC"]);
    settle(&s, input("DDDD"), "--ignore-field cm/b:.data.key --ignore-field secret/a:.data.key");
    assert_eq!(values(), ["DDDD", "BBBB", "CCCC"]);
}

#[test]
fn a_bad_path_is_an_input_error_and_nothing_is_written() {
    let s = Sandbox::new("ignored");
    let proxy = Proxy::recording(&s);
    let input = [configmap("a"), web(3, "one").annotate(IGNORE, "$.spec[replicas")];
    s.apply(&input).args("-o json").via(&proxy).fails(1).has(r#""kind":"input""#).has("spec[replicas");
    s.plugin("diff set -f -").stdin(&input).fails(2).has("spec[replicas");
    for (value, named) in [("deployment/web:$.spec[replicas", "spec[replicas"), ("deployment/web", "deployment/web")] {
        let output = s.apply(web(3, "one")).arg("--ignore-field").arg(value).via(&proxy).run().has(named);
        assert_ne!(output.code, 0, "{output}");
    }
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

/// The annotation's value in the line that a failed run offers, read as YAML.
#[track_caller]
fn offered_paths(output: &Output) -> String {
    let Some(start) = output.stderr.find(&format!("{IGNORE}: ")) else { panic!("no line to paste in\n{output}") };
    let line = output.stderr[start..].split(['\n', '`']).next().unwrap();
    let pasted: Value = serde_yaml::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    pasted[IGNORE].as_str().unwrap().to_owned()
}

#[test]
fn a_controllers_conflict_offers_the_line_that_settles_it() {
    let s = Sandbox::new("ignored");
    let (hooks, hooks_reference) = webhooks(&s);
    let dotted = configmap("c").set("/data/app.conf", "ours").annotate("example.com/mode", "ours");
    let cases = [
        (hooks, &*hooks_reference, vec![("/webhooks/1/failurePolicy", json!("Fail"))]),
        (web(3, "one"), WEB, vec![(REPLICAS, json!(5)), (IMAGE, json!("theirs"))]),
        (
            service("web").set("/spec/ports/0/targetPort", 81),
            "service/web",
            vec![("/spec/ports/0/targetPort", json!(82))],
        ),
        (
            dotted,
            "configmap/c",
            vec![("/data/app.conf", json!("x")), ("/metadata/annotations/example.com~1mode", json!("x"))],
        ),
    ];
    for (doc, reference, writes) in cases {
        s.apply(&doc).ok();
        for (pointer, value) in &writes {
            write_as(&s, "operator", reference, pointer, value.clone());
        }
        let output = s.apply(&doc).fails(1).has("operator");
        settle(&s, doc.annotate(IGNORE, &offered_paths(&output)), "");
        for (pointer, value) in writes {
            assert_eq!(field(&s, reference, pointer), value, "{reference}");
        }
    }
}
