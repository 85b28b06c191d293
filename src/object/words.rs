//! Counts and lists for messages.

use serde_json::Value;

/// `1 member`, `2 members`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `things`, and how many more there are.
pub(crate) fn listed(things: impl IntoIterator<Item = impl ToString>) -> String {
    let mut things = things.into_iter();
    let shown = things.by_ref().take(5).map(|thing| thing.to_string()).collect::<Vec<_>>().join(", ");
    match things.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `value` as JSON, cut to a length that fits in a message.
pub(crate) fn brief(value: &Value) -> String {
    let text = value.to_string();
    text.char_indices().nth(100).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
