//! `apply --plan` can be run again, after any interruption or after none.

use super::{apply, hook, is_labelled, plan, planned, roll_out, staleness::assert_stale, uid, version};
use crate::rig::*;

/// Kills a plan before and after each of its writes in turn, and runs it again. Returns how many runs died.
///
/// `prepare` saves the plan in a new sandbox, and returns the parent's namespace. `check` judges the end.
fn rerun_after_each_write(prepare: impl Fn(&Sandbox) -> String, check: impl Fn(&Sandbox, &str)) -> usize {
    let mut deaths = 0;
    loop {
        let s = Sandbox::new("plan-kill");
        let flags = format!("-n {} --concurrency=1", prepare(&s));
        let (side, kill) = if deaths % 2 == 0 { ("before", Action::KillBefore) } else { ("after", Action::KillAfter) };
        let (mut writes, mut kill) = (0, Some(kill));
        let proxy = Proxy::start(&s, move |seen| {
            writes += usize::from(seen.is_write());
            if writes > deaths / 2 { kill.take().unwrap_or(Action::Reset) } else { Action::Pass }
        });
        let first = apply(&s).args(&flags).via(&proxy).run();
        proxy.settle();
        if first.code != 137 {
            first.exits(0);
            return deaths;
        }
        let when = format!("killed {side} {:?}", proxy.seen().into_iter().filter(Seen::is_write).nth(deaths / 2));
        let second = apply(&s).args(&flags).arg("--break-lock").run();
        assert_eq!(second.code, 0, "{when}\n{second}");
        check(&s, &when);
        deaths += 1;
    }
}

#[test]
fn a_plan_killed_at_any_write_finishes_when_it_is_run_again() {
    let frozen = |value| version("recreated", value).set("/immutable", true);
    let input = [version("adopted", "2"), version("created", "2"), frozen("2"), version("updated", "2")];
    let prepare = |s: &Sandbox| {
        let released = configmap("released").annotate("kubectl-applyset/keep", "true");
        s.apply([version("updated", "1").set("/data/dropped", "x"), frozen("1"), service("pruned"), released]).ok();
        s.create(version("adopted", "1"), "kubectl-create");
        plan(s, &input).args("--recreate --adopt=unowned").ok();
        s.ns.clone()
    };
    let deaths = rerun_after_each_write(prepare, |s, when| {
        for reference in ["adopted", "created", "recreated", "updated"].map(|name| format!("configmap/{name}")) {
            assert_eq!(s.object(&reference)["data"], json!({"key": "2"}), "{reference}, {when}");
            assert!(is_labelled(s, &reference), "{reference}, {when}");
        }
        assert!(!s.exists("service/pruned") && !is_labelled(s, "configmap/released"), "{when}");
        assert_eq!(s.hints("secret/set").0, "ConfigMap", "{when}");
        assert!(s.object("secret/set")["metadata"]["annotations"]["kubectl-applyset/lock"].is_null(), "{when}");
    });
    // The lock, four applies, the deletion for the recreation, the prune, the release and the unlock.
    assert!(deaths >= 2 * 9, "{deaths}");
}

#[test]
fn a_plan_of_a_new_set_with_its_own_namespace_finishes_when_it_is_run_again() {
    let prepare = |s: &Sandbox| {
        let own = s.unique("own");
        plan(s, [namespace(&own), configmap("a"), configmap("b")]).args(&format!("-n {own}")).ok();
        own
    };
    let deaths = rerun_after_each_write(prepare, |s, when| {
        let own = s.unique("own");
        let parent = format!("{own}/secret/set");
        let id = &s.object(&parent)["metadata"]["labels"]["applyset.kubernetes.io/id"];
        for member in [format!("namespace/{own}"), format!("{own}/configmap/a"), format!("{own}/configmap/b")] {
            let labels = &s.object(&member)["metadata"]["labels"];
            assert_eq!(&labels["applyset.kubernetes.io/part-of"], id, "{member}, {when}");
        }
        assert_eq!(s.hints(&parent).0, "ConfigMap,Namespace", "{when}");
    });
    // The Namespace, the parent, two applies and the unlock.
    assert!(deaths >= 2 * 5, "{deaths}");
}

