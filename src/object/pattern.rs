//! JSONPaths as people write them for Kubernetes.

use std::str::FromStr;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::identity::ParseError;

/// A JSONPath. Beside the standard's form it takes kubectl's and kpt's: `{.data.app\.conf}`, `$.data.some-key`.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{text}")]
pub(crate) struct FieldPattern {
    path: JsonPath,
    text: String,
}

impl FieldPattern {
    /// Parses a list of paths, separated by newlines or commas.
    pub fn list(text: &str) -> Result<Vec<Self>, ParseError> {
        let (mut depth, mut quote, mut is_escaped) = (0, None, false);
        let parts = text.split(|c| {
            match (quote, c) {
                _ if std::mem::take(&mut is_escaped) => {}
                (_, '\\') => is_escaped = true,
                (None, '\'' | '"') => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                (None, '[') => depth += 1,
                (None, ']') => depth -= 1,
                _ => {}
            }
            c == '\n' || (c == ',' && depth == 0 && quote.is_none())
        });
        parts.map(str::trim).filter(|part| !part.is_empty()).map(str::parse).collect()
    }

    pub fn values<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        self.path.query(object).all()
    }

    /// The JSON pointers of the matches in `object`.
    pub fn pointers(&self, object: &Value) -> Vec<String> {
        self.path.query_located(object).locations().map(|location| location.to_json_pointer()).collect()
    }
}

impl FromStr for FieldPattern {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bare = text.trim().strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text.trim());
        let start = match bare.chars().next() {
            Some('$') => "",
            Some('.' | '[') => "$",
            _ => "$.",
        };
        let path = JsonPath::parse(&standardize(&format!("{start}{bare}")))
            .map_err(|error| ParseError(format!("{text} is not a JSONPath ({error})")))?;
        Ok(Self { path, text: text.into() })
    }
}

/// Puts in brackets each name that the standard does not take after a dot.
fn standardize(text: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || "_-/".contains(c);
    let (mut standard, mut rest, mut quote) = (String::new(), text, None);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let mut previous = c;
        let end = rest.find(|c| !(is_name(c) | (c == '\\') | (std::mem::replace(&mut previous, c) == '\\')));
        let name = &rest[..end.unwrap_or(rest.len())];
        let needs_brackets = name.contains(['-', '/', '\\']) || name.starts_with(|c: char| c.is_ascii_digit());
        // The dot of a number in a filter.
        let is_fraction = standard.ends_with(|c: char| c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_digit());
        match (quote, c) {
            (None, '.') if needs_brackets && !is_fraction => {
                standard.extend(["['", &name.replace('\\', ""), "']"]);
                rest = &rest[name.len()..];
                continue;
            }
            (Some(_), '\\') => {
                let escaped = rest.chars().next().map_or(0, char::len_utf8);
                standard.extend(["\\", &rest[..escaped]]);
                rest = &rest[escaped..];
                continue;
            }
            (None, '\'' | '"') => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ => {}
        }
        standard.push(c);
    }
    standard
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_are_read_as_the_standard_kubectl_and_kpt_write_them() {
        let data = json!({"db-host": "h", "a.b-c": "q", "x.io/y": "s", "it's": "t"});
        let object = json!({"data": data, "ports": [{"name": "x.y-z", "port": 1}, {"port": 2.5}]});
        for (path, expected) in [
            ("$.data.db-host", json!("h")),
            ("data.db-host", json!("h")),
            ("$.data['a.b-c']", json!("q")),
            (r"{.data.x\.io/y}", json!("s")),
            (r"$.data['it\'s']", json!("t")),
            (r#"$.ports[?(@.name=="x.y-z")].port"#, json!(1)),
            ("$.ports[?(@.port==2.5)].port", json!(2.5)),
        ] {
            assert_eq!(path.parse::<FieldPattern>().unwrap().values(&object), [&expected], "{path}");
        }
    }

    #[test]
    fn a_comma_in_brackets_does_not_end_a_path() {
        let patterns = FieldPattern::list(".a['b','c,d'], .e\n.f\n").unwrap();
        assert_eq!(Vec::from_iter(patterns.iter().map(ToString::to_string)), [".a['b','c,d']", ".e", ".f"]);
    }
}
