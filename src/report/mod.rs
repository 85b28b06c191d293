//! What a run tells its caller: events while it goes, and a report or an error at its end.

mod error;
mod event;
mod finding;
mod names;
mod recorder;
mod result;

pub use error::{Error, ErrorKind};
pub use event::Event;
pub use finding::{Finding, Severity, Suspect};
pub(crate) use names::OptionNames;
pub(crate) use recorder::{Listener, Recorder};
pub use result::{Diff, HandEdit, ObjectResult, Outcome, Report};

/// `1 member`, `2 members`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `things`, and how many more there are.
pub(crate) fn listed(things: impl IntoIterator<Item = impl ToString>) -> String {
    let mut things = things.into_iter();
    let shown = things.by_ref().take(5).map(|thing| thing.to_string()).collect::<Vec<_>>().join(", ");
    match things.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
