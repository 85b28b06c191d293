//! Ready means ready.

use super::*;

fn condition(name: &str, status: &str, generation: u64) -> Value {
    json!({"conditions": [{"type": name, "status": status, "observedGeneration": generation}]})
}

#[test]
fn a_workload_that_is_ready_only_for_a_moment_fails() {
    let (s, _kubelet) = cluster_with_pods("stable");
    let apply = s.apply(playing(deployment("web"), "ready")).args("--wait --stable-for=1h --timeout=1h --fail-fast");
    let run = waiting_for(apply, "must stay so");
    super::play_all(&s, "crash");
    run.wait().exits(1).has("CrashLoopBackOff");
}

#[test]
fn only_a_workload_that_the_run_changed_must_stay_ready() {
    let (s, _kubelet) = cluster_with_pods("stable-same");
    let apply = |flag| s.apply(playing(deployment("web"), "ready")).args("--wait -o json").arg(flag).ok();
    apply("--stable-for=1s").has("must stay so");
    apply("--stable-for=1h").lacks("must stay so");
}

#[test]
fn fail_fast_waits_for_an_image_and_ignores_the_old_pods() {
    let (s, _kubelet) = cluster_with_pods("fail-fast");
    let apply = |name| s.apply(playing(deployment("web"), name)).args("--wait --fail-fast --stable-for=0 --timeout=1h");
    apply("crash").fails(1).has("every new pod is failing");
    let run = waiting_for(apply("image"), "ImagePullBackOff");
    let is_new = |pod: &&Value| pod["spec"].to_string().contains("/image:");
    play(&s, s.list("pod").iter().find(is_new).unwrap(), "ready");
    run.wait().exits(0).lacks("CrashLoopBackOff");
}

#[test]
fn the_deadline_that_an_earlier_release_missed_does_not_fail_the_next() {
    let (s, _kubelet) = cluster_with_pods("old-deadline");
    let apply = |name, deadline: u64| {
        s.apply(playing(deployment("web"), name).set("/spec/progressDeadlineSeconds", deadline))
            .args("--wait --stable-for=0")
    };
    apply("ready", 600).ok();
    apply("image", 1).fails(1).has("progress deadline exceeded");
    apply("ready", 600).ok();
}

#[test]
fn suspended_and_paused_workloads_are_ready_with_a_note() {
    let (s, _kubelet) = cluster_with_pods("suspended");
    let input = [job("task").set("/spec/suspend", true), deployment("web").set("/spec/paused", true)];
    s.apply(&input).args("--wait --timeout=1h --stable-for=1h").ok().has("it is suspended").has("it is paused");
    s.plugin("status set").ok().has("it is suspended");
}

#[test]
fn a_failed_job_runs_again_only_with_recreate() {
    let s = Sandbox::on(ControlPlane::with_workloads(), "job-again");
    let apply = |flags| s.apply(job("task").set("/spec/backoffLimit", 0)).args("--wait").args(flags);
    let end_its_pod = |name| {
        let pending = || s.list("pod").into_iter().find(|pod| pod["status"]["phase"] == "Pending");
        eventually("the Job has a new pod", || pending().is_some());
        play(&s, &pending().unwrap(), name);
    };
    let run = apply("").spawn();
    end_its_pod("failed");
    run.wait().exits(1).has("exited with code 1");
    apply("").fails(1).has("job.batch/task unchanged");

    let run = apply("--recreate").spawn();
    end_its_pod("done");
    run.wait().exits(0).has("job.batch/task recreated");
    apply("--recreate").ok().has("job.batch/task unchanged");
}

#[test]
fn a_gateway_is_ready_once_it_is_programmed_in_this_generation() {
    let s = Sandbox::on(ControlPlane::with_workloads(), "gateway");
    let group = "gateway.networking.k8s.io";
    s.create(crd(group, "Gateway").annotate("api-approved.kubernetes.io", "unapproved, a stand-in"), "admin");
    let run = waiting_for(s.apply(custom(group, "Gateway", "edge")).arg("--wait"), "not yet Programmed");
    let report = |status, generation| {
        s.patch_status(&format!("gateway.{group}/edge"), condition("Programmed", status, generation))
    };
    report("False", 1);
    run.wait_for_output("not Programmed");
    report("True", 0);
    run.wait_for_output("in this generation");
    report("True", 1);
    run.wait().exits(0);
}

#[test]
fn an_object_can_state_its_own_conditions_and_a_flag_those_of_a_kind() {
    let s = Sandbox::new("ready-when");
    s.create(crd(&s.group(), "Widget"), "admin");
    let (widget, reference) = (custom(&s.group(), "Widget", "w"), format!("widget.{}/w", s.group()));
    let own = widget.clone().annotate("kubectl-applyset/ready-when", "jsonpath={.status.phase}=Up");
    let own = own.annotate("kubectl-applyset/failed-when", "condition=Degraded");

    let run = waiting_for(s.apply(&own).arg("--wait"), "does not hold yet");
    s.patch_status(&reference, json!({"phase": "Up"}));
    run.wait().exits(0);
    s.patch_status(&reference, condition("Degraded", "True", 1));
    s.apply(&own).args("--wait --timeout=1h").fails(1).has("condition=Degraded holds");

    s.apply(&widget).arg("--wait").ok();
    let kind = format!("widgets.{}", s.group());
    s.apply(&widget).args(&format!("--wait --failed-when {kind}:condition=Degraded")).fails(1);
    s.plugin(&format!("status set --ready-when {kind}:condition=Synced")).fails(1).has("condition=Synced");
    s.apply(widget.annotate("kubectl-applyset/ready-when", "phase=Up")).fails(1).has("stdin:2").has("condition=TYPE");
    s.plugin("status set --ready-when widget").fails(2).has("KIND:condition");
}
