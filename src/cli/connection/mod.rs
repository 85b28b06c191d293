//! Builds a client from flags, kubeconfig files and the environment, by kubectl's rules.
//!
//! `kubeconfig` reads the files, and `target` picks the cluster and the user. `transport` sends each request with a
//! credential from `auth`, over a connection from `dial`.

mod args;
mod auth;
mod credential;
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

use std::time::Duration;

use self::{environment::Environment, target::Endpoint};

pub use args::{ConnectionArgs, parse_duration};
pub use crypto::PROVIDER;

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

impl Connection {
    /// Builds the client, without sending a request. An error gives the source of the settings, the cause and the next
    /// step, and never holds a credential.
    ///
    /// A credential plugin runs here, so that a login prompt comes before any progress display or request timeout.
    pub async fn open(args: &ConnectionArgs) -> Result<Self, String> {
        let environment = Environment::of_process();
        let target = Endpoint::resolve(args, &environment)?;
        let client = transport::client(args, &target, &environment).await;
        Ok(Self {
            client: client.map_err(|cause| format!("{}: {cause}", target.source))?,
            server: target.server_url(),
            context: target.name,
            request_timeout: args.request_timeout.filter(|timeout| !timeout.is_zero()),
        })
    }
}
