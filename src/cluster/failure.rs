//! How a request can fail, and what each failure means.

use std::{error::Error as StdError, fmt, io, iter, time::Duration};

use serde::Deserialize;

use crate::{Error, ErrorKind, plan::immutable};

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The server said no.
    Status(Status),
    /// No connection could be made.
    Unreachable(String),
    /// The connection broke, or the reply made no sense. The request may have been carried out.
    Broken(String),
    /// Nothing came for this long.
    Silent(Duration),
    /// Credentials or certificates are wrong.
    Permanent(String),
    /// The run stopped.
    Stopped,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    #[serde(skip)]
    pub code: u16,
    pub message: String,
    details: Details,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
    field: String,
}

impl Failure {
    pub(super) fn from_reply(head: &http::response::Parts, body: &[u8]) -> Self {
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        status.code = head.status.as_u16();
        // A proxy's error page is not worth showing.
        if status.message.is_empty() {
            status.message = format!("the server answered {}", head.status);
        }
        let retry_after =
            head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        status.retry_after = retry_after.map(Duration::from_secs);
        Self::Status(status)
    }

    pub(super) fn from_watch_event(object: &str) -> Self {
        #[derive(Default, Deserialize)]
        struct Code {
            code: u16,
        }
        let Code { code } = serde_json::from_str(object).unwrap_or_default();
        Self::Status(Status { code, ..serde_json::from_str(object).unwrap_or_default() })
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    fn status(&self) -> Option<&Status> {
        match self {
            Self::Status(status) => Some(status),
            _ => None,
        }
    }

    fn causes(&self) -> &[Cause] {
        self.status().map_or(&[], |status| &status.details.causes)
    }

    pub fn says(&self, words: &str) -> bool {
        self.status().is_some_and(|status| status.message.contains(words))
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether a 404 is about the path, not the object, which may then exist in another version.
    pub fn is_unserved(&self) -> bool {
        self.is_not_found() && self.status().is_some_and(|status| status.details.name.is_empty())
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// Whether a precondition failed: the object is no longer as it was seen.
    pub fn is_stale(&self) -> bool {
        match self.code() {
            Some(409) => self.conflicts().is_empty(),
            Some(422) => self.causes().iter().any(|cause| cause.field == "metadata.uid"),
            _ => false,
        }
    }

    /// The fields that other managers own, each with the server's words for the manager.
    pub fn conflicts(&self) -> Vec<(&str, &str)> {
        let conflicts = self.causes().iter().filter(|cause| cause.reason == "FieldManagerConflict");
        conflicts.map(|cause| (cause.field.as_str(), cause.message.trim_start_matches("conflict with "))).collect()
    }

    /// Whether the only objection is that fields cannot change.
    pub fn is_immutable(&self) -> bool {
        let causes = self.causes();
        self.code() == Some(422) && !causes.is_empty() && causes.iter().all(|cause| immutable::is_cause(&cause.message))
    }

    /// Whether the server objects to the object itself. It reports a field that the schema lacks as its own fault.
    pub fn is_invalid(&self) -> bool {
        matches!(self.code(), Some(400 | 413 | 422))
            || ["failed to create typed patch object", "denied the request", "denied request"]
                .iter()
                .any(|words| self.says(words))
    }

    pub(super) fn is_overload(&self) -> bool {
        // One reset fails every request that shares the connection, so fewer at once get further.
        self.code() == Some(429) || matches!(self, Self::Broken(_))
    }

    /// Whether the text may repeat parts of an object.
    pub(super) fn may_quote(&self) -> bool {
        self.code().is_some() && !self.is_stale()
    }

    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        let Self::Status(Status { message, details, .. }) = self else { return Vec::new() };
        details.causes.iter_mut().map(|cause| &mut cause.message).chain([message]).collect()
    }

    /// The failure as the end of the run, which wanted to do `what`.
    pub fn while_trying_to(self, what: impl fmt::Display) -> Error {
        match self {
            Self::Stopped => Error::new(ErrorKind::Cancelled, "the run was stopped"),
            Self::Unreachable(_) => Error::new(ErrorKind::Cluster, self.explain()),
            // No manifest is at fault here.
            _ if self.is_invalid() => Error::new(ErrorKind::Cluster, format!("cannot {what}: {self}")),
            _ => Error::new(ErrorKind::Cluster, format!("cannot {what}: {}", self.explain())),
        }
    }

    /// The cause and the next step.
    pub fn explain(&self) -> String {
        let next_step = match (self, self.code()) {
            _ if self.says("failed calling webhook") => "check that the webhook's backend runs, then run again",
            _ if self.is_invalid() => "correct the manifest",
            (_, Some(401)) => "log in again, or check the kubeconfig's credentials",
            (_, Some(403)) if self.says(" cannot ") => "ask for that right, or use another user",
            (_, Some(404)) if self.says("namespaces \"") => "create the Namespace, or add it to the input",
            (Self::Unreachable(_), _) => "check the context, the address and the network",
            (Self::Broken(_) | Self::Silent(_), _) | (_, Some(429 | 500..)) => "run again once the server is well",
            _ => return self.to_string(),
        };
        format!("{self}; {next_step}")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => f.write_str(&status.message),
            Self::Unreachable(cause) => write!(f, "cannot reach the server: {cause}"),
            Self::Broken(cause) => write!(f, "the connection broke: {cause}"),
            Self::Silent(limit) => write!(f, "the server did not answer within {limit:?}"),
            Self::Permanent(cause) => f.write_str(cause),
            Self::Stopped => f.write_str("the run was stopped"),
        }
    }
}

fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

pub(super) fn innermost(error: &kube::Error) -> String {
    chain(error).last().map(ToString::to_string).unwrap_or_default()
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        use io::ErrorKind::{
            ConnectionRefused, HostUnreachable, InvalidData, NetworkUnreachable, NotConnected, PermissionDenied,
            TimedOut,
        };
        let known =
            chain(&error).filter_map(|error| error.downcast_ref::<io::Error>()).find_map(|error| match error.kind() {
                PermissionDenied | InvalidData => Some(Self::Permanent(error.to_string())),
                ConnectionRefused | HostUnreachable | NetworkUnreachable | NotConnected | TimedOut => {
                    Some(Self::Unreachable(error.to_string()))
                }
                _ => None,
            });
        match (known, &error) {
            (_, kube::Error::Auth(_)) => Self::Permanent(error.to_string()),
            (Some(known), _) => known,
            (None, _) => Self::Broken(innermost(&error)),
        }
    }
}

impl From<serde_json::Error> for Failure {
    /// The parser's own words may quote a Secret.
    fn from(error: serde_json::Error) -> Self {
        Self::Permanent(format!(
            "the server's reply is not the Kubernetes API's (column {}); check the address",
            error.column()
        ))
    }
}
