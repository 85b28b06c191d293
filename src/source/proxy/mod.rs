//! The read-only proxy: a port on loopback, which forwards helm's GET requests over our own connection.
//!
//! So `helm` gets no credential and cannot write, and no read that fails goes unnoticed. Each path is read once.

mod discovery;
mod lookups;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    error::Error,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::OnceCell, task::JoinSet};

pub use self::{
    discovery::PendingCrd,
    lookups::{Lookups, Release},
};
use crate::{
    manifest::Fault,
    object::{GroupKind, text},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const CRDS: &str = "customresourcedefinitions";
const JSON: &str = "application/json";
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// The cluster behind the proxy, and the release in it.
pub(crate) struct ProxyTarget {
    pub client: kube::Client,
    /// The server's address, for messages.
    pub server: String,
    pub release: Release,
    pub request_timeout: Option<Duration>,
}

pub struct ReadOnlyProxy {
    url: String,
    relay: Arc<Relay>,
    _tasks: JoinSet<()>,
}

struct Relay {
    upstream: ProxyTarget,
    /// What each path starts with. Other users of the machine can reach the port, but cannot guess this.
    secret_prefix: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pending: Vec<PendingCrd>,
    lookups: Lookups,
    /// By the path and the form that was asked for.
    replies: HashMap<(String, String), Arc<OnceCell<Response<Bytes>>>>,
    /// What the last read of each path failed with.
    failures: BTreeMap<String, String>,
    /// Each `GROUP/VERSION` that exists, and whose own server does not answer.
    stale: BTreeSet<String>,
}

impl ReadOnlyProxy {
    pub async fn start(upstream: ProxyTarget) -> io::Result<Self> {
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let secret_prefix = format!("/{}", BASE64_URL_SAFE_NO_PAD.encode(random));
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{secret_prefix}", socket.local_addr()?);
        let relay = Arc::new(Relay { upstream, secret_prefix, state: Mutex::default() });
        let (mut tasks, shared) = (JoinSet::new(), relay.clone());
        // Helm asks for these one after the other, once it has started.
        for (path, accept) in [("/version", JSON), ("/api", AGGREGATED), ("/apis", AGGREGATED), ("/api/v1", JSON)] {
            let relay = relay.clone();
            tasks.spawn(async move { drop(relay.read(path, accept).await) });
        }
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                let relay = shared.clone();
                let service = service_fn(move |request| relay.clone().answer(request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, relay, _tasks: tasks })
    }

    pub fn release(&self) -> &Release {
        &self.relay.upstream.release
    }

    pub fn kubeconfig(&self) -> Value {
        let context = json!({"cluster": "applyset", "namespace": self.release().namespace});
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "applyset",
            "clusters": [{"name": "applyset", "cluster": {"server": self.url}}],
            "contexts": [{"name": "applyset", "context": context}],
        })
    }

    /// From now on, discovery includes these kinds.
    pub fn set_pending_crds(&self, pending: Vec<PendingCrd>) {
        self.relay.state().pending = pending;
    }

    pub fn lookups(&self) -> Lookups {
        self.relay.state().lookups.clone()
    }

    /// Fails if a read has, since Helm takes an API that it cannot discover for one that is absent. An add-on's API may
    /// be down for weeks, so that fails only a chart that asks for kinds in it: those of `tested`.
    pub fn check_reads(&self, tested: &BTreeSet<String>) -> Result<(), Fault> {
        let state = self.relay.state();
        if let Some((path, why)) = state.failures.first_key_value() {
            let cause = format!("the rendering cannot be trusted, since a read of {path} failed: {why}");
            return Err(Fault::new(cause, "run again once the server answers"));
        }
        let is_built_in = |api: &str| GroupKind::from_api_version(api, "").is_built_in();
        match state.stale.iter().find(|api| tested.contains(*api) || is_built_in(api)) {
            Some(api) => Err(Fault::new(
                format!("the rendering cannot be trusted, since the API {api} does not say which kinds it has"),
                "mend its APIService (kubectl get apiservices)",
            )),
            None => Ok(()),
        }
    }

    /// A message of Helm's, with the real server's address.
    pub fn with_real_address(&self, message: &str) -> String {
        message.replace(&self.url, &self.relay.upstream.server)
    }
}

