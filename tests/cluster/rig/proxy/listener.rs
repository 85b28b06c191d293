//! The proxy's side towards clients: TLS, connections, and dropping them.

use std::{convert::Infallible, future::pending, path::Path, sync::Arc};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::relay::{Outcome, Relay};
use crate::rig::http::{BoxError, RUNTIME, crypto};

/// Serves on a free loopback port until `stop`, and returns the address.
pub fn listen(credentials: &Path, relay: Arc<Relay>, stop: CancellationToken) -> String {
    let tls = acceptor(credentials);
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let url = format!("https://{}", socket.local_addr().unwrap());
    RUNTIME.spawn(stop.clone().run_until_cancelled_owned(async move {
        let listener = TcpListener::from_std(socket).unwrap();
        loop {
            let Ok((stream, _)) = listener.accept().await else { continue };
            let hang_up = stop.child_token();
            let connection = serve(stream, tls.clone(), Arc::clone(&relay), hang_up.clone());
            tokio::spawn(hang_up.run_until_cancelled_owned(connection));
        }
    }));
    url
}

/// With the API server's own certificate, which names no port, so clients need no second authority.
pub fn acceptor(credentials: &Path) -> TlsAcceptor {
    let certificate = CertificateDer::from_pem_file(credentials.join("server.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(credentials.join("server.key")).unwrap();
    let mut config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config).into()
}

async fn serve(
    tcp: TcpStream,
    tls: TlsAcceptor,
    relay: Arc<Relay>,
    hang_up: CancellationToken,
) -> Result<(), BoxError> {
    tcp.set_nodelay(true)?;
    let stream = TokioIo::new(tls.accept(tcp).await?);
    let service = service_fn(move |request| {
        // A task of its own: a request that has arrived takes effect even if its sender dies.
        let outcome = tokio::spawn(Arc::clone(&relay).handle(request));
        let hang_up = hang_up.clone();
        async move {
            match outcome.await {
                Ok(Outcome::Answer(response)) => return Ok::<_, Infallible>(response),
                Ok(Outcome::Silence) => {}
                Ok(Outcome::HangUp) | Err(_) => hang_up.cancel(),
            }
            pending().await
        }
    });
    auto::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await
}
