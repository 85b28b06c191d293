//! A rendering is what it would be under Helm, or it fails.

use super::{PASSWORD, data, password};
use crate::{
    hooks::{hook, ran},
    invariants::uid,
    rig::*,
};

#[test]
fn lookup_sees_helms_marks_on_members_and_none_of_our_records() {
    let s = Sandbox::new("render-marks");
    let template = r#"{{- $old := lookup "v1" "ConfigMap" .Release.Namespace "class" }}
{{- $marks := dig "metadata" "annotations" dict $old }}
{{- $by := dig "metadata" "labels" "app.kubernetes.io/managed-by" "" $old }}
{{- $owner := list $by (get $marks "meta.helm.sh/release-name") (get $marks "meta.helm.sh/release-namespace") }}
{{- if or (not $old) (deepEqual $owner (list "Helm" .Release.Name .Release.Namespace)) }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: class}}
{{- end }}"#;
    let found = data(
        r#"all: "{{ len (lookup "v1" "Secret" .Release.Namespace "").items }}",
        parent: "{{ len (lookup "v1" "Secret" .Release.Namespace "set.applyset") }}", name: "{{ .Release.Name }}""#,
    );
    s.chart("shop", &[("templates/a.yaml", template), ("templates/b.yaml", &found)]);
    s.with_helm("apply set --chart shop --release-name other").ok().has("2 created");
    for plugin in [Sandbox::with_helm, Sandbox::with_helm_3] {
        plugin(&s, "apply set --chart shop").ok().has("2 unchanged");
    }
    assert_eq!(s.object("configmap/facts")["data"], json!({"all": "0", "parent": "0", "name": "other"}));

    s.with_helm("plan set --chart shop --release-name set --out set.plan").ok();
    s.plugin("apply set --plan set.plan").ok();
    s.with_helm("apply set --chart shop").ok().has("2 unchanged");
    s.plugin("rollback set --yes").ok();
    s.with_helm("apply set --chart shop").ok().has("2 unchanged");
    assert_eq!(s.object("configmap/facts")["data"]["name"], "other");
}

#[test]
fn a_discovery_that_fails_prunes_nothing() {
    let s = Sandbox::new("render-discovery");
    let optional = format!(
        r#"{{{{ if .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }}}}
{}{{{{ end }}}}"#,
        configmap("budget")
    );
    let (definition, app) = (crd(&s.group(), "Widget").to_string(), configmap("app").to_string());
    s.chart("shop", &[("crds/a.yaml", &definition), ("templates/a.yaml", &optional), ("templates/b.yaml", &app)]);
    s.with_helm("apply set --chart shop").ok();
    let groups = s.plane.request("GET", "/apis", &Value::Null).1;
    for code in [403, 500, 503] {
        let groups = groups.clone();
        // As a server before 1.30 does, it lists the kinds group by group.
        let proxy = Proxy::start(&s, move |seen| match &*seen.path {
            "/apis" => Action::Reply(200, groups.clone()),
            "/api" => Action::Reply(200, json!({"kind": "APIVersions", "versions": ["v1"]})),
            "/apis/policy/v1" => Action::status(code, "not now"),
            _ => Action::Pass,
        });
        s.with_helm("apply set --chart shop").via(&proxy).fails(1).has("cannot be trusted").has("policy/v1");
        assert!(proxy.writes().is_empty(), "{code}: {:#?}", proxy.writes());
    }
}

#[test]
fn an_add_on_that_is_down_still_exists_and_fails_only_a_chart_that_asks_for_its_kinds() {
    let s = Sandbox::on(&ControlPlane::fresh(), "render-stale");
    let spec = json!({
        "group": "metrics.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"name": "absent", "namespace": s.ns}, "insecureSkipTLSVerify": true,
    });
    s.create(Doc::new("apiregistration.k8s.io/v1", "APIService", "v1.metrics.example.com").set("/spec", spec), "rig");

    let has =
        |what: &str| data(&format!(r#"has: "{{{{ .Capabilities.APIVersions.Has "metrics.example.com/{what}" }}}}""#));
    s.chart("shop", &[("templates/a.yaml", &has("v1/PodMetrics"))]);
    eventually("it is down", || s.with_helm("diff set --chart shop").run().stderr.contains("does not say which kinds"));
    s.chart("shop", &[("templates/a.yaml", &has("v1"))]);
    s.with_helm("apply set --chart shop").ok();
    assert_eq!(s.object("configmap/facts")["data"]["has"], "true");
}

#[test]
fn a_block_at_the_end_of_a_template_has_the_bytes_that_it_has_under_helm() {
    let (ours, theirs) = (Sandbox::new("render-bytes"), Sandbox::new("render-bytes"));
    let ends = ["|+\n    text\n\n\n", "|+\n    text", "|\n    text", "|\n    text\n\n", ">+\n    text\n"];
    for s in [&ours, &theirs] {
        s.chart("shop", &[]);
        for (number, (end, marks)) in
            ends.iter().flat_map(|end| [(end, ""), (end, "helm.sh/hook: pre-install")]).enumerate()
        {
            let head =
                format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c{number}, annotations: {{{marks}}}}}");
            s.file(format!("shop/templates/{number}.yaml"), format!("{head}\ndata:\n  key: {end}"));
        }
    }
    ours.with_helm("apply set --chart shop").ok();
    theirs.helm("install set shop").ok();
    let texts = |s: &Sandbox| Vec::from_iter(s.list("configmap").into_iter().map(|it| it["data"].clone()));
    assert_eq!((texts(&ours), texts(&ours).len()), (texts(&theirs), 10));
}

