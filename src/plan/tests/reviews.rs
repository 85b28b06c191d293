//! What is spared when a prune does not go as planned.

use std::collections::HashMap;

use super::*;
use crate::{
    object::{ListResult, Live, Lookup, UnreadCause},
    plan::{
        Plan,
        apply::Step,
        operation::Task,
        prune::{
            Removal,
            review::{Again, ExecutionState, inspected, judge_again, review},
        },
    },
    spec::keys,
};

fn removal<'a>(plan: &'a Plan, name: &str) -> &'a Removal {
    let Task::Remove(removal) = &plan.operations[id_of(plan, name)].task else { panic!("{name} is not stale") };
    removal
}

fn spared(plan: &Plan, progress: &ExecutionState, inspect: &[usize], contents: &HashMap<String, ListResult>) -> String {
    let spared = review(plan, progress, inspect, contents).into_iter();
    Vec::from_iter(spared.map(|(_, stale)| format!("{} {}", stale.live.meta.name, verdict(&stale.verdict)))).join(", ")
}

#[test]
fn a_member_that_changed_before_its_removal_is_judged_again() {
    let (a, kept) = (member(cm("a")), member(cm("a")).marked(keys::KEEP, "true"));
    for (before, now, expected) in [
        (&a, None, "gone"),
        (&a, Some(a.clone().marked("note", "x")), "delete"),
        (&a, Some(a.clone().terminating()), "terminating"),
        (&a, Some(a.clone().marked(keys::SKIP, "true")), "leave(skip)"),
        (&a, Some(kept.clone()), "release(keep)"),
        (&a, Some(cm("a")), "ignore"),
        (&a, Some(a.clone().with("/metadata/uid", "another")), "ignore"),
        (&kept, Some(cm("a")), "released"),
        (&kept, Some(a.clone()), "ignore"),
    ] {
        let plan = Scene::new([], [before.clone()]).plan();
        let found = match judge_again(&removal(&plan, "a").stale, now.clone().map(Live::of), &plan.rules) {
            Again::Gone => "gone".into(),
            Again::Released => "released".into(),
            Again::Judged(stale) => verdict(&stale.verdict),
        };
        assert_eq!(found, expected, "{now:?}");
    }
}

#[test]
fn a_late_mark_holds_for_what_its_object_needs() {
    let far = member(depending(cm("a"), "/ConfigMap/b")).with("/metadata/namespace", "far");
    let cluster = [&[far, member(cm("b")), member(doc("Namespace/far"))][..], &webhook().map(member)].concat();
    let plan = Scene::new([], cluster.clone()).with(|o| o.wait = crate::Wait::None).plan();
    for (index, key, expected) in [
        (0, "note", ""),
        (0, keys::SKIP, "b refuse(dependency), far refuse(namespace)"),
        (0, keys::KEEP, "far refuse(namespace)"),
        (3, keys::SKIP, "svc refuse(dependency), pods refuse(dependency), config leave(dependency)"),
        (5, keys::SKIP, "config leave(dependency)"),
    ] {
        let now = Live::of(cluster[index].clone().marked(key, "true"));
        let removal = removal(&plan, &now.meta.name);
        let Again::Judged(stale) = judge_again(&removal.stale, Some(now), &plan.rules) else { panic!("it is there") };
        let progress = ExecutionState { stale: [(removal.index, stale)].into(), ..ExecutionState::default() };
        assert_eq!(spared(&plan, &progress, &[], &HashMap::new()), expected, "{key} on {index}");
    }
}

#[test]
fn an_update_that_was_skipped_keeps_what_the_old_object_needs() {
    let old = member(depending(cm("a"), "/ConfigMap/b"));
    let plan = Scene::new([changed("a")], [old.clone(), member(cm("b"))]).plan();
    assert_eq!(fates(&plan), "a update, b delete");
    let step = Step { seen: Lookup::Present(Live::of(old)), ..plan.step(0).unwrap().clone() }.skipped();
    let progress = ExecutionState { unapplied: [(0, step)].into(), ..ExecutionState::default() };
    assert_eq!(spared(&plan, &progress, &[], &HashMap::new()), "b refuse(dependency)");
}

#[test]
fn a_container_goes_only_once_its_contents_are_known_to_go_too() {
    let (ours, widget) = (member(cm("ours")).with("/metadata/namespace", "far"), member(doc("Widget/w")));
    let plan =
        Scene::new([], [member(doc("Namespace/far")), ours.clone(), member(widget_crd()), widget.clone()]).plan();
    let holding = |objects: &[Value]| {
        Some(ListResult { objects: objects.iter().cloned().map(Live::of).collect(), ..ListResult::default() })
    };
    let unread = Scene::new([], []).unread("Secret", UnreadCause::Failed(refusal(404, json!({})))).unread;
    let unread = Some(ListResult { unread, ..ListResult::default() });
    let crd = "widgets.example.com";
    for (row, (name, contents, is_refused)) in [
        ("far", holding(&[ours, cm("kube-root-ca.crt"), cm("child").owned_by("x")]), false),
        ("far", holding(&[cm("theirs").terminating()]), false),
        ("far", holding(&[cm("theirs")]), true),
        ("far", holding(&[member(cm("added"))]), true),
        ("far", unread.clone(), true),
        ("far", None, true),
        (crd, holding(&[widget, doc("Widget/child").owned_by("w")]), false),
        (crd, holding(&[doc("Widget/child").owned_by("x")]), true),
        (crd, unread, true),
    ]
    .into_iter()
    .enumerate()
    {
        let inspect = [id_of(&plan, name)];
        let is_planned = |task: &Task| matches!(task, Task::Review { inspect: planned } if *planned == inspect);
        assert!(
            plan.operations.iter().any(|operation| is_planned(&operation.task))
                && inspected(&plan, &inspect).count() == 1
        );
        let contents = HashMap::from_iter(contents.map(|contents| (name.to_owned(), contents)));
        assert_eq!(!spared(&plan, &ExecutionState::default(), &inspect, &contents).is_empty(), is_refused, "row {row}");
    }
}
