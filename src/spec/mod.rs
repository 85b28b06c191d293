//! The ApplySet specification as kubectl writes it on the wire. Pure.

mod hints;
mod id;
mod keep;
pub(crate) mod keys;
mod marks;
mod note;
mod record;
mod recorded;
mod release_context;
mod tooling;

pub(crate) use hints::{Hints, StoredHints};
pub(crate) use id::SetId;
pub use id::SetRef;
pub(crate) use keep::{is_keep_key, keep_key};
pub use note::Note;
pub(crate) use record::Record;
pub(crate) use recorded::Recorded;
pub(crate) use release_context::Deploy;
pub use release_context::ReleaseContext;
pub use tooling::Tooling;
pub(crate) use tooling::{Stamp, is_kubectl_family};

pub(crate) use marks::unknown_mark;
