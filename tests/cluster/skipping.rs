//! Leaving objects alone without pruning them or losing track of them.

use crate::{order::after, rig::*};

const SKIP: &str = "kubectl-applyset/skip";
const CREATE_ONLY: &str = "client.lifecycle.config.k8s.io/mutation";

pub fn changed(name: &str) -> Doc {
    configmap(name).set("/data/key", "changed")
}

pub fn value(s: &Sandbox, name: &str) -> Value {
    s.object(&format!("configmap/{name}"))["data"]["key"].clone()
}

#[test]
fn skip_neither_creates_nor_updates_nor_prunes_and_keeps_the_hints() {
    let (s, other) = (Sandbox::new("skip"), Sandbox::new("skip-other"));
    s.apply([configmap("a"), configmap("b"), secret("stale").ns(&other.ns), configmap("gone")]).ok();
    let input = [changed("a"), changed("b"), deployment("absent")];
    s.apply(&input).args("--skip cm/a --skip deploy/absent,secrets/stale").ok().has("configmap/a skipped");
    assert_eq!([value(&s, "a"), value(&s, "b")], ["value", "changed"]);
    assert!(other.exists("secret/stale") && !s.exists("deployment/absent") && !s.exists("configmap/gone"));
    assert_eq!(s.hints("secret/set"), ("ConfigMap,Deployment.apps,Secret".into(), other.ns.clone()));

    s.apply(&input).ok();
    assert!(!other.exists("secret/stale") && s.exists("deployment/absent"));
}

#[test]
fn skip_can_name_one_namespace_and_a_typo_is_not_silent() {
    let (s, other) = (Sandbox::new("skip-name"), Sandbox::new("skip-other"));
    s.apply([configmap("a"), configmap("a").ns(&other.ns), secret("s")]).ok();
    s.apply(secret("s")).args("--skip confgmap/a").fails(1).has("no such kind");
    s.apply(secret("s")).args("--prune-allowlist core/v1/ConfigMaps").ok().has("names ConfigMaps, which");
    s.apply(secret("s")).args("--skip a").fails(2).has("KIND/NAME");
    s.apply(secret("s")).args("--skip cm/typo").fails(1).has("cm/typo matches nothing");
    s.apply(secret("s"))
        .args(&format!("--skip {}/configmap/a --skip svc/typo", other.ns))
        .ok()
        .has("svc/typo matches no");
    assert!(other.exists("configmap/a") && !s.exists("configmap/a"));
}

#[test]
fn the_skip_key_works_in_a_manifest_and_on_a_live_object() {
    let s = Sandbox::new("skip-key");
    s.apply(["in-manifest", "live", "stale"].map(configmap)).ok();
    let mark = |name: &str, mark: Value| {
        s.patch(&format!("configmap/{name}"), json!({"metadata": {"annotations": {SKIP: mark}}}), "kubectl-annotate")
    };
    mark("live", json!("true"));
    mark("stale", json!("true"));
    let input = [changed("in-manifest").annotate(SKIP, "true"), changed("live"), secret("absent").label(SKIP, "true")];
    let proxy = Proxy::recording(&s);
    s.apply(&input).via(&proxy).ok().has("4 skipped");
    assert!(proxy.writes().iter().all(|write| write.path.ends_with("/secrets/set")), "{:#?}", proxy.writes());
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Secret");

    mark("live", Value::Null);
    mark("stale", Value::Null);
    s.apply([changed("in-manifest").annotate(SKIP, "false"), changed("live")]).ok();
    assert_eq!([value(&s, "in-manifest"), value(&s, "live")], ["changed", "changed"]);
    assert!(!s.exists("configmap/stale"));
}

#[test]
fn what_needs_a_skipped_object_goes_ahead_only_if_that_exists() {
    let s = Sandbox::new("skip-needs");
    let input = [deployment("db"), after(&s, "apps/Deployment/db", configmap("user"))];
    s.apply(&input).args("--skip deployment/db").ok().has("which is skipped and does not exist");
    assert!(!s.exists("configmap/user"));

    s.apply(deployment("db")).ok();
    s.apply(&input).args("--skip deployment/db --wait --timeout=1h").ok();
    s.apply(secret("s")).args("--skip configmap/user").fails(1).has("stays and depends on it");
    assert!(s.exists("configmap/user") && s.exists("deployment/db"));
}

#[test]
fn invalid_skip_leaves_each_invalid_object_and_carries_on_with_the_prune() {
    let s = Sandbox::new("invalid");
    let names = ["bad-key", "bad-kind", "bad-reference", "good", "number", "twice", "unknown-field"];
    s.apply([&names.map(configmap)[..], &[configmap("stale"), deployment("web")]].concat()).ok();
    let input = [
        changed("bad-key").set("/data/a b", "x"),
        changed("bad-kind").set("/kind", "ConfgMap"),
        changed("bad-reference").annotate("config.kubernetes.io/depends-on", "nonsense"),
        changed("good"),
        changed("number").set("/metadata/labels/n", 1),
        changed("twice"),
        configmap("twice"),
        changed("unknown-field").set("/dta", "x"),
        deployment("web").set("/spec/replicas", -1),
        service("Never_Created"),
    ];
    s.apply(&input).fails(1);
    assert!(s.exists("configmap/stale"));

    // The Deployment never becomes ready, and what a run leaves out it does not wait for.
    let output = s.apply(&input).args("--invalid=skip --wait --timeout=1s").ok().has("configmap/stale pruned");
    assert_eq!(output.stdout.matches("skipped (invalid: ").count(), 8, "{output}");
    assert_eq!(s.names("configmap"), names);
    for name in names {
        assert_eq!(value(&s, name), if name == "good" { "changed" } else { "value" }, "{name}");
    }

    s.apply(configmap("good")).arg("--allow=mass").ok();
    assert_eq!((s.names("configmap"), s.hints("secret/set").0), (vec!["good".into()], "ConfigMap".into()));
}

