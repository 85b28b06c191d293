//! What is refused or kept when no flag is given.

use super::*;
use crate::{
    object::UnreadCause,
    options::{Adopt, Cascade, Hooks, PruneLimit, Wait},
    policy::preflight,
    schedule::operation::Task,
    spec::keys,
};

/// The guards that refuse `scene`.
fn refusals(scene: &Scene) -> String {
    let problems = scene.try_plan().err().map(|error| error.problems().to_vec()).unwrap_or_default();
    Vec::from_iter(problems.iter().map(|problem| problem.guard.unwrap().to_string())).join(" ")
}

#[track_caller]
fn refused(table: impl IntoIterator<Item = (Scene, &'static str)>) {
    for (row, (scene, expected)) in table.into_iter().enumerate() {
        assert_eq!(refusals(&scene), expected, "row {row}");
    }
}

fn allowing(scene: Scene, words: &str) -> Scene {
    scene.with(|o| o.allow.push(words.parse().unwrap()))
}

fn claim() -> Value {
    doc("PersistentVolumeClaim/data")
}

fn login(password: &str) -> Value {
    doc("Secret/login").with("/data/password", password)
}

#[test]
fn data_goes_only_with_consent() {
    let stale = |cluster: &[Value]| Scene::new([], cluster);
    let (data, widget) = (member(claim()), member(doc("Widget/w")));
    let owning = || stale(&[widget.clone(), cm("between").owned_by("w"), claim().owned_by("between")]);
    let hidden = stale(&[]).unread("PersistentVolumeClaim", UnreadCause::Failed(refusal(403, json!({})))).unread.pop();
    let blind = |doc: Value| Scene { list_failure: hidden.clone(), ..stale(&[member(doc)]) };
    let policy = "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted";
    let scaling = doc("StatefulSet/db").with("/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete");
    let filled = written(member(login("x")), "operator", ("data", "token"), "y");
    let scratch = claim().with("/metadata/ownerReferences", json!([{"apiVersion": "v1", "kind": "Pod", "uid": "p"}]));
    let recreated = |input: Value| {
        let scene = Scene::new([input.with("/spec/size", 2)], [member(claim().with("/spec/size", 1))]);
        Scene { frozen: vec!["data"], ..scene }.with(|o| o.recreate = true)
    };
    refused([
        (Scene::new([], [data.clone()]), "data"),
        (Scene::new([], [data.clone()]).with(|o| o.deletion.force = true), "data"),
        (allowing(Scene::new([], [data.clone()]), "data"), ""),
        (allowing(Scene::new([], [data.clone()]), "data:persistentvolumeclaim/data"), ""),
        (allowing(Scene::new([], [data.clone()]), "data:persistentvolumeclaim/other"), "data"),
        (stale(&[data.marked(keys::KEEP, "False")]), ""),
        (owning(), "data"),
        (owning().with(|o| o.deletion.cascade = Cascade::Orphan), ""),
        (allowing(owning(), "data").with(|o| o.protect = vec!["persistentvolumeclaim".into()]), "protect"),
        (stale(&[member(doc("Pod/p")), scratch]), ""),
        (stale(&[member(doc("StatefulSet/db").with(policy, "Delete"))]), "data"),
        (blind(doc("StatefulSet/db").with(policy, "Retain")), ""),
        (blind(doc("Widget/w")), "data"),
        (blind(cm("a")), ""),
        (
            Scene::new(
                [helm(login("eA=="), "pre-upgrade").marked("helm.sh/hook-delete-policy", "hook-succeeded")],
                [filled.clone()],
            )
            .with(|o| o.hooks = Hooks::Always),
            "data",
        ),
        (stale(&[filled]), "data"),
        (stale(&[member(login("x"))]), ""),
        (Scene::new([scaling.clone()], [member(scaling.clone().with("/spec/replicas", 3))]), "data"),
        (Scene::new([scaling.clone().with("/spec/replicas", 2)], [member(scaling.with("/spec/replicas", 3))]), ""),
        (recreated(claim()), "data"),
        (recreated(claim().marked(keys::RECREATE, "true")), ""),
    ]);
}

#[test]
fn most_of_a_set_goes_only_with_consent() {
    let cms = |numbers: std::ops::Range<usize>| Vec::from_iter(numbers.map(|number| cm(&format!("c{number}"))));
    let scene = |input: Vec<Value>, members| {
        Scene::new(input, Vec::from_iter(cms(0..members).into_iter().map(member))).with(|o| o.allow_empty = false)
    };
    let away = |members| scene(vec![cm("c0").with("/metadata/namespace", "staging")], members);
    refused([
        (scene(cms(0..5), 10), ""),
        (scene(cms(0..4), 10), "mass"),
        (scene(cms(0..1), 5), ""),
        (scene(cms(5..10), 5), "mass"),
        (
            Scene {
                cluster: [vec![member(cm("x")).marked(keys::SKIP, "true")], scene(Vec::new(), 5).cluster].concat(),
                ..scene(cms(5..10), 0)
            },
            "mass",
        ),
        (scene(cms(4..8), 4), ""),
        (scene(cms(9..19), 10), ""),
        (allowing(scene(cms(0..1), 10), "mass"), ""),
        (scene(cms(0..1), 10).with(|o| o.max_prune = Some(PruneLimit::Count(9))), ""),
        (scene(cms(0..1), 10).with(|o| o.allow_empty = true), "mass"),
        (scene(Vec::new(), 10).with(|o| o.allow_empty = true), ""),
        (away(1), "mass"),
        (away(1).with(|o| o.max_prune = Some(PruneLimit::Count(9))), "mass"),
        (away(0), ""),
        (Scene::deleting(Vec::from_iter(cms(0..9).into_iter().map(member))), ""),
    ]);
}

#[test]
fn an_adoption_must_lose_nothing_and_stay_in_the_namespace() {
    let far = cm("a").with("/metadata/namespace", "prod");
    let (overwrite, reach) = (Scene::new([login("bmV3")], [login("b2xk")]), Scene::new([far.clone()], [far]));
    let helms = Scene::new([cm("a")], [cm("a").marked("meta.helm.sh/release-name", "shop")]);
    refused([
        (overwrite.clone(), "adopt"),
        (allowing(overwrite.clone(), "adopt:secret/login"), ""),
        (overwrite.with(|o| o.adopt = Adopt::Unowned), ""),
        (Scene::new([login("b2xk").with("/data/more", "eA==")], [login("b2xk")]), ""),
        (Scene::new([login("bmV3")], [member(login("b2xk"))]), ""),
        (Scene::new([changed("a")], [cm("a")]), ""),
        (Scene::new([cm("a")], [cm("a")]).with(|o| o.adopt = Adopt::None), "adopt"),
        (reach.clone(), "adopt"),
        (allowing(reach, "adopt:prod/configmap/a"), ""),
        (allowing(helms.clone(), "adopt"), "adopt"),
        (allowing(helms, "adopt:configmap/a"), ""),
    ]);
}

#[test]
fn a_gap_or_an_idle_skip_refuses_only_a_run_that_prunes() {
    let skipping = |name: &str| Scene::new([], [member(cm("precious"))]).with(|o| o.skip = vec![name.parse().unwrap()]);
    let beside = |text, cluster: &[Value]| Scene { source: Some(text), ..Scene::new([cm("a")], cluster) };
    let old = [member(cm("old"))];
    refused([
        (skipping("configmap/precous"), "skip"),
        (skipping("secret/precous"), ""),
        (beside("", &old), "input"),
        (beside(" \n---\n", &old), "input"),
        (beside("{apiVersion: v1, kind: List, items: []}", &old), "input"),
        (beside("# Nothing here.", &old), ""),
        (beside("", &[]), ""),
        (allowing(beside("", &old), "input"), ""),
        (beside("", &[member(claim())]), "data input"),
    ]);
}

#[test]
fn what_a_remaining_manifest_names_stays() {
    let web = |volume: Value| doc("Deployment/web").with("/spec/template/spec/volumes", json!([volume]));
    let bound = member(claim()).with("/spec/volumeName", "disk");
    let cluster = [bound.clone(), member(doc("PersistentVolume/disk"))];
    let mounts = web(json!({"persistentVolumeClaim": {"claimName": "data"}}));
    let reads =
        |optional| Scene::new([web(json!({"configMap": {"name": "a", "optional": optional}}))], [member(cm("a"))]);
    check([
        (Scene::new([mounts], cluster.clone()), "web create, disk leave(dependency), data leave(dependency)"),
        (Scene::new([claim()], cluster), "data unchanged, disk leave(dependency)"),
        (reads(false), "web create, a leave(dependency)"),
        (allowing(reads(false), "dependency:configmap/a"), "web create, a delete"),
        (reads(true), "web create, a delete"),
    ]);
}

#[test]
fn a_mark_that_is_not_known_holds_the_prune() {
    let marked = |key, value| Scene::new([], [member(cm("a")).marked(key, value)]);
    check([
        (marked(keys::KEEP, "yes"), "a refuse(mark)"),
        (marked("kubectl-applyset/kep", "true"), "a refuse(mark)"),
        (allowing(marked(keys::KEEP, "yes"), "mark"), "a delete"),
        (marked(keys::SKIP, "TRUE"), "a leave(skip)"),
        (marked(keys::SKIP, "false"), "a delete"),
    ]);
}

#[test]
fn a_workload_serves_until_a_successor_is_ready() {
    let [_, service, old, _] = webhook();
    let new = old.clone().with("/metadata/name", "new");
    let awaits = |input: &[Value], wait| {
        let plan = Scene::new(input, [member(service.clone()), member(old.clone())]).with(|o| o.wait = wait).plan();
        schedule(&plan).operations.iter().any(|operation| matches!(operation.task, Task::AwaitAnyReady(_)))
    };
    let elsewhere = new.clone().with("/spec/template/metadata/labels/app", "y");
    assert!(awaits(&[service.clone(), new.clone()], Wait::Dependencies));
    assert!(!awaits(&[service.clone(), new.clone()], Wait::None));
    assert!(awaits(&[service.clone().with("/spec/selector/app", "y"), elsewhere.clone()], Wait::Dependencies));
    assert!(!awaits(&[service.clone(), new.clone().with("/spec/replicas", 0)], Wait::Dependencies));
    assert!(!awaits(&[new], Wait::Dependencies) && !awaits(&[service.clone(), elsewhere], Wait::Dependencies));
}

#[test]
fn a_failed_dry_run_counts_only_if_nothing_earlier_could_cure_it() {
    let says = |code, message: &str| refusal(code, json!({"message": message}));
    let (typo, denial) = (says(500, "failed to create typed patch object"), says(400, "webhook denied the request"));
    let (invalid, missing) = (says(422, "bad value"), says(403, "no PriorityClass with name high was found"));
    let (web, widget, hook) = (doc("Deployment/web"), doc("Widget/w"), helm(doc("Job/j"), "pre-upgrade"));
    for (row, (object, beside, failure, counts)) in [
        (&web, changed("a"), typo.clone(), true),
        (&web, changed("a"), invalid.clone(), true),
        (&web, changed("a"), denial.clone(), true),
        (&web, changed("a"), says(403, "cannot patch"), true),
        (&web, changed("a"), missing.clone(), true),
        (&web, changed("a"), says(500, "failed calling webhook"), false),
        (&web, changed("a"), says(400, "webhook does not support dry run"), false),
        (&web, cm("new"), missing, false),
        (&web, doc("StorageClass/new"), says(403, "cannot be resized"), false),
        (&web, doc("Role/new"), says(403, "cannot patch"), false),
        (&web, doc("ValidatingWebhookConfiguration/hook"), denial, false),
        (&web, hook.clone(), invalid.clone(), false),
        (&web, hook, typo.clone(), true),
        (&widget, changed("a"), typo.clone(), true),
        (&widget, widget_crd(), typo, false),
        (&widget, widget_crd(), invalid, false),
    ]
    .into_iter()
    .enumerate()
    {
        let scene = Scene::new([object.clone(), beside, changed("b")], [member(cm("a")), member(cm("b"))]);
        let mut changes = scene.with(|o| o.hooks = Hooks::Run).plan();
        changes.steps[0].patch_mut().unwrap().checked = Some(Err(failure));
        assert_eq!(!preflight::failures(&changes).is_empty(), counts, "row {row}");
    }
}