impl Relay {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let target =
            request.uri().path_and_query().and_then(|target| target.as_str().strip_prefix(&self.secret_prefix));
        let Some(target) = target.filter(|target| request.method() == Method::GET && target.starts_with('/')) else {
            return Ok(error_status(StatusCode::FORBIDDEN, "a rendering may only read").map(Full::new));
        };
        let whole_path = target.split('?').next().unwrap_or_default();
        let path = Vec::from_iter(whole_path.split('/').skip(1));
        let wanted = request.headers().get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or(JSON);
        let response = match path[..] {
            ["api" | "apis"] if wanted.contains("v=v2;") => self.read(whole_path, AGGREGATED).await,
            ["api" | "apis" | "version"] | ["api", _] | ["apis", _, _] => self.read(whole_path, JSON).await,
            ["api" | "apis", ..] => self.read(target, JSON).await,
            _ => self.read(target, wanted).await,
        };
        let response = self.as_helm_sees(&path, response);
        let (status, mut state) = (response.status(), self.state());
        match path[..] {
            _ if is_an_answer(status) => drop(state.failures.remove(whole_path)),
            // A server before 1.30 has no other way to say so.
            ["apis", group, version] if status == StatusCode::SERVICE_UNAVAILABLE => {
                state.stale.insert(format!("{group}/{version}"));
            }
            _ => {
                let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
                state
                    .failures
                    .insert(whole_path.into(), format!("{status} {}", text(&reply, "/message")).trim().into());
            }
        }
        Ok(response.map(Full::new))
    }

    /// The server's reply. One that is an answer is kept.
    async fn read(&self, target: &str, accept: &str) -> Response<Bytes> {
        let kept = self.state().replies.entry((target.into(), accept.into())).or_default().clone();
        let timeout = self.upstream.request_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let read = async || match tokio::time::timeout(timeout, self.send(target, accept)).await {
            Ok(Ok(response)) if is_an_answer(response.status()) => Ok(response),
            Ok(Ok(response)) => Err(response),
            Ok(Err(error)) => Err(error_status(StatusCode::BAD_GATEWAY, &error.to_string())),
            Err(_) => Err(error_status(StatusCode::GATEWAY_TIMEOUT, "the server did not answer")),
        };
        kept.get_or_try_init(read).await.cloned().unwrap_or_else(|failure| failure)
    }

    async fn send(&self, target: &str, accept: &str) -> Result<Response<Bytes>, Box<dyn Error + Send + Sync>> {
        let request = Request::get(target).header(header::ACCEPT, accept).body(Vec::new().into())?;
        let (mut head, body) = self.upstream.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        tracing::debug!("GET {target} {} (for helm)", head.status.as_u16());
        head.headers.remove(header::CONTENT_LENGTH);
        head.version = http::Version::HTTP_11;
        Ok(Response::from_parts(head, body))
    }

    /// What to make of the server's `response` for `path`.
    fn as_helm_sees(&self, path: &[&str], response: Response<Bytes>) -> Response<Bytes> {
        let is_missing = response.status() == StatusCode::NOT_FOUND;
        if !is_an_answer(response.status()) || !matches!(path, ["api" | "apis", ..]) {
            return response;
        }
        let mut body = serde_json::from_slice::<Value>(response.body()).unwrap_or_default();
        let state = &mut *self.state();
        let is_pending = |group, version| state.pending.iter().any(|kind| kind.is_in(group, version));
        let unknown = |why| error_status(StatusCode::BAD_GATEWAY, why);
        match *path {
            _ if !is_missing && !body.is_object() => return unknown("the reply is not JSON"),
            [_] | ["api", _] if is_missing => return unknown("the server does not know the path"),
            [root] => {
                state.stale.extend(discovery::keep_stale(&mut body));
                discovery::add_groups(&mut body, if root == "apis" { &state.pending } else { &[] });
            }
            ["apis", group, version] if is_pending(group, version) => {
                return reply(StatusCode::OK, &discovery::with_resources(&body, group, version, &state.pending));
            }
            ["apis", group, version] => drop(state.stale.remove(&format!("{group}/{version}"))),
            ["api", _, ref place @ ..] | ["apis", _, _, ref place @ ..] if !place.is_empty() => {
                // `lookup` reads any 404 as "no such object", and a chart then generates a new password.
                if is_missing && body["details"]["name"].is_null() && !is_pending(path[1], path[2]) {
                    return unknown("the server does not know the path, which says nothing of the object");
                }
                let resource = if let ["namespaces", _, resource, ..] = place { resource } else { place[0] };
                if lookups::is_record(&body, resource) {
                    return error_status(StatusCode::NOT_FOUND, "it is no object of a release");
                }
                // Helm has created those of `crds/` by the time that it renders.
                let pending = |name| state.pending.iter().find(|crd| crd.manifest["metadata"]["name"] == name);
                match *place {
                    [CRDS] => discovery::add_definitions(&mut body, &state.pending),
                    [CRDS, name] if is_missing => {
                        return pending(name).map_or(response, |crd| reply(StatusCode::OK, &crd.manifest));
                    }
                    _ => {}
                }
                self.upstream.release.disguise(&mut body, resource);
                state.lookups.record(path, resource, &body);
            }
            _ => {}
        }
        if is_missing { response } else { response.map(|_| body.to_string().into()) }
    }
}

fn is_an_answer(status: StatusCode) -> bool {
    status.is_success() || status == StatusCode::NOT_FOUND
}

fn reply(status: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}

fn error_status(status: StatusCode, message: &str) -> Response<Bytes> {
    reply(
        status,
        &json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": message}),
    )
}
