//! The input, checked against the cluster's kinds and put in order. Nothing here looks at a live object's content.

pub(crate) mod body;
pub(super) mod change_rules;
pub(super) mod dependencies;
mod desired;
mod draft;
pub(crate) mod hook;
mod hooked;
pub(crate) mod implied;
pub(super) mod mutation;
pub(super) mod order;
pub(super) mod plain;
pub(super) mod prepare;
pub(crate) mod secrecy;

pub(crate) use desired::{Desired, Exclusion};
pub(crate) use prepare::{Kinds, Prepared, declared_kinds, kind_of, prepare, prepare_delete_hooks};
