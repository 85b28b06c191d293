//! What a scalar means to go-yaml v2, and what kubectl then makes of it as a JSON value or key.

use std::borrow::Cow;

use serde_json::Value;

use crate::manifest::{defects, number, problem::Fault};

const QUOTE: &str = "put it in quotes";

#[derive(Clone)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    /// Above `i64::MAX`: a float as a value, and an error as a key.
    Unsigned(u64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// Resolves a scalar written without quotes or a tag.
    pub fn plain(text: String) -> Self {
        match text.as_str() {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            other => numeric(other).unwrap_or(Self::Text(text)),
        }
    }

    /// Resolves a scalar with a tag. Tags that go-yaml does not know leave the text as it is.
    pub fn tagged(tag: &str, text: String) -> Result<Self, Fault> {
        let name = tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default();
        let scalar = match name {
            "null" | "bool" | "int" | "float" => match (name, Self::plain(text)) {
                ("float", Self::Int(int)) => Some(Self::Float(int as f64)),
                ("null", scalar @ Self::Null)
                | ("bool", scalar @ Self::Bool(_))
                | ("int", scalar @ (Self::Int(_) | Self::Unsigned(_)))
                | ("float", scalar @ Self::Float(_)) => Some(scalar),
                _ => None,
            },
            "binary" => {
                let text = defects::decode_base64(&text).and_then(|bytes| String::from_utf8(bytes).ok());
                return text.map(Self::Text).ok_or_else(|| {
                    Fault::new(
                        "a !!binary value is not the base64 of UTF-8 text",
                        "remove the tag to send it as written",
                    )
                });
            }
            "timestamp" => starts_with_date(&text).then_some(Self::Text(text)),
            _ => Some(Self::Text(text)),
        };
        scalar.ok_or_else(|| Fault::new(format!("the value does not fit its !!{name} tag"), "remove the tag"))
    }

    pub fn into_value(self) -> Result<Value, Fault> {
        let float = match self {
            Self::Null => return Ok(Value::Null),
            Self::Bool(bool) => return Ok(bool.into()),
            Self::Int(int) => return Ok(int.into()),
            Self::Text(text) => return Ok(text.into()),
            Self::Unsigned(int) => int as f64,
            Self::Float(float) => float,
        };
        let number = number::from_float(float);
        number
            .map(Value::Number)
            .ok_or_else(|| Fault::new("the value is infinite or NaN, which JSON cannot hold", QUOTE))
    }

    pub fn into_key(self) -> Result<String, Fault> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Bool(bool) => Ok(bool.to_string()),
            Self::Int(int) => Ok(int.to_string()),
            Self::Float(float) => Ok(float_key(float as f32)),
            Self::Null => Err(Fault::new("a key is empty or null", QUOTE)),
            Self::Unsigned(_) => Err(Fault::new("a key is too large a number", QUOTE)),
        }
    }
}

fn starts_with_date(text: &str) -> bool {
    text.split(['-', 'T', 't', ' ']).take(3).filter(|part| part.parse::<u16>().is_ok()).count() == 3
}

fn numeric(text: &str) -> Option<Scalar> {
    match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => {
            let bare = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
            integer(&bare).or_else(|| float(&bare))
        }
        // Here go-yaml leaves underscores to Go, which allows them only between digits.
        b'.' => {
            let is_digit = |c: char| c.is_ascii_digit();
            let between_digits = |at| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
            text.match_indices('_').all(|(at, _)| between_digits(at)).then(|| float(&text.replace('_', "")))?
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<Scalar> {
    // Only binary may have its sign after the prefix.
    if let Some(int) = text.strip_prefix("0b").and_then(|digits| i64::from_str_radix(digits, 2).ok()) {
        return Some(Scalar::Int(int));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { i128::from(magnitude) };
    match i64::try_from(signed) {
        Ok(int) => Some(Scalar::Int(int)),
        Err(_) => (unsigned == text).then_some(Scalar::Unsigned(magnitude)),
    }
}

/// Rust's float syntax is go-yaml's, apart from `inf` and `nan`. Those, and a number that overflows, stay text.
fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float)
}

/// Go's shortest `%g` form of a 32-bit float.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, -4..=5)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if float.is_nan() => ".nan".into(),
        None if float < 0.0 => "-.inf".into(),
        None => ".inf".into(),
    }
}
