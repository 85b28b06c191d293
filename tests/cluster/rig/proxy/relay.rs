//! The proxy's work on one request: log it, ask the rule, and act.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{
    Request, Response, StatusCode, Version,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, RETRY_AFTER, TRANSFER_ENCODING},
    request::Parts,
};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Action, Seen};
use crate::rig::{Sandbox, http::BoxError, process::Process};

type Body = UnsyncBoxBody<Bytes, BoxError>;
type Rule = Box<dyn FnMut(&Seen) -> Action + Send>;

pub enum Outcome {
    Answer(Response<Body>),
    Silence,
    HangUp,
}

pub struct Relay {
    pub sandbox: Sandbox,
    pub log: Mutex<Vec<Seen>>,
    pub program: Arc<Mutex<Option<Process>>>,
    /// The first panic of the test's own code, which ran on another thread.
    pub failure: Mutex<Option<String>>,
    rule: Arc<tokio::sync::Mutex<Rule>>,
    in_hand: AtomicUsize,
}

impl Relay {
    pub fn new(sandbox: Sandbox, rule: Rule) -> Self {
        Self {
            sandbox,
            log: Mutex::default(),
            program: Arc::default(),
            failure: Mutex::default(),
            rule: Arc::new(rule.into()),
            in_hand: AtomicUsize::new(0),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_hand.load(Ordering::SeqCst) == 0
    }

    pub async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Outcome {
        self.in_hand.fetch_add(1, Ordering::SeqCst);
        let outcome = self.decide_and_act(request).await.unwrap_or(Outcome::HangUp);
        self.in_hand.fetch_sub(1, Ordering::SeqCst);
        outcome
    }

    async fn decide_and_act(self: &Arc<Self>, request: Request<Incoming>) -> Result<Outcome, BoxError> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        // Taken before logging, so that the rule sees requests in the log's order.
        let mut rule = Arc::clone(&self.rule).lock_owned().await;
        let seen = {
            let mut log = self.log.lock().unwrap();
            let seen = Seen::new(log.len(), &head, &body);
            log.push(seen.clone());
            seen
        };
        let (action, seen) = self.blocking(move |_| (rule(&seen), seen)).await?;
        self.act(action, seen, head, body).await
    }

    async fn act(self: &Arc<Self>, action: Action, seen: Seen, head: Parts, body: Bytes) -> Result<Outcome, BoxError> {
        let Seen { index, body: mut json, .. } = seen;
        let forward = |body| self.forward(index, head, body);
        let response = match action {
            Action::Pass => forward(body).await?,
            Action::Status(code, message, retry_after) => self.note(index, status(code, &message, retry_after)),
            Action::Reply(code, reply) => self.note(index, made_up(code, &reply)),
            Action::Text(text) => {
                self.note(index, Response::new(Full::from(text).map_err(BoxError::from).boxed_unsync()))
            }
            Action::Redirect(location) => {
                let mut response = made_up(307, &serde_json::Value::Null);
                response.headers_mut().insert("location", location.parse()?);
                self.note(index, response)
            }
            Action::SlowReply(duration, code, reply) => {
                sleep(duration).await;
                self.note(index, made_up(code, &reply))
            }
            Action::Reset => return Ok(Outcome::HangUp),
            Action::Hang => return Ok(Outcome::Silence),
            Action::LoseReply => return forward(body).await.map(|_| Outcome::HangUp),
            Action::Delay(duration) => {
                sleep(duration).await;
                forward(body).await?
            }
            Action::Cut(length) => forward(body).await?.map(|body| cut(body, length)),
            Action::Close(after) => {
                let mut response = forward(body).await?;
                response.headers_mut().remove(CONTENT_LENGTH);
                response.map(|body| streamed(body.into_data_stream().take_until(sleep(after))))
            }
            Action::KillBefore => return self.blocking(|relay| relay.client().kill()).await.map(|()| Outcome::HangUp),
            Action::KillAfter => {
                let response = forward(body).await?;
                self.blocking(|relay| relay.client().kill()).await.map(|()| response)?
            }
            Action::Signal(name) => {
                let response = forward(body).await?;
                self.blocking(move |relay| relay.client().signal(name)).await.map(|()| response)?
            }
            Action::Edit(change) => {
                let edited = self.blocking(move |_| {
                    change(&mut json);
                    json.to_string()
                });
                forward(edited.await?.into()).await?
            }
            Action::Before(step) => {
                self.blocking(|relay| step(&relay.sandbox)).await?;
                forward(body).await?
            }
            Action::Then(step) => {
                let response = forward(body).await?;
                self.blocking(|relay| step(&relay.sandbox)).await.map(|()| response)?
            }
        };
        Ok(Outcome::Answer(response))
    }

    async fn forward(&self, index: usize, mut head: Parts, body: Bytes) -> Result<Response<Body>, BoxError> {
        let plane = &self.sandbox.plane;
        head.uri = format!("{}{}", plane.url(), head.uri.path_and_query().ok_or("no path")?).parse()?;
        head.version = Version::HTTP_11;
        for header in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING] {
            head.headers.remove(header);
        }
        let mut response = plane.http().request(Request::from_parts(head, Full::new(body))).await?;
        response.headers_mut().remove(TRANSFER_ENCODING);
        Ok(self.note(index, response.map(|body| body.map_err(BoxError::from).boxed_unsync())))
    }

    fn note(&self, index: usize, response: Response<Body>) -> Response<Body> {
        self.log.lock().unwrap()[index].code = Some(response.status().as_u16());
        response
    }

    fn client(&self) -> Process {
        let program = self.program.lock().unwrap().clone();
        program.expect("no program was started via this proxy")
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, BoxError> {
        let relay = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&relay)).await.map_err(|panic| {
            self.failure.lock().unwrap().get_or_insert(panic.to_string());
            panic.into()
        })
    }
}

fn status(code: u16, message: &str, retry_after: Option<u32>) -> Response<Body> {
    let reason = match code {
        410 => "Expired".to_owned(),
        422 => "Invalid".to_owned(),
        500 => "InternalError".to_owned(),
        504 => "Timeout".to_owned(),
        _ => StatusCode::from_u16(code).unwrap().canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    let mut response = made_up(code, &status);
    response.headers_mut().extend(retry_after.map(|seconds| (RETRY_AFTER, seconds.into())));
    response
}

fn made_up(code: u16, reply: &Value) -> Response<Body> {
    let body = Full::from(reply.to_string()).map_err(BoxError::from).boxed_unsync();
    Response::builder().status(code).header(CONTENT_TYPE, "application/json").body(body).unwrap()
}

fn cut(body: Body, length: usize) -> Body {
    let start = stream::try_unfold((body.into_data_stream(), length), |(mut rest, left)| async move {
        let chunk = if left == 0 { None } else { rest.try_next().await? };
        Ok(chunk.map(|mut chunk| {
            chunk.truncate(left);
            let left = left - chunk.len();
            (chunk, (rest, left))
        }))
    });
    let failure = stream::once(async {
        // hyper discards what it has not yet sent once a body fails.
        sleep(Duration::from_millis(20)).await;
        Err("cut short".into())
    });
    streamed(start.chain(failure))
}

fn streamed(chunks: impl Stream<Item = Result<Bytes, BoxError>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}
