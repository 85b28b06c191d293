//! A TLS server on loopback that counts connections and echoes requests.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{Barrier, Notify},
};
use tokio_rustls::TlsAcceptor;

/// How many requests for `/together` must be in flight before any is answered.
pub const CROWD: usize = 64;

pub struct Server {
    pub url: String,
    /// Its own certificate, as PEM.
    pub authority: String,
    state: Arc<State>,
}

struct State {
    connections: AtomicUsize,
    requests: AtomicUsize,
    crowd: Barrier,
    hang_up: Notify,
    hung_up: Notify,
}

impl Server {
    /// Speaks only `protocol`. A token that starts with `revoked` gets a 401.
    pub async fn start(protocol: &str) -> Self {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
        let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut tls = tls.with_single_cert(vec![own.cert.der().clone()], key).unwrap();
        tls.alpn_protocols = vec![protocol.into()];
        let acceptor = TlsAcceptor::from(Arc::new(tls));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(State {
            connections: 0.into(),
            requests: 0.into(),
            crowd: Barrier::new(CROWD),
            hang_up: Notify::new(),
            hung_up: Notify::new(),
        });
        let url = format!("https://{}", listener.local_addr().unwrap());
        let server = Self { url, authority: own.cert.pem(), state: Arc::clone(&state) };
        tokio::spawn(async move {
            while let Ok((tcp, _)) = listener.accept().await {
                state.connections.fetch_add(1, Ordering::SeqCst);
                let (handshake, state) = (acceptor.accept(tcp), Arc::clone(&state));
                tokio::spawn(async move {
                    let Ok(stream) = handshake.await else { return };
                    let builder = auto::Builder::new(TokioExecutor::new());
                    let service = service_fn(|request| echo(Arc::clone(&state), request));
                    let mut connection = Box::pin(builder.serve_connection(TokioIo::new(stream), service));
                    tokio::select! {
                        _ = &mut connection => return,
                        () = state.hang_up.notified() => connection.as_mut().graceful_shutdown(),
                    }
                    connection.await.ok();
                    state.hung_up.notify_one();
                });
            }
        });
        server
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> usize {
        self.state.requests.load(Ordering::SeqCst)
    }

    /// Ends one connection, as a restarting API server does.
    pub async fn hang_up(&self) {
        self.state.hang_up.notify_one();
        self.state.hung_up.notified().await;
    }
}

async fn echo(state: Arc<State>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    state.requests.fetch_add(1, Ordering::SeqCst);
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    if head.uri.path() == "/together" {
        state.crowd.wait().await;
    }
    let mut echo: Value = head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
    echo["path"] = json!(head.uri.path_and_query().unwrap().as_str());
    echo["body"] = json!(String::from_utf8_lossy(&body));
    let revoked = echo["authorization"].as_str().is_some_and(|header| header.starts_with("Bearer revoked"));
    let status = if revoked { StatusCode::UNAUTHORIZED } else { StatusCode::OK };
    Ok(Response::builder().status(status).body(echo.to_string()).unwrap())
}
