//! Argo CD's phases and waves, and kapp's change rules.

use super::{ran, task};
use crate::{
    rig::*,
    rollouts::cluster_with_pods,
    waiting::{await_default_account, roll_out, waiting_for},
};

fn wave(doc: Doc, number: &str) -> Doc {
    doc.annotate("argocd.argoproj.io/sync-wave", number)
}

fn phase(doc: Doc, name: &str) -> Doc {
    doc.annotate("argocd.argoproj.io/hook", name)
}

/// The names of the members that were written by `method`, in order.
fn order(proxy: &Proxy, method: &str) -> Vec<String> {
    let writes = proxy.writes().into_iter().filter(|write| write.method == method);
    writes.map(|write| write.path.rsplit('/').next().unwrap().to_owned()).filter(|name| name != "set").collect()
}

#[test]
fn a_wave_is_healthy_before_the_next_and_is_pruned_after_it() {
    let s = Sandbox::new("waves");
    let space = s.unique("space");
    let input = [
        wave(phase(configmap("post"), "PostSync"), "-9"),
        wave(configmap("late"), "10"),
        wave(phase(configmap("sync"), "Sync"), "2"),
        deployment("web"),
        wave(configmap("early").ns(&space), "-1"),
        wave(namespace(&space), "5"),
        wave(phase(configmap("pre"), "PreSync"), "99"),
        phase(configmap("never"), "Skip"),
    ];
    let proxy = Proxy::recording(&s);
    let run = waiting_for(s.apply(&input).arg("--hooks").via(&proxy), "not yet seen by its controller");
    assert_eq!(order(&proxy, "PATCH"), ["pre", &space, "early", "web"]);
    roll_out(&s, "web", 1);
    run.wait().exits(0);
    assert_eq!(order(&proxy, "PATCH")[4..], ["sync", "late", "post"]);

    let rest = [&input[..1], &input[2..3], &input[5..]].concat();
    s.apply(&rest).args("--hooks=skip").via(&proxy).ok();
    assert_eq!(order(&proxy, "DELETE"), ["late", "web", "early"]);
    s.apply(wave(configmap("a"), "first")).arg("--hooks").fails(1).has("not a whole number");
}

#[test]
fn a_hook_with_a_generated_name_runs_each_time_and_never_piles_up() {
    let (s, _kubelet) = cluster_with_pods("generated");
    let mut migrate = phase(task("x", "done"), "PreSync").set("/metadata/generateName", "migrate-");
    migrate.0["metadata"].as_object_mut().unwrap().remove("name");
    let account = phase(Doc::new("v1", "ServiceAccount", "z"), "PreSync")
        .annotate("argocd.argoproj.io/hook-delete-policy", "HookSucceeded");
    let migrate = migrate.set("/spec/template/spec/serviceAccountName", "z");
    let uids = ["1", "2"].map(|version| {
        let output = s
            .apply([migrate.clone(), account.clone(), configmap("app").set("/data/key", version)])
            .args("--hooks -o json")
            .ok();
        assert!(ran(&output)[1].starts_with("migrate-"), "{output}");
        let [job] = &s.list("job")[..] else { panic!("{:?}", s.names("job")) };
        job["metadata"]["uid"].clone()
    });
    assert_ne!(uids[0], uids[1]);
    assert!(!s.exists("serviceaccount/z"));
    s.apply(&migrate).arg("--hooks=plain").fails(1).has("pass --hooks=run");
}

#[test]
fn change_rules_order_applies_and_deletions() {
    let s = Sandbox::new("change-rules");
    let rule = |doc: Doc, suffix: &str, rule| doc.annotate(&format!("kapp.k14s.io/change-rule{suffix}"), rule);
    let input = [
        rule(rule(configmap("last"), ".up", "upsert after upserting db"), ".down", "delete after deleting db"),
        deployment("db").annotate("kapp.k14s.io/change-group.one", "db"),
        rule(rule(configmap("first"), "", "upsert before upserting db"), ".down", "delete before deleting db"),
    ];
    let proxy = Proxy::recording(&s);
    let run = waiting_for(s.apply(&input).arg("--hooks").via(&proxy), "not yet seen by its controller");
    assert_eq!(order(&proxy, "PATCH"), ["first", "db"]);
    roll_out(&s, "db", 1);
    run.wait().exits(0);
    s.plugin("delete set --yes --hooks").via(&proxy).ok();
    assert_eq!(order(&proxy, "DELETE"), ["first", "db", "last"]);
    s.apply(rule(configmap("a"), "", "upsert whenever")).arg("--hooks").fails(1).has("upsert after upserting GROUP");
}

