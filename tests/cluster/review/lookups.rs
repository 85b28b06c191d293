//! A plan of a chart is stale once a Secret that the chart looked up has been rotated.

use super::{KEY, apply, staleness::assert_stale};
use crate::rig::*;

const ROTATED: &str = "cm90YXRlZC1wYXNzd29yZA==";

const APP: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {release: "{{ .Values.release }}"}
"#;

const HOOK: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata:
  name: login
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
data: {password: "{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}"}
"#;

const COPY: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: copy}
data: {password: "{{ (lookup "v1" "Secret" .Release.Namespace "login").data.password }}"}
"#;

fn install(s: &Sandbox, template: &str) {
    s.chart("shop", &[("templates/app.yaml", APP), ("templates/secret.yaml", template)]);
    s.with_helm("apply set --chart shop --set release=1").ok();
}

/// Rotates `secret/login` after the plan of an upgrade. Only a new plan may be applied, and gives `written` that value.
#[track_caller]
fn assert_rotation_needs_a_new_plan(s: &Sandbox, written: &str) {
    let plan = || s.with_helm("plan set --chart shop --set release=2 --out set.plan").env(KEY, "key").ok();
    plan();
    s.patch("secret/login", json!({"data": {"password": ROTATED}}), "rotator");
    assert_stale(s, apply(s).env(KEY, "key")).lacks(ROTATED).lacks("rotated-password");

    plan();
    apply(s).env(KEY, "key").ok();
    assert_eq!(s.object(written)["data"]["password"], ROTATED);
}

#[test]
fn a_rotated_hook_secret_makes_the_plan_stale() {
    let s = Sandbox::new("plan-lookup-hook");
    install(&s, HOOK);
    assert_rotation_needs_a_new_plan(&s, "secret/login");
}

#[test]
fn a_rotated_secret_outside_the_set_makes_the_plan_of_its_copy_stale() {
    let s = Sandbox::new("plan-lookup-copy");
    s.create(secret("login"), "operator");
    install(&s, "");
    s.file("shop/templates/secret.yaml", COPY);
    assert_rotation_needs_a_new_plan(&s, "secret/copy");
}
