//! Follows one object until it is ready, and tells why it is not.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Cluster,
    health::{
        self, Cause, Health, LogSource, ReadinessRule, Symptom,
        rollout::{Diagnosis, diagnose},
        timer::{Readiness, ReadinessTimer},
    },
    object::{Catalog, Failure, Live, Masker, ObjectRef, items, revision, secret, text},
    observe::{
        surroundings::{self, PodOwners, Surroundings},
        watches::{Latest, Watches},
    },
    options::RolloutOptions,
    report::Event,
};

/// A rollout changes its pods many times a second, and each look goes through all of a namespace's.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// How long an explanation waits for its first lists.
const FIRST_LOOK: Duration = Duration::from_secs(5);
/// When many workloads fail, it is for a few reasons.
const MOST_LOGS: usize = 10;

/// What all the waits of a run explain with.
pub(crate) struct Diagnostics {
    pub options: RolloutOptions,
    owners: PodOwners,
    logs_shown: AtomicUsize,
}

impl Diagnostics {
    pub fn new(options: RolloutOptions, catalog: Arc<Catalog>) -> Self {
        Self { options, owners: PodOwners::new(catalog), logs_shown: AtomicUsize::new(0) }
    }
}

/// An object to wait for.
pub(crate) struct Awaited {
    pub live: Arc<Live>,
    /// The values that it took from Secrets, and that its controller may repeat.
    pub secrets: Vec<String>,
    /// Whether this run has changed it.
    pub is_changed: bool,
    /// The run has written other objects and not this one, so what ails it is older than a cure that may be on its way.
    pub may_recover: bool,
    pub is_hook: bool,
    /// It is ready only once it has run to its end.
    pub must_end: bool,
}

impl Awaited {
    /// Masks what the cluster says about it.
    pub fn mask(&self, masker: &Masker, text: &str) -> String {
        secret::redact(&masker.text(text), &self.secrets)
    }

    pub(super) fn rule(&self, options: &RolloutOptions) -> ReadinessRule {
        ReadinessRule::of(&self.live, options).requiring_success(self.must_end)
    }
}

pub(super) struct Rollout<'a> {
    cluster: &'a Cluster,
    watches: &'a Watches,
    diagnostics: &'a Diagnostics,
    awaited: &'a Awaited,
    surroundings: Option<Surroundings>,
    /// The object as last seen.
    last: Arc<Live>,
    /// The last that there were. A container that crashes is also well from time to time.
    symptoms: Vec<Symptom>,
    told: HashSet<String>,
    /// The Secrets that its ailing pods name, and a masker for those of their values that the run does not know.
    named: (HashSet<ObjectRef>, Masker),
}

impl<'a> Rollout<'a> {
    pub fn new(cluster: &'a Cluster, watches: &'a Watches, diagnostics: &'a Diagnostics, awaited: &'a Awaited) -> Self {
        let (surroundings, last) = (Surroundings::of(&awaited.live, watches), awaited.live.clone());
        Self {
            cluster,
            watches,
            diagnostics,
            awaited,
            surroundings,
            last,
            symptoms: Vec::new(),
            told: HashSet::new(),
            named: Default::default(),
        }
    }

    fn mask(&self, text: &str) -> String {
        self.named.1.text(&self.awaited.mask(&self.cluster.recorder().masker, text))
    }

    /// Looks at the pods, and tells each cause that is new.
    async fn look(&mut self) -> Diagnosis {
        let Some(surroundings) = &self.surroundings else { return Diagnosis::default() };
        let content = self.last.value();
        let scene = surroundings.related(self.cluster, &self.diagnostics.owners, &self.last, &content).await;
        let diagnosis = diagnose(&self.last, &content, &scene);
        // A container's last words and a probe's are its own text, like its log.
        let speaking = Vec::from_iter(diagnosis.symptoms.iter().filter_map(Symptom::log).map(|source| source.pod));
        for pod in scene.pods.iter().filter(|pod| speaking.iter().any(|name| pod["metadata"]["name"] == **name)) {
            self.learn_secrets_of(pod).await;
        }
        for symptom in &diagnosis.symptoms {
            if self.told.insert(symptom.key()) {
                let (object, cause) = (self.last.reference.clone(), symptom.cause(|text| self.mask(text)));
                self.cluster.recorder().emit(Event::Cause { set: None, object, cause });
            }
        }
        if !diagnosis.symptoms.is_empty() {
            self.symptoms.clone_from(&diagnosis.symptoms);
        }
        diagnosis
    }

