//! Hooks, whichever way the manifests come.

mod in_place;
mod leftovers;
mod waves;

use crate::{
    crashes::at_each_write,
    invariants::{is_labelled, uid},
    rig::*,
    rollouts::{cluster_with_pods, events, play_all, playing},
    undo::failing,
    waiting::{claim, job, pod},
};

const UNFINISHED: &str = "kubectl-applyset/unfinished";

pub fn hook(doc: Doc, events: &str) -> Doc {
    doc.annotate("helm.sh/hook", events)
}

/// A Job whose one pod ends as in the recording `end`.
pub fn task(name: &str, end: &str) -> Doc {
    playing(job(name), end).set("/spec/backoffLimit", 0)
}

fn app(version: &str) -> Doc {
    configmap("app").set("/data/key", version)
}

fn unfinished(s: &Sandbox) -> Value {
    s.object("secret/set")["metadata"]["annotations"][UNFINISHED].clone()
}

/// The hooks that a run with `-o json` has results for, as `name event`.
pub fn ran(output: &Output) -> Vec<String> {
    let hooks = events(output, "object")
        .into_iter()
        .filter(|result| result["hook"].is_string() && result["outcome"] != "skipped");
    hooks.map(|result| format!("{} {}", result["object"]["name"], result["hook"]).replace('"', "")).collect()
}

#[test]
fn plain_hooks_are_ordinary_objects_and_an_uninstall_job_is_skipped() {
    let s = Sandbox::new("hooks-plain");
    let input = [
        app("1"),
        hook(configmap("a"), "pre-install"),
        hook(configmap("b"), "post-upgrade"),
        hook(job("uninstall"), "pre-delete, test"),
    ];
    s.apply(&input).arg("--hooks=plain").ok().has("job.batch/uninstall skipped (it is a hook for pre-delete, test)");
    assert_eq!(s.names("configmap").len(), 3);
    assert_eq!((s.names("job").len(), s.hints("secret/set").0), (0, "ConfigMap".into()));
    s.apply([app("2"), hook(configmap("c"), "pre-upgrade")])
        .arg("--hooks=skip")
        .ok()
        .has("configmap/c skipped")
        .lacks("warning");
    assert_eq!(s.names("configmap"), ["app"]);
    s.apply(hook(configmap("c"), "pre-instal"))
        .arg("--hooks")
        .fails(1)
        .has("stdin:2")
        .has("unknown event \"pre-instal\"");
}

#[test]
fn hooks_run_only_for_a_change_and_a_preview_says_the_same() {
    let s = Sandbox::new("hooks-when");
    // The server stores this amount as 1k, so only a dry run shows that the object is unchanged.
    let quota =
        Doc::new("v1", "ResourceQuota", "quota").set("/spec/hard/pods", "1e3").set("/spec/hard/services", "1.0e3");
    let input = |version, check: &str| {
        let check = hook(configmap("check").set("/data/key", check), "pre-install,post-install,pre-upgrade");
        vec![app(version), quota.clone(), check, hook(configmap("seed").set("/data/key", version), "pre-install")]
    };
    let run = |input: &[Doc], flag: &str| {
        let preview = ran(&s.apply(input).args("-o json --dry-run=server").arg(flag).ok());
        let real = ran(&s.apply(input).args("-o json").arg(flag).ok());
        assert_eq!(preview, real);
        real
    };
    assert_eq!(run(&input("1", "a"), "--hooks"), ["check pre-install", "seed pre-install", "check post-install"]);
    let (proxy, first) = (Proxy::recording(&s), uid(&s, "configmap/check"));
    s.apply(input("1", "a")).arg("--hooks").via(&proxy).ok().lacks(" hook)");
    s.plugin("diff set -f - --hooks").stdin(input("1", "a")).ok();
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    for (input, flag) in
        [(input("2", "a"), "--hooks"), (input("2", "b"), "--hooks"), (input("2", "b"), "--hooks=always")]
    {
        assert_eq!(run(&input, flag), ["check pre-upgrade"]);
    }
    assert_eq!(uid(&s, "configmap/check"), first);
    assert_eq!((&s.object("configmap/seed")["data"]["key"], unfinished(&s)), (&json!("1"), Value::Null));
    s.apply(app("2")).arg("--hooks").ok().has("configmap/check pruned").has("configmap/seed pruned");
}

#[test]
fn a_failed_hook_stops_the_run_is_explained_and_runs_again() {
    let (s, _kubelet) = cluster_with_pods("hooks-fail");
    let proxy =
        Proxy::start(
            &s,
            |seen| if seen.is("GET", "/log") { Action::Text("no such table".into()) } else { Action::Pass },
        );
    let input = |version, end| {
        [app(version), hook(task("seed", end), "pre-install"), hook(task("verify", end), "post-upgrade")]
    };
    let output = s.apply(input("1", "failed")).arg("--hooks").via(&proxy).fails(1);
    output.has("the hook job.batch/seed").has("exited with code 1").has("| no such table").has("configmap/app skipped");
    assert_eq!((s.exists("configmap/app"), unfinished(&s)), (false, json!("install")));
    assert_eq!(
        ran(&s.apply([&input("1", "done")[..], &[configmap("old")]].concat()).args("--hooks -o json").ok()),
        ["seed pre-install"]
    );

    s.apply(input("2", "failed")).arg("--hooks").fails(1).has("configmap/app configured");
    assert!(s.exists("configmap/old"));
    let again = s.apply([&input("2", "failed")[..], &[configmap("old")]].concat()).args("--hooks -o json").fails(1);
    assert_eq!((ran(&again), unfinished(&s)), (vec!["verify post-upgrade".into()], Value::Null));
}

