//! An apply-time mutation that puts a number or a boolean where only text can be stores its text.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rig::*;

/// Puts a port and a switch into the map at `pointer` of `doc`, and returns the object that results.
#[track_caller]
fn mutate(doc: Doc, pointer: &str) -> Value {
    let s = Sandbox::new("mutation-type");
    let reference = format!("{}/taker", doc.0["kind"].as_str().unwrap());
    let substitution = |from: &str, key: &str| {
        let target = format!("${}.{key}", pointer.replace('/', "."));
        json!({"sourceRef": {"kind": "Service", "name": "db"}, "sourcePath": from, "targetPath": target})
    };
    let substitutions =
        json!([substitution("$.spec.ports[0].port", "port"), substitution("$.spec.publishNotReadyAddresses", "early")]);
    let taker = doc
        .set(pointer, json!({"port": "unset", "early": "unset"}))
        .annotate("config.kubernetes.io/apply-time-mutation", &substitutions.to_string());
    let input = [service("db").set("/spec/publishNotReadyAddresses", true), taker];
    s.apply(&input).ok();

    let object = s.object(&reference);
    s.apply(&input).ok();
    assert_eq!(s.object(&reference), object, "a second run changed it");
    object
}

#[test]
fn a_number_or_a_boolean_becomes_text_in_string_data() {
    let secret = mutate(Doc::new("v1", "Secret", "taker"), "/stringData");
    assert_eq!(secret["data"], json!({"port": BASE64_STANDARD.encode("80"), "early": BASE64_STANDARD.encode("true")}));
}

#[test]
fn a_number_or_a_boolean_becomes_text_in_a_configmap() {
    assert_eq!(mutate(configmap("taker"), "/data")["data"], json!({"port": "80", "early": "true"}));
}

#[test]
fn a_number_or_a_boolean_becomes_text_in_a_label() {
    let labels = &mutate(configmap("taker"), "/metadata/labels")["metadata"]["labels"];
    assert_eq!([&labels["port"], &labels["early"]], ["80", "true"]);
}

#[test]
fn a_number_or_a_boolean_becomes_text_in_an_annotation() {
    let annotations = &mutate(configmap("taker"), "/metadata/annotations")["metadata"]["annotations"];
    assert_eq!([&annotations["port"], &annotations["early"]], ["80", "true"]);
}
