//! Why a pod does not run, from its status and its Warning events.

use std::{fmt, time::Duration};

use serde::Serialize;
use serde_json::Value;

use super::{
    conditions::{Condition, one_line},
    status::{count, entries},
};
use crate::object::text;

/// One reason why an object is not ready.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// Kubernetes' word for it, such as `CrashLoopBackOff`, `OOMKilled` or `FailedMount`.
    pub reason: String,
    /// What happened, on one line, with the known values of Secrets masked.
    pub message: String,
    /// The first pod that it was seen in, if it concerns one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The container, if it concerns one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)?;
        self.pod.iter().try_for_each(|pod| write!(f, " (pod {pod})"))
    }
}

/// A [`Cause`] before the values of Secrets are masked in it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symptom {
    reason: String,
    /// Our own description.
    summary: String,
    /// The cluster's message, which may quote a Secret.
    detail: String,
    pod: Option<String>,
    container: Option<String>,
    /// How long this must last before the pod counts as unable to start. `None` if waiting may always help.
    pub fail_after: Option<Duration>,
    /// Whether the relevant log is that of the container's previous run. `None` if the container has never run.
    has_restarted: Option<bool>,
}

/// One run of one container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LogSource {
    pub pod: String,
    pub container: String,
    pub previous: bool,
}

/// How long to wait for a missing Secret or ConfigMap, which a controller may be about to create.
const CONFIG_GRACE: Duration = Duration::from_secs(10);
const DETAIL_CHARS: usize = 400;

impl Symptom {
    /// A key for deduplication, which leaves out pod names and numbers.
    pub fn key(&self) -> String {
        let quoted = self.detail.split('"').skip(1).step_by(2).filter(|_| self.pod.is_none());
        let names = self.pod.as_deref().into_iter().chain(quoted.take(1));
        let detail = names.fold(self.detail.clone(), |detail, name| detail.replace(name, ""));
        format!("{} {} {}", self.reason, self.summary, detail.replace(|c: char| c.is_ascii_digit(), ""))
    }

    pub fn cause(&self, mask: impl Fn(&str) -> String) -> Cause {
        let detail = one_line(&mask(&self.detail), DETAIL_CHARS);
        let parts = [&self.summary, &detail].into_iter().filter(|part| !part.is_empty()).cloned();
        let (reason, message) = (one_line(&self.reason, DETAIL_CHARS), Vec::from_iter(parts).join(": "));
        Cause { reason, message, pod: self.pod.clone(), container: self.container.clone() }
    }

    pub fn log(&self) -> Option<LogSource> {
        Some(LogSource { pod: self.pod.clone()?, container: self.container.clone()?, previous: self.has_restarted? })
    }

    pub(super) fn of_condition(reason: &str, summary: &str, condition: Condition<'_>) -> Self {
        Self { reason: reason.into(), summary: summary.into(), detail: condition.detail().into(), ..Self::default() }
    }

    /// A failing pod of an earlier template, which its StatefulSet waits for instead of replacing it.
    pub(super) fn of_blocking_pod(pod: &Value) -> Self {
        let (name, namespace) = (text(pod, "/metadata/name"), text(pod, "/metadata/namespace"));
        let summary = format!(
            "a pod of an earlier template is replaced only once it is ready; run `kubectl delete pod {name} -n {namespace}`"
        );
        Self { reason: "RolloutBlocked".into(), summary, pod: Some(name.into()), ..Self::default() }
    }

    pub(super) fn of_event(event: &Value) -> Self {
        Self { reason: text(event, "/reason").into(), detail: text(event, "/message").into(), ..Self::default() }
    }
}

