//! Weighs a document from its JSON text, before any of it is built.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::slices::{Lines, entries};
use crate::manifest::{
    limits,
    problem::Fault,
    weight::{Scale, Weight},
};

/// `items` is the part of `document` whose entries are objects of their own.
pub(super) fn check(document: &str, items: Option<&RawValue>, line: usize) -> Result<(), Fault> {
    if document.len() <= limits::OBJECT_BYTES {
        return Ok(());
    }
    let mut scale = Scale::starting_on(line);
    let Some(items) = items.filter(|items| items.get().starts_with('[')) else { return add(document, &mut scale) };
    let start = items.get().as_ptr().addr() - document.as_ptr().addr();
    add(&document[..start], &mut scale)?;
    add(&document[start + items.get().len()..], &mut scale)?;

    let mut lines = Lines { text: document, offset: 0, line };
    for item in entries(items).map(RawValue::get) {
        let is_named = has_name(item);
        if is_named && item.len() <= limits::OBJECT_BYTES {
            continue;
        }
        let mut own = Scale::starting_on(lines.of(item));
        add(item, &mut own)?;
        if !is_named {
            scale.add_nameless_item(own.total())?;
        }
    }
    Ok(())
}

fn has_name(item: &str) -> bool {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        name: Option<IgnoredAny>,
    }

    serde_json::from_str::<Object>(item).is_ok_and(|object| object.metadata.name.is_some())
}

fn add(text: &str, scale: &mut Scale) -> Result<(), Fault> {
    weights(text).try_for_each(|weight| scale.add(weight))
}

/// The weight of each key and value in `text`. Invalid JSON is weighed correctly up to its first error.
pub(super) fn weights(text: &str) -> impl Iterator<Item = Weight> {
    let mut bytes = text.bytes().peekable();
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                b'{' => return Some(Weight::MAP),
                b'[' => return Some(Weight::LIST),
                b'"' => return Some(Weight::text(skip_string(&mut bytes))),
                b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                    while bytes.next_if(|byte| !matches!(byte, b',' | b']' | b'}')).is_some() {}
                    return Some(Weight::WORD);
                }
                _ => {}
            }
        }
    })
}

/// Goes past the closing quote, and returns the string's length with each escape as one byte.
fn skip_string(bytes: &mut impl Iterator<Item = u8>) -> usize {
    let mut length = 0;
    while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
        if byte == b'\\' && bytes.next() == Some(b'u') {
            bytes.nth(3);
        }
        length += 1;
    }
    length
}
