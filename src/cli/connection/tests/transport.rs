//! Connections, credentials and errors, under more concurrency than a command can be made to show.

use std::{error::Error, fs, io, io::ErrorKind, iter};

use futures::future::join_all;
use http::Request;
use kube::Client;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{
    super::{environment::Environment, target::Endpoint, tls, transport},
    flags,
    server::{CROWD, Server},
};

struct Home(TempDir);

impl Home {
    fn trusting(server: &Server) -> Self {
        let home = Self(TempDir::new().unwrap());
        fs::create_dir(home.0.path().join(".kube")).unwrap();
        home.write("ca.crt", &server.authority);
        home
    }

    fn write(&self, name: &str, content: &str) {
        fs::write(self.0.path().join(".kube").join(name), content).unwrap();
    }

    async fn client(&self, url: &str, user: Value, line: &str) -> Client {
        let config = json!({
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": "ca.crt"}}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.write("config", &config.to_string());
        let (args, environment) = (flags(line), Environment::under(self.0.path(), &[]));
        transport::client(&args, &Endpoint::resolve(&args, &environment).unwrap(), &environment).await.unwrap()
    }
}

async fn post(client: &Client, path: &str) -> kube::Result<(u16, Value)> {
    let response = client.send(Request::post(path).body(b"payload".to_vec().into()).unwrap()).await?;
    let status = response.status().as_u16();
    Ok((status, serde_json::from_slice(&response.into_body().collect_bytes().await?).unwrap()))
}

async fn crowd(client: &Client, path: &str) -> Vec<kube::Result<(u16, Value)>> {
    join_all((0..CROWD).map(|_| post(client, path))).await
}

fn all_succeeded(replies: Vec<kube::Result<(u16, Value)>>) -> bool {
    replies.into_iter().map(Result::unwrap).all(|(status, echo)| status == 200 && echo["body"] == "payload")
}

fn kind<T: std::fmt::Debug>(reply: kube::Result<T>) -> Option<ErrorKind> {
    let error = reply.unwrap_err();
    let mut chain = iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.find_map(|error| error.downcast_ref::<io::Error>()).map(io::Error::kind)
}

#[tokio::test]
async fn simultaneous_first_requests_share_one_http2_connection_but_no_http1_connection() {
    for (protocol, connections) in [("h2", 1), ("http/1.1", CROWD)] {
        let server = Server::start(protocol).await;
        let client = Home::trusting(&server).client(&server.url, json!({}), "").await;
        assert_eq!(server.connections(), 0, "{protocol}");
        assert!(all_succeeded(crowd(&client, "/together").await), "{protocol}");
        assert_eq!(server.connections(), connections, "{protocol}");
    }
}

#[tokio::test]
async fn a_closed_connection_is_replaced_by_one_other() {
    let server = Server::start("h2").await;
    let client = Home::trusting(&server).client(&server.url, json!({}), "").await;
    post(&client, "/").await.unwrap();
    server.hang_up().await;
    assert!(all_succeeded(crowd(&client, "/together").await));
    assert_eq!(server.connections(), 2);
}

#[tokio::test]
async fn requests_carry_the_path_prefix_and_kubectls_headers() {
    let server = Server::start("h2").await;
    let (home, url) = (Home::trusting(&server), format!("{}/k8s/c-1/", server.url));
    let client = home.client(&url, json!({}), "--username a --password b --as me --as-uid 7").await;
    let (_, echo) = post(&client, "/api?limit=1").await.unwrap();
    let fields = ["path", "authorization", "impersonate-user", "impersonate-uid", "accept-encoding"];
    assert_eq!(fields.map(|name| echo[name].clone()), ["/k8s/c-1/api?limit=1", "Basic YTpi", "me", "7", "gzip"]);
    let agent = concat!("kubectl-applyset/v", env!("CARGO_PKG_VERSION"), " (");
    assert!(echo["user-agent"].as_str().unwrap().starts_with(agent), "{echo}");

    let client = home.client(&url, json!({}), "--disable-compression").await;
    assert_eq!(post(&client, "/").await.unwrap().1["accept-encoding"], Value::Null);
}

#[tokio::test]
async fn a_token_file_is_read_again_after_a_401() {
    let server = Server::start("h2").await;
    let home = Home::trusting(&server);
    home.write("token", "revoked\n");
    let client = home.client(&server.url, json!({"tokenFile": "token"}), "").await;
    home.write("token", "rotated\n");
    assert_eq!(post(&client, "/").await.unwrap().1["authorization"], "Bearer rotated");
}

#[tokio::test]
async fn a_401_for_a_fixed_token_is_final() {
    let server = Server::start("h2").await;
    let client = Home::trusting(&server).client(&server.url, json!({"token": "revoked"}), "").await;
    assert_eq!((post(&client, "/").await.unwrap().0, server.requests()), (401, 1));
}

#[tokio::test]
async fn connection_failures_have_the_kind_that_says_whether_to_retry() {
    let (server, stranger) = (Server::start("h2").await, Server::start("h2").await);
    let home = Home::trusting(&server);
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();

    for (url, line, expected) in [
        (stranger.url.clone(), "", ErrorKind::InvalidData),
        (server.url.clone(), "--tls-server-name other.test", ErrorKind::InvalidData),
        (format!("https://{}", deaf.local_addr().unwrap()), "", ErrorKind::ConnectionRefused),
    ] {
        for reply in crowd(&home.client(&url, json!({}), line).await, "/").await {
            assert_eq!(kind(reply), Some(expected), "{url} {line}");
        }
    }
    assert_eq!(stranger.connections(), 1, "the waiting requests share one failure");
}

#[test]
fn an_elliptic_curve_key_must_belong_to_its_certificate_too() {
    let [mine, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["me".to_owned()]).unwrap());
    let with = |key: &rcgen::KeyPair| tls::identity(mine.cert.pem().as_bytes(), key.serialize_pem().as_bytes());
    assert!(with(&mine.signing_key).is_ok());
    assert!(with(&other.signing_key).unwrap_err().contains("does not belong"));
}

#[cfg(unix)]
mod plugins {
    use super::*;

