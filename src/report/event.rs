//! What happens during a run, as it happens.

use serde::Serialize;

use super::ObjectResult;
use crate::{DryRun, ObjectRef};

/// Something that happened during a run. Serialized, it is one line of the command's `-o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    /// A run that may write has found out which set it works on. It has written nothing yet.
    #[non_exhaustive]
    Started {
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
        /// The object.
        object: ObjectRef,
        /// What it lacks, such as `1 of 3 replicas ready`.
        reason: String,
    },
    /// The wait for an object is over: it is ready or gone, or an [`Event::Error`] says why not.
    #[non_exhaustive]
    Waited {
        /// The object.
        object: ObjectRef,
    },
    /// Another run holds the lock.
    #[non_exhaustive]
    WaitingForLock {
        /// Who that run says it is.
        holder: String,
    },
    /// A request failed in a way that may pass, and will be sent again.
    #[non_exhaustive]
    Retrying {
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
        /// How many kinds are read.
        done: usize,
        /// How many kinds there are.
        total: usize,
    },
    /// Something that the user should know, from us or the server. Each is sent once.
    #[non_exhaustive]
    Warning {
        /// The text.
        message: String,
    },
    /// Something that fails the run and is not the result of one object.
    #[non_exhaustive]
    Error {
        /// The cause and the next step.
        message: String,
    },
}
