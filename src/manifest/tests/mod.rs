//! Tests of the reader as a whole, through [`Input`].

mod kubectl_cases;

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
