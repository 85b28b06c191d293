//! Shared by other tests: checks that `diff` predicted a run, and that the next run has nothing to do.

use std::collections::BTreeMap;

use crate::rig::*;

/// The events of a run.
pub struct Settled(Output);

impl Settled {
    /// Asserts the outcome of `KIND/NAME`, with the kind in lower case.
    #[track_caller]
    pub fn reports(self, object: &str, outcome: &str) -> Self {
        let outcomes = outcomes(&events(&self.0, "object"));
        assert_eq!(outcomes.get(object).map(String::as_str), Some(outcome), "{object} in\n{}", self.0);
        self
    }

    /// Asserts that some warning holds `text`.
    #[track_caller]
    pub fn warns_of(self, text: &str) -> Self {
        let is_warned = events(&self.0, "warning").iter().any(|event| event["message"].to_string().contains(text));
        assert!(is_warned, "expected a warning with {text:?} from\n{}", self.0);
        self
    }

    pub fn output(self) -> Output {
        self.0
    }
}

/// Applies the input to `secret/set`, between a `diff` that must foresee each outcome and a run that must not write.
#[track_caller]
pub fn settle(s: &Sandbox, input: impl Input, flags: &str) -> Settled {
    settle_with(s, input, |command| command.args(flags))
}

/// Like [`settle`]; `prepare` finishes each of the three commands.
#[track_caller]
pub fn settle_with(s: &Sandbox, input: impl Input, prepare: impl Fn(Cmd) -> Cmd) -> Settled {
    let command = |verb: &str| prepare(s.plugin(&format!("{verb} set -f - -o json")).stdin(&input));
    let proxy = Proxy::recording(s);
    let preview = command("diff").via(&proxy).run();
    assert!(proxy.writes().is_empty(), "diff wrote: {:#?}", proxy.writes());

    let run = command("apply").ok();
    let done = outcomes(&events(&run, "object"));
    assert!(preview.code < 2, "diff failed where apply did not:\n{preview}");
    assert_eq!(outcomes(document(&preview)["objects"].as_array().unwrap()), done, "{preview}\n{run}");
    let is_idle = |outcome: &String| outcome == "unchanged" || outcome == "skipped";
    preview.exits(i32::from(!done.values().all(is_idle)));

    let again = command("apply").via(&proxy).ok();
    for (object, outcome) in outcomes(&events(&again, "object")) {
        let is_still_skipped = outcome == "skipped" && done.get(&object) == Some(&outcome);
        assert!(outcome == "unchanged" || is_still_skipped, "{object} is {outcome} in the second run:\n{again}");
    }
    assert!(proxy.writes().is_empty(), "the second run wrote: {:#?}", proxy.writes());
    Settled(run)
}

/// The one JSON document that a command printed.
#[track_caller]
pub fn document(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}\n{output}"))
}

/// The live value at a JSON pointer, or null.
#[track_caller]
pub fn field(s: &Sandbox, reference: &str, pointer: &str) -> Value {
    s.object(reference).pointer(pointer).cloned().unwrap_or_default()
}

/// The manifest, less the key at a JSON pointer.
pub fn without(mut doc: Doc, pointer: &str) -> Doc {
    let (map, key) = pointer.rsplit_once('/').unwrap();
    doc.0.pointer_mut(map).and_then(Value::as_object_mut).unwrap().remove(key).unwrap();
    doc
}

fn events(output: &Output, name: &str) -> Vec<Value> {
    let events = output.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["event"] == name).collect()
}

fn outcomes(results: &[Value]) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_lowercase();
    let name = |object: &Value| format!("{}/{}", text(&object["kind"]), text(&object["name"]));
    results.iter().map(|result| (name(&result["object"]), text(&result["outcome"]))).collect()
}
