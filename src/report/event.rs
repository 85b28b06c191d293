//! What happens during a run, as it happens.

use std::sync::Arc;

use serde::Serialize;

use super::result::ObjectResult;
use crate::{health::Cause, object::ObjectRef, options::DryRun};

/// Something that happened during a run. Serialized, it is one line of the command's `-o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A run that may write has found out which set it works on. It has written nothing yet.
    #[non_exhaustive]
    Started {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The set's parent.
        parent: ObjectRef,
        /// The set's id.
        id: String,
        /// Whether the run only says what it would do.
        dry_run: DryRun,
    },
    /// The plan is made.
    #[non_exhaustive]
    Planned {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// How many objects of the input will get a result.
        objects: usize,
        /// How many stale members will get a result.
        stale: usize,
    },
    /// One object has its result.
    Object(ObjectResult),
    /// The run waits for an object, or the reason has changed.
    #[non_exhaustive]
    Waiting {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The object.
        object: ObjectRef,
        /// What it lacks, such as `1 of 3 replicas ready`.
        reason: String,
    },
    /// A reason has come to light why an object is not ready. Each is sent once for an object.
    #[non_exhaustive]
    Cause {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The object that the run waits for.
        object: ObjectRef,
        /// The reason.
        #[serde(flatten)]
        cause: Cause,
    },
    /// The end of a container's log, after the wait for its object has failed or a test has run.
    #[non_exhaustive]
    Log {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The object that the run waited for.
        object: ObjectRef,
        /// The pod.
        pod: String,
        /// The container.
        container: String,
        /// Whether it is the log of the run before the container's last restart.
        previous: bool,
        /// With the known values of Secrets masked, control characters spelled out, and long lines cut.
        lines: Vec<String>,
    },
    /// An atomic run has failed, and is being undone. Its objects get a second result each.
    #[non_exhaustive]
    Undoing {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
    },
    /// The input's notes, at the end of a run that has changed something.
    #[non_exhaustive]
    Notes {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// With the known values of Secrets masked, unless they are to be shown.
        text: String,
    },
    /// The wait for an object is over: it is ready or gone, or an [`Event::Error`] says why not.
    #[non_exhaustive]
    Waited {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The object.
        object: ObjectRef,
    },
    /// Another run holds the lock.
    #[non_exhaustive]
    WaitingForLock {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// Who that run says it is.
        holder: String,
    },
    /// A request failed in a way that may pass, and will be sent again.
    #[non_exhaustive]
    Retrying {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// What the request is for.
        request: String,
        /// How it failed.
        reason: String,
        /// How many times it has been sent.
        attempt: u32,
        /// The pause before the next attempt.
        delay_ms: u64,
    },
    /// A scan of every kind has got further.
    #[non_exhaustive]
    Scanning {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// How many kinds are read.
        done: usize,
        /// How many kinds there are.
        total: usize,
    },
    /// Something that the user should know, from us or the server. Each is sent once.
    #[non_exhaustive]
    Warning {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The text.
        message: String,
    },
    /// Something that fails the run and is not the result of one object.
    #[non_exhaustive]
    Error {
        /// See [`Event::set`].
        #[serde(skip_serializing_if = "Option::is_none")]
        set: Option<Arc<str>>,
        /// The cause and the next step.
        message: String,
    },
}

/// The field `set` of any event, by whichever kind of reference the event is.
macro_rules! set_of {
    ($event:expr) => {
        match $event {
            Event::Started { set, .. }
            | Event::Planned { set, .. }
            | Event::Object(ObjectResult { set, .. })
            | Event::Waiting { set, .. }
            | Event::Cause { set, .. }
            | Event::Log { set, .. }
            | Event::Undoing { set, .. }
            | Event::Notes { set, .. }
            | Event::Waited { set, .. }
            | Event::WaitingForLock { set, .. }
            | Event::Retrying { set, .. }
            | Event::Scanning { set, .. }
            | Event::Warning { set, .. }
            | Event::Error { set, .. } => set,
        }
    };
}

impl Event {
    /// The id of the set that the call works on, which tells apart the events of concurrent calls.
    ///
    /// `None` for a call on many sets, and until the kind of the parent is known.
    pub fn set(&self) -> Option<&str> {
        set_of!(self).as_deref()
    }

    pub(super) fn set_mut(&mut self) -> &mut Option<Arc<str>> {
        set_of!(self)
    }
}
