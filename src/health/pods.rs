//! Pods, Jobs and Argo Workflows, which can run to an end.

use serde_json::Value;

use super::{
    conditions::{Condition, explain},
    status::{Health, count, entries},
};

pub(super) fn pod(object: &Value) -> Health {
    let status = &object["status"];
    match status["phase"].as_str() {
        Some("Succeeded") => Health::Ready,
        Some("Failed") => Health::Failed(explain("failed", status)),
        Some("Running") if Condition::holding(object, "Ready").is_some() => Health::Ready,
        _ => unready_pod(object),
    }
}

pub(super) fn workflow(object: &Value) -> Health {
    let status = &object["status"];
    match status["phase"].as_str() {
        Some("Succeeded") => Health::Ready,
        Some("Failed" | "Error") => Health::Failed(explain("failed", status)),
        phase => Health::Progressing(phase.unwrap_or("pending").to_lowercase()),
    }
}

fn unready_pod(object: &Value) -> Health {
    let status = &object["status"];
    let containers = entries(&status["containerStatuses"]);
    let waiting: Vec<(&str, &str)> = (entries(&status["initContainerStatuses"]).iter().chain(containers))
        .filter_map(|container| Some((container["name"].as_str()?, container["state"]["waiting"]["reason"].as_str()?)))
        .collect();
    if let Some((name, _)) = waiting.iter().find(|(_, reason)| *reason == "CrashLoopBackOff") {
        return Health::Failed(format!("container {name} keeps crashing"));
    }
    // An autoscaler may yet add a node, so an unschedulable Pod has not failed.
    Health::Progressing(if let Some(scheduled) = Condition::failing(object, "PodScheduled") {
        scheduled.explain("not scheduled")
    } else if let Some((name, reason)) = waiting.first() {
        format!("container {name} is waiting: {reason}")
    } else if containers.iter().any(|container| container["ready"] != true) {
        let ready = containers.iter().filter(|container| container["ready"] == true).count();
        format!("{ready} of {} containers ready", containers.len())
    } else {
        Condition::find(object, "Ready").map_or_else(|| "pending".into(), |ready| ready.explain("not ready"))
    })
}

pub(super) fn job(object: &Value) -> Health {
    if Condition::holding(object, "Complete").is_some() {
        return Health::Ready;
    }
    // FailureTarget is final too: Failed follows once the pods have stopped.
    if let Some(failed) = Condition::holding(object, "Failed").or_else(|| Condition::holding(object, "FailureTarget")) {
        return Health::Failed(failed.explain("failed"));
    }
    if object["spec"]["suspend"] == true {
        return Health::Ready;
    }
    let status = &object["status"];
    let wanted = object["spec"]["completions"].as_u64().unwrap_or(1);
    let progress = format!("{} of {wanted} completions", count(&status["succeeded"]));
    Health::Progressing(match count(&status["failed"]) {
        0 => progress,
        failed => format!("{progress}, {failed} failed so far"),
    })
}
