//! Waits for objects to become ready or to go.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, ErrorKind, Event, Health,
    cluster::{Class, Cluster},
    health,
    object::{Failure, Live, Resource, Target, remove, secret, text},
    observe::watches::{Latest, Watches, revision},
};

/// Even when the time is up, a wait gets this long for its first look.
const FIRST_LOOK: Duration = Duration::from_secs(1);

/// Why a wait ended without what it waited for.
#[derive(Debug)]
pub(crate) enum Unmet {
    Stopped,
    /// Waiting longer would not help.
    Failed(String),
    TimedOut(String),
}

pub(crate) struct Waiter {
    cluster: Cluster,
    timeout: Duration,
    started: OnceLock<Instant>,
    watches: Watches,
    /// Ends the waits for readiness, once the run is stopped or one of them has failed.
    give_up: CancellationToken,
    /// For each storage class, whether it binds a claim only once a pod uses it.
    late_binding: tokio::sync::Mutex<HashMap<String, bool>>,
}

/// What a wait makes of the latest state: its result, or what it still lacks.
type Judgement<T> = Result<Result<T, Unmet>, String>;

impl Waiter {
    /// All waits together get `timeout`, from the first. Zero is no limit.
    pub fn new(cluster: &Cluster, timeout: Duration) -> Self {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        Self {
            cluster: cluster.clone(),
            timeout: if timeout.is_zero() { YEAR } else { timeout.min(YEAR) },
            started: OnceLock::new(),
            watches: Watches::new(cluster),
            give_up: cluster.stop().child_token(),
            late_binding: Default::default(),
        }
    }

    pub fn deadline(&self) -> Instant {
        (*self.started.get_or_init(Instant::now) + self.timeout).max(Instant::now() + FIRST_LOOK)
    }

    async fn wait<T>(
        &self,
        live: &Live,
        deadline: Instant,
        stop: &CancellationToken,
        mut reason: String,
        judge: impl Fn(&Latest) -> Judgement<T>,
    ) -> Result<T, Unmet> {
        let waiting = |reason: &str| {
            self.cluster.recorder().emit(Event::Waiting {
                set: None,
                object: live.reference.clone(),
                reason: reason.into(),
            })
        };
        let mut updates = self.watches.subscribe(live);
        waiting(&reason);
        let result = loop {
            let latest = updates.borrow_and_update().clone();
            let is_fresh = latest.as_of >= Some(revision(&live.meta.resource_version));
            match (&latest.failure, is_fresh.then(|| judge(&latest))) {
                (Some(Failure::Stopped), _) => break Err(Unmet::Stopped),
                (Some(failure), _) => break Err(Unmet::Failed(format!("it cannot be watched: {}", failure.explain()))),
                (None, Some(Ok(result))) => break result,
                (None, Some(Err(lack))) if lack != reason => {
                    reason = lack;
                    waiting(&reason);
                }
                _ => {}
            }
            match stop.run_until_cancelled(timeout_at(deadline, updates.changed())).await {
                Some(Ok(Ok(()))) => {}
                Some(Ok(Err(_))) => break Err(Unmet::Failed("its kind is no longer served".into())),
                Some(Err(_)) => break Err(Unmet::TimedOut(reason)),
                None => break Err(Unmet::Stopped),
            }
        };
        self.cluster.recorder().emit(Event::Waited { set: None, object: live.reference.clone() });
        result
    }

    /// The health of a whole object. A claim that waits for its first pod is as ready as it can be.
    pub async fn health(&self, live: &Live) -> Health {
        let health = assess(live);
        let is_unused_claim = live.reference.group_kind.parts() == ("", "PersistentVolumeClaim")
            && matches!(health, Health::Progressing(_))
            && live.annotation("volume.kubernetes.io/selected-node").is_none();
        if is_unused_claim && self.binds_late(text(&live.value(), "/spec/storageClassName")).await {
            Health::Ready
        } else {
            health
        }
    }

    async fn binds_late(&self, class: &str) -> bool {
        let mut known = self.late_binding.lock().await;
        if !class.is_empty() && !known.contains_key(class) {
            let found = self.cluster.get(&Target::named(Resource::storage_classes(), None, class), Class::Read).await;
            let is_late = match found {
                Ok(found) => found.is_some_and(|class| class.value()["volumeBindingMode"] == "WaitForFirstConsumer"),
                Err(failure) => {
                    let doubt = "so its claims are waited for even if they bind only once a pod uses them";
                    self.cluster.recorder().warn(format!("cannot read the storage class {class} ({failure}), {doubt}"));
                    false
                }
            };
            known.insert(class.into(), is_late);
        }
        known.get(class) == Some(&true)
    }

