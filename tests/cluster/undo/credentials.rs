//! An undo that keeps data also keeps the credentials for it.

use super::{claim, cluster_with_pods, failing, is_labelled, playing};
use crate::rig::*;

/// A Deployment that takes its password from `key` of `secret/login`.
fn app(key: &str) -> Doc {
    let password = json!({"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": key}}});
    deployment("db").set("/spec/template/spec/containers/0/env", json!([password]))
}

/// Its pod crashes, by which time the controller has made `pvc/data-db-0`.
fn with_claim_template(key: &str) -> Doc {
    let template = json!({"metadata": {"name": "data"}, "spec": claim("data", "").0["spec"]});
    let database = app(key).set("/kind", "StatefulSet").set("/spec/serviceName", "db");
    playing(database.set("/spec/volumeClaimTemplates", json!([template])), "crash")
}

fn with_claim(key: &str) -> [Doc; 2] {
    let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    [claim("data", ""), app(key).set("/spec/template/spec/volumes", json!([volume]))]
}

#[track_caller]
fn assert_only_the_login_stays(s: &Sandbox, claim: &str, output: &Output) {
    assert!(s.exists(claim) && !s.exists("secret/unrelated"), "{output}");
    assert!(s.exists("secret/login") && is_labelled(s, "secret/login"), "{output}");
    assert_eq!(s.object("secret/login")["data"], secret("login").0["data"]);
    assert!(s.hints("secret/set").0.contains("Secret"));
}

#[test]
fn the_secret_of_a_new_stateful_set_stays_with_its_claims() {
    let (s, _kubelet) = cluster_with_pods("undo-login-set");
    let input = [secret("login"), secret("unrelated"), with_claim_template("password")];
    assert_only_the_login_stays(&s, "pvc/data-db-0", &s.apply(input).arg("--atomic").fails(1));
}

#[test]
fn the_secret_of_a_new_deployment_stays_with_its_new_claim() {
    let s = Sandbox::new("undo-login-claim");
    let input = [&with_claim("password")[..], &[secret("login"), secret("unrelated"), failing()]].concat();
    let output = s.apply(input).arg("--atomic").fails(1).has("deployment.apps/db created");
    assert_only_the_login_stays(&s, "pvc/data", &output);
}

#[test]
fn the_secret_of_a_new_workload_with_no_data_goes() {
    let s = Sandbox::new("undo-login-none");
    s.apply([secret("login"), app("password"), failing()]).arg("--atomic").fails(1).has("deployment.apps/db created");
    assert!(!s.exists("secret/login") && !s.exists("deployment/db"));
}

#[test]
fn a_key_that_was_added_for_a_new_workload_stays_with_its_claims() {
    let (s, _kubelet) = cluster_with_pods("undo-login-key");
    s.apply(secret("login")).ok();
    let login = secret("login").set("/data/database", "c3dvcmRmaXNo");
    let output = s.apply([login.clone(), with_claim_template("database")]).arg("--atomic").fails(1);
    assert!(s.exists("pvc/data-db-0"), "{output}");
    assert_eq!(s.object("secret/login")["data"], login.0["data"], "{output}");
}
