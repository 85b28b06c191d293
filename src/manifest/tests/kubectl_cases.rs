//! Holds the reader to `tests/yaml-cases`: each `NAME.yaml`, with what kubectl 1.34.3 reads from it (`NAME.json`) or
//! its refusal (`NAME.err`).

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{messages, read, values};

/// What kubectl accepts and we refuse, with a part of our message.
const REFUSED: [(&str, &str); 9] = [
    // kubectl loses an object.
    ("docs-end-marker-bare", "content follows `...`"),
    ("docs-missing-separator", "put a `---` line between the objects"),
    ("list-items-on-object", "top-level items field"),
    // kubectl replaces data with U+FFFD.
    ("invalid-utf8", "not valid UTF-8"),
    ("json-lone-surrogate", "invalid JSON"),
    ("tag-binary-not-utf8", "!!binary"),
    // kubectl fails later, as the object has no name.
    ("list-without-items", "metadata.name is missing"),
    // Not YAML, though go-yaml lets it pass.
    ("escape-single-quote", "unknown escape character"),
    ("flow-colon-at-end", "put a space after the `:`"),
];

/// kubectl refuses this one for having no objects, which is for the caller to judge.
const EMPTY: &str = "docs-only-comments";

pub(super) fn cases() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/yaml-cases");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    paths.sort();
    paths
}

/// kubectl has no unsigned integers: what it prints above `i64::MAX` is a float.
fn without_unsigned(value: Value) -> Value {
    match value {
        Value::Number(number) if !number.is_i64() => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(without_unsigned).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, without_unsigned(value))).collect(),
        other => other,
    }
}

#[test]
fn every_case_reads_as_in_kubectl_or_is_refused() {
    let (mut read_alike, mut refused_alike, mut refused_by_us) = (0, 0, 0);
    for path in cases() {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let input = read(fs::read(&path).unwrap());
        let messages = messages(&input);
        assert!(input.problems().all(|problem| problem.origin.line.is_some()), "{name}: {messages:?}");

        if let Some((_, expected)) = REFUSED.iter().find(|(refused, _)| *refused == name) {
            assert!(path.with_extension("json").exists(), "{name}");
            assert!(input.problems.iter().any(|it| it.to_string().contains(expected)), "{name}: {messages:?}");
            refused_by_us += 1;
        } else if path.with_extension("err").exists() {
            assert!(if name == EMPTY { values(&input).is_empty() } else { !messages.is_empty() }, "{name}");
            refused_alike += 1;
        } else {
            let expected = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
            assert_eq!(messages, [""; 0], "{name}");
            assert_eq!(Value::Array(values(&input)), without_unsigned(expected), "{name}");
            read_alike += 1;
        }
    }
    assert_eq!((read_alike, refused_alike, refused_by_us), (84, 49, REFUSED.len()));
}