#[test]
fn runs_that_overlap_each_get_their_turn() {
    let s = Sandbox::new("render-turns");
    s.chart("shop", &[("templates/a.yaml", PASSWORD), ("templates/b.yaml", &data(r#"run: "{{ .Values.run }}""#))]);
    s.with_helm("apply set --chart shop --set run=0").ok();
    let first = password(&s);
    let runs =
        Vec::from_iter((1..=6).map(|run| s.with_helm(&format!("apply set --chart shop --set run={run}")).spawn()));
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    assert_eq!((crate::history::revisions(&s).len(), password(&s)), (7, first));
}

#[test]
fn a_hangup_during_a_rendering_leaves_no_values_behind() {
    let s = Sandbox::new("render-hangup");
    s.chart("shop", &[("templates/a.yaml", PASSWORD)]);
    s.file("tmp/other", "");
    let proxy = Proxy::once(&s, |seen| seen.is("GET", "/secrets/password"), Action::Signal("HUP"));
    s.with_helm("apply set --chart shop --values -")
        .stdin("a: b")
        .env("TMPDIR", s.dir().join("tmp"))
        .via(&proxy)
        .fails(1);
    assert_eq!(std::fs::read_dir(s.dir().join("tmp")).unwrap().count(), 1);
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
}

#[test]
fn a_hook_that_is_rendered_only_while_it_is_absent_stays() {
    let (s, _kubelet) = crate::rollouts::cluster_with_pods("render-once");
    let once = |api: &str, doc: Doc| {
        let (kind, doc) = (doc.0["kind"].clone(), hook(doc, "pre-install,pre-upgrade"));
        format!("{{{{ if not (lookup \"{api}\" {kind} .Release.Namespace \"seed\") }}}}\n{doc}{{{{ end }}}}\n")
    };
    let hooks = once("v1", configmap("seed")) + &once("batch/v1", crate::hooks::task("seed", "done"));
    s.chart("shop", &[("templates/a.yaml", &hooks), ("templates/b.yaml", &data(r#"tag: "{{ .Values.tag }}""#))]);
    s.with_helm("apply set --chart shop --set tag=1").ok();
    let first = ["configmap/seed", "job/seed"].map(|name| uid(&s, name));
    for tag in 1..=3 {
        assert!(ran(&s.with_helm(&format!("apply set --chart shop --set tag={tag} -o json")).ok()).is_empty());
    }
    s.with_helm("status set --chart shop --set tag=3").ok();
    s.plugin("rollback set --yes").ok();
    assert_eq!(["configmap/seed", "job/seed"].map(|name| uid(&s, name)), first);
}

#[test]
fn only_helms_keys_count_in_a_chart_unless_the_run_says_so() {
    let s = Sandbox::new("render-keys");
    let argos =
        configmap("argos").annotate("argocd.argoproj.io/hook", "PreSync").annotate("argocd.argoproj.io/sync-wave", "x");
    let last = configmap("last").annotate("argocd.argoproj.io/hook", "PreDelete");
    s.chart("shop", &[("templates/a.yaml", &format!("{argos}{last}{}", hook(configmap("helms"), "pre-install")))]);
    assert_eq!(ran(&s.with_helm("apply set --chart shop -o json").ok()), ["helms pre-install"]);
    s.with_helm("diff set --chart shop --hooks=skip").ok();
    s.plugin("status set --revision=current").ok();
    assert!(ran(&s.plugin("delete set --yes -o json").ok()).is_empty() && s.names("configmap").is_empty());
    assert_eq!(ran(&s.with_helm("apply set --chart shop --hooks=run -o json").ok()).len(), 2);
}
