//! The `oidc` auth-provider.
//!
//! Many issuers accept a refresh token only once, so whoever uses it must save the next one in the kubeconfig, under
//! kubectl's lock. kube's provider does not, which would log the user out. So kubectl is left to do the refresh.

use std::{
    process::Stdio,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kube::config::AuthProviderConfig;
use tokio::process::Command;

use super::{
    args::{ConnectionArgs, given},
    credential::Credential,
    kubeconfig::Files,
    target::{Endpoint, find_user},
};

/// kubectl refreshes a token this long before it expires, and no sooner.
const MARGIN: Duration = Duration::from_secs(10);

pub struct Oidc {
    initial: Option<Credential>,
    files: Files,
    user: String,
    /// The flags that make kubectl select the same user and server.
    flags: Vec<String>,
}

impl Oidc {
    pub fn new(provider: &AuthProviderConfig, args: &ConnectionArgs, target: &Endpoint) -> Result<Self, String> {
        if provider.name != "oidc" {
            return Err(format!("the auth-provider {:?} is not supported; use its exec plugin", provider.name));
        }
        let flags = [
            ("kubeconfig", &args.kubeconfig),
            ("context", &args.context),
            ("cluster", &args.cluster),
            ("server", &args.server),
            ("user", &target.user_name),
        ];
        Ok(Self {
            initial: id_token(provider),
            files: target.files.clone(),
            user: target.user_name.clone().unwrap_or_default(),
            flags: flags.iter().filter_map(|(name, value)| Some(format!("--{name}={}", given(value)?))).collect(),
        })
    }

    /// A token that has not expired. The `first` call does not reread the kubeconfig, which may be a pipe.
    pub async fn token(&self, first: bool) -> Result<Credential, String> {
        let known = if first { self.initial.clone() } else { self.saved() };
        if let Some(token) = known.filter(|token| !token.has_expired()) {
            return Ok(token);
        }
        // Any request makes kubectl refresh the token first; whether the request then succeeds does not matter.
        let mut kubectl = Command::new(crate::cli::kubectl());
        kubectl.args(["get", "--raw=/version", "--request-timeout=30s"]).args(&self.flags);
        let output = kubectl.stdin(Stdio::null()).output().await;
        self.saved().filter(|token| !token.has_expired()).ok_or_else(|| match output {
            // kubectl's own message is not repeated, since it quotes the issuer's reply.
            Ok(_) => "the OIDC token has expired and kubectl could not refresh it; `kubectl version` says why".into(),
            Err(error) => format!("the OIDC token has expired and kubectl, which refreshes it, cannot run: {error}"),
        })
    }

    fn saved(&self) -> Option<Credential> {
        id_token(&find_user(&self.files.load().ok()?.config, &self.user)?.auth_provider?)
    }
}

fn id_token(provider: &AuthProviderConfig) -> Option<Credential> {
    let token = provider.config.get("id-token")?;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry = serde_json::from_slice::<serde_json::Value>(&claims).ok()?.get("exp")?.as_f64()?;
    let life = Duration::try_from_secs_f64(expiry).ok()?.saturating_sub(MARGIN);
    Some(Credential { expires: SystemTime::UNIX_EPOCH.checked_add(life), ..Credential::bearer(token).ok()? })
}