#[test]
fn invalid_skip_prunes_nothing_that_the_invalid_object_means_or_needs() {
    let (s, other) = (Sandbox::new("invalid-typo"), Sandbox::new("invalid-other"));
    let needs = format!("/namespaces/{}/ConfigMap/needed", s.ns);
    let dependent = configmap("dependent").annotate("config.kubernetes.io/depends-on", &needs);
    let far = |name| configmap(name).ns(&other.ns);
    s.apply([far("a"), far("b"), configmap("c"), configmap("needed"), dependent, configmap("stale"), secret("a")]).ok();

    let typo = |name| configmap(name).set("/metadata/namepsace", other.ns.as_str());
    let input = [typo("a"), typo("b").set("/data/key", 1), configmap("C"), configmap("dependent").set("/daat", "x")];
    s.plugin("diff set -f - --invalid=skip").stdin(&input).fails(1).has("may be meant for it").has("2 pruned");
    s.apply(&input).args("--invalid=skip").fails(1).has("stays and depends on it").has("2 pruned");
    assert_eq!(other.names("configmap"), ["a", "b"]);
    assert_eq!(s.names("configmap"), ["c", "dependent", "needed"]);
}

#[test]
fn invalid_skip_spares_a_namesake_even_if_the_typo_hits_another_member() {
    let (s, other) = (Sandbox::new("invalid-twin"), Sandbox::new("invalid-other"));
    let far = |name| configmap(name).ns(&other.ns);
    s.apply([configmap("a"), far("a"), configmap("b"), far("b"), far("c"), far("d")]).ok();

    let typo = |name| configmap(name).set("/metadata/namespce", other.ns.as_str());
    let input = [configmap("a"), typo("a"), typo("b"), far("c "), far("D ").set("/kind", "ConfgMap")];
    s.apply(&input).args("--invalid=skip").ok().lacks("pruned");
    assert_eq!(other.names("configmap"), ["a", "b", "c", "d"]);
}

#[test]
fn invalid_skip_excuses_neither_unidentified_input_nor_other_failures() {
    let s = Sandbox::new("invalid-limits");
    s.apply([configmap("a"), configmap("stale")]).ok();
    for broken in ["---\napiVersion: v1\nkind: ConfigMap\n", "---\nkind: [\n"] {
        s.apply(format!("{}{broken}", changed("a"))).args("--invalid=skip").fails(1);
    }
    assert_eq!(value(&s, "a"), "value");

    s.server_apply(configmap("a").set("/data/key", "theirs"), "rival");
    s.apply(changed("a")).args("--invalid=skip").fails(1).has("conflict");
    assert!(s.exists("configmap/stale"));
}

#[test]
fn a_create_only_object_is_created_never_updated_and_pruned_like_any_other() {
    let s = Sandbox::new("create-only");
    let once = |doc: Doc| doc.annotate(CREATE_ONLY, "ignore");
    s.create(configmap("foreign"), "someone");
    s.apply([once(configmap("a")), once(changed("foreign"))]).ok().has("configmap/a created");
    s.patch("configmap/a", json!({"data": {"key": "edited"}}), "someone");
    s.apply(once(changed("a"))).args("--resend --force-conflicts").ok().has("create-only");
    s.plugin("diff set -f -").stdin(once(changed("a"))).ok();
    assert_eq!([value(&s, "a"), value(&s, "foreign")], ["edited", "value"]);

    s.delete("configmap/a");
    s.apply(once(changed("a"))).ok();
    assert_eq!(value(&s, "a"), "changed");
    s.apply(secret("s")).ok();
    assert_eq!(s.names("configmap"), ["foreign"]);
}

#[test]
fn a_narrowed_run_leaks_nothing() {
    for (flags, prunes_configmaps) in
        [("--prune=false", false), ("--prune-allowlist core/v1/ConfigMap", true), ("-l tier=web", true)]
    {
        let (s, other) = (Sandbox::new("narrow"), Sandbox::new("narrow-other"));
        let web = |doc: Doc| doc.label("tier", "web");
        s.apply([web(configmap("stale")), service("stale").ns(&other.ns)]).ok();
        s.apply(web(secret("s"))).args(flags).ok();
        assert_eq!(s.exists("configmap/stale"), !prunes_configmaps, "{flags}");
        assert!(other.exists("service/stale"), "{flags}");
        let kinds = if prunes_configmaps { "Secret,Service" } else { "ConfigMap,Secret,Service" };
        assert_eq!(s.hints("secret/set"), (kinds.into(), other.ns.clone()), "{flags}");

        s.apply(web(secret("s"))).ok();
        assert!(!s.exists("configmap/stale") && !other.exists("service/stale"), "{flags}");
    }
}

#[test]
fn a_selector_leaves_alone_the_manifests_that_it_does_not_match() {
    let s = Sandbox::new("selector");
    s.apply([configmap("a").label("tier", "web"), configmap("moved").label("tier", "web")]).ok();
    let input = [changed("a").label("tier", "web"), changed("moved").label("tier", "db"), configmap("new")];
    s.apply(&input).args("-l 'tier in (web)'").ok();
    assert_eq!(s.names("configmap"), ["a", "moved"]);
    assert_eq!([value(&s, "a"), value(&s, "moved")], ["changed", "value"]);
    s.apply(&input).args("-l tier=typo").fails(1).has("no object of the input matches");
}
