//! What the released docs show (command lines, exit codes, JSON, the library) keeps working, and stored sets open.
//!
//! The record of each is in `tests/released/`. A failure here is a break for users: see docs/releasing.md.

mod command_lines;
mod documents;
mod events;
mod exit_codes;
#[path = "../released/library.rs"]
mod library;
mod revisions;
mod shapes;
mod stored_sets;

use crate::rig::*;

#[track_caller]
fn fixture(name: &str) -> String {
    let path = format!("{}/tests/released/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// Whoever creates an object owns its fields, so the stored owners are written back in a second step.
fn restore(s: &Sandbox, stored: &Value) -> Value {
    let metadata = &stored["metadata"];
    let mut fresh = stored.clone();
    for key in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
        fresh["metadata"].as_object_mut().unwrap().remove(key);
    }
    s.create(Doc(fresh), "rig");
    let namespace = metadata["namespace"].as_str().unwrap_or(&s.ns);
    let kind = stored["kind"].as_str().unwrap().to_lowercase();
    let reference = format!("{namespace}/{kind}/{}", metadata["name"].as_str().unwrap());
    let live = s.patch(&reference, json!({"metadata": {"managedFields": metadata["managedFields"]}}), "rig");
    for key in ["labels", "annotations", "managedFields"] {
        assert_eq!(live["metadata"][key], metadata[key], "{key} of {reference}");
    }
    live
}

#[tokio::test]
async fn a_program_that_follows_the_library_page_runs() {
    let s = Sandbox::new("released-library");
    s.file("manifests/nested/a.yaml", configmap("a"));
    // Spawning also proves that the futures are `Send`.
    tokio::spawn(library::run(s.client(), s.ns.clone(), s.dir().join("manifests"))).await.unwrap().unwrap();
    assert_eq!(s.names("configmap"), ["a", "new", "shop"]);
}
