//! Waits for another run's lock.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    holder::Holder,
    lock::{EXPIRY, Lock, PARENT_ATTEMPTS, keeps_changing},
    recording::Recording,
};
use crate::{
    cluster::Cluster,
    model::Hint,
    object::{Live, Target},
    observe,
    report::{Error, ErrorKind, Event},
    spec::keys,
};

const POLL: Duration = Duration::from_millis(500);

/// One run's place in the line for a set.
pub(crate) struct Queue<'a> {
    cluster: &'a Cluster,
    target: &'a Target,
    timeout: Duration,
    breaks: bool,
    /// Whether the lock is kept up after the caller has stopped the run.
    outlasts: bool,
    /// When the run began to wait.
    since: Option<Instant>,
    /// The annotation as it was seen to expire, so that it is not waited for twice.
    expired: Option<String>,
}

fn annotation(live: Option<&Arc<Live>>) -> Option<&str> {
    live?.annotation(keys::LOCK)
}

impl<'a> Queue<'a> {
    /// With `breaks`, it waits for nobody.
    pub fn new(cluster: &'a Cluster, target: &'a Target, timeout: Duration, breaks: bool) -> Self {
        Self { cluster, target, timeout, breaks, outlasts: false, since: None, expired: None }
    }

    /// With `outlasts`, the lock is kept up after the caller has stopped the run, so that the run can be undone.
    pub fn outlasting(self, outlasts: bool) -> Self {
        Self { outlasts, ..self }
    }

    /// Waits until no live run holds the lock, and returns the parent as it then is.
    pub async fn wait(&mut self, mut live: Option<Arc<Live>>) -> Result<Option<Arc<Live>>, Error> {
        let (mut announced, mut unchanged_since, mut read_at) = (None, Instant::now(), Instant::now());
        while let Some(Holder { holder, since, token, .. }) = live.as_deref().and_then(Holder::of) {
            if read_at.saturating_duration_since(unchanged_since) >= EXPIRY {
                self.expired = annotation(live.as_ref()).map(str::to_owned);
            }
            if self.breaks || self.expired.as_deref() == annotation(live.as_ref()) {
                break;
            }
            if self.since.get_or_insert_with(Instant::now).elapsed() >= self.timeout {
                let message = format!(
                    "the set {} is locked by {holder} since {since}; wait longer with {}, or take it with \
                     {}",
                    self.target.object,
                    self.cluster.recorder().names.of(Hint::LockTimeout),
                    self.cluster.recorder().names.of(Hint::BreakLock)
                );
                return Err(Error::new(ErrorKind::Locked, message));
            }
            if announced.replace(token.clone()) != Some(token) {
                self.cluster.recorder().emit(Event::WaitingForLock { set: None, holder });
            }
            let pause = self.cluster.pause(POLL.mul_f64(0.5 + fastrand::f64()));
            pause.await.map_err(|stop| stop.while_trying_to("wait"))?;
            read_at = Instant::now();
            let before = std::mem::replace(&mut live, observe::parent::read(self.cluster, self.target).await?);
            if annotation(before.as_ref()) != annotation(live.as_ref()) {
                unchanged_since = Instant::now();
            }
        }
        Ok(live)
    }

    /// Takes the lock if the parent is still exactly as seen, in which case no other run has written since.
    /// The same write gives it the index of `recording`.
    pub async fn try_lock(&self, seen: &Live, recording: Option<&Recording>) -> Result<Option<Lock>, Error> {
        let keeper = if self.outlasts { self.cluster.ignoring_cancellation() } else { self.cluster.clone() };
        let lock = Lock::take(self.cluster, keeper, seen, recording.and_then(Recording::carried)).await?;
        if let Some(before) = Holder::of(seen).filter(|_| lock.is_some()) {
            let how = if self.breaks { "broke the" } else { "took over the expired" };
            self.cluster.recorder().warn(format!("{how} lock of {}", before.holder));
        }
        Ok(lock)
    }

    /// Takes the lock, waiting for it if need be. `None` if the parent does not exist.
    pub async fn lock(&mut self, mut live: Option<Arc<Live>>) -> Result<Option<Lock>, Error> {
        for _ in 0..PARENT_ATTEMPTS {
            let Some(free) = self.wait(live).await? else { return Ok(None) };
            if let Some(lock) = self.try_lock(&free, None).await? {
                return Ok(Some(lock));
            }
            live = observe::parent::read(self.cluster, self.target).await?;
        }
        Err(keeps_changing(self.target))
    }
}
