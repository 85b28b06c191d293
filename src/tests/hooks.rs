//! Which hooks run, and in which order.

use serde_json::Value;

use super::*;
use crate::{
    model::Step,
    options::Hooks,
    schedule::operation::Task,
    spec::{Deploy, keys},
};

/// The writes of the plan of a set that exists: `+` applies, `-` deletes a hook, and `x` prunes.
fn writes(scene: Scene, mode: Hooks) -> String {
    let plan = scene.with(|o| o.hooks = mode).plan();
    let name = |step: &Step| step.desired.reference.name.clone();
    let writes = schedule(&plan).operations.into_iter().filter_map(|operation| match operation.task {
        Task::Apply(task) => plan.step(task.step).patch().map(|_| format!("+{}", name(plan.step(task.step)))),
        Task::DeleteHook { run, .. } => Some(format!("-{}", name(&plan.hooks.runs[run].step))),
        Task::Remove { index, .. } => {
            plan.stale[index].is_deleted().then(|| format!("x{}", plan.stale[index].live.meta.name))
        }
        _ => None,
    });
    Vec::from_iter(writes).join(" ")
}

#[test]
fn hooks_run_in_their_phase_and_only_for_a_change() {
    let (before, after) = (helm(cm("pre"), "pre-upgrade"), helm(cm("post"), "post-upgrade"));
    let others = [helm(cm("install"), "pre-install"), helm(cm("bye"), "pre-delete"), helm(cm("test"), "test")];
    let input = |app: Value| [&[after.clone(), app, before.clone()][..], &others].concat();
    let (app, survivor) = (member(cm("app")), member(before.clone()));
    for (scene, mode, expected) in [
        (Scene::new(input(changed("app")), [app.clone()]), Hooks::Run, "+pre +app +post"),
        (Scene::new(input(changed("app")), [app.clone(), survivor.clone()]), Hooks::Run, "+app +post"),
        (Scene::new(input(cm("app")), [app.clone(), survivor.clone()]), Hooks::Run, ""),
        (Scene::new(input(cm("app")), [app.clone()]), Hooks::Always, "+pre +post"),
        (Scene::new(input(cm("app")), [app.clone(), member(cm("old"))]), Hooks::Run, "+pre +post xold"),
        (Scene::new(input(changed("app")), [app.clone(), survivor.clone()]), Hooks::Skip, "+app"),
        (Scene::new(input(cm("app")), [app.clone()]), Hooks::Plain, "+post +pre +install"),
        (Scene::new([cm("app"), before.clone()], [app.clone(), member(others[0].clone())]), Hooks::Run, "xinstall"),
        (Scene::new([cm("app")], [app, survivor]), Hooks::Run, "xpre"),
    ] {
        assert_eq!(writes(scene, mode), expected, "{mode:?}");
    }
}

#[test]
fn weights_waves_and_policies_give_the_order() {
    let hook = |name: &str| helm(doc(name), "pre-upgrade");
    let tidy = |name: &str| hook(name).marked("helm.sh/hook-delete-policy", "hook-succeeded");
    let wave = |doc: Value, wave: &str| doc.marked(keys::SYNC_WAVE, wave);
    let claim = hook("PersistentVolumeClaim/data");
    for (input, cluster, expected) in [
        (vec![hook("Job/b"), hook("Job/a"), hook("Job/c").marked("helm.sh/hook-weight", "-1")], vec![], "+c +a +b"),
        (vec![tidy("ConfigMap/a"), tidy("Job/b"), cm("app")], vec![], "+a +b -b -a +app"),
        (vec![wave(cm("late"), "2"), cm("plain"), wave(cm("early"), "-1")], vec![], "+early +plain +late"),
        (
            vec![wave(cm("late"), "2"), wave(doc("Job/sync").marked(keys::ARGO_HOOK, "Sync"), "1")],
            vec![],
            "+sync +late",
        ),
        (
            vec![hook("Job/a"), hook("ConfigMap/b").with("/data/key", "new")],
            vec![member(hook("Job/a")), member(hook("ConfigMap/b"))],
            "-a +a +b",
        ),
        (vec![tidy("ConfigMap/app").with("/data/key", "early"), cm("app")], vec![], "+app +app"),
        (vec![helm(cm("app"), "post-upgrade"), cm("app")], vec![], "+app"),
        (vec![claim.clone(), cm("app")], vec![member(claim)], "+app"),
    ] {
        assert_eq!(writes(Scene::new(input, cluster), Hooks::Always), expected);
    }
}

#[test]
fn a_secret_that_a_hook_has_made_outlives_the_rendering() {
    let scene = Scene::new([], [member(helm(doc("Secret/seed"), "pre-install,pre-upgrade"))]);
    let scene = Scene { deploy: Some(Deploy::Upgrade), ..scene }.with(|o| o.hooks = Hooks::Run);
    check([(scene.clone(), "seed leave(hook)"), (scene.with(|o| o.deletion.force = true), "seed delete")]);
}