    /// Waits until `live` is ready, and returns it as it then is. `secrets` are masked in what controllers say of it.
    /// A failure ends the other such waits too, with [`Unmet::Stopped`].
    pub async fn ready(&self, live: &Arc<Live>, secrets: &[String]) -> Result<Arc<Live>, Unmet> {
        let result = self.await_ready(live, secrets).await;
        if matches!(result, Err(Unmet::Failed(_))) {
            self.give_up.cancel();
        }
        result
    }

    async fn await_ready(&self, live: &Arc<Live>, secrets: &[String]) -> Result<Arc<Live>, Unmet> {
        let verdict = |health, live: &Arc<Live>| match health {
            Health::Ready => Ok(Ok(live.clone())),
            Health::Failed(why) => Ok(Err(Unmet::Failed(secret::redact(&why, secrets)))),
            Health::Progressing(lack) | Health::Terminating(lack) => Err(secret::redact(&lack, secrets)),
        };
        let reason = match verdict(self.health(live).await, live) {
            Ok(result) => return result,
            Err(reason) => reason,
        };
        let expires = expires(live);
        let judge = |latest: &Latest| {
            let last =
                latest.last.as_ref().filter(|last| latest.present || last.meta.uid == live.meta.uid).unwrap_or(live);
            match verdict(assess(last), last) {
                verdict if latest.present => verdict,
                Ok(result) if expires => Ok(result),
                Err(_) if expires => Ok(Ok(last.clone())),
                _ => Ok(Err(Unmet::Failed("it was deleted meanwhile".into()))),
            }
        };
        // A CRD takes only a moment, and its instances should not pay for another object's failure.
        let stop = if live.reference.group_kind.is_crd() { self.cluster.stop() } else { &self.give_up };
        self.wait(live, self.deadline(), stop, reason, judge).await
    }

    /// Waits until `live` is gone, or another object has its name.
    pub async fn gone(&self, live: &Live, deadline: Instant) -> Result<(), Unmet> {
        let judge = |latest: &Latest| match &latest.last {
            Some(last) if latest.present && last.meta.uid == live.meta.uid => Err(last.why_terminating()),
            _ => Ok(Ok(())),
        };
        self.wait(live, deadline, self.cluster.stop(), live.why_terminating(), judge).await
    }

    /// Ends the waits for readiness.
    pub fn give_up(&self) {
        self.give_up.cancel();
    }

    /// Waits until all are ready, and reports each that is not. One that fails ends the wait at once.
    pub async fn all_ready(&self, objects: Vec<(Arc<Live>, Vec<String>)>) {
        let wait = |index: usize| {
            let (live, secrets) = &objects[index];
            async move { self.ready(live, secrets).await.err().map(|unmet| (live.clone(), unmet)) }
        };
        let waits: Vec<_> = (0..objects.len()).map(wait).collect();
        self.report_laggards(join_all(waits).await.into_iter().flatten().collect());
    }

    /// Fails the run because these did not become ready.
    pub fn report_laggards(&self, mut laggards: Vec<(Arc<Live>, Unmet)>) {
        laggards.sort_by(|(a, _), (b, _)| a.reference.cmp(&b.reference));
        laggards.iter().for_each(|(live, unmet)| self.report(live, "ready", unmet));
    }

    /// Fails the run because `live` did not become `wanted`.
    pub fn report(&self, live: &Live, wanted: &str, unmet: &Unmet) {
        if !matches!(unmet, Unmet::Stopped) {
            self.cluster.recorder().error(self.error(live, wanted, unmet).message());
        }
    }

    pub fn error(&self, live: &Live, wanted: &str, unmet: &Unmet) -> Error {
        let (object, timeout) = (&live.reference, self.timeout);
        let message = match unmet {
            Unmet::Stopped => return Failure::Stopped.while_trying_to("wait"),
            Unmet::Failed(why) => format!("{object} will not be {wanted}: {why}"),
            Unmet::TimedOut(why) => format!("{object} is not {wanted} after {timeout:?}: {why}"),
        };
        Error::new(ErrorKind::Incomplete, format!("{message}; see `kubectl describe {}`", object.arguments()))
    }
}

/// Whether `live` is a Job that is deleted once it has finished.
fn expires(live: &Live) -> bool {
    live.reference.group_kind.parts() == ("batch", "Job") && live.value()["spec"]["ttlSecondsAfterFinished"].is_number()
}

fn assess(live: &Live) -> Health {
    let (group, kind) = live.reference.group_kind.parts();
    if health::always_ready(group, kind) && !live.is_terminating() {
        return Health::Ready;
    }
    let mut content = live.value();
    // For such a Job, how it finished is what counts.
    if expires(live) {
        remove(&mut content, "/metadata", "deletionTimestamp");
    }
    health::assess(group, kind, &content)
}
