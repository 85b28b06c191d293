//! What a run tells its caller: events while it goes, and a report or an error at its end.

mod error;
mod event;
mod finding;
mod recorder;
mod result;

pub use error::{Error, ErrorKind};
pub use event::Event;
pub use finding::{Finding, Severity, Suspect};
pub(crate) use recorder::{Listener, Recorder};
pub use result::{Diff, ObjectResult, Outcome, Report};
