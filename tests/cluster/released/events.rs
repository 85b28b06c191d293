//! Provokes each released event, outcome, guard and kind of error.

use super::shapes::Printed;
use crate::{
    fsck::damage::{annotate, fully_visible, label},
    invariants::{LOCK, PART_OF, held, owner_references, set_id},
    rig::*,
};

#[test]
fn outcomes_are_printed_as_released() {
    let (s, mut printed) = (fully_visible("released-outcomes"), Printed::default());
    let frozen = |value: &str| configmap("frozen").set("/immutable", true).set("/data/key", value);
    let first = [configmap("same"), configmap("edited"), configmap("stale"), held(secret("held")), frozen("1")];
    printed.run("client", s.apply(&first).arg("--dry-run=client"), 0);
    let new = s.unique("new");
    printed.run("server", s.apply([namespace(&new), configmap("a").ns(&new)]).arg("--dry-run=server"), 0);
    printed.run("create", s.apply(&first), 0);

    s.create(configmap("found"), "someone");
    s.delete("secret/held");
    let edited = configmap("edited").set("/data/key", "other");
    let second = [configmap("same"), edited, configmap("found"), configmap("left"), frozen("2")];
    printed.run("change", s.apply(second).args("--recreate --skip configmap/left"), 0);
    printed.run("fail", s.apply(frozen("3")), 1);
    printed.check("outcomes");
}

#[test]
fn each_verb_prints_its_events_as_released() {
    let (s, mut printed) = (fully_visible("released-verbs"), Printed::default());
    s.kubectl("apply -f -").stdin(["a", "b"].map(|name| configmap(name).label("app", "old"))).ok();
    printed.run("migrate", s.plugin("migrate set -l app=old"), 0);
    printed.run("release", s.plugin("release set configmap/a"), 0);
    printed.run("disband", s.plugin("disband set --yes"), 0);
    s.apply(configmap("c")).ok();
    printed.run("delete", s.plugin("delete set --yes"), 0);
    printed.check("verbs");
}

#[test]
fn guards_that_spare_a_member_keep_their_names() {
    let (s, mut printed) = (Sandbox::new("released-spared"), Printed::default());
    s.apply(["a", "skipped", "kept", "claimed"].map(configmap)).ok();
    printed.run("no-prune", s.apply(configmap("a")).arg("--prune=false"), 0);

    annotate(&s, "configmap/skipped", "kubectl-applyset/skip", "true");
    annotate(&s, "configmap/kept", "kubectl-applyset/keep", "true");
    let marks = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": s.ns},
    });
    s.patch("configmap/claimed", json!({"metadata": marks}), "helm");
    printed.run("marked", s.apply(configmap("a")), 0);

    s.apply([configmap("a"), configmap("taken")]).ok();
    let take = Action::before(|s| label(s, "configmap/taken", PART_OF, Value::Null));
    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/configmaps/taken"), take);
    printed.run("race", s.apply(configmap("a")).via(&proxy), 0);

    s.apply([configmap("a"), secret("b")]).ok();
    s.patch("secret/set", json!({"metadata": {"labels": {PART_OF: set_id(&s)}}}), "kubectl-label");
    printed.run("own-member", s.apply([configmap("a"), secret("b")]), 0);
    printed.check("guards-that-spare");
}

#[test]
fn guards_that_refuse_keep_their_names() {
    let (s, mut printed) = (Sandbox::on(&ControlPlane::fresh(), "released-refused"), Printed::default());
    let apply = |set: &str, input: &[Doc]| s.plugin(&format!("apply {set} -f -")).stdin(input);
    let alone = |set: &str| apply(set, &[]).arg("--allow-empty");

    apply("owned", &[configmap("owned")]).ok();
    let owner = s.create(configmap("owner"), "someone");
    s.patch("configmap/owned", json!({"metadata": {"ownerReferences": owner_references(&owner)}}), "someone");
    printed.run("owned", alone("owned"), 1);
    printed.run("adopt", apply("adopt", &[configmap("owner")]).arg("--adopt=none"), 1);

    apply("outer", &[Doc::new("v1", "Secret", "inner")]).ok();
    apply("inner", &[configmap("inside")]).ok();
    printed.run("nested", alone("outer"), 1);

    let base = format!("/namespaces/{}/ConfigMap/base", s.ns);
    let top = configmap("top").annotate("config.kubernetes.io/depends-on", &base);
    apply("needs", &[configmap("base"), top]).ok();
    printed.run("dependency", alone("needs").args("--skip configmap/top"), 1);
    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/configmaps/top"), Action::status(403, "not you"));
    printed.run("order", alone("needs").via(&proxy), 1);

    apply("namespace", &[namespace("full")]).ok();
    s.create(configmap("foreign").ns("full"), "someone");
    printed.run("namespace", alone("namespace"), 1);

    apply("crd", &[crd("example.com", "Widget")]).ok();
    s.create(custom("example.com", "Widget", "foreign"), "someone");
    printed.run("crd", alone("crd"), 1);
    printed.check("guards-that-refuse");
}

#[test]
fn waits_and_errors_are_printed_as_released() {
    let (s, mut printed) = (Sandbox::new("released-errors"), Printed::default());
    printed.run("not-found", s.plugin("delete set --yes"), 1);
    printed.run("input", s.apply("kind: ["), 1);
    printed.run("cluster", s.apply(configmap("a")).via(&Proxy::start(&s, |_| Action::status(403, "not you"))), 1);
    let busy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), Action::status(503, "busy"));
    printed.run("retry", s.apply(configmap("a")).via(&busy), 0);
    printed.run("refused", s.apply(configmap("b")).arg("--max-prune=0"), 1);
    s.file("empty.yaml", "");
    printed.run("warning", s.apply(configmap("a")).args("-f empty.yaml"), 0);
    printed.run("timeout", s.apply(deployment("web")).args("--wait --timeout=3s"), 1);

    let waiting = || {
        let running = s.apply(deployment("web")).args("--wait -o json").spawn();
        running.wait_for_output(r#""waiting""#);
        running
    };
    let running = waiting();
    printed.run("locked", s.apply(configmap("b")).arg("--lock-timeout=2s"), 1);
    running.signal("INT");
    printed.add("cancelled", &running.wait().exits(1));

    let running = waiting();
    annotate(&s, "secret/set", LOCK, r#"{"holder":"rival","token":"0"}"#);
    printed.add("lock-lost", &running.wait().exits(1));
    printed.check("errors");
}
