//! Compares JSON with the shapes that a release printed: its keys, the types of their values, and its fixed words.

use std::{collections::BTreeSet, fs};

use super::fixture;
use crate::rig::*;

/// The keys whose values a script compares, rather than shows.
const FIXED: [&str; 11] =
    ["apiVersion", "code", "dryRun", "event", "group", "guard", "key", "kind", "outcome", "severity", "state"];

/// What the steps of one test printed.
#[derive(Default)]
pub struct Printed(Vec<(&'static str, Value)>);

impl Printed {
    /// Runs the command with `-o json`. It must exit with `code`.
    #[track_caller]
    pub fn run(&mut self, step: &'static str, command: Cmd, code: i32) {
        self.add(step, &command.args("-o json").fails(code));
    }

    #[track_caller]
    pub fn add(&mut self, step: &'static str, output: &Output) {
        for value in serde_json::Deserializer::from_str(&output.stdout).into_iter() {
            self.0.push((step, shape(&value.unwrap_or_else(|error| panic!("{error} in\n{output}")), "")));
        }
    }

    /// Each line of `tests/released/output/NAME.txt` is a step and a shape that it must still print.
    #[track_caller]
    pub fn check(&self, name: &str) {
        // For the next release to add to the record.
        let today: BTreeSet<_> = self.0.iter().map(|(step, shape)| format!("{step} {shape}\n")).collect();
        let folder = format!("{}/released-output", env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(format!("{folder}/{name}.txt"), String::from_iter(today)).unwrap();

        let record = fixture(&format!("output/{name}.txt"));
        assert!(!record.is_empty(), "the record of {name} is empty");
        let is_printed = |line: &str| {
            let (step, released) = line.split_once(' ').unwrap();
            let released = serde_json::from_str(released).unwrap();
            self.0.iter().any(|(name, shape)| *name == step && covers(shape, &released))
        };
        let lost: Vec<_> = record.lines().filter(|line| !is_printed(line)).collect();
        assert!(lost.is_empty(), "no longer printed:\n{}\ncompare {folder}/{name}.txt", lost.join("\n"));
    }
}

/// `value`, with the name of its type for each number and free text.
fn shape(value: &Value, key: &str) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), shape(value, key))).collect(),
        Value::Array(items) => {
            let mut shapes: Vec<_> = items.iter().map(|item| shape(item, key)).collect();
            shapes.dedup();
            shapes.into()
        }
        Value::String(_) if !FIXED.contains(&key) => "<string>".into(),
        Value::Number(number) if number.is_f64() => "<float>".into(),
        Value::Number(_) => "<integer>".into(),
        _ => value.clone(),
    }
}

/// Whether `today` has all that `released` has.
fn covers(today: &Value, released: &Value) -> bool {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => {
            released.iter().all(|(key, old)| today.get(key).is_some_and(|new| covers(new, old)))
        }
        (Value::Array(today), Value::Array(released)) => {
            released.iter().all(|old| today.iter().any(|new| covers(new, old)))
        }
        _ => today == released,
    }
}

#[test]
fn added_keys_pass_but_lost_keys_and_other_types_or_words_do_not() {
    let released = shape(&json!({"event": "a", "list": [{"name": "x"}], "error": null}), "");
    let passes = |today: Value| covers(&shape(&today, ""), &released);
    assert!(passes(json!({"event": "a", "list": [{"name": "y", "new": 1}], "error": null, "new": 1})));
    assert!(!passes(json!({"event": "b", "list": [{"name": "x"}], "error": null})));
    assert!(!passes(json!({"event": "a", "list": [{"name": 1}], "error": null})));
    assert!(!passes(json!({"event": "a", "list": [], "error": null})));
    assert!(!passes(json!({"event": "a", "list": [{"name": "x"}]})));
}
