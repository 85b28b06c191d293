//! What history settles for hooks: which have changed, which are owed, and those of a rollback, a test and a deletion.

use super::{app, outcomes, stored};
use crate::{
    crashes::at_each_write,
    hooks::{hook, ran, task},
    rig::*,
    rollouts::{APP, cluster_with_pods},
    undo::failing,
};

fn tidy(doc: Doc, events: &str) -> Doc {
    hook(doc, events).annotate("helm.sh/hook-delete-policy", "hook-succeeded")
}

fn migration(version: &str, end: &str) -> Doc {
    tidy(task("migrate", end), "pre-upgrade").set(&format!("{APP}/args"), json!([version]))
}

fn run(s: &Sandbox, input: impl Input, flags: &str, code: i32) -> Vec<String> {
    ran(&s.apply(input).args(&format!("-o json {flags}")).run().exits(code))
}

#[test]
fn a_hook_that_alone_has_changed_runs_and_is_owed_until_it_succeeds() {
    let (s, _kubelet) = cluster_with_pods("history-owed");
    let (once, never) = (["migrate pre-upgrade"], [""; 0]);
    run(&s, [app(1), migration("1", "done")], "--hooks", 0);
    assert_eq!(run(&s, [app(1), migration("1", "done")], "--hooks", 0), never);
    assert_eq!(run(&s, [app(1), migration("2", "done")], "--hooks", 0), once);
    for _ in 0..2 {
        assert!(run(&s, [app(1), migration("3", "failed")], "--hooks --atomic", 1).contains(&once[0].into()));
    }
    assert_eq!(run(&s, [app(1), migration("2", "done")], "--hooks", 0), never);

    assert_eq!(run(&s, [app(1), migration("4", "done")], "--hooks=skip", 0), never);
    assert_eq!(run(&s, [app(1), migration("4", "done")], "--hooks", 0), once);
    assert_eq!(run(&s, [app(1), migration("4", "done")], "--hooks", 0), never);
}

#[test]
fn a_secret_that_is_a_hook_is_compared_with_the_revision_or_else_run() {
    let s = Sandbox::new("history-hook-secret");
    let input = |password: &str| [app(1), tidy(secret("login"), "pre-upgrade").set("/stringData/password", password)];
    run(&s, input("one"), "--hooks", 0);
    assert!(run(&s, input("one"), "--hooks", 0).is_empty());
    assert_eq!(run(&s, input("two"), "--hooks", 0), ["login pre-upgrade"]);
    s.chunks().iter().for_each(|name| s.delete(&format!("secret/{name}")));
    assert_eq!(run(&s, input("two"), "--hooks", 0), ["login pre-upgrade"]);
    assert!(run(&s, input("two"), "--hooks", 0).is_empty());
}

#[test]
fn a_rollback_runs_the_rollback_hooks_of_the_revision_that_it_leaves() {
    let (s, _kubelet) = cluster_with_pods("history-rollback-hooks");
    let input = |number: u8| {
        let upgrade =
            hook(task("migrate", "done"), "pre-upgrade").set(&format!("{APP}/args"), json!([number.to_string()]));
        let failure = configmap("alarm").annotate("argocd.argoproj.io/hook", "SyncFail");
        [app(number), upgrade, failure, tidy(configmap(&format!("down-{number}")), "pre-rollback,post-rollback")]
    };
    (1..=3).for_each(|number| drop(run(&s, input(number), "--hooks", 0)));
    assert_eq!(ran(&s.plugin("rollback set --yes -o json").ok()), ["down-3 pre-rollback", "down-3 post-rollback"]);
    s.plugin("diff set -f - --hooks").stdin(input(2)).ok();

    let current = s.chunks().into_iter().find(|name| name.contains(".4.")).unwrap();
    s.delete(&format!("secret/{current}"));
    s.plugin("rollback set --yes").ok().has("no rollback hooks run, since revision 4 has lost").lacks("down-");
}

