//! What the verbs share: finding the parent, its lock and its record, observing members, and following a plan.

mod applied;
pub(super) mod blind;
mod bootstrap;
mod contents;
pub(super) mod converge;
mod doubts;
pub(super) mod ending;
mod execute;
pub(super) mod holding;
pub(super) mod kinds;
pub(super) mod lock;
mod observe;
mod outlook;
mod owners;
pub(super) mod parent;
mod preview;
mod prune;
pub(super) mod record;
mod recorded;
mod recreate;
pub(super) mod relabel;
pub(super) mod scan;
mod schedule;
mod send;
mod sights;
pub(super) mod survey;
pub(super) mod waiter;

use std::sync::{Arc, OnceLock};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;

use super::Engine;
use crate::{
    DryRun, Error, ErrorKind, Outcome, Report,
    cluster::{Class, Cluster},
    report::{Recorder, counted},
};

/// One call of a verb.
#[derive(Clone)]
pub(super) struct Run {
    pub engine: Engine,
    pub cluster: Cluster,
    pub recorder: Recorder,
    /// Why the lock is no longer ours.
    lock_lost: Arc<OnceLock<String>>,
    /// When the run began to wait for a lock.
    queued: Arc<OnceLock<Instant>>,
    /// The lock's annotation as it was seen to expire, so that it is not waited for twice.
    expired: Arc<tokio::sync::Mutex<Option<String>>>,
}

impl Run {
    pub fn new(engine: &Engine) -> Self {
        let (recorder, stop) = (Recorder::new(engine.listener.clone()), engine.cancellation.child_token());
        let cluster =
            Cluster::new(engine.client.clone(), recorder.clone(), engine.concurrency, engine.request_timeout, stop);
        let (lock_lost, queued, expired) = Default::default();
        Self { engine: engine.clone(), cluster, recorder, lock_lost, queued, expired }
    }

    /// A run that goes on after `self` is stopped, for what must be put right then.
    fn unstoppable(&self) -> Self {
        Self::new(&self.engine.clone().cancel_on(tokio_util::sync::CancellationToken::new()))
    }

    /// Turns the end of the work, and all that was recorded on the way, into the verb's result.
    pub fn finish<T>(self, result: Result<T, Error>) -> Result<(T, Report), Error> {
        let report = self.recorder.finish();
        let error = match (result, self.lock_lost.get()) {
            (_, Some(why)) => {
                Error::new(ErrorKind::LockLost, format!("{why}, so this run stopped writing; run it again"))
            }
            (Err(error), _) => error,
            (Ok(value), _) if !report.has_failures() => return Ok((value, report)),
            (Ok(_), _) => {
                let failures = report.objects.iter().filter(|result| result.outcome == Outcome::Failed);
                let failures = failures
                    .map(|result| format!("{}: {}", result.object, result.detail.as_deref().unwrap_or_default()));
                let mut failures = failures.chain(report.errors.iter().cloned());
                let first = failures.next().unwrap_or_default();
                let message = match failures.count() {
                    0 => first,
                    more => format!("{first} (and {})", counted(more, "more failure")),
                };
                Error::new(ErrorKind::Incomplete, message)
            }
        };
        Err(if report.objects.is_empty() && report.errors.is_empty() { error } else { error.with_report(report) })
    }

    pub fn finish_with_report(self, result: Result<(), Error>) -> Result<Report, Error> {
        self.finish(result).map(|((), report)| report)
    }

    /// An error if the run has been told to stop.
    pub fn go_on(&self) -> Result<(), Error> {
        if self.cluster.stop().is_cancelled() {
            Err(crate::cluster::Failure::Stopped.while_trying_to("go on"))
        } else {
            Ok(())
        }
    }

    /// How many tasks to keep started: enough to fill the requests in flight, and not one for each of 50,000 objects.
    pub fn width(&self) -> usize {
        self.engine.concurrency * 2
    }

    /// Runs `task` for each index below `count`, concurrently, and returns the results in order.
    pub async fn each<F: Future>(&self, count: usize, task: impl Fn(usize) -> F) -> Vec<F::Output> {
        let (mut running, mut results) = (FuturesUnordered::new(), Vec::with_capacity(count));
        for index in 0..count {
            if running.len() >= self.width() {
                results.extend(running.next().await);
            }
            running.push(numbered(index, task(index)));
        }
        while let Some(result) = running.next().await {
            results.push(result);
        }
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

async fn numbered<F: Future>(index: usize, task: F) -> (usize, F::Output) {
    (index, task.await)
}

/// How to send a write to a member, if at all.
fn write_class(dry_run: DryRun) -> Option<Class> {
    match dry_run {
        DryRun::None => Some(Class::Write),
        DryRun::Server => Some(Class::Read),
        DryRun::Client => None,
    }
}
