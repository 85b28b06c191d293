//! kubectl's connection flags.

use std::{path::PathBuf, time::Duration};

/// As in kubectl, an empty value is the same as no flag.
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
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}
