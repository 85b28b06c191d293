//! Sends requests: over one HTTP/2 connection where the server speaks it, else over a pool of HTTP/1.1 ones.
//!
//! Retries, timeouts and limits on concurrency belong to the library. Only 401s and redirects are handled here.

use std::{
    env::consts,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use hyper::{body::Incoming, client::conn::http2};
use hyper_util::{
    client::legacy::{self, connect::Connection},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    client::{Body, ConfigExt},
    config::AuthInfo,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::{BoxError, ServiceBuilder, service_fn, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::{
    args::ConnectionArgs,
    auth::Credentials,
    credential::Credential,
    dial::{Dialer, Stream},
    environment::Environment,
    renewable::{Renewable, RenewalError},
    target::Endpoint,
    tls::Identity,
};

/// Large enough that a list of several megabytes arrives without waiting for a window update.
const STREAM_WINDOW: u32 = 16 << 20;
/// Larger still, so that one unread reply does not hold up the others.
const CONNECTION_WINDOW: u32 = 1 << 30;
const REDIRECTS: usize = 10;
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn client(
    args: &ConnectionArgs,
    target: &Endpoint,
    environment: &Environment,
) -> Result<kube::Client, String> {
    let mut config = kube::Config::new(target.server.clone());
    config.headers = impersonation(&target.user).ok_or("an impersonated name holds a control character; mend it")?;
    config.headers.extend(user_agent().map(|agent| (header::USER_AGENT, agent)));
    let headers = config.extra_headers_layer().map_err(|error| error.to_string())?;

    let dialer = Arc::new(Dialer::new(target, environment)?);
    let credentials = Credentials::new(args, target, environment)?;
    credentials.get(None).await.map_err(|failure| failure.message)?;

    let transport = Arc::new(Transport { credentials, dialer, link: Renewable::new() });
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(headers)
        .layer(DecompressionLayer::new().gzip(target.cluster.disable_compression != Some(true)))
        .service_fn(move |request| Arc::clone(&transport).follow_redirects(request).boxed());
    Ok(kube::Client::new(service, &target.namespace))
}

/// The `Impersonate-*` headers. kube's own accept only ASCII, but user and group names may be any UTF-8.
fn impersonation(user: &AuthInfo) -> Option<Vec<(HeaderName, HeaderValue)>> {
    let mut headers = Vec::new();
    headers.extend(user.impersonate.iter().map(|name| ("user".to_owned(), name)));
    headers.extend(user.impersonate_uid.iter().map(|uid| ("uid".to_owned(), uid)));
    headers.extend(user.impersonate_groups.iter().flatten().map(|group| ("group".to_owned(), group)));
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
        let key = utf8_percent_encode(key, ESCAPED);
        headers.extend(values.iter().map(|value| (format!("extra-{key}"), value)));
    }
    let header = |(name, value): (String, &String)| {
        Some((format!("impersonate-{name}").try_into().ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    headers.into_iter().map(header).collect()
}

/// Uses Go's names for the OS and architecture, to match the other clients in an audit log.
fn user_agent() -> Option<HeaderValue> {
    let in_go = |name| match name {
        "macos" => "darwin",
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    let (os, arch) = (in_go(consts::OS), in_go(consts::ARCH));
    format!("kubectl-applyset/v{} ({os}/{arch})", env!("CARGO_PKG_VERSION")).try_into().ok()
}

struct Transport {
    credentials: Credentials,
    dialer: Arc<Dialer>,
    link: Renewable<Link>,
}

impl Transport {
    /// Follows the redirects that keep the method and stay on the server, so that the credential goes nowhere else.
    async fn follow_redirects(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let refusal = |why: String| io::Error::new(io::ErrorKind::PermissionDenied, why).into();
        for _ in 0..REDIRECTS {
            let (mut head, body) = request.into_parts();
            let copy = body.try_clone();
            let response = self.send(Request::from_parts(head.clone(), body)).await?;
            let is_followed = match response.status().as_u16() {
                307 | 308 => true,
                301..=303 => head.method == Method::GET,
                _ => false,
            };
            let location = response.headers().get(header::LOCATION).and_then(|uri| Uri::try_from(uri.as_bytes()).ok());
            let (Some(location), Some(body), true) = (location, copy, is_followed) else { return Ok(response) };
            let mut target = head.uri.into_parts();
            if let Some(host) = location.authority()
                && (location.scheme(), Some(host)) != (target.scheme.as_ref(), target.authority.as_ref())
            {
                return Err(refusal(format!(
                    "the server redirects to {host}; if you trust that with your credential, name it as the server"
                )));
            }
            target.path_and_query = location.path_and_query().cloned();
            head.uri = Uri::from_parts(target)?;
            request = Request::from_parts(head, body);
        }
        Err(refusal("the server redirects without end; check its address".into()))
    }

    async fn send(&self, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let credential = self.credentials.get(None).await.map_err(io::Error::from)?;
        let (head, body) = request.into_parts();
        let copy = if self.credentials.can_change() { body.try_clone().map(|body| (head.clone(), body)) } else { None };
        let response = self.send_as(&credential, Request::from_parts(head, body)).await?;
        match copy {
            Some((head, body)) if response.status() == StatusCode::UNAUTHORIZED => {
                drop(response);
                let renewed = self.credentials.get(Some(&credential)).await.map_err(io::Error::from)?;
                self.send_as(&renewed, Request::from_parts(head, body)).await
            }
            _ => Ok(response),
        }
    }

    async fn send_as(
        &self,
        credential: &Credential,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        if let Some(authorization) = &credential.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let mut closed = None;
        loop {
            let link = self.link(&credential.identity, closed.as_ref()).await?;
            let mut error = match &link.sender {
                Sender::Http1(pool) => return Ok(pool.request(request).await?),
                Sender::Http2(sender) => match sender.clone().try_send_request(request).await {
                    Ok(response) => return Ok(response),
                    Err(error) => error,
                },
            };
            // hyper returns the request only if it was never sent, as after a GOAWAY, so sending it again is safe.
            match error.take_message() {
                Some(unsent) if closed.is_none() => (request, closed) = (unsent, Some(link)),
                _ => return Err(error.into_error().into()),
            }
        }
    }

    async fn link(&self, identity: &Option<Identity>, closed: Option<&Arc<Link>>) -> io::Result<Arc<Link>> {
        let usable = |link: &Arc<Link>| link.serves(identity) && !closed.is_some_and(|old| Arc::ptr_eq(old, link));
        loop {
            let link = self.link.get(usable, |_| Link::open(Arc::clone(&self.dialer), identity.clone())).await?;
            // The dial that this request has joined may have been for an earlier certificate.
            if link.presents(identity) {
                return Ok(link);
            }
        }
    }
}

/// The connection or pool for one client certificate, or for none.
struct Link {
    identity: Option<Identity>,
    sender: Sender,
}

enum Sender {
    Http2(http2::SendRequest<Body>),
    Http1(Box<legacy::Client<BoxCloneSyncService<Uri, Stream, io::Error>, Body>>),
}

impl Link {
    /// Dials once and looks at the protocol. hyper's pool alone would dial once for each request that is waiting.
    async fn open(dialer: Arc<Dialer>, identity: Option<Identity>) -> Result<Self, RenewalError> {
        let stream = Arc::clone(&dialer).dial(identity.clone()).await?;
        let sender = if stream.connected().is_negotiated_h2() {
            Sender::http2(stream).await.map_err(|error| dialer.failure(&error))?
        } else {
            Sender::http1(stream, dialer, identity.clone())
        };
        Ok(Self { identity, sender })
    }

    fn serves(&self, identity: &Option<Identity>) -> bool {
        let is_closed = matches!(&self.sender, Sender::Http2(sender) if sender.is_closed());
        !is_closed && self.presents(identity)
    }

    fn presents(&self, identity: &Option<Identity>) -> bool {
        self.identity.as_ref().map(|own| &own.cert) == identity.as_ref().map(|wanted| &wanted.cert)
    }
}

impl Sender {
    async fn http2(stream: Stream) -> hyper::Result<Self> {
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true)
            .handshake(stream)
            .await?;
        // The connection's errors reach the requests that they affect.
        tokio::spawn(connection);
        Ok(Self::Http2(sender))
    }

    fn http1(first: Stream, dialer: Arc<Dialer>, identity: Option<Identity>) -> Self {
        let first = Arc::new(Mutex::new(Some(first)));
        let connector = service_fn(move |_| {
            let open = first.lock().ok().and_then(|mut first| first.take());
            let dial = Arc::clone(&dialer).dial(identity.clone());
            async move {
                match open {
                    Some(stream) => Ok(stream),
                    None => dial.await.map_err(io::Error::from),
                }
            }
        });
        let mut pool = legacy::Client::builder(TokioExecutor::new());
        pool.timer(TokioTimer::new()).pool_timer(TokioTimer::new());
        Self::Http1(Box::new(pool.build(BoxCloneSyncService::new(connector))))
    }
}
