//! Whether a change set lies within the one that was approved.

use super::*;
use crate::{policy::approval, spec::keys};

/// What is done, or why nothing is, if `then` was approved and the cluster has become `cluster`.
fn later(then: &Scene, cluster: impl Into<Vec<Value>>) -> String {
    let approval = Some(approval::of(&then.plan()));
    match (Scene { approval, cluster: cluster.into(), ..then.clone() }).try_plan() {
        Ok(changes) => fates(&changes),
        Err(error) => error.problems()[0].cause.split_once(": ").unwrap().1.into(),
    }
}

fn another(doc: Value) -> Value {
    doc.with("/metadata/uid", "another")
}

#[test]
fn an_apply_may_be_done_already_and_must_not_differ() {
    let a = member(cm("a"));
    let (create, update) = (Scene::new([cm("a")], []), Scene::new([changed("a")], [a.clone()]));
    let unchanged = Scene::new([cm("a")], [a.clone()]);
    for (then, cluster, expected) in [
        (&create, vec![], "a create"),
        (&create, vec![a.clone()], "a unchanged"),
        (&create, vec![member(changed("a"))], "it has been created since"),
        (&create, vec![cm("a")], "it has been created since"),
        (&update, vec![a.clone().marked("note", "x")], "a update"),
        (&update, vec![member(changed("a"))], "a unchanged"),
        (&update, vec![a.clone().with("/data/key", "three")], r#".data.key was "one" and is now "three""#),
        (&update, vec![], "it has been deleted since"),
        (&update, vec![another(a.clone())], "it has been replaced since"),
        (&update, vec![cm("a")], "it has left the set since"),
        (&unchanged, vec![member(changed("a"))], "a skip"),
    ] {
        assert_eq!(later(then, cluster), expected);
    }
}

#[test]
fn only_the_members_that_were_shown_go_and_only_as_they_were() {
    let a = member(cm("a").with("/data/other", "x"));
    let prune = Scene::new([], [a.clone()]);
    for (cluster, expected) in [
        (vec![a.clone(), member(cm("added"))], "a delete, added leave(shown)"),
        (vec![], ""),
        (vec![a.clone().terminating()], "a terminating"),
        (vec![another(a.clone())], "it has been replaced since"),
        (vec![cm("a")], "it has left the set since"),
        (vec![a.clone().marked(keys::KEEP, "true")], "whether it is to be kept has changed since"),
        (vec![written(a.clone(), "kubectl-edit", ("data", "key"), "x")], ".data.key has been edited since"),
    ] {
        assert_eq!(later(&prune, cluster), expected);
    }
    assert_eq!(later(&Scene::deleting([a.clone()]), [a, member(cm("added"))]), "a delete, added refuse(shown)");
}
