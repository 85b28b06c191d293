//! Why a run did not succeed.

use std::fmt;

use serde::Serialize;

use crate::{Report, manifest::Problem};

/// Why a run did not succeed. Its text names the cause and the next step.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    problems: Vec<Problem>,
    report: Option<Box<Report>>,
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
    /// The caller cancelled the run.
    Cancelled,
    /// The run went to its end, but the cluster does not match the input. The report says where.
    Incomplete,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), problems: Vec::new(), report: None }
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// An error that lists `problems`, found before the first write.
    pub(crate) fn with_problems(kind: ErrorKind, problems: Vec<Problem>) -> Self {
        let count = crate::report::counted(problems.len(), "problem");
        Self { problems, ..Self::new(kind, format!("{count} with the input; nothing was applied or pruned")) }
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

    /// Each thing that is wrong with the input, with its file and line.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// What the run had done when it ended, if it got as far as any object.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

impl std::error::Error for Error {}
