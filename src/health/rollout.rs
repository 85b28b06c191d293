//! What the new pods of a workload say about its rollout. Those of an older template say nothing.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use super::{
    causes::{self, Symptom},
    conditions::{Condition, behind},
    status::{count, entries},
};
use crate::object::{GroupKind, Live, text};

const REVISION: &str = "deployment.kubernetes.io/revision";

/// What is around one object.
#[derive(Default)]
pub(crate) struct Scene {
    /// Its pods, of the current template.
    pub pods: Vec<Value>,
    /// A StatefulSet's pods of earlier templates.
    pub outdated: Vec<Value>,
    pub replica_set: Option<Value>,
    /// The Warning events about it and about those.
    pub events: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct Diagnosis {
    /// One of each.
    pub symptoms: Vec<Symptom>,
    /// If every pod is doomed, how long that must last to be believed.
    pub doom: Option<Duration>,
    /// How often the pods' containers have restarted.
    pub restarts: u64,
}

/// Whether objects of `kind` may have pods that tell why they are not ready.
pub(crate) fn may_have_pods(kind: &GroupKind) -> bool {
    !kind.is_built_in() || (kind.pod_template().is_some() && kind.kind != "CronJob")
}

/// Whether its controller has yet to say which of the pods of `workload` are new.
pub(crate) fn is_unseen(workload: &Value) -> bool {
    behind(workload, &workload["status"]["observedGeneration"]).is_some()
}

/// Whether `replica_set`, which `deployment` owns, has its current template.
pub(crate) fn is_new_replica_set(deployment: &Live, replica_set: &Live) -> bool {
    replica_set.annotation(REVISION) == deployment.annotation(REVISION)
}

/// Whether `pod`, which is among those of `workload`, has its current template.
pub(crate) fn is_new_pod(workload: &Value, pod: &Live) -> bool {
    let (label, current) = match text(workload, "/kind") {
        "StatefulSet" => ("controller-revision-hash", "/status/updateRevision"),
        "DaemonSet" => ("pod-template-generation", "/metadata/annotations/deprecated.daemonset.template.generation"),
        _ => return !pod.is_terminating(),
    };
    !pod.is_terminating() && pod.label(label).is_none_or(|revision| revision == text(workload, current))
}

/// `object` is the content of `live`.
pub(crate) fn diagnose(live: &Live, object: &Value, scene: &Scene) -> Diagnosis {
    let about = |subject: &Value| {
        let uid = subject["metadata"]["uid"].clone();
        scene.events.iter().filter(move |event| event["involvedObject"]["uid"] == uid)
    };
    let (mut diagnosis, mut dooms) = (Diagnosis::default(), Vec::new());
    let is_job = live.reference.group_kind.parts() == ("batch", "Job");
    for pod in &scene.pods {
        let symptoms = causes::of_pod(pod, about(pod));
        // A Job has its own limit on retries.
        let counts = |symptom: &&Symptom| !is_job || symptom.log().is_none();
        dooms.push(symptoms.iter().filter(counts).filter_map(|symptom| symptom.doom).min());
        let containers = ["initContainerStatuses", "containerStatuses"].map(|list| entries(&pod["status"][list]));
        diagnosis.restarts += containers.concat().iter().map(|status| count(&status["restartCount"])).sum::<u64>();
        diagnosis.symptoms.extend(symptoms);
    }
    let (spec, strategy) = (&object["spec"], &object["spec"]["updateStrategy"]);
    if spec["podManagementPolicy"] != "Parallel"
        && strategy["type"] != "OnDelete"
        && count(&strategy["rollingUpdate"]["partition"]) == 0
    {
        let ailing = scene.outdated.iter().filter(|pod| !causes::of_pod(pod, about(pod)).is_empty());
        diagnosis.symptoms.extend(ailing.map(Symptom::of_stuck));
    }
    // Only some of a custom resource's pods are known.
    if live.reference.group_kind.is_built_in() {
        diagnosis.doom = dooms.into_iter().collect::<Option<Vec<_>>>().and_then(|dooms| dooms.into_iter().max());
    }

    // A quota or a policy that refuses the pods leaves none to look at.
    let maker = scene.replica_set.as_ref().unwrap_or(object);
    let refusal = Condition::holding(maker, "ReplicaFailure").filter(|_| maker["kind"] != "Deployment");
    diagnosis.symptoms.extend(refusal.map(|refusal| Symptom::of_condition("FailedCreate", "", refusal)));
    if refusal.is_none() && object["kind"] != "Pod" {
        let applied = live.meta.managed_fields.iter().filter(|entry| entry.is_apply() && entry.subresource.is_empty());
        let since = applied.filter_map(|entry| entry.time.as_deref()).max().unwrap_or_default().trim_end_matches('Z');
        let times = ["/lastTimestamp", "/eventTime", "/series/lastObservedTime"];
        let recent = about(object).filter(|event| times.iter().any(|time| text(event, time) >= since));
        diagnosis.symptoms.extend(recent.map(Symptom::of_event));
    }
    let mut told = HashSet::new();
    diagnosis.symptoms.retain(|symptom| told.insert(symptom.key()));
    diagnosis
}
