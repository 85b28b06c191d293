//! Gives a chart the values of an earlier revision, below those of this run.

use std::ffi::OsString;

use serde_json::Value;

use super::helm::{flag, given_values};
use crate::{
    manifest::{ChartValues, Fault},
    object::{Path, fields::Fields, listed, secret},
};

const LACKS: &str = "the revision does not hold the values";

/// JSON pointers, as the keys of `--set`.
fn keys<'a>(pointers: impl IntoIterator<Item = &'a String>) -> String {
    listed(pointers.into_iter().map(|it| it.trim_start_matches('/').replace('/', ".")))
}

/// Adds to a `fault` of Helm's that it may be for a value which `stored` lacks.
pub fn explain(mut fault: Fault, stored: &ChartValues) -> Fault {
    if !stored.withheld.is_empty() {
        fault.cause += &format!(" ({LACKS} {})", keys(&stored.withheld));
    }
    fault
}

/// The values that `stored` holds, as the text of a file.
pub fn file(stored: &ChartValues) -> String {
    let mut values = stored.given.clone();
    // A list keeps its mask, since the items after it would move.
    for path in stored.withheld.iter().map(|pointer| Path::locate(pointer, &stored.given, &Fields::new())) {
        if path.holder().0.is_empty() && !path.name().is_empty() {
            path.remove(&mut values);
        }
    }
    crate::object::yaml::to_json(&values)
}

/// The flags that make integers again of those that `stored` has from `--set`, and that `merged` still has.
pub fn integer_flags(stored: &ChartValues, merged: &Value) -> Vec<OsString> {
    let setting = |pointer: &String| {
        let number =
            stored.given.pointer(pointer).filter(|it| it.is_number() && merged.pointer(pointer) == Some(it))?;
        let (mut key, mut holder) = (String::new(), &stored.given);
        for token in pointer.split('/').skip(1) {
            if holder.is_array() {
                key += &format!("[{token}]");
            } else {
                let name = token.replace("~1", "/").replace("~0", "~");
                let escaped = name.chars().flat_map(|c| ".,=[\\".contains(c).then_some('\\').into_iter().chain([c]));
                key.extend((!key.is_empty()).then_some('.').into_iter().chain(escaped));
            }
            holder = holder.pointer(&format!("/{token}"))?;
        }
        Some(flag("set", format!("{key}={number}")))
    };
    stored.integers.iter().filter_map(setting).collect()
}

/// What to keep of the values that Helm has `merged` from `flags`. They must have all that `stored` lacks.
pub fn kept(merged: Value, flags: &[OsString], stored: &ChartValues) -> Result<ChartValues, Fault> {
    let is_missing = |pointer: &&String| merged.pointer(pointer).is_none_or(|value| value == secret::MASK);
    let missing = keys(stored.withheld.iter().filter(is_missing));
    if !missing.is_empty() {
        let cause = format!("{LACKS} {missing}, which may be secret");
        return Err(Fault::new(cause, "give those again"));
    }
    let settings = flags.iter().filter(|flag| flag.as_encoded_bytes().starts_with(b"--set="));
    let settings = Vec::from_iter(settings.flat_map(given_values));
    let is_large = |value: &Value| value.as_i64().is_some_and(|number| number.unsigned_abs() >= 1_000_000);
    let integers = secret::leaves(&merged, |_, value| is_large(value) && settings.contains(&value.to_string()));
    let values = ChartValues { given: merged, integers, ..ChartValues::default() };
    Ok(if values.is_empty() { ChartValues::default() } else { values })
}