    /// A client whose plugin prints the next of `statuses` on each run, and fails once there are none.
    async fn client(home: &Home, server: &Server, statuses: &[Value]) -> Client {
        let version = "client.authentication.k8s.io/v1";
        for (run, status) in iter::zip(1.., statuses) {
            home.write(&format!("reply-{run}"), &json!({"apiVersion": version, "status": status}).to_string());
        }
        let script = r#"cd "$0" && echo >>runs && cat "reply-$(($(wc -l <runs)))" 2>/dev/null"#;
        let exec = json!({"apiVersion": version, "command": "sh", "args": ["-c", script, home.0.path().join(".kube")]});
        home.client(&server.url, json!({"exec": exec}), "").await
    }

    fn runs(home: &Home) -> usize {
        fs::read_to_string(home.0.path().join(".kube/runs")).unwrap().lines().count()
    }

    #[tokio::test]
    async fn a_plugin_runs_once_and_once_more_when_its_token_expires_or_is_rejected() {
        let lasting = json!({"token": "good", "expirationTimestamp": "2999-01-01T00:00:00Z"});
        let expired = json!({"token": "revoked", "expirationTimestamp": "2001-01-01T00:00:00+02:00"});
        for (first, expected_runs, expected_requests) in
            [(json!({"token": "good"}), 1, CROWD), (expired, 2, CROWD), (json!({"token": "revoked"}), 2, 2 * CROWD)]
        {
            let server = Server::start("h2").await;
            let home = Home::trusting(&server);
            let client = client(&home, &server, &[first.clone(), lasting.clone()]).await;
            assert!(all_succeeded(crowd(&client, "/together").await), "{first}");
            assert_eq!((runs(&home), server.requests()), (expected_runs, expected_requests), "{first}");
        }
    }

    #[tokio::test]
    async fn a_rejected_request_is_sent_again_only_once() {
        let server = Server::start("h2").await;
        let home = Home::trusting(&server);
        let client = client(&home, &server, &[json!({"token": "revoked"}), json!({"token": "revoked-too"})]).await;
        assert_eq!((post(&client, "/").await.unwrap().0, server.requests()), (401, 2));
    }

    #[tokio::test]
    async fn a_plugin_that_fails_later_denies_permission() {
        let server = Server::start("h2").await;
        let home = Home::trusting(&server);
        let client = client(&home, &server, &[json!({"token": "revoked"})]).await;
        assert_eq!(kind(post(&client, "/").await), Some(ErrorKind::PermissionDenied));
    }
}
