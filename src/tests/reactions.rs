//! What follows from the server's answer to an apply.

use super::*;
use crate::{
    model::WriteFailure,
    object::{Failure, Live},
    options::Invalid,
    plan::apply::{
        reaction::{Next, Written, react},
        upstream::Upstream,
    },
};

fn next(scene: &Scene, answer: Result<Written, Failure>, upstream: &Upstream) -> String {
    let plan = scene.plan();
    match react(plan.steps[0].patch().unwrap(), answer, upstream, &plan.intent) {
        Next::Done(applied) if applied.is_unchecked => format!("{}, not validated", applied.outcome),
        Next::Done(applied) => applied.outcome.to_string(),
        Next::GiveUp(WriteFailure::Skipped(_)) => "skipped".into(),
        Next::GiveUp(WriteFailure::Failed(_, status)) => format!("failed with {}", status.unwrap().code),
        Next::GiveUp(WriteFailure::Stopped) => "stopped".into(),
        Next::Clear(_) => "clear".into(),
        Next::LookAgain => "look again".into(),
        Next::Continue(_) => "continue".into(),
        Next::Retry(_) => "retry".into(),
        Next::Recreate(_) => "recreate".into(),
    }
}

#[test]
fn an_apply_that_goes_through_has_the_outcome_of_its_ownership() {
    let update = Scene::new([changed("a")], [member(cm("a"))]);
    let resend = Scene::new([cm("a")], [member(cm("a"))]).with(|o| o.resend = true);
    for (scene, after, expected) in [
        (Scene::new([cm("a")], []), cm("a"), "created"),
        (Scene::new([cm("a")], [cm("a")]), cm("a"), "adopted"),
        (update.clone(), changed("a"), "configured"),
        (resend, cm("a"), "unchanged"),
    ] {
        let after = Live::of(member(after));
        for written in [Written::Stored(after.clone()), Written::Checked(after.clone(), after.value())] {
            assert_eq!(next(&scene, Ok(written), &Upstream::default()), expected);
        }
    }
    assert_eq!(next(&update, Ok(Written::Unchecked), &Upstream::default()), "configured, not validated");
}

#[test]
fn each_refusal_has_its_planned_branch() {
    let update = || Scene::new([changed("a")], [member(cm("a"))]);
    let plain = |code| refusal(code, json!({"message": "x not found"}));
    let conflict = refusal(409, json!({"details": {"causes": [{"reason": "FieldManagerConflict"}]}}));
    let (nothing, new_crd) = (Upstream::default(), Upstream { crd_changed: true, ..Upstream::default() });
    let lenient = update().with(|o| o.invalid = Invalid::Skip);
    let unstored_crd = Upstream { crd_changed: true, is_partial: true, ..Upstream::default() };
    for (row, (scene, failure, upstream, expected)) in [
        (update(), plain(409), &nothing, "look again"),
        (update(), conflict.clone(), &nothing, "failed with 409"),
        (update(), plain(403), &nothing, "failed with 403"),
        (update(), Failure::Stopped, &nothing, "stopped"),
        (update(), immutable(), &nothing, "failed with 422"),
        (update().with(|o| o.recreate = true), immutable(), &nothing, "recreate"),
        (update().with(|o| o.recreate = true), plain(422), &nothing, "failed with 422"),
        (lenient.clone(), plain(422), &nothing, "skipped"),
        (lenient, conflict, &nothing, "failed with 409"),
        (update(), plain(404), &new_crd, "retry"),
        (update(), plain(404), &unstored_crd, "configured, not validated"),
        (update(), plain(404), &nothing, "failed with 404"),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(next(&scene, Err(failure), upstream), expected, "row {row}");
    }
}
