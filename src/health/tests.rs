use serde_json::{Value, json};

use super::{Health, always_ready, assess};

/// The health of an object at generation 2, as one line. `kind` is written `Kind.group`.
fn health(kind: &str, spec: Value, status: Value) -> String {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    match assess(group, kind, &json!({"metadata": {"generation": 2}, "spec": spec, "status": status})) {
        Health::Ready => "ready".into(),
        Health::Progressing(reason) => format!("progressing: {reason}"),
        Health::Failed(reason) => format!("FAILED: {reason}"),
        Health::Terminating(reason) => format!("terminating: {reason}"),
    }
}

fn custom(status: Value) -> String {
    health("Widget.example.com", json!({}), status)
}

fn condition(name: &str, status: &str, message: &str) -> Value {
    json!({"conditions": [{"type": name, "status": status, "message": message}]})
}

fn replicas(total: u64, updated: u64, ready: u64, available: u64) -> Value {
    json!({
        "observedGeneration": 2,
        "replicas": total,
        "updatedReplicas": updated,
        "readyReplicas": ready,
        "availableReplicas": available,
    })
}

fn with(mut status: Value, condition: Value) -> Value {
    status["conditions"] = json!([condition]);
    status
}

#[test]
fn terminating_object_names_its_finalizers() {
    let object = |finalizers: Value| {
        let metadata = json!({"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": finalizers});
        json!({"metadata": metadata, "spec": {"finalizers": ["kubernetes"]}})
    };
    let terminating = |reason: &str| Health::Terminating(reason.into());
    assert_eq!(assess("", "Secret", &object(json!(null))), terminating("being deleted"));
    assert_eq!(assess("", "Secret", &object(json!(["a/b"]))), terminating("waiting for finalizer a/b"));
    assert_eq!(assess("", "Namespace", &object(json!(["a/b"]))), terminating("waiting for finalizers a/b, kubernetes"));
}

#[test]
fn object_without_conventions_is_ready() {
    assert_eq!(custom(json!(null)), "ready");
    assert_eq!(custom(json!({"conditions": "none", "phase": "Pending"})), "ready");
    assert_eq!(health("Job.example.com", json!({}), json!({})), "ready");
    assert_eq!(health("Namespace", json!({"finalizers": ["kubernetes"]}), json!({"phase": "Active"})), "ready");
}

#[test]
fn observed_generation_may_be_a_number_a_string_or_a_hash() {
    for old in [json!(1), json!("1")] {
        let expected = "progressing: generation 2 not yet seen by its controller";
        assert_eq!(custom(json!({"observedGeneration": old})), expected);
    }
    for current in [json!(2), json!("2"), json!("7b9c5d")] {
        assert_eq!(custom(json!({"observedGeneration": current})), "ready");
    }
}

#[test]
fn ready_condition_decides_for_a_custom_resource() {
    assert_eq!(custom(condition("Ready", "True", "")), "ready");
    assert_eq!(custom(json!({"conditions": [{"type": "Ready", "status": true}]})), "ready");
    assert_eq!(custom(condition("Ready", "False", "no quorum")), "progressing: not ready: no quorum");
    assert_eq!(custom(condition("Ready", "Unknown", "")), "progressing: not ready");
}

#[test]
fn stalled_outranks_reconciling_which_outranks_ready() {
    let holding = |names: &[&str]| {
        let conditions: Vec<_> =
            names.iter().map(|it| json!({"type": it, "status": "True", "reason": "Why"})).collect();
        custom(json!({"conditions": conditions}))
    };
    assert_eq!(holding(&["Ready", "Reconciling", "Stalled"]), "FAILED: stalled: Why");
    assert_eq!(holding(&["Ready", "Reconciling"]), "progressing: reconciling: Why");
    assert_eq!(custom(condition("Stalled", "False", "")), "ready");
    assert_eq!(custom(condition("Reconciling", "False", "")), "ready");
}