#[test]
fn a_retried_install_owes_only_the_hooks_that_have_not_succeeded() {
    let (s, _kubelet) = cluster_with_pods("history-install");
    let input = |end: &str| {
        let before = [tidy(task("seed", "done"), "pre-install"), hook(configmap("settings"), "pre-install")];
        let after = [tidy(task("a-done", "done"), "post-install"), hook(task("b-check", end), "post-install")];
        [&before[..], &after, &[app(1)]].concat()
    };
    assert_eq!(run(&s, input("failed"), "--hooks", 1).len(), 4);
    assert_eq!(run(&s, input("failed"), "--hooks", 1), ["b-check post-install"]);
    run(&s, input("failed"), "--hooks=skip", 0);
    assert_eq!(run(&s, input("done"), "--hooks", 0), ["b-check post-install"]);
    assert!(run(&s, input("done"), "--hooks", 0).is_empty());
}

#[test]
fn an_install_that_is_undone_is_an_install_again() {
    let s = Sandbox::new("history-install-undone");
    let seed = hook(configmap("seed"), "pre-install");
    run(&s, [seed.clone(), app(1), failing()], "--hooks --atomic", 1);
    assert_eq!(run(&s, [seed, app(1)], "--hooks", 0), ["seed pre-install"]);
    assert_eq!(outcomes(&s), "1 reverted, 2 applied");
}

#[test]
fn test_runs_the_stored_test_hooks_and_shows_their_logs() {
    let (s, _kubelet) = cluster_with_pods("history-test");
    let input = |end: &str| [app(1), hook(task("probe", end), "test"), hook(configmap("cases"), "test")];
    s.apply(input("done")).arg("--hooks").ok();
    let log =
        |seen: &Seen| if seen.path.ends_with("/log") { Action::Text("all is well\n".into()) } else { Action::Pass };
    let proxy = Proxy::start(&s, log);
    for _ in 0..2 {
        s.plugin("test set").via(&proxy).ok().has("job.batch/probe created (test hook)").has("| all is well");
    }
    s.plugin("diff set -f - --hooks").stdin(input("done")).ok();
    s.plugin("status set --revision=current").ok();
    s.apply(input("failed")).arg("--hooks").ok();
    s.plugin("test set").via(&proxy).fails(1).has("exited with code 1").has("| all is well");
    assert_eq!(outcomes(&s), "1 applied, 2 applied");
    s.plugin("delete set --yes").ok();
    assert!(s.names("job").is_empty() && s.names("configmap").is_empty());
}

#[test]
fn delete_runs_the_stored_hooks_and_is_refused_without_them() {
    let s = Sandbox::new("history-delete");
    let input = [app(1), hook(configmap("backup"), "pre-delete")];
    s.apply(&input).arg("--hooks").ok();
    assert_eq!(ran(&s.plugin("delete set --yes -o json").ok()), ["backup pre-delete"]);

    s.apply(&input).arg("--hooks").ok();
    s.delete(&format!("secret/{}", s.chunks()[0]));
    s.plugin("delete set --yes").fails(1).has("the delete hooks are not at hand").has("--hooks=skip");
    assert!(s.exists("configmap/app"));
    assert!(ran(&s.plugin("delete set --yes --hooks=skip -o json").ok()).is_empty());
}

#[test]
fn a_delete_that_is_cut_off_never_starts_a_hook_whose_account_has_gone() {
    let s = Sandbox::new("history-kill-delete");
    let account = Doc::new("v1", "ServiceAccount", "runner");
    let hooks = [hook(configmap("backup"), "pre-delete"), hook(configmap("report"), "post-delete")];
    let deaths = at_each_write(&s, 0, |proxy, when| {
        s.apply([&hooks[..], &[account.clone(), Doc::new("rbac.authorization.k8s.io/v1", "Role", "z")]].concat())
            .arg("--hooks")
            .ok();
        let output = s.plugin("delete set --yes --concurrency=1").via(proxy).run();
        proxy.settle();
        let is_whole = s.exists("serviceaccount/runner") && s.exists("role/z");
        let again = ran(&s.plugin("delete set --yes --break-lock --ignore-not-found -o json").ok());
        assert!(is_whole || !again.contains(&"backup pre-delete".into()), "{when}");
        assert!(!s.exists("secret/set") && stored(&s).is_empty() && s.names("configmap").is_empty(), "{when}");
        output
    });
    assert!(deaths >= 2 * 10, "{deaths}");
}

