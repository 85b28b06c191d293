//! The planner, by tables. No cluster is needed: a [`Scene`] stands in for the snapshot.

mod decisions;
mod edges;
mod guards;
mod hooks;
mod reactions;
mod reviews;
mod scene;
mod sharing;
mod undo;

use scene::*;
use serde_json::{Value, json};