#[test]
fn condition_about_an_older_generation_is_no_verdict() {
    for name in ["Ready", "Stalled"] {
        let status = json!({"conditions": [{"type": name, "status": "True", "observedGeneration": 1}]});
        assert_eq!(custom(status), "progressing: generation 2 not yet seen by its controller");
    }
}

#[test]
fn reason_is_one_short_line() {
    assert_eq!(custom(condition("Ready", "False", "a\n\tb\u{1b}c")), "progressing: not ready: a b c");
    let long = custom(condition("Ready", "False", &"é".repeat(500)));
    assert_eq!(long, format!("progressing: not ready: {}…", "é".repeat(200)));
}

#[test]
fn empty_status_of_a_built_in_controller_is_not_ready() {
    let kinds = ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController"];
    for kind in kinds.into_iter().chain(["PodDisruptionBudget.policy"]) {
        assert_eq!(health(kind, json!({"replicas": 0}), json!({})), "progressing: not yet seen by its controller");
        assert_eq!(health(kind, json!({"replicas": 0}), json!({"observedGeneration": 2})), "ready");
    }
}

#[test]
fn deployment_is_ready_when_only_new_available_replicas_remain() {
    let deployment = |status| health("Deployment.apps", json!({"replicas": 3}), status);
    assert_eq!(deployment(replicas(4, 1, 3, 3)), "progressing: 1 of 3 replicas updated");
    assert_eq!(deployment(replicas(3, 3, 1, 1)), "progressing: 1 of 3 replicas ready");
    assert_eq!(deployment(replicas(3, 3, 3, 2)), "progressing: 2 of 3 replicas available");
    assert_eq!(deployment(replicas(4, 3, 3, 3)), "progressing: 1 old replica still running");
    assert_eq!(deployment(replicas(3, 3, 3, 3)), "ready");
    // The default is one replica.
    assert_eq!(health("Deployment.apps", json!({}), replicas(1, 1, 0, 0)), "progressing: 0 of 1 replicas ready");
}

#[test]
fn deployment_past_its_deadline_has_failed_until_it_is_changed() {
    let overdue = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let mut status = with(replicas(1, 1, 0, 0), overdue);
    let expected = "FAILED: progress deadline exceeded with 0 of 1 replicas ready";
    assert_eq!(health("Deployment.apps", json!({}), status.clone()), expected);
    status["observedGeneration"] = json!(1);
    assert!(health("Deployment.apps", json!({}), status).starts_with("progressing"));
}

#[test]
fn paused_deployment_is_not_waited_for() {
    let paused = |status| health("Deployment.apps", json!({"paused": true}), status);
    assert_eq!(paused(replicas(1, 0, 1, 1)), "ready");
    assert_eq!(paused(replicas(1, 1, 1, 1)), "ready");
}

#[test]
fn refused_pods_are_given_as_the_reason() {
    let status = with(replicas(0, 0, 0, 0), json!({"type": "ReplicaFailure", "status": "True", "message": "quota"}));
    assert_eq!(health("Deployment.apps", json!({}), status.clone()), "progressing: 0 of 1 replicas updated: quota");
    assert_eq!(health("ReplicaSet.apps", json!({}), status), "progressing: 0 of 1 replicas ready: quota");
}

#[test]
fn stateful_set_waits_for_ready_updated_and_available_replicas() {
    let set = |status| health("StatefulSet.apps", json!({"replicas": 3}), status);
    assert_eq!(set(replicas(3, 3, 2, 2)), "progressing: 2 of 3 replicas ready");
    assert_eq!(set(replicas(3, 1, 3, 3)), "progressing: 1 of 3 replicas updated");
    assert_eq!(set(replicas(5, 3, 3, 3)), "progressing: 2 old replicas still running");
    assert_eq!(set(replicas(3, 3, 3, 3)), "ready");
    let spec = json!({"minReadySeconds": 10});
    assert_eq!(health("StatefulSet.apps", spec, replicas(1, 1, 1, 0)), "progressing: 0 of 1 replicas available");
}

