//! A stale plan is refused before any write, even if the reason lies inside a Namespace or a CRD.

use super::{apply, plan, version};
use crate::rig::*;

/// Runs `apply`, which must be refused as stale, with no write but the lock's.
#[track_caller]
pub fn assert_stale(s: &Sandbox, apply: Cmd) -> Output {
    let name = if s.exists("secret/set") { "set" } else { "set.applyset" };
    let parent = &format!("secret/{name}");
    let (proxy, hints) = (Proxy::recording(s), s.hints(parent));
    let output = apply.via(&proxy).run();
    let mut writes = proxy.writes();
    writes.retain(|write| !write.path.ends_with(&format!("/secrets/{name}")));
    assert!(writes.is_empty(), "a stale plan wrote {writes:#?}\n{output}");
    assert_eq!(s.hints(parent), hints);
    output.exits(1).has("stale")
}

#[test]
fn a_foreign_object_in_a_namespace_to_prune_makes_the_plan_stale() {
    let s = Sandbox::new("plan-namespace");
    let old = s.unique("old");
    s.apply([version("a", "1"), namespace(&old)]).ok();
    plan(&s, version("a", "2")).ok();

    s.create(secret("theirs").ns(&old), "colleague");
    assert_stale(&s, apply(&s)).has(&old);

    s.delete(&format!("{old}/secret/theirs"));
    apply(&s).ok().has(format!("namespace/{old} pruned"));
}

#[test]
fn a_foreign_instance_of_a_crd_to_prune_makes_the_plan_stale() {
    let s = Sandbox::new("plan-crd");
    let group = s.group();
    s.apply([version("a", "1"), crd(&group, "Widget"), custom(&group, "Widget", "ours")]).ok();
    plan(&s, version("a", "2")).ok();

    s.create(custom(&group, "Widget", "theirs"), "colleague");
    assert_stale(&s, apply(&s)).has(format!("widgets.{group}"));

    s.delete(&format!("widget.{group}/theirs"));
    apply(&s).ok().has(format!("widgets.{group} pruned"));
}