/// What is wrong with `pod`. `events` are its Warning events.
pub(super) fn of_pod<'a>(pod: &Value, events: impl Iterator<Item = &'a Value>) -> Vec<Symptom> {
    let (status, mut found) = (&pod["status"], Vec::new());
    if status["phase"] == "Succeeded" || Condition::holding(pod, "Ready").is_some() {
        return found;
    }
    if let Some(scheduled) = Condition::failing(pod, "PodScheduled") {
        let reason = if scheduled.has_reason("SchedulingGated") { "SchedulingGated" } else { "Unschedulable" };
        found.push(Symptom::of_condition(reason, "", scheduled));
    }
    if status["phase"] == "Failed" && status["reason"].is_string() {
        found.push(Symptom::of_event(status));
    }
    let always_restarts = pod["spec"]["restartPolicy"].as_str().is_none_or(|policy| policy == "Always");
    let inits = entries(&status["initContainerStatuses"]).iter().map(|it| of_container(it, "init container", false));
    let containers =
        entries(&status["containerStatuses"]).iter().map(|it| of_container(it, "container", always_restarts));
    found.extend(inits.chain(containers).flatten());

    // Skip the events that only repeat the pod's status.
    let repeats_status = |event: &&Value| {
        ["BackOff", "ErrImageNeverPull", "Failed", "FailedScheduling", "InspectFailed"]
            .contains(&text(event, "/reason"))
    };
    for event in events.filter(|event| !repeats_status(event)) {
        let path = text(event, "/involvedObject/fieldPath");
        let container = path.split_once('{').map(|(_, rest)| rest.trim_end_matches('}').to_owned());
        let summary = container.as_ref().map(|name| format!("container {name}")).unwrap_or_default();
        let has_restarted = container.is_some().then_some(false);
        found.push(Symptom { summary, container, has_restarted, ..Symptom::of_event(event) });
    }
    found.iter_mut().for_each(|symptom| symptom.pod = Some(text(pod, "/metadata/name").into()));
    found
}

/// With `always_restarts`, an exit with code 0 is a failure too.
fn of_container(status: &Value, noun: &str, always_restarts: bool) -> Option<Symptom> {
    let (name, state, waiting) = (text(status, "/name"), &status["state"], text(status, "/state/waiting/reason"));
    let symptom = |reason: &str, what: String, detail: &str, fail_after| Symptom {
        reason: reason.into(),
        summary: format!("{noun} {name} {what}"),
        detail: detail.into(),
        container: Some(name.into()),
        fail_after,
        ..Symptom::default()
    };
    let unstarted =
        |what: String, fail_after| Some(symptom(waiting, what, text(state, "/waiting/message"), fail_after));
    let pull = || format!("cannot get the image {}", text(status, "/image"));
    match waiting {
        // The image may still be pushed.
        "ErrImagePull" | "ImagePullBackOff" => return unstarted(pull(), None),
        "InvalidImageName" | "ErrImageNeverPull" => return unstarted(pull(), Some(Duration::ZERO)),
        "" | "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" => {}
        _ => return unstarted("cannot start".into(), Some(CONFIG_GRACE)),
    }
    let has_restarted = !state["terminated"].is_object();
    let end = if has_restarted { &status["lastState"]["terminated"] } else { &state["terminated"] };
    let is_looping = waiting == "CrashLoopBackOff";
    if !is_looping && (!end.is_object() || status["ready"] == true || (end["exitCode"] == 0 && !always_restarts)) {
        return None;
    }
    let (reason, what) = match text(end, "/reason") {
        "OOMKilled" => ("OOMKilled", "was killed for exceeding its memory limit".into()),
        _ if !end.is_object() => (waiting, "keeps crashing".into()),
        _ if is_looping => (waiting, format!("keeps exiting with code {}", end["exitCode"])),
        reason => (if reason.is_empty() { "Error" } else { reason }, format!("exited with code {}", end["exitCode"])),
    };
    // A running container may still become ready, however often it crashed before.
    let fail_after = (is_looping || (!has_restarted && count(&status["restartCount"]) >= 2)).then_some(Duration::ZERO);
    Some(Symptom { has_restarted: Some(has_restarted), ..symptom(reason, what, text(end, "/message"), fail_after) })
}
