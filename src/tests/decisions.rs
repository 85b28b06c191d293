//! What becomes of an object of the input.

use super::*;
use crate::{
    model::ATTEMPTS,
    object::{Live, Lookup, UnreadCause},
    options::{Adopt, Invalid, Wait},
    plan::apply::{
        decide::{self, Tries},
        steps,
        upstream::Upstream,
    },
    spec::keys,
};

fn helms(doc: Value) -> Value {
    doc.marked("meta.helm.sh/release-name", "shop")
}

fn taking(source: &str, target_path: &str, doc: Value) -> Value {
    let flow = json!([{"sourceRef": {"kind": "Widget", "group": "example.com", "name": source}, "sourcePath": "$.spec.port", "targetPath": target_path}]);
    doc.marked(keys::APPLY_TIME_MUTATION, &flow.to_string())
}

#[test]
fn each_object_of_the_input_gets_one_decision() {
    let create_only = |doc: Value| doc.marked(keys::MUTATION, "ignore");
    let skipped = |doc: Value| doc.marked(keys::SKIP, "true");

    check([
        (Scene::new([cm("a")], []), "a create"),
        (Scene::new([cm("a")], [member(cm("a"))]), "a unchanged"),
        (Scene::new([cm("a")], [member(cm("a"))]).with(|o| o.resend = true), "a update"),
        (Scene::new([changed("a")], [member(cm("a"))]), "a update"),
        (Scene::new([cm("a")], [member(cm("a")).terminating()]), "a create"),
        (Scene::new([cm("a")], [member(cm("a")).terminating()]).with(|o| o.wait = Wait::None), "a fail"),
        (Scene::new([cm("a")], [cm("a")]), "a adopt"),
        (Scene::new([cm("a")], [helms(cm("a"))]).with(|o| o.adopt = Adopt::All), "a adopt"),
        (Scene::new([skipped(cm("a"))], []), "a skip"),
        (Scene::new([changed("a")], [skipped(member(cm("a")))]), "a skip"),
        (Scene::new([changed("a")], [member(skipped(cm("a")))]), "a update"),
        (Scene::new([cm("a")], []).with(|o| o.skip = vec!["configmap/a".parse().unwrap()]), "a skip"),
        (Scene::new([create_only(cm("a"))], []), "a create"),
        (Scene::new([create_only(changed("a"))], [member(create_only(cm("a")))]), "a skip"),
        (Scene::new([cm("a").with("/data/key", 1)], []).with(|o| o.invalid = Invalid::Skip), "a skip"),
        (Scene::new([cm("a")], []).with(|o| o.selector = "app".parse().ok()), "a ignore"),
        (Scene { unknown: vec!["a"], ..Scene::new([cm("a")], []) }, "a fail"),
        (Scene::new([cm("a")], []).unread("ConfigMap", UnreadCause::Failed(refusal(403, json!({})))), "a fail"),
    ]);
}

#[test]
fn a_plan_needs_the_lock_only_if_it_writes() {
    // The proof fails on a field that the server has normalized, and the dry run settles it.
    let unprovable = member(cm("a").with("/spec/size", "1000m")).with("/spec/size", "1");
    for (row, (scene, needs_lock)) in [
        (Scene::new([cm("a")], [member(cm("a"))]), false),
        (Scene::new([cm("a").with("/spec/size", "1000m")], [unprovable]), false),
        // To leave a member alone is a new revision.
        (Scene::new([], [member(cm("a"))]).with(|o| o.prune = false), true),
        (Scene::new([changed("a")], [member(cm("a"))]), true),
        (Scene::new([], [member(cm("a"))]), true),
        (Scene::new([cm("a")], []), true),
    ]
    .into_iter()
    .enumerate()
    {
        let mut changes = scene.plan();
        now(steps::find_unchanged(&scene, &mut changes));
        assert_eq!(schedule(&changes).needs_lock, needs_lock, "row {row}");
    }
}

