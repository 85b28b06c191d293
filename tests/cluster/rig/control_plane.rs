//! Control planes, started by `scripts/control-plane`.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Condvar, LazyLock, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::{self, Http, RUNTIME};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/control-plane");

/// The folder that holds kubectl and the servers.
pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(SCRIPT).arg("install").stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{SCRIPT} install failed");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
});

/// A handle on a running control plane, which ends with its last handle or with the test process.
#[derive(Clone)]
pub struct ControlPlane(Arc<Started>);

struct Started {
    script: Child,
    dir: PathBuf,
    url: String,
    http: Http,
    users_taken: AtomicUsize,
    _slot: Option<Slot>,
}

impl ControlPlane {
    /// The one that all well-behaved tests share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start(&[], None));
        &SHARED
    }

    /// An empty cluster for one test. Only two exist at a time, so a test must not hold more than one.
    pub fn fresh() -> Self {
        Self::start(&[], Some(Slot::take()))
    }

    /// A shared one with every controller: Deployments get ReplicaSets, pending Pods and a status.
    pub fn with_workloads() -> &'static Self {
        static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start(&["--all-controllers"], None));
        &SHARED
    }

    /// The one with a real kubelet. A pod takes about fifteen seconds to start.
    #[allow(dead_code, reason = "only the tests of a node use it")]
    pub fn with_node() -> &'static Self {
        static NODE: LazyLock<ControlPlane> = LazyLock::new(|| ControlPlane::start(&["--node"], None));
        &NODE
    }

    fn start(options: &[&str], slot: Option<Slot>) -> Self {
        // The script removes it, because a static is never dropped.
        let dir = tempfile::Builder::new().prefix("applyset-plane-").tempdir().unwrap().keep();
        let mut script = Command::new(SCRIPT)
            .args(["run", "--remove", "--audit", super::audit::AUDITED])
            .arg(&dir)
            .args(options)
            .env("APPLYSET_TOOLS", &*TOOLS)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = line.trim_end().strip_prefix("ready ").expect("the control plane did not start").to_owned();
        let http = http::trusting(&dir.join("ca.crt"));
        Self(Arc::new(Started { script, dir, url, http, users_taken: AtomicUsize::new(0), _slot: slot }))
    }

    /// The API server's address.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// The folder with `ca.crt`, `client-ca.crt`, `client-ca.key` and the servers' logs.
    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// The bearer token of `admin`, or of a [`User`](super::User).
    pub fn token(&self, user: &str) -> String {
        let tokens = fs::read_to_string(self.dir().join("tokens.csv")).unwrap();
        let line = tokens.lines().find(|line| line.split(',').nth(1) == Some(user));
        line.unwrap_or_else(|| panic!("the control plane has no {user}")).split(',').next().unwrap().to_owned()
    }

    /// 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        let (_, version) = self.request("GET", "/version", &Value::Null);
        version["gitVersion"].as_str().unwrap().split('.').nth(1).unwrap().parse().unwrap()
    }

    /// Any request, as the admin; a PATCH is a merge patch. Returns the status code and the reply.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        self.send(method, path, content_type, body)
    }

    pub(super) fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) -> (u16, Value) {
        let request = ::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url()))
            .header("authorization", format!("Bearer {}", self.token("admin")))
            .header("content-type", content_type)
            .header("user-agent", "rig")
            .body(if body.is_null() { String::new() } else { body.to_string() }.into())
            .unwrap();
        let (code, reply) =
            http::exchange(self.http(), request).unwrap_or_else(|error| panic!("{method} {path}: {error:?}"));
        (code, serde_json::from_slice(&reply).unwrap_or_else(|_| String::from_utf8_lossy(&reply).into()))
    }

    pub(super) fn http(&self) -> &Http {
        &self.0.http
    }

    pub(super) fn unused_user(&self) -> String {
        format!("user-{}", self.0.users_taken.fetch_add(1, Ordering::Relaxed))
    }

    /// A kubeconfig that reaches this cluster at `url`, which may be a proxy's.
    pub(super) fn kubeconfig(&self, url: &str, user: &str, namespace: &str) -> Value {
        let authority = BASE64_STANDARD.encode(fs::read(self.dir().join("ca.crt")).unwrap());
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": user, "user": {"token": self.token(user)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user, "namespace": namespace}}],
        })
    }

    /// Built field by field, because kube's loaders would read proxy settings from the environment.
    pub(super) fn client(&self, url: &str, namespace: &str) -> kube::Client {
        use rustls::pki_types::{CertificateDer, pem::PemObject};

        let mut config = kube::Config::new(url.parse().unwrap());
        config.default_namespace = namespace.to_owned();
        config.root_cert = Some(vec![CertificateDer::from_pem_file(self.dir().join("ca.crt")).unwrap().to_vec()]);
        config.auth_info.token = Some(self.token("admin").into());
        let _runtime = RUNTIME.enter();
        config.try_into().unwrap()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        drop(self.script.stdin.take());
        self.script.wait().ok();
    }
}

/// The right to run a fresh control plane. Each costs a core for some seconds, and half a gigabyte.
struct Slot;

static FREE_SLOTS: Mutex<usize> = Mutex::new(2);
static SLOT_FREED: Condvar = Condvar::new();

impl Slot {
    fn take() -> Self {
        *SLOT_FREED.wait_while(FREE_SLOTS.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        Self
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *FREE_SLOTS.lock().unwrap() += 1;
        SLOT_FREED.notify_one();
    }
}
