//! JSON streams. Text that starts with `{` is one, unless its first or second value shows it to be YAML.

pub(super) mod bounded;
mod slices;
mod weigh;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use self::slices::{Lines, entries};
use super::{
    document::{Document, DocumentPlace, may_be_list},
    limits, number,
    problem::Fault,
};

/// The end of the text, which is to be read as YAML.
pub(super) struct Rest<'a> {
    pub text: &'a str,
    pub line: usize,
    /// Why it is not JSON, if it was meant to be: the better message when it is not YAML either.
    pub fault: Option<Fault>,
}

/// The JSON documents at the start of `text`, and the rest of it.
pub(super) fn parse(text: &str) -> (Vec<Result<Document, Fault>>, Option<Rest<'_>>) {
    let mut documents = Vec::new();
    if !text.trim_start().starts_with('{') {
        return (documents, Some(Rest { text, line: 1, fault: None }));
    }
    let mut lines = Lines { text, offset: 0, line: 1 };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let rest = text.get(values.byte_offset()..).unwrap_or_default();
        match values.next() {
            Some(Ok(raw)) => documents.push(document(raw, &mut lines)),
            Some(Err(error)) if documents.len() <= 1 => {
                let rest = if documents.is_empty() { rest } else { rest.trim_start_matches([' ', '\t']) };
                let fault = looks_like_json(rest).then(|| syntax(&error, 1));
                return (documents, Some(Rest { text: rest, line: lines.of(rest), fault }));
            }
            Some(Err(error)) => documents.push(Err(syntax(&error, 1))),
            None => return (documents, None),
        }
    }
}

/// Whether `text` opens with a quoted key, or with the `//` comment that some editors allow in JSON.
fn looks_like_json(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with(['"', '/']))
}

fn document(raw: &RawValue, lines: &mut Lines<'_>) -> Result<Document, Fault> {
    let line = lines.of(raw.get());
    let (place, items) = outline(raw, line);
    if place.repeat.is_some() {
        // A document with a repeated key is refused, so its value is not needed.
        return Ok(Document { value: Value::Null, place, items: Vec::new() });
    }
    weigh::check(raw.get(), items, line)?;
    let mut value: Value = serde_json::from_str(raw.get()).map_err(|error| syntax(&error, line))?;
    number::normalize(&mut value);
    let items = items.into_iter().flat_map(entries).map(|item| outline(item, lines.of(item.get())).0).collect();
    Ok(Document { value, place, items })
}

/// The place of an object, and the text of its `items` if it may be a list.
fn outline(raw: &RawValue, line: usize) -> (DocumentPlace, Option<&RawValue>) {
    /// The keys that an object has once: serde refuses a second one, where `Value` would keep the last.
    #[derive(Deserialize)]
    struct Keys<'a> {
        #[serde(borrow)]
        kind: Option<&'a RawValue>,
        #[serde(rename = "metadata")]
        _metadata: Option<IgnoredAny>,
        #[serde(borrow)]
        items: Option<&'a RawValue>,
    }

    let place = DocumentPlace { line: Some(line), repeat: None };
    if !raw.get().starts_with('{') {
        return (place, None);
    }
    match serde_json::from_str::<Keys<'_>>(raw.get()) {
        Ok(Keys { kind, items, .. }) => {
            let kind = || serde_json::from_str::<String>(kind?.get()).ok();
            (place, items.filter(|_| may_be_list(kind().as_deref())))
        }
        Err(error) => (DocumentPlace { repeat: Some(line_of(&error, line)), ..place }, None),
    }
}

fn syntax(error: &serde_json::Error, first_line: usize) -> Fault {
    let message = error.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    let fault = if error.is_eof() {
        Fault::new("the JSON ends in the middle of a value", "check that the file or the pipe was not cut short")
    } else if problem == "recursion limit exceeded" {
        limits::too_deep()
    } else {
        Fault::new(
            format!("invalid JSON at column {}: {problem}", error.column()),
            "correct it; JSON has no comments or trailing commas",
        )
    };
    // At the end of the text, the position is just past the last line break.
    fault.on_line(line_of(error, first_line) - usize::from(error.column() == 0 && error.line() > 1))
}

fn line_of(error: &serde_json::Error, first_line: usize) -> usize {
    first_line + error.line().saturating_sub(1)
}
