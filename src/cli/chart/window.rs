//! All that `helm` sees of the cluster: a port on loopback that passes reads on over our connection.
//!
//! So it gets no credential and cannot write, and it can be shown the kinds that the run is about to define.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex, PoisonError},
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

use crate::cli::connection::Connection;

const PATIENCE: Duration = Duration::from_secs(60);

/// A kind that a CRD of the input defines.
#[derive(Clone)]
pub struct Coming {
    group: String,
    versions: Vec<String>,
    /// As discovery lists it.
    resource: Value,
}

impl Coming {
    pub fn of(crd: &Value) -> Option<Self> {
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

pub struct Window {
    url: String,
    server: String,
    relay: Arc<Relay>,
    _listener: JoinSet<()>,
}

struct Relay {
    client: kube::Client,
    patience: Duration,
    /// What each path starts with. Other users of the machine can reach the port, and cannot guess this.
    secret: String,
    coming: Mutex<Vec<Coming>>,
    /// The Secrets that have been looked up.
    looked_up: Mutex<Vec<Value>>,
}

impl Window {
    pub async fn open(connection: &Connection) -> io::Result<Self> {
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let (secret, patience) =
            (format!("/{}", BASE64_URL_SAFE_NO_PAD.encode(random)), connection.request_timeout.unwrap_or(PATIENCE));
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{secret}", socket.local_addr()?);
        let relay = Arc::new(Relay {
            client: connection.client.clone(),
            patience,
            secret,
            coming: Mutex::default(),
            looked_up: Mutex::default(),
        });
        let (mut listener, shared) = (JoinSet::new(), relay.clone());
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = socket.accept().await {
                let relay = shared.clone();
                let service = service_fn(move |request| relay.clone().answer(request));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, server: connection.server.clone(), relay, _listener: listener })
    }

    pub fn namespace(&self) -> &str {
        self.relay.client.default_namespace()
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "applyset",
            "clusters": [{"name": "applyset", "cluster": {"server": self.url}}],
            "contexts": [{"name": "applyset", "context": {"cluster": "applyset", "namespace": self.namespace()}}],
        })
    }

    /// From now on, discovery has these kinds too.
    pub fn announce(&self, coming: Vec<Coming>) {
        *self.relay.coming.lock().unwrap_or_else(PoisonError::into_inner) = coming;
    }

    /// The Secrets that the chart has looked up.
    pub fn secrets(&self) -> Vec<Value> {
        self.relay.looked_up.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A message of Helm's, with the real server's address.
    pub fn seen_through(&self, message: &str) -> String {
        message.replace(&self.url, &self.server)
    }
}

impl Relay {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let target = request.uri().path_and_query().and_then(|target| target.as_str().strip_prefix(&self.secret));
        let response = match target.filter(|target| request.method() == Method::GET && target.starts_with('/')) {
            None => refusal(StatusCode::FORBIDDEN, "a rendering may only read"),
            Some(target) => match tokio::time::timeout(self.patience, self.read(target, request.headers())).await {
                Ok(Ok(response)) => response,
                Ok(Err(error)) => refusal(StatusCode::BAD_GATEWAY, &error.to_string()),
                Err(_) => refusal(StatusCode::GATEWAY_TIMEOUT, "the server did not answer"),
            },
        };
        Ok(response.map(Full::new))
    }

    async fn read(&self, target: &str, headers: &http::HeaderMap) -> Result<Response<Bytes>, tower::BoxError> {
        let coming = self.coming.lock().unwrap_or_else(PoisonError::into_inner).clone();
        // The older form of discovery is the one that is amended.
        let accept = headers
            .get(header::ACCEPT)
            .filter(|_| coming.is_empty())
            .map_or("application/json".as_bytes(), |it| it.as_bytes());
        let request = Request::get(target).header(header::ACCEPT, accept).body(Vec::new().into())?;
        let (mut head, body) = self.client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        tracing::debug!("GET {target} {} (for helm)", head.status.as_u16());

        let path = Vec::from_iter(target.split('?').next().unwrap_or_default().split('/').skip(1));
        let is_missing = head.status == StatusCode::NOT_FOUND;
        let parsed = || serde_json::from_slice::<Value>(&body).unwrap_or_default();
        if let ["api", "v1", "namespaces", _, "secrets", _] = path[..]
            && head.status.is_success()
        {
            self.looked_up.lock().unwrap_or_else(PoisonError::into_inner).push(parsed());
        }
        let is_coming = |group, version| coming.iter().any(|kind| kind.is_in(group, version));
        Ok(match path[..] {
            ["apis"] if head.status.is_success() && !coming.is_empty() => {
                reply(StatusCode::OK, &with_groups(parsed(), &coming))
            }
            ["apis", group, version] if is_coming(group, version) && (head.status.is_success() || is_missing) => {
                reply(StatusCode::OK, &with_resources(&parsed(), group, version, &coming))
            }
            // To `lookup` any 404 means that there is no such object, and a chart then makes up a new password.
            ["api", _, _, ..] | ["apis", _, _, _, ..]
                if is_missing && parsed()["details"]["name"].is_null() && !is_coming(path[1], path[2]) =>
            {
                refusal(StatusCode::BAD_GATEWAY, "the server does not know the path, which says nothing of the object")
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

fn with_groups(discovered: Value, coming: &[Coming]) -> Value {
    let mut groups = list(&discovered["groups"]);
    for (kind, version) in coming.iter().flat_map(|kind| kind.versions.iter().map(move |version| (kind, version))) {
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

fn with_resources(discovered: &Value, group: &str, version: &str, coming: &[Coming]) -> Value {
    let mut resources = list(&discovered["resources"]);
    for kind in coming.iter().filter(|kind| kind.is_in(group, version)) {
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

fn refusal(status: StatusCode, message: &str) -> Response<Bytes> {
    reply(
        status,
        &json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.as_u16(), "message": message}),
    )
}