    /// Why the object is not ready right now.
    pub async fn causes(&mut self) -> Vec<Cause> {
        if let Some(surroundings) = &mut self.surroundings {
            let _ = self.cluster.stop().run_until_cancelled(timeout(FIRST_LOOK, surroundings.filled())).await;
        }
        self.look().await;
        self.symptoms.iter().map(|symptom| symptom.cause(|text| self.mask(text))).collect()
    }

    /// `why` a wait has failed, with the causes. It shows the logs too.
    pub async fn explain(&mut self, why: String) -> String {
        let causes = self.causes().await;
        let recorder = self.cluster.recorder();
        for gap in self.surroundings.iter_mut().flat_map(Surroundings::gaps) {
            recorder.warn(format!("some causes may be missing: {gap}"));
        }
        let (lines, mut containers) = (self.diagnostics.options.log_lines, HashSet::new());
        let sources =
            self.symptoms.iter().filter_map(Symptom::log).filter(|it| containers.insert(it.container.clone()));
        for source in Vec::from_iter(sources) {
            if lines == 0 || self.diagnostics.logs_shown.fetch_add(1, Ordering::Relaxed) >= MOST_LOGS {
                break;
            }
            self.show_log(source).await;
        }
        causes.iter().take(3).fold(self.mask(&why), |text, cause| format!("{text}; {cause}"))
    }

    /// Shows the log of each container of the object's pods.
    pub async fn show_all_logs(&mut self) {
        let Some(surroundings) = self.surroundings.as_mut().filter(|_| self.diagnostics.options.log_lines > 0) else {
            return;
        };
        let _ = self.cluster.stop().run_until_cancelled(timeout(FIRST_LOOK, surroundings.filled())).await;
        let scene = surroundings.related(self.cluster, &self.diagnostics.owners, &self.last, &self.last.value()).await;
        for pod in &scene.pods {
            self.learn_secrets_of(pod).await;
            for container in items(pod, "/spec/containers") {
                let (pod, container) = (text(pod, "/metadata/name").into(), text(container, "/name").into());
                self.show_log(LogSource { pod, container, previous: false }).await;
            }
        }
    }

    async fn show_log(&self, source: LogSource) {
        let (recorder, object, pod) = (self.cluster.recorder(), self.last.reference.clone(), source.pod.clone());
        let (namespace, lines) = (object.namespace.as_deref(), self.diagnostics.options.log_lines);
        match surroundings::log(self.cluster, namespace, source, lines, |text| self.mask(text)).await {
            Ok((LogSource { container, previous, .. }, lines)) => {
                recorder.emit(Event::Log { set: None, object, pod, container, previous, lines });
            }
            Err(why) => recorder.warn(format!("cannot read the log of pod/{pod}: {why}")),
        }
    }

    async fn learn_secrets_of(&mut self, pod: &Value) {
        let mut values = surroundings::secrets_of(self.cluster, pod, &mut self.named.0).await;
        values.retain(|value| !self.cluster.recorder().masker.knows(value));
        if !values.is_empty() {
            let pod = pod.clone();
            self.named.1.learn(move |known| known.add(&pod));
            self.named.1.learn_values(values);
        }
    }

