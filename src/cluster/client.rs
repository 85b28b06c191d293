//! Sends one request: within the limit on concurrency, with retries, and only while the run goes on.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    limiter,
    request::{Class, Request},
    retry, transport, warning,
};
use crate::{
    object::{Failure, Live, ObjectRef, Sign, Target, secret},
    report::{Error, Recorder},
};

/// One run's client for the server.
#[derive(Clone)]
pub(crate) struct Cluster {
    pub(super) shared: Arc<Shared>,
    recorder: Recorder,
    stop: CancellationToken,
    waits_for_webhooks: bool,
}

pub(super) struct Shared {
    client: kube::Client,
    concurrency: usize,
    limiter: limiter::Limiter,
    pub request_timeout: Option<Duration>,
    /// Cancelled by the caller, or by the run itself.
    caller_stop: CancellationToken,
    /// Cancelled only by the run itself.
    own_stop: CancellationToken,
    /// Why the run stopped itself.
    stopped_by: OnceLock<Error>,
    /// How many milliseconds the last write to the parent took, or 0 before the first.
    parent_latency: AtomicU64,
    lease: tokio::sync::watch::Sender<Option<Lease>>,
    /// The server has answered at least once, so it is worth waiting for.
    answered: AtomicBool,
    webhook_down: retry::Outage,
    /// The objects with a write that was sent and never answered. It may yet be stored.
    unanswered: Mutex<HashSet<ObjectRef>>,
}

/// How long the lock is certain to be ours. Both clocks count, since the monotonic one stops while a laptop sleeps.
#[derive(Clone, Copy)]
pub(crate) struct Lease {
    monotonic: Instant,
    wall: SystemTime,
}

impl Lease {
    pub fn lasting(duration: Duration) -> Self {
        Self { monotonic: Instant::now() + duration, wall: SystemTime::now() + duration }
    }

    pub fn holds(self) -> bool {
        Instant::now() < self.monotonic && SystemTime::now() < self.wall
    }
}

/// How long a write that is already on its way may take once the run stops, so that its result can be reported.
const GRACE: Duration = Duration::from_secs(2);

/// How long a request that the server refused with a 429 keeps its place among those in flight.
const PAUSE_AFTER_429: Duration = Duration::from_millis(100);

pub(super) struct Response {
    pub(super) body: Bytes,
    warnings: Vec<String>,
}

impl Cluster {
    pub fn new(
        client: kube::Client,
        recorder: Recorder,
        concurrency: usize,
        request_timeout: Option<Duration>,
        stop: CancellationToken,
    ) -> Self {
        let shared = Shared {
            client,
            concurrency,
            limiter: limiter::Limiter::new(concurrency),
            request_timeout,
            caller_stop: stop.clone(),
            own_stop: CancellationToken::new(),
            stopped_by: OnceLock::new(),
            parent_latency: AtomicU64::new(0),
            lease: tokio::sync::watch::Sender::new(None),
            answered: AtomicBool::new(false),
            webhook_down: retry::Outage::default(),
            unanswered: Mutex::default(),
        };
        Self { shared: Arc::new(shared), recorder, stop, waits_for_webhooks: true }
    }

    /// A client whose requests fail at once if a webhook does not answer.
    pub fn not_waiting_for_webhooks(&self) -> Self {
        Self { waits_for_webhooks: false, ..self.clone() }
    }

    /// A client that ignores Ctrl-C, so that an undo can finish. The loss of the lock still stops it.
    pub fn ignoring_cancellation(&self) -> Self {
        Self { stop: self.shared.own_stop.clone(), ..self.clone() }
    }

    pub fn with_recorder(&self, recorder: Recorder) -> Self {
        Self { recorder, ..self.clone() }
    }

    /// A client that nothing stops, for what must be put right after the run has stopped.
    pub fn unstoppable(&self) -> Self {
        let Shared { client, concurrency, request_timeout, .. } = &*self.shared;
        Self::new(client.clone(), self.recorder.clone(), *concurrency, *request_timeout, CancellationToken::new())
    }

    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Stops the run, whose result is then the first error that was given here.
    pub fn stop_because(&self, error: Error) -> Error {
        let error = self.shared.stopped_by.get_or_init(|| error).clone();
        self.shared.caller_stop.cancel();
        self.shared.own_stop.cancel();
        error
    }

    pub fn stopped_by(&self) -> Option<&Error> {
        self.shared.stopped_by.get()
    }

