//! Why a run did not succeed.

use std::fmt;

use serde::Serialize;

use super::result::{Outcome, Report};
use crate::{
    manifest::Problem,
    object::{Failure, ServerStatus, counted},
};

/// Why a run did not succeed. Its text names the cause and the next step.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    problems: Vec<Problem>,
    report: Option<Box<Report>>,
    source: Option<Box<ErrorSource>>,
    argument: Option<&'static str>,
}

#[derive(Clone, Debug)]
enum ErrorSource {
    Server(ServerStatus),
    Client(Failure),
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The manifests or the arguments are wrong. Nothing was written.
    Input,
    /// There is no such set.
    NotFound,
    /// A guard stopped the run before it changed any member.
    Refused,
    /// The server could not be reached, or turned down a request that the run cannot do without.
    Cluster,
    /// Another run held the lock for longer than the lock timeout.
    Locked,
    /// Another run took the lock, or it could not be renewed, so this one stopped writing.
    LockLost,
    /// The input was rendered, or the plan was made, for a cluster that has changed since. Nothing was written.
    Outdated,
    /// The caller cancelled the run.
    Cancelled,
    /// The run went to its end, but the cluster does not match the input. The report says where.
    Incomplete,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), problems: Vec::new(), report: None, source: None, argument: None }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// An error that lists `problems`, found before the first write.
    pub(crate) fn with_problems(kind: ErrorKind, problems: Vec<Problem>) -> Self {
        let count = counted(problems.len(), "problem");
        Self { problems, ..Self::new(kind, format!("{count} with the input; nothing was applied or pruned")) }
    }

    /// The run went to its end, with the failures in `report`.
    pub(crate) fn incomplete(report: &Report) -> Self {
        let failed = || report.objects.iter().filter(|result| result.outcome == Outcome::Failed);
        let failures =
            failed().map(|result| format!("{}: {}", result.object, result.detail.as_deref().unwrap_or_default()));
        let mut failures = failures.chain(report.errors.iter().cloned());
        let first = failures.next().unwrap_or_default();
        let message = match failures.count() {
            0 => first,
            more => format!("{first} (and {})", counted(more, "more failure")),
        };
        let source = failed().next().and_then(|result| result.status.clone()).map(ErrorSource::Server).map(Box::new);
        Self { source, ..Self::new(ErrorKind::Incomplete, message) }
    }

    pub(crate) fn caused_by(self, failure: &Failure) -> Self {
        let source = failure.server_status().map_or_else(|| ErrorSource::Client(failure.clone()), ErrorSource::Server);
        Self { source: Some(Box::new(source)), ..self }
    }

    /// Another error with the same source.
    pub(crate) fn restated(self, kind: ErrorKind, message: String) -> Self {
        Self { kind, message, ..self }
    }

    pub(crate) fn about(self, argument: &'static str) -> Self {
        Self { argument: Some(argument), ..self }
    }

    pub(crate) fn with_report(self, report: Report) -> Self {
        Self { report: Some(Box::new(report)), ..self }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The text of the error without its problems.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The argument of the call that is missing or wrong, if the error is about one, such as a plan's `key`.
    pub fn argument(&self) -> Option<&str> {
        self.argument
    }

    /// Each thing that is wrong with the input, with its file and line.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What the run had done when it ended, if it got as far as any object.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }

    /// How the server turned down the request that ended the run, or the first object that failed.
    pub fn status(&self) -> Option<&ServerStatus> {
        match self.source.as_deref()? {
            ErrorSource::Server(status) => Some(status),
            ErrorSource::Client(_) => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

impl std::error::Error for Error {
    /// The [`ServerStatus`] if the server said no, or the [`kube::Error`] if it could not be reached.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self.source.as_deref()? {
            ErrorSource::Server(status) => Some(status),
            ErrorSource::Client(failure) => failure.client_error(),
        }
    }
}

impl Failure {
    /// The failure as the end of the run, which wanted to do `what`.
    pub fn while_trying_to(self, what: impl fmt::Display) -> Error {
        let message = match self {
            Self::Stopped => return Error::new(ErrorKind::Cancelled, "the run was stopped"),
            Self::Unreachable(_) => self.explain(),
            // No manifest is at fault here.
            _ if self.is_invalid() => format!("cannot {what}: {self}"),
            _ => format!("cannot {what}: {}", self.explain()),
        };
        Error::new(ErrorKind::Cluster, message).caused_by(&self)
    }
}
