//! What is spared when a prune does not go as planned.

use std::collections::{BTreeSet, HashMap};

use super::*;
use crate::{
    model::{ChangeSet, Step},
    object::{ListResult, Live, Lookup, UnreadCause},
    plan::prune::review::{Again, ExecutionState, judge_again},
    schedule::operation::Task,
    spec::keys,
};

fn index_of(plan: &ChangeSet, name: &str) -> usize {
    plan.stale.iter().position(|stale| stale.live.meta.name == name).unwrap()
}

/// The members that a review in `state` spares.
fn spared(
    plan: &ChangeSet,
    mut state: ExecutionState,
    inspect: &[usize],
    contents: &HashMap<String, ListResult>,
) -> String {
    let known = state.stale.clone();
    state.review(plan, inspect, contents);
    let spared = state.stale.iter().filter(|(index, _)| !known.contains_key(index));
    let spared = spared.map(|(_, stale)| format!("{} {}", stale.live.meta.name, verdict(&stale.verdict)));
    Vec::from_iter(BTreeSet::from_iter(spared)).join(", ")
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
        let found = match judge_again(&plan.stale[0], now.clone().map(Live::of), &plan) {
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
        (3, keys::SKIP, "config leave(dependency), pods refuse(dependency), svc refuse(dependency)"),
        (5, keys::SKIP, "config leave(dependency)"),
    ] {
        let now = Live::of(cluster[index].clone().marked(key, "true"));
        let place = index_of(&plan, &now.meta.name);
        let Again::Judged(stale) = judge_again(&plan.stale[place], Some(now), &plan) else { panic!("it is there") };
        let progress = ExecutionState { stale: [(place, *stale)].into(), ..ExecutionState::default() };
        assert_eq!(spared(&plan, progress, &[], &HashMap::new()), expected, "{key} on {index}");
    }
}

#[test]
fn an_update_that_was_skipped_keeps_what_the_old_object_needs() {
    let old = member(depending(cm("a"), "/ConfigMap/b"));
    let plan = Scene::new([changed("a")], [old.clone(), member(cm("b"))]).plan();
    assert_eq!(fates(&plan), "a update, b delete");
    let step = Step { seen: Lookup::Present(Live::of(old)), ..plan.steps[0].clone() };
    let mut progress = ExecutionState::default();
    progress.note_unapplied(0, step);
    assert_eq!(spared(&plan, progress, &[], &HashMap::new()), "b refuse(dependency)");
}

#[test]
fn a_container_goes_only_once_its_contents_are_known_to_go_too() {
    let (ours, widget) = (member(cm("ours")).with("/metadata/namespace", "far"), member(doc("Widget/w")));
    let plan =
        Scene::new([], [member(doc("Namespace/far")), ours.clone(), member(widget_crd()), widget.clone()]).plan();
    let holding = |objects: &[Value]| Some(list(objects.iter().cloned().map(Live::of), Vec::new()));
    let unread = Scene::new([], []).unread("Secret", UnreadCause::Failed(refusal(404, json!({})))).unread;
    let unread = Some(list([], unread));
    let crd = "widgets.example.com";
    for (row, (name, contents, is_refused)) in [
        ("far", holding(&[ours, cm("kube-root-ca.crt"), cm("child").owned_by("kube-root-ca.crt")]), false),
        ("far", holding(&[cm("child").owned_by("outside")]), true),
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
        let inspect = [index_of(&plan, name)];
        let is_planned = |task: &Task| matches!(task, Task::Review { inspect: planned } if *planned == inspect);
        assert!(schedule(&plan).operations.iter().any(|operation| is_planned(&operation.task)));
        let contents = HashMap::from_iter(contents.map(|contents| (name.to_owned(), contents)));
        assert_eq!(!spared(&plan, ExecutionState::default(), &inspect, &contents).is_empty(), is_refused, "row {row}");
    }
}
