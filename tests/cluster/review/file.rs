//! The file of a plan: its secrets, its damage, and the cluster that it is for.

use super::{KEY, apply, plan, planned};
use crate::rig::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/plan-1");

fn text(s: &Sandbox) -> String {
    std::fs::read_to_string(s.dir().join("set.plan")).unwrap()
}

#[test]
fn secret_values_are_in_the_file_only_encrypted() {
    let s = Sandbox::new("plan-secret");
    let copy = "[{sourceRef: {kind: Secret, name: login}, sourcePath: $.data.password, targetPath: $.data.key}]";
    let derived = configmap("derived").annotate("config.kubernetes.io/apply-time-mutation", copy);
    s.kubectl("apply -f -").stdin([secret("login"), secret("old"), secret("same")]).ok();
    s.apply([secret("login"), secret("old"), secret("same"), derived.clone()]).ok();
    let input = [secret("login").set("/stringData/password", "swordfish"), secret("same"), derived];
    plan(&s, &input).fails(1).has(KEY).has("secret/login");
    assert!(!s.dir().join("set.plan").exists());

    plan(&s, &input).env(KEY, "right").ok();
    let first = text(&s);
    for value in ["hunter2", "aHVudGVyMg", "swordfish", "c3dvcmRmaXNo"] {
        assert!(!first.contains(value), "{value} is in {first}");
    }
    // Whatever a value gave alone would be the same in the plan for another one.
    let other = [&[secret("login").set("/stringData/password", "tuna")], &input[1..]].concat();
    s.plugin("plan set -f - --out other.plan").stdin(other).env(KEY, "right").ok();
    let public = |text: &str| serde_json::from_str::<Value>(text).unwrap()["operations"].clone();
    assert_eq!(public(&first), public(&std::fs::read_to_string(s.dir().join("other.plan")).unwrap()));

    apply(&s).fails(1).has("set.plan").has(KEY);
    apply(&s).env(KEY, "wrong").fails(1).has("does not open");
    apply(&s).env(KEY, "right\n").ok().lacks("swordfish");
    assert_eq!(s.object("configmap/derived")["data"]["key"], "c3dvcmRmaXNo");
    assert_eq!(s.names("secret"), ["login", "same", "set"]);
}

#[test]
fn a_plan_that_writes_no_secret_needs_no_key() {
    let s = Sandbox::new("plan-keyless");
    s.apply([secret("same"), secret("old")]).ok();
    plan(&s, [secret("same"), configmap("new")]).ok();
    assert!(!text(&s).contains("aHVudGVyMg"));
    s.patch("secret/old", json!({"stringData": {"password": "rotated"}}), "kubectl-edit");
    apply(&s).fails(1).has("secret/old").lacks("rotated");
    plan(&s, [secret("same"), configmap("new")]).arg("--allow=data:secret/old").ok();
    apply(&s).ok().has("secret/same unchanged").has("secret/old pruned");
    assert_eq!(s.object("secret/same")["data"], secret("same").0["data"]);
}

#[test]
fn a_file_that_is_not_the_plan_is_refused_and_one_saved_otherwise_is_not() {
    let s = planned("plan-damage");
    let (good, proxy) = (text(&s), Proxy::recording(&s));
    for (content, words) in [
        (String::new(), "cut short"),
        (good[..good.len() / 2].into(), "cut short"),
        (good.replace(r#""key": "2""#, r#""key": "3""#), "checksum"),
        (good.replace(r#""version": 2"#, r#""version": 3"#), "upgrade kubectl-applyset"),
        (configmap("a").0.to_string(), "not of this program's format"),
        ("[1]".into(), "not of this program's format"),
        ("kind: ConfigMap".into(), "not JSON"),
    ] {
        s.file("set.plan", content);
        apply(&s).arg("-ojson").via(&proxy).fails(1).has("set.plan").has(words).has(r#""kind":"input""#);
    }
    s.plugin("apply set --plan absent").fails(1).has("absent: cannot read");
    s.file("set.plan", &good);
    s.plugin("apply other --plan set.plan").via(&proxy).fails(1).has("is for the set secret/set");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    let compact = serde_json::from_str::<Value>(&good).unwrap().to_string();
    let utf_16 = Vec::from_iter(format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes));
    for content in [compact.into_bytes(), good.replace('\n', "\r\n").into(), utf_16] {
        s.file("set.plan", content);
        apply(&s).arg("--dry-run").ok().has("1 pruned");
    }
}

#[test]
fn a_plan_for_another_cluster_is_refused() {
    let s = planned("plan-cluster");
    s.plugin("plan fresh -f - --out fresh.plan").stdin(configmap("x")).ok();
    let elsewhere = Sandbox::on(ControlPlane::with_workloads(), "plan-elsewhere");
    elsewhere.create(namespace(&s.ns), "rig");
    for set in ["set", "fresh"] {
        let apply =
            elsewhere.plugin(&format!("apply {set} -n {} --plan", s.ns)).arg(s.dir().join(format!("{set}.plan")));
        apply.fails(1).has("another cluster");
    }
    assert!(elsewhere.names(&format!("{}/secret", s.ns)).is_empty());
}

/// It creates a set in a cluster that it knows only by its address, so that it fits any cluster given that address.
#[test]
fn a_plan_of_format_1_opens_and_is_applied() {
    let s = Sandbox::new("plan-format");
    let bytes = std::fs::read(format!("{FIXTURE}/shop.plan")).unwrap();
    let plan = kubectl_applyset::SavedPlan::from_json(&bytes, Some("the key of format 1")).unwrap();
    let engine = kubectl_applyset::Engine::new(s.client()).server("https://cluster.example");
    let set = "shop".parse::<kubectl_applyset::SetRef>().unwrap().in_namespace("plan-format-1");
    s.create(namespace("plan-format-1"), "rig");
    tokio::runtime::Runtime::new().unwrap().block_on(engine.apply_plan(&set, &plan, &Default::default())).unwrap();
    assert_eq!(s.object("plan-format-1/secret/login")["data"]["password"], "aHVudGVyMg==");
    assert_eq!(s.names("plan-format-1/configmap"), ["migrate", "settings"]);

    // This one changes and prunes objects of a cluster that is gone.
    let bytes = std::fs::read(format!("{FIXTURE}/update.plan")).unwrap();
    let plan = kubectl_applyset::SavedPlan::from_json(&bytes, Some("the key of format 1")).unwrap();
    let refused = tokio::runtime::Runtime::new().unwrap().block_on(engine.apply_plan(&set, &plan, &Default::default()));
    assert!(refused.unwrap_err().message().contains("replaced since"));
}

#[test]
fn a_plan_prunes_the_last_members_of_their_kinds() {
    let s = Sandbox::new("plan-last");
    s.apply([configmap("a"), secret("b"), service("c")]).ok();
    plan(&s, Doc::new("v1", "ServiceAccount", "d")).env(KEY, "key").ok();
    apply(&s).env(KEY, "key").ok().has("3 pruned");
}

#[test]
fn a_plan_that_is_not_saved_says_so_in_its_comment_and_overwrites_nothing() {
    let s = Sandbox::new("plan-unsaved");
    assert!(plan(&s, secret("a")).arg("-omarkdown").fails(1).stdout.contains(KEY));
    s.file("a.yaml", configmap("a"));
    s.plugin("plan set -f a.yaml --out a.yaml").fails(1).has("not a plan");
    s.plugin("plan set -f a.yaml --out -").fails(2);
    s.plugin("apply set -f a.yaml").ok().has("configmap/a created");
}
