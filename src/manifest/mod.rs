//! Reads manifests as kubectl does, and checks them without a cluster.
//!
//! Where kubectl would silently drop an object this module refuses, because a dropped object is a pruned object.
//!
//! ```
//! use kubectl_applyset::manifest::Input;
//!
//! let text = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\napiVersion: v1\nkind: Secret\n";
//! let mut input = Input::new();
//! input.add_reader("shop.yaml", text.as_bytes());
//!
//! assert_eq!(input.objects().count(), 1);
//! let problems: Vec<String> = input.problems().map(ToString::to_string).collect();
//! assert_eq!(problems, ["shop.yaml:5: metadata.name is missing; add it"]);
//! ```

mod defects;
mod document;
mod folder;
mod identity;
mod input;
mod json;
mod limits;
mod number;
mod problem;
mod provenance;
mod text;
mod weight;
mod yaml;

#[cfg(test)]
mod tests;

pub(crate) use document::Manifest;
pub use folder::Walk;
pub use input::Input;
pub(crate) use json::bounded::{JsonBudget, JsonError, parse_bounded_json};
pub use limits::MAX_PLAN_BYTES;
#[cfg(feature = "charts")]
pub(crate) use problem::Fault;
pub use problem::{Origin, Problem};
pub(crate) use provenance::{ChartValues, InputOptions, Provenance, Recalled, Rollback};
