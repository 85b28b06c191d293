//! What the end of one operation means for the others.

use super::*;
use crate::{
    options::Wait,
    schedule::{
        build::Schedule,
        operation::Task,
        progress::{self, Blocked, State},
    },
};

/// Walks `plan` with each operation ending as it is told, or else as well as it can. Returns what blocked each.
fn walk(plan: &Schedule<'_>, told: impl Fn(usize) -> Option<State>) -> Vec<Option<Blocked>> {
    let (mut states, mut blocks) = (Vec::new(), Vec::new());
    for id in 0..plan.operations.len() {
        let blocked = progress::upstream(id, plan, &states).err();
        let passed_on = match plan.operations[id].task {
            Task::AwaitReady { of, .. } => states[of].clone(),
            Task::Fail(_) => State::Failed,
            _ => blocked.as_ref().map_or(State::Done, Blocked::state),
        };
        states.push(told(id).unwrap_or(passed_on));
        blocks.push(blocked);
    }
    blocks
}

/// How the operation on each of `names` is blocked, if the one on `name` ends in `state`.
fn effect(scene: &Scene, name: &str, state: State, names: &[&str]) -> Vec<&'static str> {
    let changes = scene.plan();
    let plan = schedule(&changes);
    let blocks = walk(&plan, |id| (id == id_of(&plan, name)).then(|| state.clone()));
    let word = |name: &&str| match blocks[id_of(&plan, name)] {
        None => "goes",
        Some(Blocked::Missing(_)) => "missing",
        Some(Blocked::Failed(_)) => "failed",
        Some(Blocked::Held(_)) => "held",
    };
    names.iter().map(word).collect()
}

#[test]
fn a_failed_apply_blocks_what_needs_it_and_every_prune() {
    let inside = cm("inside").with("/metadata/namespace", "new");
    let input = [doc("Namespace/new"), inside, cm("a"), depending(cm("b"), "/ConfigMap/a")];
    let (scene, names) = (Scene::new(input, [member(cm("old"))]), ["inside", "b", "old"]);
    assert_eq!(effect(&scene, "a", State::Done, &names), ["goes", "goes", "goes"]);
    assert_eq!(effect(&scene, "a", State::Failed, &names), ["goes", "failed", "failed"]);
    assert_eq!(effect(&scene, "new", State::Failed, &names), ["failed", "goes", "failed"]);
    assert_eq!(effect(&scene, "a", State::Missing, &names), ["goes", "missing", "goes"]);
    assert_eq!(effect(&Scene::new(webhook(), []), "pods", State::Failed, &["hook", "svc"]), ["failed", "goes"]);
}

#[test]
fn a_run_waits_for_what_its_option_says() {
    let input = [widget_crd(), doc("Deployment/db"), depending(doc("Deployment/web"), "apps/Deployment/db"), cm("a")];
    for (wait, expected) in [
        (Wait::None, &["widgets.example.com"][..]),
        (Wait::Dependencies, &["widgets.example.com", "db"]),
        (Wait::All, &["widgets.example.com", "db", "web"]),
    ] {
        let changes = Scene::new(input.clone(), [member(cm("old"))]).with(|o| o.wait = wait).plan();
        let plan = schedule(&changes);
        let waits =
            (0..plan.operations.len()).filter(|&id| matches!(plan.operations[id].task, Task::AwaitReady { .. }));
        let waits: Vec<_> = waits.collect();
        assert_eq!(Vec::from_iter(waits.iter().map(|&id| &plan.subject(id).unwrap().name)), expected);
        let blocks = walk(&plan, |id| (Some(&id) == waits.last()).then_some(State::NotReady));
        assert!(blocks[id_of(&plan, "old")].is_some(), "{wait:?}");
    }
}

#[test]
fn a_member_that_does_not_go_holds_up_the_rest_only_if_it_may_need_it() {
    let cluster = [&webhook()[..], &[doc("Widget/w"), doc("Widget/peer"), widget_crd()]].concat();
    let scene = Scene::new([], Vec::from_iter(cluster.into_iter().map(member)));
    let names = ["peer", "pods", "svc", "widgets.example.com"];
    assert_eq!(effect(&scene, "hook", State::Failed, &names), ["held"; 4]);
    assert_eq!(effect(&scene, "w", State::Failed, &names), ["goes", "held", "held", "held"]);
    assert_eq!(effect(&scene, "pods", State::Failed, &names), ["goes"; 4]);
}

#[test]
fn the_parent_and_its_namespace_go_only_after_every_other_member() {
    let scene = Scene::deleting([member(cm("a")), member(doc("Namespace/home"))]);
    let parent_goes = |scene: &Scene, failing: Option<&str>| {
        let changes = scene.plan();
        let plan = schedule(&changes);
        let blocks = walk(&plan, |id| failing.filter(|name| id == id_of(&plan, name)).map(|_| State::Failed));
        let is_parent = |&id: &usize| matches!(plan.operations[id].task, Task::RemoveParent { .. });
        blocks[(0..blocks.len()).find(is_parent).unwrap()].is_none()
    };
    assert_eq!(effect(&scene, "a", State::Failed, &["home"]), ["held"]);
    assert!(parent_goes(&scene, None) && !parent_goes(&scene, Some("a")) && !parent_goes(&scene, Some("home")));
    assert!(!parent_goes(&scene.with(|o| o.skip = vec!["configmap/a".parse().unwrap()]), None));
}
