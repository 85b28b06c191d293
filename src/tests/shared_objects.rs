//! What other writers, replacements and pods mean for a plan.

use super::*;
use crate::{
    object::{GroupKind, Place, Unread, UnreadCause},
    options::{HandEdits, Wait},
    spec::keys,
};

#[test]
fn a_field_that_another_writer_changed_is_sent_unless_it_is_left_to_them() {
    let two = || cm("a").with("/data/second", "x");
    let edited = |manager, field| written(member(two()), manager, ("data", field), "theirs");
    let by_hand = |field, mode| Scene::new([two()], [edited("kubectl-edit", field)]).with(|o| o.hand_edits = mode);
    let ignoring = |scene: Scene| scene.with(|o| o.ignore_fields = vec!["configmap/*:.data.key".parse().unwrap()]);
    check([
        (by_hand("key", HandEdits::Fail), "a update"),
        (by_hand("key", HandEdits::Keep), "a unchanged"),
        (by_hand("added", HandEdits::Fail), "a unchanged"),
        (by_hand("added", HandEdits::Revert), "a update"),
        (Scene::new([two()], [edited("operator", "key")]).with(|o| o.hand_edits = HandEdits::Keep), "a update"),
        (ignoring(Scene::new([two()], [edited("operator", "key")])), "a unchanged"),
    ]);
}

#[test]
fn a_stale_holder_of_a_node_port_goes_first_unless_its_successor_would_be_refused() {
    let front =
        |name: &str, port: u64| doc(&format!("Service/{name}")).with("/spec/ports", json!([{"nodePort": port}]));
    let renamed = |port| Scene::new([front("new", port)], [member(front("old", 30011))]);
    check([
        (renamed(30011), "old delete, new create"),
        (renamed(30012), "new create, old delete"),
        (Scene { frozen: vec!["new"], ..renamed(30011) }, "new fail, old delete"),
        (renamed(30011).with(|o| o.prune = false), "new create, old leave(narrowed)"),
    ]);
}

#[test]
fn configuration_stays_while_a_pod_of_a_remaining_member_uses_it() {
    let mounting = |name: &str| json!({"volumes": [{"configMap": {"name": name}}]});
    let web = |config| doc("Deployment/web").with("/spec/template/spec", mounting(config));
    let scene = |owner: &str| {
        let pod = doc("Pod/p").with("/spec", mounting("old")).owned_by(owner);
        Scene::new([web("new")], [member(web("old")), member(cm("old")), pod]).with(|o| o.resend = true)
    };
    let unread = |code| {
        let (kind, place) = (GroupKind::new("", "Pod"), Place::Namespace("home".into()));
        Scene {
            list_failure: Some(Unread { kind, place, cause: UnreadCause::Failed(refusal(code, json!({}))) }),
            ..scene("x")
        }
    };
    let stranger = |mut scene: Scene| {
        scene.cluster.push(cm("x"));
        scene
    };
    check([
        (scene("web"), "web update, old leave(in-use)"),
        (stranger(scene("x")), "web update, old delete"),
        (scene("web").with(|o| o.deletion.force = true), "web update, old delete"),
        (scene("web").with(|o| o.wait = Wait::All), "web update, old delete"),
        (Scene { input: Vec::new(), ..scene("web") }, "web delete, old delete"),
        (stranger(unread(403)), "web update, old leave(in-use)"),
        (stranger(unread(500)), "web update, old refuse(unread)"),
    ]);
}

#[test]
fn only_a_job_that_has_failed_is_recreated_with_no_change() {
    let job = || doc("Job/j").with("/spec/completions", 1);
    let ended = |how: &str| member(job()).with("/status/conditions", json!([{"type": how, "status": "True"}]));
    check([
        (Scene::new([job()], [ended("Failed")]), "j unchanged"),
        (Scene::new([job()], [ended("Failed")]).with(|o| o.recreate = true), "j update or recreate"),
        (Scene::new([job()], [ended("Complete")]).with(|o| o.recreate = true), "j unchanged"),
        (Scene::new([job().marked(keys::SKIP, "true")], [ended("Failed")]).with(|o| o.recreate = true), "j skip"),
    ]);
}