#[test]
fn a_value_from_another_object_is_text_where_only_text_fits() {
    let source = doc("Widget/w").with("/spec/port", 80);
    for (target, path, pointer, expected) in [
        (doc("Secret/t").with("/stringData/port", ""), "$.stringData.port", "/data/port", json!("ODA=")),
        (cm("t"), "$.data.key", "/data/key", json!("80")),
        (cm("t").with("/metadata/labels/port", ""), "$.metadata.labels.port", "/metadata/labels/port", json!("80")),
        (doc("Service/t").with("/spec/port", ""), "$.spec.port", "/spec/port", json!(80)),
    ] {
        let plan = Scene::new([source.clone(), taking("w", path, target)], [member(source.clone())]).plan();
        let patch = plan.steps[1].patch().unwrap();
        assert_eq!(patch.body.value().pointer(pointer), Some(&expected), "{path}");
    }
}

#[test]
fn a_recreation_is_planned_only_where_it_loses_nothing_else() {
    let update = |cluster: &[Value]| Scene::new([changed("a")], cluster).with(|o| o.recreate = true);
    let a = member(cm("a"));
    let claim = |size: &str| doc("PersistentVolumeClaim/a").with("/spec/size", size);
    let claims =
        |input: Value| Scene::new([input], [member(claim("1"))]).with(|o| (o.recreate, o.resend) = (true, true));
    let with_child = |owner| {
        let input = [changed("a"), cm("child")];
        Scene::new(input, [a.clone(), member(cm("child")).owned_by(owner)]).with(|o| o.recreate = true)
    };
    check([
        (update(&[member(cm("a"))]), "a update or recreate"),
        (update(&[]), "a create"),
        (update(&[member(cm("a"))]).unread("Secret", UnreadCause::Failed(refusal(403, json!({})))), "a update or fail"),
        (update(&[cm("a")]), "a adopt or fail"),
        (update(&[a.clone().marked(keys::KEEP, "true")]), "a update or fail"),
        (
            update(&[a
                .clone()
                .marked(keys::KINDS, "Secret")
                .with("/metadata/labels", json!({keys::ID: "x", keys::PART_OF: set().id.as_str()}))]),
            "a update or fail",
        ),
        (claims(claim("2")), "a update or fail"),
        (claims(claim("2").marked(keys::RECREATE, "true")), "a update or recreate"),
        (with_child("a"), "a update or fail, child unchanged"),
        (with_child("gone"), "a update or recreate, child unchanged"),
        (Scene { unknown: vec!["middle"], ..with_child("middle") }, "a update or fail, child unchanged"),
    ]);
}

#[test]
fn an_object_that_changed_before_its_write_is_decided_again() {
    let a = member(cm("a"));
    let mut others = a.clone();
    others["metadata"]["labels"][keys::PART_OF] = "applyset-other-v1".into();
    for (row, (before, now, attempts, expected)) in [
        (Some(&a), Some(a.clone().marked("note", "x")), 1, "update or recreate"),
        (Some(&a), Some(a.clone().marked(keys::SKIP, "true")), 1, "skip"),
        (Some(&a), Some(a.clone().marked(keys::KEEP, "true")), 1, "update or fail"),
        (Some(&a), Some(others), 1, "fail"),
        (Some(&a), None, 1, "create"),
        (Some(&a), Some(a.clone()), ATTEMPTS, "fail"),
        // Our own write went through, and its reply was lost.
        (Some(&a), Some(member(changed("a"))), 1, "update or recreate"),
        (None, Some(member(changed("a"))), 1, "create"),
        // No deletion joins the plan.
        (None, Some(cm("a")), 1, "adopt"),
    ]
    .into_iter()
    .enumerate()
    {
        let plan = Scene::new([changed("a")], Vec::from_iter(before.cloned())).with(|o| o.recreate = true).plan();
        let seen = Lookup::from(Ok(now.map(Live::of)));
        let tries = Tries { count: attempts, may_have_landed: true, ..Tries::default() };
        let step = decide::again(&plan.steps[0], seen, &Upstream::default(), &tries, &plan.intent);
        assert_eq!(decision(&step.decision), expected, "row {row}");
    }
}
