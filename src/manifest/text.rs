//! From the bytes of one source to its documents.

use std::borrow::Cow;

use serde_json::Value;

use super::{document::Document, json, limits::Budget, problem::Fault, yaml};

/// Every document of the source, in order, or what is wrong with it.
pub(super) fn parse(bytes: &[u8], budget: &mut Budget) -> Vec<Result<Document, Fault>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = with_unix_lines(text);

    let (mut documents, rest) = json::parse(&text);
    if let Some(rest) = rest {
        let mut yaml = yaml::parse(rest.text, rest.line, budget);
        if let (Some(Err(fault)), Some(as_json)) = (yaml.first_mut(), rest.fault) {
            *fault = as_json;
        }
        documents.append(&mut yaml);
    }

    // A stray byte in a comment is harmless; in a value it would reach the cluster as U+FFFD.
    if malformed && let Some(damaged) = documents.iter().flatten().find(|document| is_damaged(&document.value)) {
        let mut lines = (1..).zip(text.lines()).skip_while(|(number, _)| Some(*number) < damaged.place.line);
        let line = lines.find(|(_, line)| line.contains(char::REPLACEMENT_CHARACTER)).map_or(1, |(number, _)| number);
        documents.push(Err(Fault::new("the text is not valid UTF-8", "save the file as UTF-8").on_line(line)));
    }
    documents
}

/// kubectl reads line by line and ends each with `\n`, which shows in a block scalar at the end of a file.
/// libyaml-safer depends on it too: it panics when the input ends inside a block scalar or an escape.
fn with_unix_lines(mut text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").into();
    }
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    text
}

fn is_damaged(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(char::REPLACEMENT_CHARACTER),
        Value::Array(items) => items.iter().any(is_damaged),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| key.contains(char::REPLACEMENT_CHARACTER) || is_damaged(value))
        }
        _ => false,
    }
}
