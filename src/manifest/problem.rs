//! Where an object came from, and what is wrong with it.

use std::{fmt, sync::Arc};

use serde::Serialize;

use crate::{object::ObjectRef, options::Guard};

/// A place in the input. Displays as `file:12`, or `file` when there is no line.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize, Serialize)]
#[non_exhaustive]
pub struct Origin {
    /// The path, URL or other name of the source.
    pub source: Arc<str>,
    /// The line, counted from 1.
    pub line: Option<usize>,
}

impl Origin {
    /// A source with no lines, such as an option.
    pub(crate) fn named(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.source),
            None => f.write_str(&self.source),
        }
    }
}

/// Something wrong with the input. Displays as `file:12: cause; next step`, and never quotes a Secret's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Problem {
    /// Where it is.
    pub origin: Origin,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub next_step: String,
    /// The guard that refuses the run for it, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// The object that the guard speaks of, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Box<ObjectRef>>,
}

impl Problem {
    pub(crate) fn new(origin: Origin, cause: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { origin, cause: cause.into(), next_step: next_step.into(), guard: None, object: None }
    }

    /// The run breaks the rule of `guard`.
    pub(crate) fn violation(guard: Guard, cause: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { guard: Some(guard), ..Self::new(Origin::named(&format!("{guard} guard")), cause, next_step) }
    }

    pub(crate) fn about(self, object: &ObjectRef) -> Self {
        Self { cause: format!("{object}: {}", self.cause), object: Some(object.clone().into()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.origin, self.cause, self.next_step)
    }
}

/// A [`Problem`] found by code that does not know the source's name, and perhaps not the line.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    line: Option<usize>,
    pub cause: String,
    next_step: &'static str,
}

impl Fault {
    pub fn new(cause: impl Into<String>, next_step: &'static str) -> Self {
        Self { line: None, cause: cause.into(), next_step }
    }

    /// Sets the line, unless code closer to the fault already has.
    pub fn on_line(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub fn within(self, origin: &Origin) -> Problem {
        let origin = Origin { source: origin.source.clone(), line: self.line.or(origin.line) };
        Problem::new(origin, self.cause, self.next_step)
    }
}