#[test]
fn a_plan_killed_while_it_waits_still_waits_and_prunes_when_it_is_run_again() {
    let s = Sandbox::new("plan-kill-wait");
    s.apply(configmap("old")).ok();
    plan(&s, deployment("web")).ok();
    let waiting = || {
        let run = apply(&s).args("--wait --stable-for=0 --break-lock -o json").spawn();
        run.wait_for_output(r#""event":"waiting""#);
        run
    };
    let first = waiting();
    first.signal("KILL");
    first.wait().exits(137);

    let second = waiting();
    assert!(s.exists("configmap/old"));
    roll_out(&s, "web", 1);
    second.wait().exits(0);
    assert!(!s.exists("configmap/old"));
}

/// A set at release 0, in a cluster where a [`migration`] runs to its end.
fn with_jobs(label: &str) -> (Sandbox, Kubelet) {
    let s = Sandbox::on(ControlPlane::with_workloads(), label);
    eventually("the namespace has its account", || s.exists("serviceaccount/default"));
    s.apply([version("app", "0"), configmap("only-0")]).ok();
    let kubelet = Kubelet::start(&s);
    (s, kubelet)
}

fn migration() -> Doc {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "example.test/done:1"}]});
    hook(Doc::new("batch/v1", "Job", "migrate").set("/spec/template/spec", pod), "pre-upgrade")
}

#[test]
fn a_plan_killed_around_its_hook_finishes_when_it_is_run_again() {
    let (s, _kubelet) = with_jobs("plan-kill-hook");
    // From the second release on, the Job of the one before has to make way.
    let last_writes = [("/jobs", false), ("/jobs", true), ("/jobs", false), ("/configmaps/app", false)];
    for (index, (path, is_deletion)) in last_writes.into_iter().enumerate() {
        let (release, old_job) = ((index + 1).to_string(), s.exists("job/migrate").then(|| uid(&s, "job/migrate")));
        plan(&s, [migration(), version("app", &release), configmap(&format!("only-{release}"))]).arg("--hooks").ok();
        let is_last =
            move |seen: &Seen| seen.is_write() && seen.path.contains(path) && (seen.method == "DELETE") == is_deletion;
        let proxy = Proxy::once(&s, is_last, Action::KillAfter);
        apply(&s).via(&proxy).fails(137);
        proxy.settle();

        apply(&s).arg("--break-lock").ok();
        assert_ne!(Some(uid(&s, "job/migrate")), old_job, "release {release}");
        assert_eq!(s.object("job/migrate")["status"]["succeeded"], 1, "release {release}");
        assert_eq!(s.object("configmap/app")["data"]["key"], release);
        assert_eq!(s.names("configmap"), ["app", &format!("only-{release}")]);
    }
}

#[test]
fn a_finished_plan_succeeds_again_with_no_write_and_no_hook() {
    for policy in ["before-hook-creation", "hook-succeeded"] {
        let (s, _kubelet) = with_jobs("plan-again");
        let migration = migration().annotate("helm.sh/hook-delete-policy", policy);
        plan(&s, [migration, version("app", "1"), configmap("new")]).arg("--hooks").ok();
        apply(&s).ok().has("job.batch/migrate created");

        let proxy = Proxy::recording(&s);
        apply(&s).via(&proxy).ok();
        assert!(proxy.writes().is_empty(), "{policy}: {:#?}", proxy.writes());
    }
}

#[test]
fn a_finished_plan_is_stale_once_a_later_run_has_changed_what_it_did() {
    let later_inputs = [
        vec![version("a", "3"), configmap("new")],
        vec![version("a", "2"), version("new", "3")],
        vec![version("a", "2"), configmap("new"), configmap("old")],
    ];
    for later in later_inputs {
        let s = planned("plan-overtaken");
        apply(&s).ok();
        s.apply([later, vec![configmap("same")]].concat()).ok();
        assert_stale(&s, apply(&s));
    }
}
