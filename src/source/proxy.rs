//! The read-only proxy: a port on loopback, which forwards helm's GET requests over our own connection.
//!
//! So `helm` gets no credential and cannot write, and its discovery can include the CRDs that the run will apply.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    error::Error,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{
    manifest::Input,
    object::{GroupKind, ObjectRef, items, secret, text},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The cluster behind the proxy, and the release's namespace in it.
pub(crate) struct ProxyTarget {
    pub client: kube::Client,
    /// The server's address, for messages.
    pub server: String,
    pub namespace: String,
    pub request_timeout: Option<Duration>,
}

/// The Secrets and ConfigMaps that a chart has read.
#[derive(Clone, Default)]
pub struct Lookups {
    /// The resourceVersion of each that it read by name, at its first read, or `None` if it did not exist.
    pub versions: BTreeMap<ObjectRef, Option<String>>,
    /// The values of the Secrets, read by name or in a list, each with its namespace.
    pub secrets: Vec<(String, String)>,
}

impl Lookups {
    /// Records the server's reply to a GET of `path`, if that is for Secrets or for one ConfigMap.
    fn record(&mut self, path: &[&str], status: StatusCode, body: &[u8]) {
        if let ["api", "v1", "secrets"] | ["api", "v1", "namespaces", _, "secrets", ..] = path {
            let reply: Value = serde_json::from_slice(body).unwrap_or_default();
            for found in items(&reply, "/items").iter().chain([&reply]) {
                let namespace = text(found, "/metadata/namespace");
                self.secrets.extend(secret::texts(&found["data"]).into_iter().map(|value| (namespace.into(), value)));
            }
        }
        let ["api", "v1", "namespaces", namespace, resource @ ("secrets" | "configmaps"), name] = *path else { return };
        if !status.is_success() && status != StatusCode::NOT_FOUND {
            return;
        }
        let kind = if resource == "secrets" { "Secret" } else { "ConfigMap" };
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let version = reply["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        self.versions.entry(ObjectRef::new(GroupKind::new("", kind), Some(namespace), name)).or_insert(version);
    }
}

/// A CRD of the input, which the cluster may not have yet.
#[derive(Clone)]
pub struct PendingCrd {
    group: String,
    versions: Vec<String>,
    /// Its entry in a discovery document.
    resource: Value,
}

impl PendingCrd {
    pub fn all_in(input: &Input) -> Vec<Self> {
        let objects = input.objects().map(|(object, _)| object);
        objects.filter(|object| object["kind"] == "CustomResourceDefinition").filter_map(Self::of).collect()
    }

    fn of(crd: &Value) -> Option<Self> {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let served = spec["versions"].as_array()?.iter().filter(|version| version["served"] == true);
        Some(Self {
            group: spec["group"].as_str()?.into(),
            versions: served.filter_map(|version| Some(version["name"].as_str()?.into())).collect(),
            resource: json!({
                "name": names["plural"].as_str()?, "kind": names["kind"].as_str()?, "singularName": "",
                "namespaced": spec["scope"] == "Namespaced", "verbs": ["get", "list"],
            }),
        })
    }

    fn is_in(&self, group: &str, version: &str) -> bool {
        self.group == group && self.versions.iter().any(|served| served == version)
    }
}

pub struct ReadOnlyProxy {
    url: String,
    relay: Arc<Relay>,
    _listener: JoinSet<()>,
}

struct Relay {
    upstream: ProxyTarget,
    /// What each path starts with. Other users of the machine can reach the port, but cannot guess this.
    secret_prefix: String,
    pending: Mutex<Vec<PendingCrd>>,
    lookups: Mutex<Lookups>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ReadOnlyProxy {
    pub async fn start(upstream: ProxyTarget) -> io::Result<Self> {
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let secret_prefix = format!("/{}", BASE64_URL_SAFE_NO_PAD.encode(random));
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{secret_prefix}", socket.local_addr()?);
        let relay = Arc::new(Relay { upstream, secret_prefix, pending: Mutex::default(), lookups: Mutex::default() });
        let (mut listener, shared) = (JoinSet::new(), relay.clone());
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                let relay = shared.clone();
                let service = service_fn(move |request| relay.clone().answer(request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, relay, _listener: listener })
    }

    pub fn namespace(&self) -> &str {
        &self.relay.upstream.namespace
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "applyset",
            "clusters": [{"name": "applyset", "cluster": {"server": self.url}}],
            "contexts": [{"name": "applyset", "context": {"cluster": "applyset", "namespace": self.namespace()}}],
        })
    }

    /// From now on, discovery includes these kinds.
    pub fn set_pending_crds(&self, pending: Vec<PendingCrd>) {
        *locked(&self.relay.pending) = pending;
    }

    pub fn lookups(&self) -> Lookups {
        locked(&self.relay.lookups).clone()
    }

    /// A message of Helm's, with the real server's address.
    pub fn with_real_address(&self, message: &str) -> String {
        message.replace(&self.url, &self.relay.upstream.server)
    }
}

