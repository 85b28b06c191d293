//! The undo of a write that raced with a colleague's, or that was still on its way.

use std::sync::mpsc;

use super::{failing, state};
use crate::rig::*;

fn shared(value: &str) -> Doc {
    configmap("shared").set("/data/key", value)
}

/// Fails an atomic run, in which `kubectl` runs just before the write of `configmap/shared`. Returns that object as
/// kubectl left it, and as the undo did.
fn race(s: &Sandbox, flags: &str, kubectl: Cmd) -> (Value, Value) {
    let (sender, theirs) = mpsc::channel();
    let colleague = Action::before(move |s| {
        kubectl.ok();
        sender.send(state(s, "configmap/shared"))
    });
    let is_ours = |seen: &Seen| seen.path.ends_with("/shared") || seen.body["metadata"]["name"] == "shared";
    let proxy = Proxy::once(s, move |seen| seen.is_write() && is_ours(seen), colleague);
    let output = s.apply([shared("ours"), failing()]).arg("--atomic").args(flags).via(&proxy).fails(1);
    assert!(s.exists("configmap/shared") && !s.exists("configmap/faulty"), "{output}");
    (theirs.try_recv().expect("the run never wrote the object"), state(s, "configmap/shared"))
}

#[track_caller]
fn assert_creation_is_given_back(verb: &str) {
    // With our value there is no conflict to give the colleague away.
    for value in ["theirs", "ours"] {
        let s = Sandbox::new("undo-race-create");
        s.apply(configmap("other")).ok();
        let (theirs, now) = race(&s, "", s.kubectl(verb).stdin(shared(value).set("/data/own", "theirs")));
        assert_eq!(now, theirs);
    }
}

#[track_caller]
fn assert_edit_is_given_back(edit: impl Fn(&Sandbox) -> Cmd) {
    for flags in ["", "--force-conflicts"] {
        let s = Sandbox::new("undo-race-edit");
        s.apply(shared("old")).ok();
        let (theirs, now) = race(&s, flags, edit(&s));
        assert_eq!(now["data"], theirs["data"], "with {flags:?}");
    }
}

#[test]
fn what_a_colleague_created_just_before_our_write_is_given_back() {
    assert_creation_is_given_back("create -f -");
}

#[test]
fn what_a_colleague_created_by_server_side_apply_just_before_our_write_is_given_back() {
    assert_creation_is_given_back("apply --server-side -f -");
}

#[test]
fn what_a_colleague_edited_just_before_our_write_is_given_back() {
    assert_edit_is_given_back(|s| s.kubectl(r#"patch configmap shared -p '{"data": {"key": "hotfix"}}'"#));
}

#[test]
fn what_a_colleague_edited_by_server_side_apply_just_before_our_write_is_given_back() {
    let hotfix = shared("hotfix").set("/data/own", "theirs");
    assert_edit_is_given_back(|s| s.kubectl("apply --server-side --force-conflicts -f -").stdin(&hotfix));
}

#[test]
fn a_create_that_lands_after_an_interrupted_run_is_pruned_by_the_next() {
    for flags in ["", "--atomic"] {
        let s = Sandbox::new("undo-held");
        s.apply(configmap("a")).ok();
        let is_creation = |seen: &Seen| seen.is_write() && seen.path.contains("/services");
        let (release, released) = mpsc::channel::<()>();
        let proxy = Proxy::once(&s, is_creation, Action::before(move |_| released.recv()));
        let run = s.apply([configmap("a"), service("late")]).args(flags).via(&proxy).spawn();
        eventually("the create is on its way", || proxy.seen().iter().any(is_creation));
        run.signal("INT");
        let output = run.wait().exits(1);

        drop(release);
        eventually("the create has landed", || s.exists("service/late"));
        assert_eq!(s.hints("secret/set").0, "ConfigMap,Service", "{output}");
        s.apply(configmap("a")).ok();
        assert!(!s.exists("service/late"));
    }
}
