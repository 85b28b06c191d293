//! What history settles for charts: their values, `Release.Revision`, and what is an install.

use super::{INDEX, app, outcomes, revisions, version};
use crate::{
    charts::data,
    hooks::{hook, ran},
    rig::*,
    undo::failing,
    waiting::{claim, job},
};

fn facts(s: &Sandbox) -> Value {
    s.object("configmap/facts")["data"].clone()
}

#[test]
fn a_run_with_no_values_after_one_with_some_must_say_what_it_means() {
    for plugin in [Sandbox::with_helm, Sandbox::with_helm_3] {
        let s = Sandbox::new("history-values");
        let template = data(
            r#"a: "{{ .Values.a }}", b: "{{ .Values.b }}", c: "{{ .Values.c }}", build: "{{ .Values.image.build }}""#,
        );
        let login = Doc::new("v1", "Secret", "login").set("/stringData/x", "{{ .Values.pin }}").to_string();
        let defaults = |c: &str| format!("{{a: default, b: default, c: {c}, pin: none, image: {{build: 1}}}}");
        s.chart(
            "shop",
            &[("values.yaml", &defaults("old")), ("templates/a.yaml", &template), ("templates/b.yaml", &login)],
        );
        let apply = |flags: &str| plugin(&s, &format!("apply set --chart shop {flags}"));
        apply("--reuse-values --values - --set pin=x9z,image.build=20261231,hashedPassword=swordfish")
            .stdin("a: mine")
            .ok();
        apply("").fails(1).has("--reuse-values").has("--reset-values");
        apply("--values -").stdin("# nothing").fails(1).has("--reuse-values");
        s.plugin("view set --values").ok().has("a: mine").lacks("x9z").lacks("swordfish").lacks("default");
        s.plugin("view set --values -o json --show-secrets").ok().has(r#""pin": "x9z""#);

        apply("--reuse-values").ok().has("2 unchanged");
        s.file("shop/values.yaml", defaults("new"));
        apply("--reuse-values --set b=given").ok();
        assert_eq!(facts(&s), json!({"a": "mine", "b": "given", "c": "new", "build": "20261231"}));
        apply("--reuse-values --values -").stdin("image: {build: 7}").ok();
        assert_eq!(facts(&s)["build"], "7");
        apply("--reset-values").ok();
        apply("").ok().has("2 unchanged");
        assert_eq!(facts(&s)["a"], "default");
        assert_eq!(revisions(&s)[3]["source"], json!({"chart": "shop", "version": "1.0.0", "paths": ["shop"]}));

        s.plugin("rollback set --yes").ok();
        apply("").fails(1).has("revision 5 had some");
        apply("--reuse-values").ok().has("2 unchanged");
    }
}

#[test]
fn a_saved_plan_brings_the_values_and_the_delete_hooks_into_its_revision() {
    let s = Sandbox::new("history-plan");
    let backup = hook(configmap("backup"), "pre-delete");
    s.chart("shop", &[("templates/a.yaml", &format!("{}{backup}", app("{{ .Values.tag }}")))]);
    let plan =
        |tag: &str| s.with_helm(&format!("plan set --chart shop --out set.plan --set tag={tag},token=swordfish"));
    plan("v1").ok();
    assert!(!std::fs::read_to_string(s.dir().join("set.plan")).unwrap().contains("swordfish"));
    s.plugin("apply set --plan set.plan").ok();
    s.with_helm("apply set --chart shop --reuse-values").fails(1).has("token");

    plan("v2").env("KUBECTL_APPLYSET_PLAN_KEY", "key").ok();
    s.plugin("apply set --plan set.plan").env("KUBECTL_APPLYSET_PLAN_KEY", "key").ok();
    s.with_helm("apply set --chart shop --reuse-values").ok();
    assert_eq!((version(&s), outcomes(&s)), ("v2".into(), "1 applied, 2 applied".into()));
    assert_eq!(ran(&s.plugin("delete set --yes -o json").ok()), ["backup pre-delete"]);
}

#[test]
fn the_templates_see_the_revisions_number_and_an_unchanged_run_stays_at_it() {
    for plugin in [Sandbox::with_helm, Sandbox::with_helm_3] {
        let s = Sandbox::new("history-number");
        let schema = job("schema-{{ .Release.Revision }}")
            .set("/spec/template/spec/containers/0/image", "app:{{ .Values.tag }}");
        s.chart("shop", &[]);
        s.chart("db", &[("templates/job.yaml", &schema.to_string())]);
        s.helm("package db --destination shop/charts").ok();
        let run = |verb: &str, tag: u8| plugin(&s, &format!("{verb} set --chart shop --set db.tag={tag}"));
        run("apply", 1).ok();
        run("apply", 1).ok().has("schema-1 unchanged");
        run("diff", 2).fails(1).has("schema-2 created");
        assert_eq!(run("apply", 2).ok().has("schema-1 pruned").stderr.matches("context").count(), 1);
        s.delete("job/schema-2");
        run("apply", 2).ok().has("schema-2 created");

        s.plugin("rollback set --yes").ok().has("schema-1 created");
        run("diff", 1).ok();
        run("apply", 3).ok().has("schema-4 created");
    }
}

#[test]
fn a_chart_whose_hooks_differ_after_its_install_or_at_random_writes_nothing_on_a_rerun() {
    let s = Sandbox::new("history-rerun");
    let events = "{{ if .Release.IsInstall }}post-install{{ else }}pre-upgrade{{ end }}";
    let hooks = [hook(configmap("setup"), events), hook(configmap("test-{{ randAlpha 5 | lower }}"), "test")];
    let hooks = hooks.map(|hook| hook.annotate("helm.sh/hook-delete-policy", "hook-succeeded").to_string()).concat();
    s.chart("shop", &[("templates/a.yaml", &format!("{}{hooks}", app(1)))]);
    s.with_helm("apply set --chart shop").ok();
    let proxy = Proxy::recording(&s);
    s.with_helm("apply set --chart shop").via(&proxy).ok();
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

fn random_password(s: &Sandbox, last: Doc) {
    let login = hook(Doc::new("v1", "Secret", "login"), "pre-install");
    let login = login.set("/stringData/password", "{{ .Values.password | default (randAlpha 20) }}");
    let state = data(r#"install: "{{ .Release.IsInstall }}""#);
    s.chart("shop", &[("templates/a.yaml", &format!("{login}{last}")), ("templates/b.yaml", &state)]);
}

#[test]
fn a_retry_keeps_the_password_that_an_install_hook_made_up() {
    let s = Sandbox::new("history-retry");
    random_password(&s, claim("never", "none"));
    s.with_helm("apply set --chart shop --wait --timeout=1s").fails(1);
    let first = s.object("secret/login")["data"].clone();
    s.with_helm("apply set --chart shop").ok();
    assert_eq!((&s.object("secret/login")["data"], &facts(&s)["install"]), (&first, &json!("false")));
}

#[test]
fn until_all_objects_are_written_it_is_an_install_whose_given_password_can_be_corrected() {
    let s = Sandbox::new("history-half");
    random_password(&s, service("web").set("/spec/ports/0/port", 0));
    s.with_helm("apply set --chart shop").fails(1);
    let first = s.object("secret/login")["data"].clone();
    s.with_helm("apply set --chart shop").fails(1);
    assert_eq!((&s.object("secret/login")["data"], &facts(&s)["install"]), (&first, &json!("true")));
    random_password(&s, service("web"));
    s.with_helm("apply set --chart shop --set password=x").ok();
    assert_eq!(s.object("secret/login")["data"]["password"], "eA==");
}

#[test]
fn a_set_of_format_1_with_its_unfinished_mark_goes_on_as_an_upgrade() {
    let s = Sandbox::new("history-format-1");
    random_password(&s, failing());
    s.with_helm("apply set --chart shop").ok();
    let first = s.object("secret/login")["data"].clone();
    let annotations = json!({INDEX: null, "kubectl-applyset/unfinished": "install"});
    s.patch("secret/set.applyset", json!({"metadata": {"annotations": annotations}}), "rig");
    assert!(ran(&s.with_helm("apply set --chart shop -o json").ok()).is_empty());
    assert_eq!((&s.object("secret/login")["data"], &facts(&s)["install"]), (&first, &json!("false")));
    assert_eq!(outcomes(&s), "1 applied, 2 applied");
}

#[test]
fn delete_needs_no_chart_and_does_without_one_that_cannot_be_rendered() {
    let s = Sandbox::new("history-delete-chart");
    let backup = hook(configmap("backup-{{ required `no tag` .Values.tag }}"), "pre-delete");
    s.chart("shop", &[("templates/a.yaml", &format!("{}{backup}", app(1)))]);
    for flags in ["", "--chart shop", "--chart shop --set other=1"] {
        s.with_helm("apply set --chart shop --set tag=v1").ok();
        assert_eq!(ran(&s.with_helm(&format!("delete set --yes -o json {flags}")).ok()), ["backup-v1 pre-delete"]);
    }
}

#[test]
fn a_run_that_changes_nothing_still_stores_the_values_that_the_history_lacks() {
    let s = Sandbox::new("history-gap");
    s.chart("shop", &[("templates/a.yaml", &app("{{ .Values.tag }}").to_string())]);
    let apply = |flags: &str| s.with_helm(&format!("apply set --chart shop {flags}"));
    s.with_helm("plan set --chart shop --out set.plan --set tag=v1,token=swordfish").ok();
    s.plugin("apply set --plan set.plan").ok();
    for _ in 0..2 {
        apply("--set tag=v1,token=swordfish").ok().has("1 unchanged");
    }
    apply("--reuse-values").ok();
    assert_eq!(outcomes(&s), "1 applied, 2 applied");

    for index in [json!("{bad"), json!(r#"{"version": 2}"#), Value::Null] {
        s.patch("secret/set.applyset", json!({"metadata": {"annotations": {INDEX: index}}}), "rig");
        if index.is_null() {
            apply("--set tag=v1").ok().has("1 unchanged");
        }
        apply("").fails(1).has("--reset-values");
    }
    assert_eq!(version(&s), "v1");
}
