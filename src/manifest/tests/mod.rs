//! Tests of the reader as a whole, through [`Input`].

mod bounded_json;
mod folders;
mod kubectl_cases;
mod limits;
mod objects;
mod oversize;
mod properties;
mod syntax;

use serde_json::Value;

use super::Input;

fn read(text: impl AsRef<[u8]>) -> Input {
    let mut input = Input::new();
    input.add_reader("in.yaml", text.as_ref());
    input
}

fn values(input: &Input) -> Vec<Value> {
    input.objects().map(|(value, _)| value.clone()).collect()
}

fn messages(input: &Input) -> Vec<String> {
    input.problems().map(ToString::to_string).collect()
}

/// A valid object of four lines, to which a test can append fields.
fn object(name: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Sample\nmetadata:\n  name: {name}\n")
}

fn json_object(name: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "Sample", "metadata": {{"name": "{name}"}}}}"#)
}

/// Each object as `name@line`.
fn located(input: &Input) -> Vec<String> {
    let name = |value: &Value| value["metadata"]["name"].as_str().unwrap().to_owned();
    input.objects().map(|(value, origin)| format!("{}@{}", name(value), origin.line.unwrap())).collect()
}

/// Asserts that the text has one problem, of the sort that no run may skip.
#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, line: usize, part: &str) {
    let input = read(text);
    let messages = messages(&input);
    assert_eq!((input.problems.len(), messages.len()), (1, 1), "{messages:?}");
    assert!(messages[0].starts_with(&format!("in.yaml:{line}: ")) && messages[0].contains(part), "{messages:?}");
}
