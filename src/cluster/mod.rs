//! All traffic with the API server: requests, their retries, discovery, lists and watches.

mod client;
mod discovery;
mod limiter;
mod page;
mod prefetch;
mod read;
mod request;
mod retry;
mod transport;
mod warning;
mod watch;
mod write;

pub(crate) use client::{Cluster, Lease};
pub(crate) use discovery::{discover, open_api};
pub(crate) use prefetch::Prefetch;
pub(crate) use read::Query;
pub(crate) use request::{Class, Detail};
pub(crate) use watch::{Update, watch};
pub(crate) use write::{Apply, Writes};
