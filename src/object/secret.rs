//! Masks a Secret's own fields, and the messages about it. `masker` finds its values everywhere else.

use std::{cmp::Reverse, collections::HashSet};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

/// One side of a change.
#[derive(Clone, Copy, PartialEq, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub(crate) enum Side {
    Before,
    After,
}

/// What stands in for a value. It is not base64, so no tool can apply it by mistake.
pub(crate) const MASK: &str = "***";

/// Annotations in which other tools keep a copy of the whole object.
const COPIES: [&str; 2] = ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"];

const NO_VALUES: [&str; 7] =
    ["/apiVersion", "/immutable", "/kind", "/metadata", "/metadata/annotations", "/metadata/labels", "/type"];

/// The JSON pointers of a Secret's values. A manifest may have them under a misspelt or misplaced key, so all that is
/// not known to be something else counts.
pub(crate) fn value_paths(secret: &Value) -> Vec<String> {
    let fields = |map: &str| {
        let fields = secret.pointer(map).and_then(Value::as_object).into_iter().flatten();
        fields.filter(|(_, value)| !value.is_null()).map(|(key, _)| pointer(map, key)).collect::<Vec<_>>()
    };
    let is_map = |path: &String| secret.pointer(path).is_some_and(Value::is_object);
    let holders = fields("").into_iter().chain(fields("/metadata").into_iter().filter(is_map));
    let holders = holders.filter(|path| !NO_VALUES.contains(&path.as_str()));
    holders.flat_map(|path| if is_map(&path) { fields(&path) } else { vec![path] }).collect()
}

fn pointer(map: &str, key: &str) -> String {
    format!("{map}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Masks the values at `paths`, and the copies of the object that repeat them. Where `other`, the same object before
/// or after a change, has another value, the mask says so with `side`.
pub(crate) fn mask(object: &Value, paths: &[String], other: Option<(&Value, Side)>) -> Value {
    let mut masked = object.clone();
    let copies = COPIES.map(|key| pointer("/metadata/annotations", key));
    for path in paths.iter().chain(&copies) {
        let Some(value) = masked.pointer_mut(path) else { continue };
        *value = match other {
            Some((other, side)) if other.pointer(path).is_some_and(|theirs| Some(theirs) != object.pointer(path)) => {
                format!("{MASK} ({side})").into()
            }
            _ => MASK.into(),
        };
    }
    masked
}

/// The texts among a Secret's values.
pub(crate) fn values(secret: &Value) -> Vec<String> {
    value_paths(secret).iter().filter_map(|path| secret.pointer(path)).flat_map(texts).collect()
}

/// Whether a live Secret or ConfigMap has any key.
pub(crate) fn has_data(object: &Value) -> bool {
    ["data", "binaryData"].iter().any(|field| object[field].as_object().is_some_and(|map| !map.is_empty()))
}

/// Every string in `value`.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// Masks `values`, however short, in a message about the object that holds them.
pub(crate) fn redact(message: &str, values: &[String]) -> String {
    if values.is_empty() {
        return message.into();
    }
    let spellings =
        values.iter().map(|value| spellings(value, message.len())).flat_map(|it| [it.whole, it.lines]).flatten();
    let spellings: HashSet<_> = spellings.filter(|spelling| (1..=message.len()).contains(&spelling.len())).collect();
    // The other kinds of automaton take longer to build than one search saves.
    let searcher = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&spellings);
    let Ok(searcher) = searcher else { return MASK.into() };
    let mut matches = Vec::from_iter(searcher.find_overlapping_iter(message));
    matches.sort_by_key(|found| Reverse(found.len()));
    let mut masked = vec![false; message.len()];
    for found in matches {
        // A very short value is masked only where it stands alone, or a value such as `e` would leave nothing to read.
        let inside_word = (message[..found.start()].ends_with(char::is_alphanumeric) && !masked[found.start() - 1])
            || (message[found.end()..].starts_with(char::is_alphanumeric) && !masked[found.end()]);
        if found.len() > 3 || !inside_word {
            masked[found.range()].fill(true);
        }
    }
    let (mut result, mut start) = (String::new(), 0);
    for run in masked.chunk_by(bool::eq) {
        result += if run[0] { MASK } else { &message[start..start + run.len()] };
        start += run.len();
    }
    result
}

/// The ways in which a value may be quoted.
pub(super) struct Spellings {
    pub whole: Vec<String>,
    pub lines: Vec<String>,
}

/// A value of more than `longest_list` bytes is not spelt as a list of bytes.
pub(super) fn spellings(value: &str, longest_list: usize) -> Spellings {
    let bytes = STANDARD.decode(value.replace(['\r', '\n'], "")).unwrap_or_else(|_| value.into());
    let plain = String::from_utf8_lossy(&bytes);
    let quoted = Value::from(plain.as_ref()).to_string();
    let mut whole = vec![
        value.to_owned(),
        plain.trim().to_owned(),
        STANDARD.encode(&bytes),
        form_urlencoded::byte_serialize(&bytes).collect(),
        quoted[1..quoted.len() - 1].to_owned(),
    ];
    if bytes.len() <= longest_list {
        let listed = |spell: fn(&u8) -> String, separator| bytes.iter().map(spell).collect::<Vec<_>>().join(separator);
        whole.extend([listed(u8::to_string, " "), listed(|byte| format!("{byte:#x}"), ", ")]);
    }
    Spellings { whole, lines: plain.lines().map(|line| line.trim().to_owned()).collect() }
}

/// The decoded values of some Secrets, to tell which texts of a chart's values have gone into them.
#[derive(Default)]
pub(crate) struct Plaintexts(Vec<String>);

impl Plaintexts {
    /// Each of `values` is in base64, or else is taken as it is. What it holds as JSON, in a URL or in base64 counts too.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let decoded = |text: &str| STANDARD.decode(text).ok().map(|it| String::from_utf8_lossy(&it).into_owned());
        let mut all = Vec::new();
        for value in values {
            let plain = decoded(&value).unwrap_or(value.clone());
            let words = plain.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
            let nested = words.filter(|word| word.len() >= 8).filter_map(|word| STANDARD.decode(word).ok());
            let mut inner = Vec::from_iter(nested.filter_map(|bytes| String::from_utf8(bytes).ok()));
            inner.extend(serde_json::from_str(&plain).map(|json| texts(&json)).unwrap_or_default());
            inner.push(percent_encoding::percent_decode_str(&plain.replace('+', " ")).decode_utf8_lossy().into());
            all.extend([inner.join("\n"), plain, value]);
        }
        all.retain(|text| !text.is_empty());
        all.dedup();
        Self(all)
    }

    /// Whether `value`, a text or a number, is one of them, is a part of one, or has one as a part.
    pub fn quote(&self, value: &Value) -> bool {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return false,
        };
        // A shorter part is too likely to be there by chance.
        let overlaps = |plain: &String| {
            (text.len() >= 4 && plain.contains(&text)) || (plain.len() >= 8 && text.contains(plain.as_str()))
        };
        self.0.iter().any(|plain| *plain == text || overlaps(plain))
    }
}

