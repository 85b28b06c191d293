//! A run whose lock another run has broken writes no member any more, not even to undo its own work.

use super::waiting_for;
use crate::rig::*;

fn settings(value: &str) -> Doc {
    configmap("settings").set("/data/key", value)
}

/// It is ready or has failed once [`set_gate`] says so.
fn gate() -> Doc {
    configmap("gate")
        .annotate("kubectl-applyset/ready-when", "jsonpath={.data.state}=open")
        .annotate("kubectl-applyset/failed-when", "jsonpath={.data.state}=broken")
}

fn set_gate(s: &Sandbox, state: &str) {
    s.patch("configmap/gate", json!({"data": {"state": state}}), "controller");
}

/// While a run with `flags` waits for the gate, another breaks its lock and applies `rival`. Then `wake` ends the wait.
#[track_caller]
fn assert_writes_nothing_more(flags: &str, rival: &[Doc], wake: impl FnOnce(&Sandbox, &Running)) {
    let s = Sandbox::new("undo-lock");
    s.apply(settings("old")).ok();
    let after = |doc: Doc, name| doc.annotate("config.kubernetes.io/depends-on", &format!("ConfigMap/{name}"));
    let input = [settings("new"), after(gate(), "settings"), after(configmap("late"), "gate")];
    let proxy = Proxy::recording(&s);
    let run = waiting_for(s.apply(input).args(flags).via(&proxy), "does not hold yet");
    let start = proxy.seen().len();

    s.apply([rival, &[settings("new"), configmap("rival")]].concat()).arg("--break-lock").ok();
    let members = s.names("configmap");
    wake(&s, &run);
    let output = run.wait();

    let mut writes = proxy.writes();
    writes.retain(|write| write.index >= start && write.path.contains("/configmaps"));
    assert!(writes.is_empty(), "{writes:#?}\n{output}");
    assert_eq!((s.names("configmap"), &s.object("configmap/settings")["data"]["key"]), (members, &json!("new")));
    output.exits(1);
}

#[test]
fn a_run_does_not_go_on_when_its_dependency_becomes_ready() {
    assert_writes_nothing_more("", &[gate()], |s, _| set_gate(s, "open"));
}

#[test]
fn a_run_is_not_undone_when_its_wait_fails() {
    assert_writes_nothing_more("--atomic", &[gate()], |s, _| set_gate(s, "broken"));
}

#[test]
fn a_run_is_not_undone_when_it_is_interrupted() {
    assert_writes_nothing_more("--atomic", &[gate()], |_, run| _ = run.signal("INT"));
}

#[test]
fn a_run_is_not_undone_when_the_other_prunes_what_it_waits_for() {
    assert_writes_nothing_more("--atomic", &[], |_, _| {});
}
