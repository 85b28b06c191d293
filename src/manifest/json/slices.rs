//! Parts of a JSON text, found without building their values.

use serde::Deserialize;
use serde_json::value::RawValue;

/// The entries of a list, one at a time. Any other value has none.
pub(super) fn entries(list: &RawValue) -> impl Iterator<Item = &RawValue> {
    let mut rest = list.get().strip_prefix('[');
    std::iter::from_fn(move || {
        let text = rest?.trim_start();
        let entry = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
        rest = text[entry.get().len()..].trim_start().strip_prefix(',');
        Some(entry)
    })
}

/// Finds the lines of slices of `text`. They are asked for in order, so each byte is counted once.
pub(super) struct Lines<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub line: usize,
}

impl Lines<'_> {
    pub fn of(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        if let Some(between) = self.text.get(self.offset..offset) {
            self.line += between.bytes().filter(|&byte| byte == b'\n').count();
            self.offset = offset;
        }
        self.line
    }
}
