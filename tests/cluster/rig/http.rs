//! The rig's own connection to an API server, which shares no code with the client under test.

use std::{
    path::Path,
    sync::{Arc, LazyLock, mpsc},
};

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio::runtime::Runtime;

use super::waiting::DEADLINE;

pub type Http = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Apart from any test's runtime, so that the rig's blocking calls work inside async tests as well.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// A client that trusts only the authority in this file.
pub fn trusting(authority: &Path) -> Http {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(authority).unwrap()).unwrap();
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1().wrap_connector(tcp);
    Client::builder(TokioExecutor::new()).build(connector)
}

/// Sends a request and blocks for its status code and whole body.
pub fn exchange(http: &Http, request: Request<Full<Bytes>>) -> Result<(u16, Bytes), BoxError> {
    let (sender, receiver) = mpsc::channel();
    let http = http.clone();
    let reply = async move {
        let response = http.request(request).await?;
        Ok((response.status().as_u16(), response.into_body().collect().await?.to_bytes()))
    };
    RUNTIME.spawn(async move { sender.send(reply.await).ok() });
    receiver.recv_timeout(DEADLINE)?
}
