//! History never stands in the way of a deploy, and `fsck` mends its index.

use super::{INDEX, app, outcomes, stored, version};
use crate::{fsck::damage::fully_visible, rig::*};

fn chunk_of(s: &Sandbox, number: u32) -> String {
    let name = s.chunks().into_iter().find(|name| name.split('.').nth(2) == Some(&number.to_string()));
    format!("secret/{}", name.unwrap())
}

/// Puts a changed copy in the place of a chunk, which is immutable.
fn tamper(s: &Sandbox, number: u32, change: impl FnOnce(Doc) -> Doc) {
    let reference = chunk_of(s, number);
    let chunk = Doc(s.object(&reference)).set("/metadata/resourceVersion", "");
    s.delete(&reference);
    s.create(change(chunk), "rig");
}

fn set_index(s: &Sandbox, text: impl Into<Value>) {
    s.patch("secret/set", json!({"metadata": {"annotations": {INDEX: text.into()}}}), "rig");
}

fn is_refused(s: &Sandbox, command: &str, cause: &str) {
    let proxy = Proxy::recording(s);
    s.plugin(command).via(&proxy).fails(1).has(cause);
    assert!(!proxy.seen().iter().any(Seen::is_write), "{:#?}", proxy.seen());
}

#[test]
fn a_revision_that_is_missing_cut_or_newer_refuses_a_rollback_and_no_deploy() {
    let s = Sandbox::new("history-damage");
    let input = |number: u32| [app(number), secret("login")];
    (1..=4).for_each(|number| drop(s.apply(input(number)).ok()));
    s.delete(&chunk_of(&s, 1));
    tamper(&s, 2, |chunk| {
        let cut = chunk.0["data"]["content"].as_str().unwrap()[..40].to_owned();
        chunk.set("/data/content", cut)
    });
    tamper(&s, 3, |chunk| chunk.set("/data/version", "OTk="));
    is_refused(&s, "rollback set 1 --yes", "revision 1 has lost its secret/");
    is_refused(&s, "rollback set 2 --yes", "does not match its checksum");
    is_refused(&s, "rollback set --yes", "has format 99");

    s.delete(&chunk_of(&s, 4));
    s.delete("secret/login");
    s.apply(input(4)).ok().has("secret/login created");
    s.apply(input(6)).ok();
    s.plugin("rollback set --yes").ok();
    assert_eq!(version(&s), "4");
}

#[test]
fn an_index_that_is_damaged_starts_anew_and_a_newer_one_is_left_as_it_is() {
    let s = Sandbox::new("history-index");
    s.apply(app(1)).ok();
    let newer = r#"{"version":2,"revisions":"elsewhere"}"#;
    set_index(&s, newer);
    s.apply(app(2)).ok().has("has format 2");
    is_refused(&s, "rollback set --yes", "upgrade kubectl-applyset");
    assert_eq!(s.object("secret/set")["metadata"]["annotations"][INDEX], newer);

    set_index(&s, "{");
    is_refused(&s, "rollback set --yes", "damaged index");
    s.apply(app(3)).ok().has("damaged index");
    s.plugin("rollback set --yes").ok();
    assert_eq!(version(&s), "2");
    s.plugin("delete set --yes").ok();
    assert!(s.chunks().is_empty());
}

#[test]
fn a_user_who_may_not_write_secrets_still_deploys() {
    let s = Sandbox::new("history-rights");
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]));
    let apply = |number: u8| s.plugin("apply configmaps/set -f - --history=5").stdin(app(number)).user(&user);
    apply(1).ok().has("revision 1 is not stored").has("--history=0");
    apply(2).ok();
    let proxy = Proxy::recording(&s);
    apply(2).via(&proxy).ok();
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    is_refused(&s, "rollback configmaps/set --yes", "revision 1 was not stored");
    s.plugin("delete configmaps/set --yes").user(&user).ok();
}

fn limit_secrets(s: &Sandbox, most: usize) {
    s.server_apply(Doc::new("v1", "ResourceQuota", "quota").set("/spec/hard/secrets", most.to_string()), "rig");
    eventually("the quota holds", || {
        let status = &s.object("resourcequota/quota")["status"];
        let used = s.chunks().len() + s.names("secret").len();
        status["hard"]["secrets"] == json!(most.to_string()) && status["used"]["secrets"] == json!(used.to_string())
    });
}

#[test]
fn under_a_quota_the_history_gives_way_to_the_sets_own_secrets() {
    let s = Sandbox::on(ControlPlane::with_workloads(), "history-quota");
    (1..=4).for_each(|number| drop(s.apply(app(number)).ok()));
    limit_secrets(&s, 5);
    s.apply(app(5)).ok().has("revision 1 is given up");
    assert_eq!(stored(&s), [2, 3, 4, 5]);
    s.apply([app(6), secret("login")]).arg("--atomic").ok().has("secret/login created");
    assert_eq!(stored(&s), [4, 5, 6]);

    s.apply([app(7), secret("login")]).arg("--history=2").ok();
    limit_secrets(&s, 5);
    s.apply([app(8), secret("login"), secret("last")]).ok().has("secret/last created").has("revision 8 is not stored");
    s.plugin("rollback set --yes").ok();
    assert_eq!(version(&s), "7");
}

#[test]
fn fsck_finds_lost_and_stray_chunks_and_mends_the_index() {
    let s = fully_visible("history-fsck");
    (1..=3).for_each(|number| drop(s.apply(app(number)).ok()));
    s.plugin("fsck set").ok();
    s.delete(&chunk_of(&s, 2));
    let mut copy = Doc(s.object(&chunk_of(&s, 1))).set("/metadata/resourceVersion", "");
    copy.0["metadata"]["name"] = chunk_of(&s, 1)["secret/".len()..].replace(".1.", ".9.").into();
    s.create(copy, "rig");
    s.plugin("fsck set").fails(1).has("lost-chunk").has("revision 2").has("stray-chunk");
    s.plugin("fsck set --fix").ok();
    s.plugin("fsck set").ok();
    assert_eq!(stored(&s), [1, 3, 9], "a fix deletes nothing");
    s.apply(app(4)).ok();
    assert_eq!(stored(&s), [1, 3, 4]);

    for lost in [Value::Null, "{".into()] {
        set_index(&s, lost);
        s.plugin("fsck set").fails(1).has("stray-chunk");
        s.plugin("fsck set --fix").ok();
        assert_eq!(outcomes(&s), "1 interrupted, 3 interrupted, 4 interrupted");
    }
    s.plugin("rollback set 3 --yes").ok();
    assert_eq!(version(&s), "3");
    s.kubectl("delete secret set --cascade=orphan").ok();
    s.plugin("fsck").fails(1).has("stray-chunk").has("kubectl delete secrets");
}

#[test]
fn chunks_are_not_foreign_to_the_guard_on_a_namespace() {
    let s = Sandbox::new("history-namespace");
    let home = s.unique("home");
    for number in 1..=2 {
        s.apply([namespace(&home), app(number)]).args(&format!("-n {home}")).ok();
    }
    s.plugin(&format!("delete set --yes -n {home}")).ok().has(format!("namespace/{home} pruned"));
}
