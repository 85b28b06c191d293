//! Credential plugins: programs that print an `ExecCredential`.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::Timestamp;
use kube::config::{Cluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{args::given, credential::Credential, tls};

const VERSIONS: [&str; 2] = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];
const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub struct Plugin {
    command: String,
    config: ExecConfig,
    interactive: bool,
    /// The value of `KUBERNETES_EXEC_INFO`.
    request: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    api_version: Option<String>,
    status: IssuedCredential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssuedCredential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub fn new(config: &ExecConfig, cluster: &Cluster) -> Result<Self, String> {
        let command = given(&config.command).ok_or("the credential plugin has no command; set exec.command")?;
        if !given(&config.api_version).is_some_and(|version| VERSIONS.contains(&version)) {
            return Err(format!("the credential plugin's apiVersion is not supported; set it to {}", VERSIONS[0]));
        }
        // A redirected stdin may hold the manifests. If the plugin consumed some, their objects would be pruned.
        let interactive = config.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
        if config.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
            return Err(format!("the credential plugin {command} needs a terminal; run without redirecting stdin"));
        }
        let mut spec = json!({ "interactive": interactive });
        if config.provide_cluster_info {
            spec["cluster"] = describe(cluster)?;
        }
        let request = json!({ "kind": "ExecCredential", "apiVersion": config.api_version, "spec": spec }).to_string();
        Ok(Self { command: command.to_owned(), config: config.clone(), interactive, request })
    }

    /// Errors name only the command, since its arguments and its output may hold secrets.
    pub async fn run(&self) -> Result<Credential, String> {
        let credential = self.output().await.and_then(|stdout| self.parse(&stdout));
        credential.map_err(|cause| format!("the credential plugin {} {cause}", self.command))
    }

    async fn output(&self) -> Result<Vec<u8>, String> {
        let variables = self.config.env.iter().flatten();
        let child = Command::new(&self.command)
            .args(self.config.args.iter().flatten())
            .envs(variables.filter_map(|pair| Some((pair.get("name")?, pair.get("value").map_or("", String::as_str)))))
            .env("KUBERNETES_EXEC_INFO", &self.request)
            .stdin(if self.interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let child = child.map_err(|error| match (error.kind(), given(&self.config.install_hint)) {
            (io::ErrorKind::NotFound, Some(hint)) => format!("was not found\n{}", hint.trim_end()),
            (io::ErrorKind::NotFound, None) => "was not found; install it, or mend exec.command".to_owned(),
            _ => format!("cannot be started: {error}; check exec.command"),
        })?;
        match child.wait_with_output().await {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(format!("failed ({}); you may need to log in again", output.status)),
            Err(error) => Err(format!("failed: {error}")),
        }
    }

    fn parse(&self, stdout: &[u8]) -> Result<Credential, String> {
        let reply = serde_json::from_slice(stdout).ok().or_else(|| serde_yaml::from_slice(stdout).ok());
        let Reply { api_version, status } = reply.ok_or("printed no ExecCredential; run it by hand to see why")?;
        if api_version != self.config.api_version {
            return Err("answered in another apiVersion than the kubeconfig's; make exec.apiVersion match".to_owned());
        }
        let unusable = |cause| format!("gave a credential that cannot be used: {cause}");
        let token = given(&status.token).map(Credential::bearer).transpose().map_err(unusable)?;
        let identity = match (given(&status.client_certificate_data), given(&status.client_key_data)) {
            (Some(chain), Some(key)) => Some(tls::identity(chain.as_bytes(), key.as_bytes()).map_err(unusable)?),
            (None, None) if token.is_some() => None,
            _ => return Err("gave neither a token nor a certificate with its key; log in again".to_owned()),
        };
        let expires = given(&status.expiration_timestamp).map(str::parse::<Timestamp>).transpose();
        let expires = expires.map_err(|_| "gave an expirationTimestamp that is not in RFC 3339 form")?;
        // Go's zero time, which some plugins print for "never", is before what a Windows clock can hold.
        let expires = expires.filter(|time| *time >= Timestamp::UNIX_EPOCH).map(Into::into);
        Ok(Credential { identity, expires, ..token.unwrap_or_default() })
    }
}

/// The cluster as a plugin expects it: unset fields are left out, except for `config`.
fn describe(cluster: &Cluster) -> Result<Value, String> {
    let fields = [
        ("server", json!(cluster.server)),
        ("tls-server-name", json!(given(&cluster.tls_server_name))),
        ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify.filter(|on| *on))),
        ("certificate-authority-data", json!(tls::authority(cluster)?.map(|pem| BASE64_STANDARD.encode(pem)))),
        ("proxy-url", json!(given(&cluster.proxy_url))),
        ("disable-compression", json!(cluster.disable_compression.filter(|on| *on))),
    ];
    let extension = cluster.extensions.iter().flatten().find(|extension| extension.name == CLUSTER_EXTENSION);
    let config = ("config", json!(extension.map(|extension| &extension.extension)));
    Ok(fields.into_iter().filter(|(_, value)| !value.is_null()).chain([config]).collect())
}