#[test]
fn partition_limits_the_replicas_that_must_be_updated() {
    let set = |partition: u64, updated| {
        let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
        health("StatefulSet.apps", spec, replicas(3, updated, 3, 3))
    };
    assert_eq!(set(1, 1), "progressing: 1 of 2 replicas updated");
    assert_eq!(set(1, 2), "ready");
    assert_eq!(set(9, 0), "ready");
}

#[test]
fn on_delete_stateful_set_needs_ready_replicas_but_no_update() {
    let set = |status| health("StatefulSet.apps", json!({"updateStrategy": {"type": "OnDelete"}}), status);
    assert_eq!(set(replicas(1, 0, 0, 0)), "progressing: 0 of 1 replicas ready");
    assert_eq!(set(replicas(1, 0, 1, 1)), "ready");
}

#[test]
fn daemon_set_waits_for_every_node() {
    let set = |strategy: &str, updated: u64, ready: u64, available: u64| {
        let status = json!({
            "observedGeneration": 2,
            "desiredNumberScheduled": 2,
            "updatedNumberScheduled": updated,
            "numberReady": ready,
            "numberAvailable": available,
        });
        health("DaemonSet.apps", json!({"updateStrategy": {"type": strategy}}), status)
    };
    assert_eq!(set("RollingUpdate", 1, 2, 2), "progressing: 1 of 2 pods updated");
    assert_eq!(set("RollingUpdate", 2, 1, 1), "progressing: 1 of 2 pods ready");
    assert_eq!(set("RollingUpdate", 2, 2, 1), "progressing: 1 of 2 pods available");
    assert_eq!(set("RollingUpdate", 2, 2, 2), "ready");
    assert_eq!(set("OnDelete", 0, 2, 2), "ready");
}

#[test]
fn replica_set_and_replication_controller_wait_for_available_replicas() {
    for kind in ["ReplicaSet.apps", "ReplicationController"] {
        let set = |status| health(kind, json!({"replicas": 2}), status);
        assert_eq!(set(replicas(2, 0, 2, 1)), "progressing: 1 of 2 replicas available");
        assert_eq!(set(replicas(3, 0, 3, 3)), "progressing: 1 old replica still running");
        assert_eq!(set(replicas(2, 0, 2, 2)), "ready");
    }
}

fn pod(status: Value) -> String {
    health("Pod", json!({}), status)
}

#[test]
fn pod_is_ready_when_it_serves_or_has_succeeded() {
    assert_eq!(pod(with(json!({"phase": "Running"}), json!({"type": "Ready", "status": "True"}))), "ready");
    assert_eq!(pod(with(json!({"phase": "Succeeded"}), json!({"type": "Ready", "status": "False"}))), "ready");
}

