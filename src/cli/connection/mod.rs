//! Builds a client from flags, kubeconfig files and the environment, by kubectl's rules.
//!
//! `kubeconfig` reads the files, and `target` picks the cluster and the user. `transport` sends each request with a
//! credential from `credentials`, over a connection from `dial`.

mod credentials;
mod crypto;
mod dial;
mod environment;
mod exec;
mod kubeconfig;
mod kuberc;
mod oidc;
mod proxy;
mod renewable;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod transport;
mod verifier;

use std::{path::PathBuf, time::Duration};

use self::{environment::Environment, target::Target};

pub use crypto::PROVIDER;

/// kubectl's connection flags. As in kubectl, an empty value is the same as no flag.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Connection", about = None, long_about = None)]
pub struct ConnectionArgs {
    /// The kubeconfig file to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub kubeconfig: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The namespace of the set, and of objects that name none
    #[arg(long, short = 'n', global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// The address of the API server
    #[arg(long, short = 's', global = true, value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token for the API server
    #[arg(long, global = true)]
    pub token: Option<String>,
    /// The user or service account to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group to impersonate; can be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
    /// The uid to impersonate
    #[arg(long, global = true, value_name = "UID")]
    pub as_uid: Option<String>,
    /// An extra field of the impersonated user, as KEY=VALUE; can be repeated
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = parse_extra)]
    pub as_user_extra: Vec<(String, String)>,

    /// The certificate authority that signed the server's certificate
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub client_key: Option<String>,
    /// The name to expect in the server's certificate, instead of its host name
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// Do not check the server's certificate, which makes the connection insecure
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    pub insecure_skip_tls_verify: Option<bool>,
    /// How long to wait for a single request, such as 30s or 2m
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    pub request_timeout: Option<Duration>,
    /// Do not ask the server to compress its replies
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    pub disable_compression: Option<bool>,
    /// The file that says which credential plugins may run, instead of $KUBERC or ~/.kube/kuberc
    #[arg(long, global = true, hide = true, value_name = "FILE")]
    pub kuberc: Option<String>,

    /// The user name for basic authentication
    #[arg(long, global = true, hide = true)]
    pub username: Option<String>,
    /// The password for basic authentication
    #[arg(long, global = true, hide = true)]
    pub password: Option<String>,
    /// Accepted for kubectl's sake: nothing is cached
    #[arg(long, global = true, hide = true, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

/// A client, with its context and server for messages.
pub struct Connection {
    /// The client's default namespace already reflects `-n` and the context.
    pub client: kube::Client,
    /// The context's name, else `in-cluster` or the server's URL.
    pub context: String,
    /// The server's URL.
    pub server: String,
    /// The limit on one request, which the caller enforces.
    pub request_timeout: Option<Duration>,
}

/// Why no client could be built: the source of the settings, the cause and the next step.
/// It never holds a credential.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

impl ConnectionArgs {
    /// Builds the client, without sending a request.
    ///
    /// A credential plugin runs here, so that a login prompt comes before any progress display or request timeout.
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        let environment = Environment::of_process();
        let target = Target::resolve(self, &environment)?;
        let client = transport::client(self, &target, &environment).await;
        Ok(Connection {
            client: client.map_err(|cause| ConnectError(format!("{}: {cause}", target.source)))?,
            server: target.server_url(),
            context: target.name,
            request_timeout: self.request_timeout.filter(|timeout| !timeout.is_zero()),
        })
    }
}

/// Parses a duration as kubectl does: Go's form (`90s`, `1h30m`, `500ms`), or a whole number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // Go's longest duration. Anything longer could overflow a deadline.
    const LONGEST: Duration = Duration::from_nanos(i64::MAX.unsigned_abs());
    let with_units = || text.parse::<kube::core::Duration>().ok().filter(|duration| !duration.is_negative());
    let parsed = text.parse().map(Duration::from_secs).ok().or_else(|| with_units().map(Duration::from));
    parsed
        .filter(|duration| *duration <= LONGEST && text.contains(|c: char| c.is_ascii_digit()))
        .ok_or_else(|| "expected a duration such as 90s, 1h30m or 500ms".to_owned())
}

fn parse_extra(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// The value of a flag or kubeconfig field. As in kubectl, an empty value counts as unset.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}
