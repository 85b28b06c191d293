//! Tells which of a chart's values may be secret.

use serde_json::Value;

use crate::object::secret;

/// A key with one of these in its name is taken for a secret's, since a chart may hash a password or put it anywhere.
const SECRET_WORDS: [&str; 6] = ["passw", "secret", "token", "credential", "apikey", "privatekey"];

/// Whether the key at `pointer` suggests that `value` is secret.
pub(crate) fn looks_secret(pointer: &str, value: &Value) -> bool {
    let name = pointer.rsplit('/').find(|key| key.parse::<usize>().is_err()).unwrap_or_default();
    let name = name.to_lowercase().replace(['_', '-'], "");
    // Such a key names a Secret, or one of its keys.
    let is_reference = name.starts_with("existing") || name.ends_with("name") || name.ends_with("secrets");
    let has_word = name.ends_with("pass") || SECRET_WORDS.iter().any(|word| name.contains(word));
    !value.is_boolean() && value != "" && !is_reference && has_word
}

/// The JSON pointers of the `given` values that would tell a reader of `manifests` something secret, for all that is
/// known. A chart can put a value into a Secret in any form, so each text and number counts that no manifest shows.
pub(crate) fn not_shown<'a>(given: &Value, manifests: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let shown = Vec::from_iter(manifests.into_iter().map(Value::to_string)).join("\n");
    let is_shown = |value: &Value| value.is_boolean() || shown.contains(value.to_string().trim_matches('"'));
    secret::leaves(given, |pointer, value| looks_secret(pointer, value) || !is_shown(value))
}
