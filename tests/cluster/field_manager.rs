//! Our own field manager: kubectl's apply is a person's, a stored set changes over, and kubectl gets the fields back.

use crate::{
    crashes::at_each_write,
    invariants::{PART_OF, is_labelled, set_id},
    rig::*,
};

pub const RECORD: &str = "kubectl-applyset/field-manager";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Stores a set as format 1 had it.
const AS_FORMAT_1: &str = "--field-manager=kubectl";

fn appliers(s: &Sandbox, reference: &str) -> Vec<Value> {
    let entries = s.object(reference)["metadata"]["managedFields"].take();
    let applies = entries.as_array().unwrap().iter().filter(|entry| entry["operation"] == "Apply");
    applies.map(|entry| entry["manager"].clone()).filter(|name| name != "kubectl-last-applied").collect()
}

fn record(s: &Sandbox) -> Value {
    s.object("secret/set")["metadata"]["annotations"][RECORD].take()
}

fn with(name: &str, value: &str) -> Doc {
    configmap(name).set("/data/key", value)
}

#[test]
fn a_copy_made_with_kubectl_apply_is_never_pruned() {
    let s = Sandbox::new("manager-copy");
    s.apply([configmap("a"), configmap("b")]).ok();
    assert_eq!((appliers(&s, "configmap/a"), record(&s)), (vec![json!("applyset")], json!("applyset")));
    for (name, how) in [("client", ""), ("server", "--server-side")] {
        s.kubectl(&format!("apply {how} -f -")).stdin(configmap(name).label(PART_OF, &set_id(&s))).ok();
    }
    s.apply(configmap("a")).ok().has("1 pruned").has("unproven");
    s.apply([configmap("a"), with("server", "new")]).ok().has("1 adopted");
    assert_eq!(appliers(&s, "configmap/server"), ["applyset"]);
    s.plugin("delete set --yes").ok();
    assert_eq!(s.names("configmap"), ["client"]);
}

#[test]
fn a_colleagues_apply_is_an_edit_by_hand_and_the_member_stays_one() {
    for how in ["", "--server-side --force-conflicts"] {
        let s = Sandbox::new("manager-colleague");
        let colleague = |value| s.kubectl(&format!("apply {how} -f -")).stdin(with("a", value)).ok();
        s.apply(with("a", "1")).ok();
        colleague("1");
        s.apply(with("a", "1")).ok().has("1 unchanged");
        s.apply(with("a", "2")).ok().has("1 configured");

        colleague("hotfix");
        assert!(is_labelled(&s, "configmap/a"), "{how}");
        s.apply(with("a", "2")).fails(1).has("edit by hand");
        s.apply(with("a", "2")).arg("--hand-edits=revert").ok();
        assert_eq!(s.object("configmap/a")["data"]["key"], "2");
        colleague("2");
        s.apply(configmap("b")).ok().has("configmap/a pruned");
    }
}

