//! A control plane for one trial. Tools use it as `admin`, whose requests are counted; the harness does not.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use futures::{StreamExt, TryStreamExt, stream};
use http::Request;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Result, link::Link};

pub struct Plane {
    dir: PathBuf,
    address: SocketAddr,
    client: kube::Client,
    runtime: Runtime,
    _script: Script,
}

/// `scripts/control-plane run`, which cleans up once its stdin closes.
struct Script(Child);

impl Drop for Script {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().ok();
    }
}

fn token(dir: &Path, user: &str) -> Result<String> {
    let (tokens, column) = (fs::read_to_string(dir.join("tokens.csv"))?, format!(",{user},"));
    Ok(tokens.lines().find_map(|line| line.split_once(&column)).ok_or(format!("no token for {user}"))?.0.into())
}

impl Plane {
    /// `flags` are for `scripts/control-plane run`.
    pub fn start(flags: &[&str]) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("applyset-bench-").tempdir()?.keep();
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/control-plane"));
        command.arg("run").arg(&dir).args(["--remove", "--audit", "admin"]).args(flags);
        let mut script = Script(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let mut line = String::new();
        BufReader::new(script.0.stdout.take().ok_or("no stdout")?).read_line(&mut line)?;
        let address =
            line.trim_end().strip_prefix("ready https://").ok_or("the control plane did not start")?.parse()?;

        let mut config = kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_file(dir.join("ca.crt"))?.to_vec()]);
        config.auth_info.token = Some(token(&dir, "system")?.into());
        // An API with no backend answers 503 for good.
        config.default_retry = false;
        let runtime = Runtime::new()?;
        let client = runtime.block_on(async { kube::Client::try_from(config) })?;
        Ok(Self { dir, address, client, runtime, _script: script })
    }

    /// A folder that goes with the control plane.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The server's URL over this link, and the admin's kubeconfig for it.
    pub fn kubeconfig(&self, link: Link) -> Result<(String, String)> {
        let (direct, address) = (fs::read_to_string(self.dir.join("kubeconfig"))?, link.to(self.address)?);
        Ok((format!("https://{address}"), direct.replace(&self.address.to_string(), &address.to_string())))
    }

    /// The admin's credentials, as lines of curl's configuration.
    pub fn curl_access(&self) -> Result<String> {
        let header = format!("Authorization: Bearer {}", token(&self.dir, "admin")?);
        Ok(format!("cacert = {}\nheader = {}\n", json!(self.dir.join("ca.crt")), json!(header)))
    }

    /// How many requests the admin has made. The server logs each before it handles it.
    pub fn requests(&self) -> Result<usize> {
        Ok(self.audit_log()?.lines().count())
    }

    /// Those requests, one a line.
    pub fn audit_log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.dir.join("audit.log"))?)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(self.runtime.block_on(self.client.request(Request::get(path).body(Vec::new())?))?)
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        let request = Request::patch(path).header("content-type", "application/merge-patch+json");
        self.runtime.block_on(self.client.request_text(request.body(patch.to_string().into())?))?;
        Ok(())
    }

    pub fn create(&self, collection: &str, objects: impl Iterator<Item = Value>) -> Result<()> {
        let creations = stream::iter(objects).map(|object| async move {
            let request = Request::post(collection).header("content-type", "application/json");
            self.client.request_text(request.body(object.to_string().into())?).await?;
            Ok(())
        });
        self.runtime.block_on(creations.buffer_unordered(32).try_collect())
    }

    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut list = self.get(path)?;
        Ok(std::mem::take(list["items"].as_array_mut().ok_or("a list has no items")?))
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.runtime.block_on(self.client.request_text(Request::delete(path).body(Vec::new())?))?;
        Ok(())
    }
}
