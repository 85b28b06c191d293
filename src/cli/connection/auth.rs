//! The user's token or client certificate: where it comes from, and when to refresh it.

use std::{
    fs, io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use secrecy::ExposeSecret;

use super::{
    args::{ConnectionArgs, given},
    credential::Credential,
    environment::Environment,
    exec::Plugin,
    kuberc,
    oidc::Oidc,
    renewable::{Renewable, RenewalError},
    target::Endpoint,
    tls::{self, Identity},
};

/// The kubelet replaces a pod's token well before it expires, so once a minute is enough.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

enum Source {
    Fixed(Credential),
    TokenFile { path: String, fallback: Option<Credential> },
    Plugin(Box<Plugin>),
    Oidc(Oidc),
}

impl Source {
    /// kubectl's precedence: a static token, password or certificate wins over an exec plugin.
    fn choose(
        args: &ConnectionArgs,
        target: &Endpoint,
        environment: &Environment,
        has_certificate: bool,
    ) -> Result<Self, String> {
        let user = &target.user;
        let token = user.token.as_ref().map(|token| Credential::bearer(token.expose_secret())).transpose()?;
        Ok(if let Some(path) = user.token_file.clone() {
            Self::TokenFile { path, fallback: token }
        } else if let Some(token) = token {
            Self::Fixed(token)
        } else if let Some(name) = &user.username {
            let password = user.password.as_ref().map_or("", ExposeSecret::expose_secret);
            Self::Fixed(Credential::basic(name, password)?)
        } else if let Some(provider) = &user.auth_provider {
            Self::Oidc(Oidc::new(provider, args, target)?)
        } else if let Some(exec) = user.exec.as_ref().filter(|_| !has_certificate) {
            kuberc::check(given(&exec.command).unwrap_or_default(), args, environment)?;
            Self::Plugin(Box::new(Plugin::new(exec, &target.cluster)?))
        } else {
            Self::Fixed(Credential::default())
        })
    }

    async fn fetch(&self, previous: Option<&Credential>) -> Result<Credential, String> {
        match self {
            Self::Fixed(credential) => Ok(credential.clone()),
            Self::TokenFile { path, fallback } => {
                // The file may be half written, or removed on purpose once the process has started.
                let token = read_token(path).or_else(|error| previous.or(fallback.as_ref()).cloned().ok_or(error))?;
                Ok(Credential { expires: Some(SystemTime::now() + TOKEN_FILE_LIFE), ..token })
            }
            Self::Plugin(plugin) => plugin.run().await,
            Self::Oidc(oidc) => oidc.token(previous.is_none()).await,
        }
    }
}

fn read_token(path: &str) -> Result<Credential, String> {
    match fs::read_to_string(path) {
        Ok(token) if token.trim().is_empty() => Err(format!("the token file {path} is empty; write a token to it")),
        Ok(token) => Credential::bearer(&token),
        Err(error) => Err(format!("cannot read the token file {path}: {error}; check tokenFile")),
    }
}

/// The user's credential, fetched once however many requests want it.
pub struct Credentials {
    source: Arc<Source>,
    configured_identity: Option<Identity>,
    latest: Renewable<Credential>,
}

impl Credentials {
    pub fn new(args: &ConnectionArgs, target: &Endpoint, environment: &Environment) -> Result<Self, String> {
        let (source, configured_identity) = if target.uses_tls() {
            let identity = tls::configured_identity(&target.user)?;
            (Source::choose(args, target, environment, identity.is_some())?, identity)
        } else {
            // Like kubectl, never send a credential in the clear.
            (Source::Fixed(Credential::default()), None)
        };
        Ok(Self { source: Arc::new(source), configured_identity, latest: Renewable::new() })
    }

    /// Whether a refresh could return a different credential.
    pub fn can_change(&self) -> bool {
        !matches!(*self.source, Source::Fixed(_))
    }

    /// A credential that has not expired, and is not the one that the server has just `rejected`.
    pub async fn get(&self, rejected: Option<&Arc<Credential>>) -> Result<Arc<Credential>, RenewalError> {
        let usable = |held: &Arc<Credential>| !held.has_expired() && !rejected.is_some_and(|r| Arc::ptr_eq(r, held));
        let renew = |previous: Option<Arc<Credential>>| {
            let (source, identity) = (Arc::clone(&self.source), self.configured_identity.clone());
            async move {
                match source.fetch(previous.as_deref()).await {
                    Ok(fetched) => Ok(Credential { identity: identity.or(fetched.identity), ..fetched }),
                    Err(message) => Err(RenewalError { kind: io::ErrorKind::PermissionDenied, message }),
                }
            }
        };
        self.latest.get(usable, renew).await
    }
}
