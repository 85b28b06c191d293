//! A run is killed before and after each of its writes, the history's too.

use super::{app, check_chunks, outcomes, revisions, stored, version};
use crate::{
    crashes::at_each_write,
    rig::*,
    waiting::{claim, waiting_for},
};

/// The last revision is good only if its `version` is all there is.
fn check_outcome(s: &Sandbox, known: usize, wanted: &str, when: &str) {
    check_chunks(s, when);
    let all = revisions(s);
    if let Some(last) = all.last().filter(|last| last["revision"].as_u64() > Some(known as u64)) {
        assert!(
            last["outcome"] == "running" || (last["outcome"] == "applied" && version(s) == wanted),
            "{when}: {last}"
        );
    }
}

fn last_number(s: &Sandbox) -> usize {
    revisions(s).last().map_or(0, |last| last["revision"].as_u64().unwrap() as usize)
}

#[test]
fn a_killed_deploy_is_taken_back_from_another_machine() {
    let s = Sandbox::new("history-kill");
    let old = [app("old"), service("old")];
    s.apply(&old).arg("--history=3").ok();
    let deaths = at_each_write(&s, 0, |proxy, when| {
        let known = last_number(&s);
        let output = s.apply([app("new"), secret("new")]).arg("--concurrency=1").via(proxy).run();
        proxy.settle();
        check_outcome(&s, known, "new", when);
        if last_number(&s) > known {
            s.plugin("rollback set --yes --break-lock").ok();
        }
        s.plugin("diff set -f -").stdin(&old).ok();
        check_chunks(&s, when);
        assert!(stored(&s).len() <= 3, "{when}: {:?}", s.chunks());
        output
    });
    // The lock, the hints twice, three members, a new chunk, an old one and the unlock.
    assert!(deaths >= 2 * 9, "{deaths}");
}

#[test]
fn a_killed_rollback_goes_to_the_same_revision_again() {
    let s = Sandbox::new("history-kill-rollback");
    let deaths = at_each_write(&s, 0, |proxy, when| {
        ["oldest", "good", "bad"].iter().for_each(|name| drop(s.apply([app(name), configmap(name)]).ok()));
        let known = last_number(&s);
        let output = s.plugin("rollback set --yes --concurrency=1").via(proxy).run();
        proxy.settle();
        check_outcome(&s, known, "good", when);
        if last_number(&s) == known || outcomes(&s).ends_with("running") {
            s.plugin("rollback set --yes --break-lock").ok();
        }
        assert_eq!((version(&s), s.names("configmap")), ("good".into(), vec!["app".into(), "good".into()]), "{when}");
        output
    });
    assert!(deaths >= 2 * 6, "{deaths}");
}

#[test]
fn no_member_is_written_before_its_baseline_is_safe() {
    let s = Sandbox::new("history-kill-baseline");
    let deaths = at_each_write(&s, 0, |proxy, when| {
        s.kubectl_apply_set(app("old")).ok();
        let output = s.apply(app("new")).arg("--concurrency=1").via(proxy).run();
        proxy.settle();
        check_chunks(&s, when);
        s.apply(app("new")).arg("--break-lock").ok();
        s.plugin("rollback set 1 --yes").ok();
        assert_eq!(version(&s), "old", "{when}");
        s.plugin("delete set --yes").ok();
        assert!(s.chunks().is_empty(), "{when}");
        output
    });
    assert!(deaths >= 2 * 6, "{deaths}");
}

#[test]
fn a_run_is_running_while_its_lock_is_there_and_then_interrupted() {
    let s = Sandbox::new("history-running");
    s.apply(app(1)).ok();
    let run = waiting_for(s.apply([app(2), claim("never", "none")]).arg("--wait"), "never");
    assert_eq!(outcomes(&s), "1 applied, 2 running");
    s.plugin("list").ok().has("2 running (renewed");
    s.plugin("status set").fails(1).has("revision 2, running");
    run.signal("INT");
    run.wait().exits(1);
    s.plugin("list").ok().has("2 interrupted");
    s.plugin("rollback set --yes").ok();
    assert_eq!((version(&s), outcomes(&s)), ("1".into(), "1 applied, 2 interrupted, 3 applied".into()));
}