impl Relay {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let target =
            request.uri().path_and_query().and_then(|target| target.as_str().strip_prefix(&self.secret_prefix));
        let timeout = self.upstream.request_timeout.unwrap_or(DEFAULT_TIMEOUT);
        let response = match target.filter(|target| request.method() == Method::GET && target.starts_with('/')) {
            None => error_status(StatusCode::FORBIDDEN, "a rendering may only read"),
            Some(target) => match tokio::time::timeout(timeout, self.read(target, request.headers())).await {
                Ok(Ok(response)) => response,
                Ok(Err(error)) => error_status(StatusCode::BAD_GATEWAY, &error.to_string()),
                Err(_) => error_status(StatusCode::GATEWAY_TIMEOUT, "the server did not answer"),
            },
        };
        Ok(response.map(Full::new))
    }

    async fn read(
        &self,
        target: &str,
        headers: &http::HeaderMap,
    ) -> Result<Response<Bytes>, Box<dyn Error + Send + Sync>> {
        let pending = locked(&self.pending).clone();
        // Pending CRDs are added only to legacy discovery, so do not ask for the aggregated form.
        let accept = headers
            .get(header::ACCEPT)
            .filter(|_| pending.is_empty())
            .map_or("application/json".as_bytes(), |it| it.as_bytes());
        let request = Request::get(target).header(header::ACCEPT, accept).body(Vec::new().into())?;
        let (mut head, body) = self.upstream.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        tracing::debug!("GET {target} {} (for helm)", head.status.as_u16());

        let path = Vec::from_iter(target.split('?').next().unwrap_or_default().split('/').skip(1));
        let is_missing = head.status == StatusCode::NOT_FOUND;
        let parsed = || serde_json::from_slice::<Value>(&body).unwrap_or_default();
        locked(&self.lookups).record(&path, head.status, &body);
        let is_pending = |group, version| pending.iter().any(|kind| kind.is_in(group, version));
        Ok(match path[..] {
            ["apis"] if head.status.is_success() && !pending.is_empty() => {
                reply(StatusCode::OK, &with_groups(parsed(), &pending))
            }
            ["apis", group, version] if is_pending(group, version) && (head.status.is_success() || is_missing) => {
                reply(StatusCode::OK, &with_resources(&parsed(), group, version, &pending))
            }
            // `lookup` reads any 404 as "no such object", and a chart then generates a new password. So pass on only
            // a 404 that names the object.
            ["api", _, _, ..] | ["apis", _, _, _, ..]
                if is_missing && parsed()["details"]["name"].is_null() && !is_pending(path[1], path[2]) =>
            {
                error_status(
                    StatusCode::BAD_GATEWAY,
                    "the server does not know the path, which says nothing of the object",
                )
            }
            _ => {
                head.headers.remove(header::CONTENT_LENGTH);
                head.version = http::Version::HTTP_11;
                Response::from_parts(head, body)
            }
        })
    }
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn with_groups(discovered: Value, pending: &[PendingCrd]) -> Value {
    let mut groups = list(&discovered["groups"]);
    for (kind, version) in pending.iter().flat_map(|kind| kind.versions.iter().map(move |version| (kind, version))) {
        let version = json!({"groupVersion": format!("{}/{version}", kind.group), "version": version});
        match groups
            .iter_mut()
            .find(|group| group["name"] == kind.group)
            .and_then(|group| group["versions"].as_array_mut())
        {
            Some(versions) if versions.contains(&version) => {}
            Some(versions) => versions.push(version),
            None => groups.push(json!({"name": kind.group, "versions": [version], "preferredVersion": version})),
        }
    }
    json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups})
}

fn with_resources(discovered: &Value, group: &str, version: &str, pending: &[PendingCrd]) -> Value {
    let mut resources = list(&discovered["resources"]);
    for kind in pending.iter().filter(|kind| kind.is_in(group, version)) {
        if !resources.iter().any(|listed| listed["name"] == kind.resource["name"]) {
            resources.push(kind.resource.clone());
        }
    }
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{group}/{version}"), "resources": resources})
}

fn reply(status: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    response
}

fn error_status(status: StatusCode, message: &str) -> Response<Bytes> {
    reply(
        status,
        &json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": message}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_secret_and_config_map_read_by_name_is_recorded_once() {
        let mut lookups = Lookups::default();
        for (path, status, metadata) in [
            ("secrets/a", StatusCode::OK, json!({"resourceVersion": "1"})),
            ("secrets/a", StatusCode::OK, json!({"resourceVersion": "2"})),
            ("configmaps/absent", StatusCode::NOT_FOUND, json!({})),
            ("secrets/forbidden", StatusCode::FORBIDDEN, json!({})),
            ("secrets", StatusCode::OK, json!({"resourceVersion": "3"})),
            ("services/a", StatusCode::OK, json!({"resourceVersion": "4"})),
        ] {
            let (path, body) = (format!("api/v1/namespaces/ns/{path}"), json!({"metadata": metadata}).to_string());
            lookups.record(&Vec::from_iter(path.split('/')), status, body.as_bytes());
        }
        let object = |kind, name| ObjectRef::new(GroupKind::new("", kind), Some("ns"), name);
        let expected = [(object("Secret", "a"), Some("1".into())), (object("ConfigMap", "absent"), None)];
        assert_eq!(lookups.versions, expected.into());
    }
}
