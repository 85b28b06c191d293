//! The places that could not be read. None is ever taken for empty.

use super::Run;
use crate::{
    cluster::Failure,
    object::{GroupKind, ObjectRef},
    spec::Hints,
};

/// A place that could not be read.
#[derive(Clone, Debug)]
pub(in crate::ops) struct Blind {
    pub kind: GroupKind,
    pub place: Place,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ops) enum Place {
    Everywhere,
    Namespace(String),
    /// All namespaces but those that were listed one by one.
    Elsewhere,
}

#[derive(Clone, Debug)]
pub(in crate::ops) enum Cause {
    Failed(Failure),
    Hidden(String),
    /// See [`Absence::Unknown`](super::kinds::Absence::Unknown).
    Unknown,
}

impl Blind {
    pub fn hides(&self, object: &ObjectRef) -> bool {
        self.kind == object.group_kind
            && self.namespace().is_none_or(|namespace| object.namespace.as_deref() == Some(namespace))
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(&self.cause, Cause::Failed(failure) if failure.is_forbidden())
    }

    pub fn namespace(&self) -> Option<&str> {
        match &self.place {
            Place::Namespace(namespace) => Some(namespace),
            _ => None,
        }
    }

    /// Whether `hints` say that members may be there.
    pub fn is_within(&self, hints: &Hints) -> bool {
        self.place != Place::Elsewhere && hints.includes(&self.kind, self.namespace())
    }

    /// Adds to `hints` the part of `scope` that could not be read.
    pub fn keep_in(&self, hints: &mut Hints, scope: &Hints) {
        hints.add(&self.kind, self.namespace());
        if self.namespace().is_none() && !matches!(self.cause, Cause::Failed(_)) {
            hints.namespaces.extend(scope.namespaces.iter().cloned());
        }
    }

    /// Whether the run cannot claim that the cluster matches its input.
    pub fn is_failure(&self) -> bool {
        !matches!(self.cause, Cause::Unknown)
    }
}

impl std::fmt::Display for Blind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot list {}", self.kind)?;
        self.namespace().iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))?;
        match &self.cause {
            Cause::Failed(failure) => write!(f, ": {}", failure.explain()),
            Cause::Hidden(why) => write!(f, ": {why}; run again once it is served"),
            Cause::Unknown => {
                write!(f, ": the server does not serve it, and this user may not check that its CRD is gone")
            }
        }
    }
}

impl Run {
    /// Says what could not be seen of a set, and fails the run where members may be hidden there.
    pub fn report_blind(&self, blind: &[Blind]) {
        for blind in blind {
            let message = format!("{blind}; it stays in the hints");
            if blind.is_failure() { self.recorder.error(message) } else { self.recorder.warn(message) }
        }
    }
}