#[test]
fn a_pod_that_is_a_hook_must_end_and_not_only_be_ready() {
    let (s, _kubelet) = cluster_with_pods("hooks-pod");
    let run = s
        .apply([app("1"), hook(playing(pod("check"), "ready"), "pre-install")])
        .args("--hooks --wait=none -o json")
        .spawn();
    run.wait_for_output("it has not ended yet");
    assert!(!s.exists("configmap/app"));
    play_all(&s, "done");
    run.wait().exits(0);
    assert!(s.exists("configmap/app"));
}

#[test]
fn a_hook_deletes_no_stranger_and_no_data() {
    let s = Sandbox::new("hooks-guards");
    let stranger = s.create(configmap("theirs"), "someone")["metadata"]["uid"].clone();
    s.apply([app("1"), hook(configmap("theirs"), "pre-install")])
        .arg("--hooks")
        .fails(1)
        .has("neither a member nor a hook");
    assert_eq!((uid(&s, "configmap/theirs"), is_labelled(&s, "configmap/theirs")), (stranger, false));

    let kept = secret("kept").annotate("helm.sh/resource-policy", "keep");
    let hooks = [claim("data", ""), kept].map(|doc| {
        hook(doc, "pre-install,pre-upgrade")
            .annotate("helm.sh/hook-delete-policy", "before-hook-creation,hook-succeeded")
    });
    let uids = |version| {
        s.apply([&hooks[..], &[app(version)]].concat()).arg("--hooks").ok();
        [uid(&s, "pvc/data"), uid(&s, "secret/kept")]
    };
    assert_eq!(uids("1"), uids("2"));
}

#[test]
fn a_run_killed_at_any_write_leaks_no_hook_and_skips_none() {
    let s = Sandbox::new("hooks-kill");
    let passing = hook(Doc::new("v1", "ServiceAccount", "runner"), "pre-install")
        .annotate("helm.sh/hook-delete-policy", "hook-succeeded");
    let input = [app("1"), passing, hook(secret("last"), "post-install")];
    let deaths = at_each_write(&s, 0, |proxy, when| {
        let output = s.apply(&input).args("--hooks --concurrency=1").via(proxy).run();
        proxy.settle();
        for (reference, kind) in [("serviceaccount/runner", "ServiceAccount"), ("secret/last", "Secret")] {
            assert!(!s.exists(reference) || s.hints("secret/set").0.contains(kind), "{when}: {reference} has leaked");
        }
        s.apply(&input).args("--hooks --break-lock").ok();
        assert_eq!(
            (s.exists("secret/last"), s.exists("serviceaccount/runner"), unfinished(&s)),
            (true, false, Value::Null),
            "{when}"
        );
        assert_eq!(s.hints("secret/set").0, "ConfigMap,Secret", "{when}");
        s.plugin("delete set --yes").ok();
        output
    });
    assert!(deaths >= 2 * 8, "{deaths}");
}

#[test]
fn an_undo_runs_the_rollback_hooks_and_brings_back_what_a_hook_replaced() {
    let s = Sandbox::new("hooks-undo");
    let passing = |name, events| {
        hook(Doc::new("v1", "ServiceAccount", name), events).annotate("helm.sh/hook-delete-policy", "hook-succeeded")
    };
    let input = |version: &str| {
        let certificate = hook(secret("certificate").set("/stringData/version", version), "pre-install,pre-upgrade");
        let alarm = configmap("alarm").annotate("argocd.argoproj.io/hook", "SyncFail");
        vec![app(version), certificate, alarm, passing("before", "pre-rollback"), passing("after", "post-rollback")]
    };
    s.apply(input("1")).args("--hooks --atomic").ok();
    let (proxy, old) = (Proxy::recording(&s), s.object("secret/certificate")["data"].clone());
    let output = s.apply([input("2"), vec![failing()]].concat()).args("--hooks --atomic -o json").via(&proxy).fails(1);
    assert_eq!(
        ran(&output),
        ["certificate pre-upgrade", "before pre-rollback", "alarm SyncFail", "after post-rollback"]
    );
    let last = |name: &str| proxy.writes().iter().rposition(|write| write.is("PATCH", name)).unwrap();
    assert!(last("/before") < last("/app") && last("/app") < last("/after"));
    assert_eq!((&s.object("secret/certificate")["data"], s.names("serviceaccount").len()), (&old, 0));
    s.plugin("diff set -f - --hooks").stdin(input("1")).ok();

    let output = s.apply([input("2"), vec![failing()]].concat()).args("--hooks --wait -o json").fails(1);
    assert_eq!(ran(&output), ["certificate pre-upgrade", "alarm SyncFail"]);
    assert_eq!(s.object("configmap/app")["data"]["key"], "2");
}

#[test]
fn a_failed_hook_before_a_deletion_keeps_every_member() {
    let (s, _kubelet) = cluster_with_pods("hooks-delete");
    s.apply(app("1")).ok();
    let delete = |end| {
        s.plugin("delete set --yes --hooks -f -")
            .stdin([hook(task("drain", end), "pre-delete"), hook(task("bye", "done"), "post-delete")])
    };
    delete("done")
        .arg("--dry-run")
        .ok()
        .has("job.batch/drain created (pre-delete hook) (dry run)\nconfigmap/app pruned (dry run)\njob.batch/bye");
    delete("failed").fails(1).has("the hook job.batch/drain");
    assert_eq!((s.names("job"), s.hints("secret/set").0), (vec!["drain".into()], "ConfigMap,Job.batch".into()));
    assert!(s.exists("configmap/app"));
    delete("done").ok();
    assert!(s.names("job").is_empty() && !s.exists("configmap/app") && !s.exists("secret/set"));
}