#[test]
fn a_sync_hook_starts_after_the_configuration_of_its_wave() {
    let (s, _kubelet) = cluster_with_pods("sync-order");
    let slow =
        Proxy::once(&s, |seen| seen.is("PATCH", "/settings"), Action::Delay(std::time::Duration::from_millis(500)));

    let run = s.apply([phase(task("sync", "done"), "Sync"), configmap("settings")]).via(&slow).spawn();
    eventually("the Job exists", || s.exists("job/sync"));
    assert!(s.exists("configmap/settings"));
    run.wait().exits(0);
}

#[test]
fn argo_cds_policies_go_by_how_the_whole_sync_ends() {
    let (s, _kubelet) = cluster_with_pods("sync-policies");
    let before = |name: &str, policy: &str| {
        phase(Doc::new("v1", "ServiceAccount", name), "PreSync")
            .annotate("argocd.argoproj.io/hook-delete-policy", policy)
    };
    let alarm = phase(task("alarm", "done"), "SyncFail").set("/spec/template/spec/serviceAccountName", "for-success");
    let never = phase(configmap("never"), "Skip").annotate("helm.sh/hook", "pre-install");
    let input = |end: &str| {
        let first = [before("for-success", "HookSucceeded"), before("for-failure", "HookFailed")];
        [&first[..], &[alarm.clone(), never.clone(), wave(task(end, end), "-1"), configmap("app")]].concat()
    };
    s.apply(input("failed")).fails(1).has("job.batch/alarm created");
    assert!(s.names("configmap").is_empty());
    assert!(s.exists("serviceaccount/for-success") && !s.exists("serviceaccount/for-failure"));
    s.apply(input("done")).ok();
    assert!(!s.exists("serviceaccount/for-success") && s.exists("serviceaccount/for-failure"));
}

#[test]
fn a_pod_that_is_not_restarted_ends_before_the_next_wave() {
    let s = Sandbox::new("wave-pod");
    await_default_account(&s);
    let task = crate::waiting::pod("task").set("/spec/restartPolicy", "Never");
    let run = s.apply([task, wave(configmap("app"), "1")]).spawn();
    eventually("the pod exists", || s.exists("pod/task"));
    s.patch_status("pod/task", json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}));
    run.wait_for_output("it has not ended yet");
    s.patch_status("pod/task", json!({"phase": "Succeeded"}));
    run.wait().exits(0);
}

#[test]
fn a_rule_on_one_of_kapps_own_groups_or_on_a_large_one_is_kept_or_refused() {
    let s = Sandbox::new("change-groups");
    let rule = |doc: Doc, suffix: &str, rule: &str| doc.annotate(&format!("kapp.k14s.io/change-rule.{suffix}"), rule);
    let group = "change-groups.kapp.k14s.io/serviceaccount";
    let accounts = ["a", "b", "c"].map(|name| Doc::new("v1", "ServiceAccount", &format!("account-{name}")));
    let maps = ["a", "b", "c"].map(|name| {
        let map = rule(configmap(&format!("map-{name}")), "up", &format!("upsert before upserting {group}"));
        rule(map, "down", &format!("delete after deleting {group}"))
    });
    let proxy = Proxy::recording(&s);
    s.apply([accounts, maps].concat()).via(&proxy).ok();
    s.plugin("delete set --yes").via(&proxy).ok();
    let kinds = |method| String::from_iter(order(&proxy, method).iter().map(|name| &name[..1]));
    assert_eq!((kinds("PATCH"), kinds("DELETE")), ("mmmaaa".into(), "aaammm".into()));
    for (text, cause) in [
        ("upsert after upserting change-groups.kapp.k14s.io/workloads", "none of kapp's own groups"),
        ("upsert after deleting db", "cannot be kept"),
    ] {
        s.apply(rule(configmap("a"), "up", text)).fails(1).has(cause);
    }
}
