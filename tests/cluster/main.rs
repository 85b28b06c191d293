//! The plugin and the library, against real control planes. `rig` explains how to write a test.

mod connection;
mod feel;
mod packaging;
mod rig;