    /// The health of the object by its `latest` state, if that is later than our write.
    fn health(&mut self, latest: &Latest, rule: &ReadinessRule) -> Result<Option<Health>, WaitError> {
        let live = &self.awaited.live;
        match &latest.failure {
            Some(Failure::Stopped) => return Err(WaitError::Stopped),
            Some(failure) => return Err(WaitError::Failed(format!("it cannot be watched: {}", failure.explain()))),
            None if latest.as_of < Some(revision(&live.meta.resource_version)) => return Ok(None),
            None => {}
        }
        let last = latest.last.as_ref().filter(|last| latest.present || last.meta.uid == live.meta.uid);
        self.last = last.unwrap_or(live).clone();
        Ok(Some(match rule.health(&self.last) {
            health if latest.present => health,
            failed @ Health::Failed(_) if health::expires(live) => failed,
            _ if health::expires(live) => Health::Ready,
            _ => Health::Failed("it was deleted meanwhile".into()),
        }))
    }

    /// Waits until the object is ready, and returns it as it then is. `lack` is what it lacks at first.
    pub async fn follow(
        &mut self,
        lack: String,
        deadline: Instant,
        stop: &CancellationToken,
    ) -> Result<Arc<Live>, WaitError> {
        let (Awaited { live, is_changed, .. }, options) = (self.awaited, &self.diagnostics.options);
        let kind = &live.reference.group_kind;
        let must_hold = *is_changed && kind.pod_template().is_some() && kind.kind != "Job";
        let stable_for = if must_hold && health::note(live).is_none() { options.stable_for } else { Duration::ZERO };
        let (rule, mut timer) = (self.awaited.rule(options), ReadinessTimer::new(stable_for, options.fail_fast));
        if self.awaited.may_recover {
            timer.allow_two_restarts();
        }
        let (mut updates, started, mut said) = (self.watches.subscribe(live), Instant::now(), String::new());
        let mut verdict = Readiness::NotReady(lack, None);
        updates.mark_changed();
        loop {
            // An object that is ready when the time is up gets its time to prove that, once.
            let (reason, wake, end) = match verdict {
                Readiness::Ready => return Ok(self.last.clone()),
                Readiness::Failed(why) => return Err(WaitError::Failed(why)),
                Readiness::Settling(left) if timer.has_relapsed() => {
                    ("ready again, but not for long yet".into(), Some(left), deadline)
                }
                Readiness::Settling(left) => {
                    (format!("ready, and must stay so for {stable_for:?}"), Some(left), deadline + stable_for * 2)
                }
                Readiness::NotReady(ref lack, wake) => (self.mask(lack), wake, deadline),
            };
            if reason != said {
                said.clone_from(&reason);
                self.cluster.recorder().emit(Event::Waiting { set: None, object: live.reference.clone(), reason });
            }
            let around = async {
                let Some(surroundings) = &mut self.surroundings else { return std::future::pending().await };
                surroundings.changed().await;
                sleep(BETWEEN_LOOKS).await;
            };

            tokio::select! {
                biased;
                () = stop.cancelled() => return Err(WaitError::Stopped),
                () = sleep_until(end) => return Err(WaitError::TimedOut(said)),
                changed = updates.changed() => changed.map_err(|_| WaitError::Failed("its kind is no longer served".into()))?,
                () = sleep(wake.unwrap_or_default()), if wake.is_some() => {}
                () = around => {}
            }
            let latest = updates.borrow_and_update().clone();
            if let Some(health) = self.health(&latest, &rule)? {
                // A pod that has run to its end has nothing to prove.
                let has_ended =
                    health == Health::Ready && kind.runs_once() && self.last.value()["status"]["phase"] == "Succeeded";
                verdict = if has_ended {
                    Readiness::Ready
                } else {
                    timer.judge(health, &self.look().await, started.elapsed())
                };
            }
        }
    }
}

/// Why a wait ended without what it waited for.
#[derive(Debug)]
pub(crate) enum WaitError {
    Stopped,
    /// Waiting longer would not help.
    Failed(String),
    TimedOut(String),
}
