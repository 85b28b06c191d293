//! The plugin and the library, against real control planes. `rig` explains how to write a test.

mod apply;
mod client_side;
mod connection;
mod containers;
mod crashes;
mod diff;
mod faults;
mod feel;
mod guards;
mod input;
mod library;
mod lock;
mod model;
mod order;
mod packaging;
mod parent;
mod promises;
mod prune;
mod recreate;
mod rig;
mod skipping;
mod unchanged;
mod waiting;