    /// An error if the run has been told to stop.
    pub fn check_stopped(&self) -> Result<(), Error> {
        if self.stop.is_cancelled() { Err(Failure::Stopped.while_trying_to("go on")) } else { Ok(()) }
    }

    /// How many tasks to keep started: enough to fill the requests in flight, and not one for each of 50,000 objects.
    pub fn width(&self) -> usize {
        self.shared.concurrency * 2
    }

    /// Runs `task` for each index below `count`, concurrently, and returns the results in order.
    pub async fn each<F: Future>(&self, count: usize, task: impl Fn(usize) -> F) -> Vec<F::Output> {
        let numbered = stream::iter(0..count).map(|index| task(index).map(move |result| (index, result)));
        let mut results: Vec<_> = numbered.buffer_unordered(self.width()).collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Whether a write to `object` has ended with no word on whether it is stored.
    pub fn is_unanswered(&self, object: &ObjectRef) -> bool {
        self.shared.unanswered.lock().unwrap_or_else(PoisonError::into_inner).contains(object)
    }

    fn note_if_unanswered(&self, request: &Request, result: &Result<Response, Failure>) {
        let is_stored = matches!(request.class, Class::Write | Class::Owed) && request.method != http::Method::DELETE;
        let is_unanswered = is_stored && result.as_ref().is_err_and(Failure::may_have_landed);
        if is_unanswered && let Some(target) = &request.target {
            self.shared.unanswered.lock().unwrap_or_else(PoisonError::into_inner).insert(target.object.clone());
        }
    }

    /// A webhook may have gone, so one that fails from now on gets the whole time again.
    pub fn forget_webhook_outage(&self) {
        self.shared.webhook_down.end();
    }

    /// Cancelled when the run is to send nothing more.
    pub fn stop(&self) -> &CancellationToken {
        &self.stop
    }

    /// From now on, writes to members are sent only while a lease holds.
    pub fn set_lease(&self, lease: Lease) {
        self.shared.lease.send_replace(Some(lease));
    }

    pub async fn await_lease(&self) -> Result<(), Failure> {
        let mut leases = self.shared.lease.subscribe();
        let held = async { drop(leases.wait_for(|lease| lease.is_none_or(Lease::holds)).await) };
        self.stop.run_until_cancelled(held).await.filter(|()| !self.stop.is_cancelled()).ok_or(Failure::Stopped)
    }

    pub async fn pause(&self, duration: Duration) -> Result<(), Failure> {
        self.stop.run_until_cancelled(sleep(duration)).await.ok_or(Failure::Stopped)
    }

    /// Sends `request` until it succeeds, fails for good, or the run stops.
    pub(super) async fn send(&self, request: &Request) -> Result<Response, Failure> {
        let writes_parent =
            matches!(request.class, Class::Parent | Class::Cleanup) && request.method != http::Method::GET;
        let latency = Duration::from_millis(self.shared.parent_latency.load(Ordering::Relaxed));
        let mut policy =
            retry::RetryPolicy::new(request.class, self.shared.request_timeout, writes_parent.then_some(latency));
        loop {
            let sent = Instant::now();
            let mut result = self.send_once(request, policy.timeout(self.answered())).await;
            self.redact(request, &mut result).await;
            let failure = match result {
                Ok(reply) => {
                    self.shared.limiter.speed_up();
                    policy.succeed(&self.shared.webhook_down);
                    if writes_parent {
                        self.shared.parent_latency.store(sent.elapsed().as_millis().max(1) as u64, Ordering::Relaxed);
                    }
                    reply.warnings.iter().for_each(|warning| self.recorder.warn(warning));
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            if !self.waits_for_webhooks && (failure.shows(Sign::WebhookDown) || failure.shows(Sign::ConversionDown)) {
                return Err(failure);
            }

            let Some(delay) = policy.delay(&failure, self.answered(), &self.shared.webhook_down) else {
                return Err(failure);
            };
            self.recorder.retrying(&request.about, &failure, policy.attempts(), delay);
            if request.class.outlives_the_run() { sleep(delay).await } else { self.pause(delay).await? }
        }
    }

    fn answered(&self) -> bool {
        self.shared.answered.load(Ordering::Relaxed)
    }

    async fn send_once(&self, request: &Request, limit: Duration) -> Result<Response, Failure> {
        if request.class.outlives_the_run() {
            let result = self.exchange(request, limit).await;
            self.note_if_unanswered(request, &result);
            return result;
        }
        let admission = async {
            // The lock must not queue behind the writes that it protects.
            let permit = if request.class == Class::Parent { None } else { Some(self.shared.limiter.admit().await) };
            if request.class == Class::Write {
                let _ = self.await_lease().await;
            }
            permit
        };
        let stop = &self.stop;
        let _permit =
            stop.run_until_cancelled(admission).await.filter(|_| !stop.is_cancelled()).ok_or(Failure::Stopped)?;
        let abandoned = async {
            stop.cancelled().await;
            if request.method != http::Method::GET {
                sleep(GRACE).await;
            }
        };
        let admitted = Instant::now();
        let result = tokio::select! {
            result = self.exchange(request, limit) => result,
            () = abandoned => Err(Failure::Stopped),
        };
        self.note_if_unanswered(request, &result);
        if result.as_ref().is_err_and(Failure::is_overload) {
            self.shared.limiter.slow_down(admitted);
        }
        // A 429 comes at once, so a request that took its place right away would be refused too.
        if result.as_ref().is_err_and(|failure| failure.code() == Some(429)) {
            let _ = self.pause(PAUSE_AFTER_429).await;
        }
        result
    }

    /// `limit` is on silence, not on the whole exchange, so that a large list can cross a slow link.
    async fn exchange(&self, request: &Request, limit: Duration) -> Result<Response, Failure> {
        let (head, mut body) = self.open(request, limit).await?.into_parts();
        let mut bytes = Vec::new();
        while let Some(chunk) = next_chunk(&mut body, limit).await? {
            bytes.extend_from_slice(&chunk);
        }
        tracing::debug!("{} {} {}", request.method, request.uri(), head.status.as_u16());
        if !head.status.is_success() {
            return Err(refusal(&head, &bytes));
        }
        // A read warns only that its kind is deprecated, and scans read every kind.
        let headers =
            head.headers.get_all(http::header::WARNING).iter().filter(|_| request.method != http::Method::GET);
        let warnings = headers.flat_map(|header| warning::texts(header.as_bytes())).collect();
        Ok(Response { body: bytes.into(), warnings })
    }

    pub(super) async fn open(&self, request: &Request, limit: Duration) -> Result<http::Response<Body>, Failure> {
        let response = timeout(limit, self.shared.client.send(request.to_http()?)).await;
        let response = response.map_err(|_| Failure::Silent(limit))?.map_err(transport::unanswered)?;
        self.shared.answered.store(true, Ordering::Relaxed);
        Ok(response)
    }

    /// Masks Secret values in what the server said. A webhook may quote the old object too, so that is looked up.
    async fn redact(&self, request: &Request, result: &mut Result<Response, Failure>) {
        let may_quote = result.as_ref().map_or_else(Failure::may_quote, |reply| !reply.warnings.is_empty());
        let secret = request.target.as_ref().filter(|target| target.object.group_kind.is_secret());
        // A read sends no values. A conflict quotes none, and the names of its managers must stay as they are.
        let is_conflict = result.as_ref().is_err_and(|failure| !failure.conflicts().is_empty());
        if !may_quote || is_conflict || (secret.is_none() && request.method == http::Method::GET) {
            return;
        }
        let mut values = request.secrets.clone();
        if let Some(target) = secret {
            values.extend(serde_json::from_slice(&request.body).map(|body| secret::values(&body)).unwrap_or_default());
            let lookup = self.exchange(&Request::get(target.clone()), GRACE).await;
            let live = lookup.and_then(|reply| parse(target, &reply.body));
            values.extend(live.map(|live| secret::values(&live.value())).unwrap_or_default());
        }
        let texts = match result {
            Ok(reply) => reply.warnings.iter_mut().collect(),
            Err(failure) => failure.texts(),
        };
        texts.into_iter().for_each(|text| *text = secret::redact(&self.recorder.masker.text(text), &values));
    }
}

pub(super) fn refusal(head: &http::response::Parts, body: &[u8]) -> Failure {
    let retry_after = head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Failure::from_reply(head.status, retry_after.map(Duration::from_secs), body)
}

pub(super) async fn next_chunk(body: &mut Body, limit: Duration) -> Result<Option<Bytes>, Failure> {
    let frame = timeout(limit, body.frame()).await.map_err(|_| Failure::Silent(limit))?;
    let frame = frame.transpose().map_err(transport::broken)?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

pub(super) fn parse(target: &Target, body: &[u8]) -> Result<Arc<Live>, Failure> {
    Ok(Live::parse(&target.resource, serde_json::from_slice(body)?)?)
}
