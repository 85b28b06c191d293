//! The planners, the policy and the schedule, by tables. A [`Scene`] stands in for the cluster.

mod approval;
mod decisions;
mod defaults;
mod documents;
mod field_manager;
mod forecast;
mod guards;
mod history;
mod hooks;
mod policy;
mod prune_review;
mod reactions;
mod scene;
mod schedule;
mod shared_objects;
mod undo;
mod waits;

use documents::*;
use scene::*;
use serde_json::{Value, json};
