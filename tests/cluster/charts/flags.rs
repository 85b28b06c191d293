//! The flags that are passed on to `helm`, and charts in a kustomization.

use std::os::unix::fs::PermissionsExt;

use super::data;
use crate::{connection::peers::serve_files_with_login, rig::*};

const PASSWORD: &str = "correct-horse";

#[test]
fn a_private_repository_gets_the_credential_and_nothing_else_does() {
    let s = Sandbox::new("helm-login");
    s.chart("shop", &[("templates/a.yaml", &configmap("app").to_string())]);
    s.helm("package shop --destination site").ok();
    s.helm("repo index site").ok();
    std::fs::remove_dir_all(s.dir().join("shop")).unwrap();
    let chart = format!("--chart shop --repo http://{}", serve_files_with_login(s.dir().join("site"), "me", PASSWORD));
    let (proxy, login) = (Proxy::recording(&s), format!("--helm-flag=--username=me --helm-flag=--password={PASSWORD}"));
    let apply = |flags: &str| s.with_helm(&format!("apply set {chart} {flags}")).via(&proxy);
    apply(&format!("--username me --password {PASSWORD}")).fails(2).has("--helm-flag").lacks(PASSWORD);
    apply(&format!("--helm-flag --password {PASSWORD}")).fails(2).has("one word").lacks(PASSWORD);
    assert!(proxy.seen().is_empty());
    apply(&format!("{login}-wrong")).fails(1).has("401").lacks(PASSWORD);
    apply(&format!("--helm-flag=--kube-token={PASSWORD}")).fails(1).has("--kube-token is not among").lacks(PASSWORD);
    apply(&format!("{login} --helm-flag=--verify")).fails(1).has("provenance");

    s.with_helm_3(&format!("plan set {chart} {login} --out set.plan")).ok().lacks(PASSWORD);
    assert!(!std::fs::read_to_string(s.dir().join("set.plan")).unwrap().contains(PASSWORD));
    apply(&format!("{login} -v")).ok().has("1 created").lacks(PASSWORD);
    s.plugin("history set -o json").ok().lacks(PASSWORD);
    s.plugin("view set --values --show-secrets").ok().lacks(PASSWORD);
}

#[test]
fn a_post_renderer_changes_what_is_applied() {
    let s = Sandbox::new("helm-post");
    s.chart("shop", &[("templates/a.yaml", &data("stage: raw")), ("templates/b.yaml", &configmap("b").to_string())]);
    // Like kustomize, it drops the comments and the first separator.
    let script = s.file("post/run", "#!/bin/sh\n/bin/sed -e '1{/^---/d}' -e '/^#/d' -e \"s/raw/$1/\"\n");
    std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
    let command = json!({"platformCommand": [{"command": script}]});
    let manifest = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": "post", "version": "1.0.0", "runtime": "subprocess",
        "runtimeConfig": command,
    });
    s.file("post/plugin.yaml", manifest.to_string());
    let flags = |renderer: &str, stage: &str| {
        format!(
            "apply set --chart shop --helm-flag=--post-renderer={renderer} --helm-flag --post-renderer-args={stage}"
        )
    };
    s.with_helm_3(&flags("./post/run", "three")).ok().has("2 created");
    assert_eq!(s.object("configmap/facts")["data"]["stage"], "three");
    s.with_helm(&flags("post", "four")).env("HELM_PLUGINS", s.dir()).ok().has("1 configured, 1 unchanged");
    assert_eq!(s.object("configmap/facts")["data"]["stage"], "four");
}

#[test]
fn missing_subcharts_are_fetched_with_their_crds_if_the_flag_says_so() {
    let s = Sandbox::new("helm-dependencies");
    let widget = custom(&s.group(), "Widget", "w").to_string();
    s.chart("db", &[("crds/a.yaml", &crd(&s.group(), "Widget").to_string()), ("templates/a.yaml", &widget)]);
    let dependencies = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]";
    s.file("shop/Chart.yaml", format!("apiVersion: v2\nname: shop\nversion: 1.0.0\n{dependencies}\n"));
    s.with_helm("apply set --chart shop").fails(1).has("missing in charts/");
    s.with_helm("apply set --chart shop --helm-flag=--dependency-update").ok().has("2 created");
}

#[test]
fn a_kustomization_with_a_chart_works_with_the_flag_that_its_error_names() {
    let s = Sandbox::new("helm-kustomize");
    s.chart("overlay/charts/shop", &[("values.yaml", "{}"), ("templates/a.yaml", &data("pin: {{ .Values.pin }}"))]);
    s.file("overlay/kustomization.yaml", "helmCharts: [{name: shop, valuesInline: {pin: swordfish}}]\n");
    for (major, outcome) in [("4", "1 created"), ("3", "1 unchanged")] {
        let apply = || {
            s.plugin("apply set -k overlay")
                .env("PATH", format!("{}:{}", TOOLS.display(), s.helm_folder(major).display()))
        };
        apply().fails(1).has("pass --enable-helm").lacks("swordfish");
        apply().arg("--enable-helm").ok().has(outcome);
    }
}
