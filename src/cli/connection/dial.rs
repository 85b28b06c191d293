//! Opens one connection to the server: TCP, then the proxy's tunnel, then TLS.

use std::{
    error::Error,
    io::{self, ErrorKind},
    iter,
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use http::Uri;
use hyper_rustls::{
    DefaultServerNameResolver, FixedServerNameResolver, HttpsConnector, MaybeHttpsStream, ResolveServerName,
};
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName, sign::SingleCertAndKey};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, service_fn};

use super::{
    args::given,
    environment::Environment,
    proxy::Proxy,
    renewable::RenewalError,
    target::Endpoint,
    tls::{self, Identity},
};

/// kubectl's dial timeout.
const TIMEOUT: Duration = Duration::from_secs(30);
/// Finds a dead peer where there are no HTTP/2 pings to do it.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

/// A byte stream to the server, which is itself encrypted when it leads through an `https` proxy.
type Route = MaybeHttpsStream<TokioIo<TcpStream>>;
pub type Stream = MaybeHttpsStream<Route>;

pub struct Dialer {
    server: Uri,
    /// The server and its proxy, for a message.
    description: String,
    proxy: Option<Proxy>,
    trust: ClientConfig,
    server_name: Arc<dyn ResolveServerName + Send + Sync>,
}

impl Dialer {
    pub fn new(target: &Endpoint, environment: &Environment) -> Result<Self, String> {
        let proxy = Proxy::choose(given(&target.cluster.proxy_url), &target.server, environment)?;
        let description = match proxy.as_ref().and_then(|proxy| proxy.address.authority()) {
            Some(proxy) => format!("{} through the proxy {proxy}", target.server_url()),
            None => target.server_url(),
        };
        let server_name: Arc<dyn ResolveServerName + Send + Sync> = match given(&target.cluster.tls_server_name) {
            Some(name) => Arc::new(FixedServerNameResolver::new(
                ServerName::try_from(name.to_owned())
                    .map_err(|_| format!("tls-server-name {name:?} is not valid; give a host name or an address"))?,
            )),
            None => Arc::new(DefaultServerNameResolver::default()),
        };
        Ok(Self { server: target.server.clone(), description, proxy, trust: tls::trust(target)?, server_name })
    }

    pub async fn dial(self: Arc<Self>, identity: Option<Identity>) -> Result<Stream, RenewalError> {
        let mut tls = self.trust.clone();
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        if let Some(identity) = identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
        }
        let dialer = Arc::clone(&self);
        let route = service_fn(move |server| Arc::clone(&dialer).route(server).boxed());
        let connector = HttpsConnector::new(route, tls, false, Arc::clone(&self.server_name));
        match tokio::time::timeout(TIMEOUT, connector.oneshot(self.server.clone()).boxed()).await {
            Ok(outcome) => outcome.map_err(|error| self.failure(&*error)),
            Err(_) => Err(self.failure(&io::Error::new(ErrorKind::TimedOut, format!("no answer in {TIMEOUT:?}")))),
        }
    }

    async fn route(self: Arc<Self>, server: Uri) -> Result<Route, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        // Divided among a name's addresses, so that a dead first one leaves time for the others.
        tcp.set_connect_timeout(Some(TIMEOUT));
        let Some(Proxy { address, is_socks, login }) = &self.proxy else {
            return Ok(MaybeHttpsStream::Http(tcp.oneshot(server).await?));
        };
        let hop = HttpsConnector::from((tcp, self.trust.clone()));
        if *is_socks {
            let mut socks = SocksV5::new(address.clone(), hop);
            if let Some((user, password)) = login.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            return Ok(socks.oneshot(server).await?);
        }
        let mut tunnel = Tunnel::new(address.clone(), hop);
        if let Some(header) = login.basic_auth() {
            tunnel = tunnel.with_auth(header.clone());
        }
        Ok(tunnel.oneshot(server).await?)
    }

    /// Classifies a dial error for the retry policy: only `InvalidData`, a TLS failure, is permanent.
    pub fn failure(&self, error: &(dyn Error + 'static)) -> RenewalError {
        let causes = || iter::successors(Some(error), |error| cause_of(*error));
        let has = |kind| causes().filter_map(<dyn Error>::downcast_ref::<io::Error>).any(|error| error.kind() == kind);
        let kind = if causes().any(<dyn Error>::is::<rustls::Error>) {
            ErrorKind::InvalidData
        } else if self.proxy.is_none() && has(ErrorKind::ConnectionRefused) {
            ErrorKind::ConnectionRefused
        } else if has(ErrorKind::TimedOut) {
            ErrorKind::TimedOut
        } else {
            ErrorKind::NotConnected
        };
        // For the other kinds, the library adds the next step to the message.
        let next = match kind {
            ErrorKind::InvalidData => "; check the cluster's address, certificate-authority and tls-server-name",
            _ => "",
        };
        let cause = causes().last().unwrap_or(error);
        let explanation = match cause.downcast_ref() {
            // `Verifier` wrote this message, and it already has a next step.
            Some(rustls::Error::General(explanation)) => explanation.clone(),
            _ => format!("{cause}{next}"),
        };
        RenewalError { kind, message: format!("cannot connect to {}: {explanation}", self.description) }
    }
}

/// Like `source`, but does not skip the error inside an `io::Error`, which is how rustls's errors arrive.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    }
}
