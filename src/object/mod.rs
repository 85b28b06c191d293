//! Kubernetes objects as this crate sees them: their identity, their kinds, who owns their fields, and what was and
//! was not seen of them. Pure.

mod catalog;
mod criterion;
mod definitions;
mod failure;
pub(crate) mod fields;
mod identity;

mod listing;
pub(crate) mod live;
mod lookup;
mod masker;
pub(crate) mod path;
mod pattern;
mod quotation;
mod schema;
pub(crate) mod secret;
mod selector;
mod value;
mod words;
pub(crate) mod yaml;

pub(crate) use catalog::{Catalog, Resource, Target, Verbs};
pub(crate) use criterion::Criterion;
pub(crate) use definitions::{Absence, Definitions};
pub use failure::ServerStatus;
pub(crate) use failure::{ClientError, Failure, Sign};
pub use identity::{GroupKind, ObjectName, ObjectRef, ParseError};
pub(crate) use identity::{is_namespace_name, is_path_segment};
pub(crate) use listing::{ListResult, Place, Unread, UnreadCause};
pub(crate) use live::{ListItem, Live, Metadata, OwnerReference, revision};
pub(crate) use lookup::{Ancestry, Lookup, OwnerGraph};
pub(crate) use masker::Masker;
pub(crate) use path::Path;
pub(crate) use pattern::FieldPattern;
pub(crate) use schema::{Schema, Shape};
pub use selector::Selector;
pub(crate) use value::{Section, at_mut, items, remove, text, version_of};
pub(crate) use words::{brief, counted, listed};