#[test]
fn a_hook_that_never_succeeded_is_still_owed_after_a_rollback_to_its_revision() {
    let (s, _kubelet) = cluster_with_pods("history-owed-back");
    run(&s, [app(1), migration("1", "done")], "--hooks", 0);
    run(&s, [app(2), migration("2", "done")], "--hooks=skip", 0);
    s.plugin("rollback set --yes").ok();
    s.plugin("rollback set 2 --yes").ok();
    assert_eq!(run(&s, [app(2), migration("2", "done")], "--hooks", 0), ["migrate pre-upgrade"]);
    s.plugin("rollback set 1 --yes").ok();
    s.plugin("rollback set 2 --yes").ok();
    assert!(run(&s, [app(2), migration("2", "done")], "--hooks", 0).is_empty());
}

#[test]
fn a_failed_rollback_keeps_its_target_and_a_repeated_one_does_nothing() {
    let (s, _kubelet) = cluster_with_pods("history-target");
    for number in 1..=3 {
        let down = tidy(task(&format!("down-{number}"), "failed"), "pre-rollback");
        run(&s, [app(number), down], "--hooks --history=3", 0);
    }
    for flags in ["", "--atomic"] {
        s.plugin(&format!("rollback set 1 --yes {flags}")).fails(1).has("down-3");
    }
    s.plugin("rollback set 1 --yes --hooks=skip").ok();
    assert_eq!((super::version(&s), stored(&s).len()), ("1".into(), 3));

    let s = Sandbox::new("history-twice");
    (1..=2)
        .for_each(|it| drop(run(&s, [app(it), tidy(configmap(&format!("down-{it}")), "pre-rollback")], "--hooks", 0)));
    assert_eq!(ran(&s.plugin("rollback set 1 --yes -o json").ok()), ["down-2 pre-rollback"]);
    let proxy = Proxy::recording(&s);
    s.plugin("rollback set 1 --yes").via(&proxy).ok();
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    s.delete("configmap/app");
    assert!(ran(&s.plugin("rollback set 1 --yes -o json").ok()).is_empty());
    assert_eq!(outcomes(&s), "1 applied, 2 applied, 3 applied");
}

#[test]
fn a_run_with_a_part_of_the_set_takes_no_hook_and_no_value_out_of_the_release() {
    let s = Sandbox::new("history-partial");
    let hooks = [hook(configmap("backup"), "pre-delete"), hook(configmap("probe"), "test")].map(|it| it.to_string());
    s.chart("shop", &[("templates/a.yaml", &format!("{}{}", app("{{ .Values.tag }}"), hooks.concat()))]);
    s.with_helm("apply set --chart shop --set tag=v1 --history=2").ok();
    for number in 1..=3 {
        s.apply(configmap("extra").set("/data/key", number.to_string())).arg("--prune=false").ok();
    }
    s.plugin("view set --values").ok().has("tag: v1");
    s.with_helm("diff set --chart shop --reuse-values --prune=false").ok();
    assert_eq!(ran(&s.plugin("test set -o json").ok()), ["probe test"]);
    assert_eq!(ran(&s.plugin("delete set --yes -o json").ok()), ["backup pre-delete"]);
}

#[test]
fn a_changed_hook_beside_a_chart_runs_right_after_the_install() {
    let s = Sandbox::new("history-beside");
    s.chart("shop", &[("templates/a.yaml", &app(1).to_string())]);
    let apply = |key: &str| {
        let notice = tidy(configmap("notice"), "pre-install,pre-upgrade").set("/data/key", key);
        ran(&s.with_helm("apply set --chart shop -f - -o json").stdin(notice).ok())
    };
    assert_eq!([apply("1"), apply("1"), apply("2")].concat(), ["notice pre-install", "notice pre-upgrade"]);
}