/// The JSON pointers of the texts, numbers and booleans in `value` that are `wanted`. That gets the pointer too.
pub(crate) fn leaves(value: &Value, wanted: impl Fn(&str, &Value) -> bool) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), value)]);
    while let Some((place, value)) = pending.pop() {
        match value {
            Value::Object(map) => pending.extend(map.iter().map(|(key, value)| (pointer(&place, key), value))),
            Value::Array(list) => {
                pending.extend(list.iter().enumerate().map(|(index, item)| (format!("{place}/{index}"), item)));
            }
            Value::Null => {}
            _ => found.extend(wanted(&place, value).then_some(place)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_masked_in_every_spelling() {
        let values = [STANDARD.encode("hunter2\n\"two\""), STANDARD.encode("e")];
        let message = format!(r#"denied: {} or hunter2 or "hunter2\n\"two\"" or "e" or [101]"#, values[0]);
        assert_eq!(redact(&message, &values), r#"denied: *** or *** or "***" or "***" or [***]"#);
    }

    #[test]
    fn values_that_overlap_or_touch_are_masked_whole() {
        let values = ["abc-def", "def-ghi", "x-x-x", "é", &format!("one line\n{}", "-".repeat(99))].map(String::from);
        assert_eq!(redact("abc-def-ghi, x-x-x-x, abc-defé, café, one line", &values), "***, ***, ***, café, ***");
    }

    #[test]
    fn values_under_a_misspelt_or_misplaced_key_are_values_too() {
        let metadata = json!({"name": "n", "labels": {"l": "l"}, "stringData": {"k": "indented"}});
        let secret = json!({"type": "t", "metadata": metadata, "stringdata": {"k": "misspelt"}, "k": "outdented"});
        let mut found = values(&secret);
        found.sort();
        assert_eq!(found, ["indented", "misspelt", "outdented"]);
    }

    #[test]
    fn the_mask_shows_which_keys_changed() {
        let before = json!({"data": {"same": "YQ==", "changed": "Yg==", "gone": "Yw=="}});
        let after = json!({"data": {"same": "YQ==", "changed": "ZA=="}});
        assert_eq!(
            mask(&before, &value_paths(&before), Some((&after, Side::Before))),
            json!({"data": {"same": "***", "changed": "*** (before)", "gone": "***"}})
        );
    }
}