#[test]
fn the_last_applied_annotation_stays_current_and_never_has_the_label() {
    let s = Sandbox::new("manager-annotation");
    let recorded = || s.object("configmap/a")["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap().to_owned();
    s.kubectl("apply -f -").stdin(with("a", "first")).ok();
    s.apply(with("a", "first")).arg(AS_FORMAT_1).ok();
    assert!(recorded().contains(PART_OF));
    s.apply([with("a", "first"), configmap("b")]).ok().has("1 unchanged");
    assert!(!recorded().contains(PART_OF));
    s.apply(with("a", "second")).ok();
    assert!(recorded().contains("second") && !recorded().contains(PART_OF), "{}", recorded());
    s.apply(with("a", "second")).arg("--tooling=kubectl").ok().has("1 unchanged");
    s.apply(with("a", "second")).ok().has("1 unchanged");
}

#[test]
fn a_changeover_killed_at_any_write_loses_no_field_and_no_member() {
    let s = Sandbox::new("manager-kill");
    let old = [with("a", "1").set("/data/dropped", "x"), deployment("web"), configmap("stale")];
    let new = [with("a", "2"), deployment("web")];
    let deaths = at_each_write(&s, 0, |proxy, when| {
        s.apply(&old).arg(AS_FORMAT_1).ok();
        assert_eq!((appliers(&s, "deployment/web"), record(&s)), (vec![json!("kubectl")], Value::Null), "{when}");
        let before = s.object("deployment/web");
        let output = s.apply(&new).arg("--concurrency=1").via(proxy).run();
        proxy.settle();
        assert!(record(&s).is_null() || appliers(&s, "deployment/web") == ["applyset"], "{when}");

        s.apply([with("a", "3"), deployment("web")]).arg("--break-lock").ok().lacks("unproven");
        let after = s.object("deployment/web");
        assert_eq!(after["metadata"]["generation"], before["metadata"]["generation"], "{when}");
        assert_eq!([&after["spec"], &s.object("configmap/a")["data"]], [&before["spec"], &json!({"key": "3"})]);
        assert_eq!((s.names("configmap"), record(&s)), (vec!["a".to_owned()], json!("applyset")), "{when}");
        assert_eq!(["configmap/a", "deployment/web"].map(|it| appliers(&s, it)), [["applyset"], ["applyset"]]);
        output
    });
    // The lock, an apply, a delete, two members, the record and the unlock.
    assert!(deaths >= 2 * 7, "{deaths}");
}

#[test]
fn a_member_that_cannot_change_over_fails_no_run_and_holds_the_record_back() {
    let s = Sandbox::new("manager-denied");
    s.apply(["a", "b"].map(configmap)).arg(AS_FORMAT_1).ok();
    let proxy = Proxy::failing(&s, 403, |seen| seen.is("PATCH", "/configmaps/b"));
    s.apply([with("a", "2"), configmap("b")]).via(&proxy).ok().has("not every member");
    assert!(record(&s).is_null());
    s.apply(with("a", "2")).ok().has("configmap/b pruned");
    assert_eq!(record(&s), "applyset");
}

#[test]
fn kubectl_takes_a_set_back_without_conflicts_even_after_a_killed_attempt() {
    let s = Sandbox::new("manager-back");
    let input = [with("a", "1").set("/data/dropped", "x"), configmap("b")];
    s.apply(&input).ok();
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/configmaps/a"), Action::KillBefore);
    s.apply(&input).arg("--tooling=kubectl").via(&proxy).fails(137);
    proxy.settle();
    s.apply(&input).args("--tooling=kubectl --break-lock").ok().has("2 unchanged");
    assert!(record(&s).is_null());
    s.kubectl_apply_set(with("a", "2")).ok();
    assert_eq!((s.names("configmap"), s.object("configmap/a")["data"].take()), (vec!["a".into()], json!({"key": "2"})));

    s.apply(with("a", "2")).arg("--tooling=kubectl-applyset").ok().has("1 unchanged");
    assert_eq!((appliers(&s, "configmap/a"), record(&s)), (vec![json!("applyset")], json!("applyset")));
}

#[test]
fn what_leaves_a_set_is_kubectls_to_change() {
    let s = Sandbox::new("manager-leave");
    let old = |name| with(name, "1").set("/data/dropped", "x");
    s.apply([old("kept").annotate("kubectl-applyset/keep", "true"), old("released"), old("last")]).ok();
    s.apply([old("released"), old("last")]).ok().has("1 kept");
    s.plugin("release set cm/released").ok();
    s.plugin("disband set --yes").ok();
    for name in ["kept", "released", "last"] {
        s.kubectl("apply --server-side -f -").stdin(with(name, "2")).ok();
        assert_eq!(s.object(&format!("configmap/{name}"))["data"], json!({"key": "2"}), "{name}");
    }
}

#[test]
fn a_manager_that_is_given_writes_the_members() {
    let s = Sandbox::new("manager-given");
    for value in ["1", "2"] {
        s.apply(with("a", value)).arg("--field-manager=ci").ok();
    }
    assert_eq!((appliers(&s, "configmap/a"), record(&s)), (vec![json!("ci")], json!("ci")));
}

#[test]
fn what_migrate_adds_to_a_set_of_ours_is_a_member() {
    let s = Sandbox::new("manager-migrate");
    s.apply(configmap("a")).ok();
    s.kubectl("apply -f -").stdin(configmap("old").label("stack", &s.ns)).ok();
    s.plugin(&format!("migrate set -l stack={}", s.ns)).ok();
    s.apply(configmap("a")).ok().has("configmap/old pruned");
}