#[test]
fn failed_or_crash_looping_pod_has_failed() {
    assert_eq!(pod(json!({"phase": "Failed", "reason": "Evicted"})), "FAILED: failed: Evicted");
    let crashing = json!([{"name": "db", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    for list in ["containerStatuses", "initContainerStatuses"] {
        assert_eq!(pod(json!({"phase": "Pending", list: crashing})), "FAILED: container db keeps crashing");
    }
}

#[test]
fn unready_pod_says_what_it_waits_for() {
    assert_eq!(pod(json!({"phase": "Pending"})), "progressing: pending");
    assert_eq!(pod(condition("PodScheduled", "False", "no nodes")), "progressing: not scheduled: no nodes");
    assert_eq!(pod(condition("Ready", "False", "a gate is shut")), "progressing: not ready: a gate is shut");
    let pulling = json!([{"name": "db", "state": {"waiting": {"reason": "ErrImagePull"}}}]);
    assert_eq!(pod(json!({"containerStatuses": pulling})), "progressing: container db is waiting: ErrImagePull");
    let starting = json!({"phase": "Running", "containerStatuses": [{"ready": true}, {"ready": false}]});
    assert_eq!(pod(starting), "progressing: 1 of 2 containers ready");
}

#[test]
fn job_is_ready_when_complete_and_failed_when_it_gives_up() {
    let job = |status| health("Job.batch", json!({"completions": 2}), status);
    assert_eq!(job(json!({"startTime": "2026-01-01T00:00:00Z", "active": 1})), "progressing: 0 of 2 completions");
    assert_eq!(job(json!({"succeeded": 1, "failed": 3})), "progressing: 1 of 2 completions, 3 failed so far");
    assert_eq!(job(condition("Complete", "True", "")), "ready");
    assert_eq!(health("Job.batch", json!({"suspend": true}), json!({})), "ready");
    for name in ["Failed", "FailureTarget"] {
        assert_eq!(health("Job.batch", json!({}), condition(name, "True", "too slow")), "FAILED: failed: too slow");
    }
}

#[test]
fn claim_must_be_bound_and_volume_need_not() {
    let claim = |phase| health("PersistentVolumeClaim", json!({}), json!({"phase": phase}));
    assert_eq!(claim("Pending"), "progressing: not bound to a volume");
    assert_eq!(claim("Bound"), "ready");
    assert_eq!(claim("Lost"), "FAILED: its volume is lost");
    let volume = |phase| health("PersistentVolume", json!({}), json!({"phase": phase}));
    assert_eq!(["Available", "Bound", "Released"].map(volume), ["ready"; 3]);
    assert_eq!(volume("Pending"), "progressing: not available yet");
    assert_eq!(volume("Failed"), "FAILED: failed");
}

#[test]
fn only_a_load_balancer_needs_an_address() {
    let balancer = json!({"type": "LoadBalancer", "clusterIP": "10.0.0.1"});
    assert_eq!(health("Service", json!({"type": "ClusterIP"}), json!({})), "ready");
    assert_eq!(health("Service", balancer.clone(), json!({})), "progressing: the load balancer has no address");
    assert_eq!(health("Service", balancer, json!({"loadBalancer": {"ingress": [{"hostname": "a"}]}})), "ready");
    assert_eq!(health("Service", json!({"type": "LoadBalancer", "externalIPs": ["192.0.2.1"]}), json!({})), "ready");
}

#[test]
fn definition_is_ready_when_established_and_fails_on_a_name_conflict() {
    let definition = |status| health("CustomResourceDefinition.apiextensions.k8s.io", json!({}), status);
    assert_eq!(definition(json!({"conditions": null})), "progressing: not established");
    assert_eq!(definition(condition("Established", "False", "installing")), "progressing: not established");
    assert_eq!(definition(condition("Established", "True", "")), "ready");
    assert_eq!(definition(condition("NamesAccepted", "False", "in use")), "FAILED: names not accepted: in use");
}

#[test]
fn api_service_is_ready_when_available() {
    let service = |status| health("APIService.apiregistration.k8s.io", json!({}), status);
    assert_eq!(service(json!({})), "progressing: not available");
    assert_eq!(service(condition("Available", "False", "no endpoints")), "progressing: not available: no endpoints");
    assert_eq!(service(condition("Available", "True", "")), "ready");
}

#[test]
fn only_built_in_kinds_without_a_rule_need_no_watch() {
    for (group, kind) in [("", "Secret"), ("batch", "CronJob"), ("rbac.authorization.k8s.io", "Role")] {
        assert!(always_ready(group, kind), "{kind}");
        assert_eq!(assess(group, kind, &json!({})), Health::Ready);
    }
    for (group, kind) in [("", "Service"), ("batch", "Job"), ("apps", "Deployment"), ("example.com", "Secret")] {
        assert!(!always_ready(group, kind), "{kind}");
    }
}

#[test]
fn health_serializes_as_state_and_reason() {
    assert_eq!(json!(Health::Ready), json!({"state": "ready"}));
    assert_eq!(json!(Health::Failed("why".into())), json!({"state": "failed", "reason": "why"}));
}
