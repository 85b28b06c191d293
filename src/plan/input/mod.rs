//! The input, checked against the cluster's kinds and put in order. Nothing here looks at a live object's content.

pub(crate) mod body;
pub(crate) mod change_rules;
pub(crate) mod dependencies;
pub(crate) mod digest;
mod draft;
pub(crate) mod forecast;
pub(crate) mod former;
pub(crate) mod hooked;
pub(crate) mod implied;
pub(super) mod job_selector;
pub(crate) mod kinds;
pub(crate) mod mutation;
pub(crate) mod order;
pub(super) mod plain;
pub(crate) mod prepare;
mod reading;
pub(crate) mod references;
pub(crate) mod secrecy;
mod wishes;
