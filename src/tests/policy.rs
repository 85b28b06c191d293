//! What the policy refuses.

use super::*;
use crate::{
    options::{Hooks, PruneLimit},
    report::ErrorKind,
    spec::keys,
};

#[test]
fn a_run_that_would_delete_a_protected_kind_is_refused() {
    let is_refused = |scene: Scene| scene.with(|o| o.protect = vec!["configmap".into()]).try_plan().is_err();
    let (frozen, space) =
        (Scene::new([changed("a")], [member(cm("a"))]), Scene::new([], [member(doc("Namespace/far"))]));
    assert!(is_refused(Scene::new([], [member(cm("a"))])));
    assert!(is_refused(Scene { frozen: vec!["a"], ..frozen.clone() }.with(|o| o.recreate = true)));
    assert!(is_refused(space.clone().with(|o| o.deletion.force = true)));
    assert!(!is_refused(space) && !is_refused(frozen.with(|o| o.recreate = true)));
    assert!(!is_refused(Scene::new([], [member(doc("Secret/a")), member(cm("a").marked(keys::KEEP, "true"))])));
}

#[test]
fn a_hooks_deletions_count_and_hooks_alone_are_an_empty_input() {
    let tidy = helm(cm("a"), "pre-upgrade").marked("helm.sh/hook-delete-policy", "hook-succeeded");
    let scene = |old: Value| Scene::new([tidy.clone()], [member(old)]).with(|o| o.hooks = Hooks::Always);
    for (scene, is_refused) in [
        (scene(cm("a")).with(|o| o.protect = vec!["configmap".into()]), true),
        (scene(cm("a")).with(|o| o.max_prune = Some(PruneLimit::Count(0))), true),
        (scene(tidy.clone()).with(|o| o.max_prune = Some(PruneLimit::Count(0))), false),
        (scene(cm("other")).with(|o| o.allow_empty = false), true),
        (scene(cm("other")), false),
        (scene(helm(cm("other"), "pre-upgrade")).with(|o| o.allow_empty = false), false),
    ] {
        assert_eq!(scene.try_plan().is_err(), is_refused, "{:?}", scene.options);
    }
}

#[test]
fn recreations_and_prunes_share_the_limit() {
    let scene = |frozen: &[&'static str], limit| Scene {
        frozen: frozen.into(),
        ..Scene::new(["a", "b"].map(changed), ["a", "b", "old"].map(|name| member(cm(name))))
            .with(|o| (o.recreate, o.max_prune) = (true, Some(limit)))
    };
    check([
        (scene(&["a", "b"], PruneLimit::Count(3)), "a update or recreate, b update or recreate, old delete"),
        (scene(&["b"], PruneLimit::Count(2)), "a update or fail, b update or recreate, old delete"),
        (scene(&[], PruneLimit::Percent(34)), "a update or fail, b update or fail, old delete"),
    ]);
    for (frozen, limit) in [(&["a", "b"][..], 2), (&["a"], 1), (&[], 0)] {
        let scene = scene(frozen, PruneLimit::Count(limit));
        assert_eq!(scene.try_plan().err().map(|error| error.kind()), Some(ErrorKind::Refused), "{frozen:?}");
    }
}
