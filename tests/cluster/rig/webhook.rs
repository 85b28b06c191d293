//! A validating webhook on loopback, which the API server really calls.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Doc, Sandbox,
    http::{BoxError, RUNTIME},
    proxy::acceptor,
};

type Judge = Arc<dyn Fn(&Value) -> Option<String> + Send + Sync>;

/// It stops listening on drop.
pub struct Webhook {
    _stop: DropGuard,
}

impl Webhook {
    /// Has `judge` see each create and update of a resource in the sandbox's namespace, dry runs too. It returns the
    /// reason for a denial, and may block. The server takes a moment to start calling it.
    pub fn start(
        s: &Sandbox,
        group: &str,
        resource: &str,
        judge: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let (tls, stop) = (acceptor(s.plane.dir()), CancellationToken::new());
        let judge: Judge = Arc::new(judge);
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let url = format!("https://{}", socket.local_addr().unwrap());
        RUNTIME.spawn(stop.clone().run_until_cancelled_owned(async move {
            let listener = TcpListener::from_std(socket).unwrap();
            loop {
                let Ok((stream, _)) = listener.accept().await else { continue };
                tokio::spawn(serve(stream, tls.clone(), Arc::clone(&judge)));
            }
        }));

        let authority = BASE64_STANDARD.encode(std::fs::read(s.plane.dir().join("ca.crt")).unwrap());
        let operations = ["CREATE", "UPDATE"];
        let webhook = json!({
            "name": "judge.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": {"url": url, "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.ns}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": operations}],
        });
        let doc = Doc::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &s.unique(resource));
        s.create(doc.set("/webhooks", json!([webhook])), "rig");
        Self { _stop: stop.drop_guard() }
    }
}

async fn serve(tcp: TcpStream, tls: TlsAcceptor, judge: Judge) -> Result<(), BoxError> {
    let stream = TokioIo::new(tls.accept(tcp).await?);
    let service = service_fn(move |request| answer(request, Arc::clone(&judge)));
    auto::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await
}

async fn answer(request: Request<Incoming>, judge: Judge) -> Result<Response<Full<Bytes>>, BoxError> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let uid = review["request"]["uid"].clone();
    let response = match tokio::task::spawn_blocking(move || judge(&review["request"]["object"])).await? {
        Some(reason) => json!({"uid": uid, "allowed": false, "status": {"code": 400, "message": reason}}),
        None => json!({"uid": uid, "allowed": true}),
    };
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string().into())?)
}
