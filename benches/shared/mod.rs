//! What the harnesses share: a control plane, and the network in front of it.

pub mod link;
pub mod plane;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
