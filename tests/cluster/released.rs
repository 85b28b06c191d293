//! What a release promised: its command lines, exit codes, JSON, library and stored sets.
//!
//! The record of each is in `tests/released/`. Nothing rewrites it, so a failure here is a break for users.

#[path = "../released/api/mod.rs"]
mod api;
mod command_lines;
mod documents;
mod events;
mod exit_codes;
mod shapes;
mod stored_sets;

use crate::{fsck::damage::fully_visible, rig::*};

#[track_caller]
fn fixture(name: &str) -> String {
    let path = format!("{}/tests/released/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

#[tokio::test]
async fn a_program_written_for_the_released_library_runs() {
    let s = fully_visible("released-api");
    s.kubectl("apply -f -").stdin(configmap("legacy").label("app", "old")).ok();
    // Spawning also proves that the future of each verb is `Send`.
    tokio::spawn(api::life::run(s.client())).await.unwrap().unwrap();
    assert_eq!(s.names("configmap"), ["b"]);
}
