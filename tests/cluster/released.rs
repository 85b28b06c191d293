//! What the released docs show (command lines, exit codes, JSON, the library) keeps working, and stored sets open.
//!
//! The record of each is in `tests/released/`. A failure here is a break for users: see docs/releasing.md.

mod command_lines;
mod documents;
mod events;
mod exit_codes;
#[path = "../released/library.rs"]
mod library;
mod shapes;
mod stored_sets;

use crate::rig::*;

#[track_caller]
fn fixture(name: &str) -> String {
    let path = format!("{}/tests/released/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

#[tokio::test]
async fn a_program_that_follows_the_library_page_runs() {
    let s = Sandbox::new("released-library");
    s.file("manifests/nested/a.yaml", configmap("a"));
    // Spawning also proves that the futures are `Send`.
    tokio::spawn(library::run(s.client(), s.ns.clone(), s.dir().join("manifests"))).await.unwrap().unwrap();
    assert_eq!(s.names("configmap"), ["a", "new", "shop"]);
}
