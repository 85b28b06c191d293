//! Numbers as they come out of kubectl, which holds each as an `int64` or a `float64`.

use serde_json::{Number, Value};

/// Go prints a whole float without a fraction, so `1.0` and `1e3` reach the server as integers.
/// Infinities and NaN have no JSON form.
pub(super) fn from_float(float: f64) -> Option<Number> {
    // Going through the shortest decimal form rounds large values to the same digits as Go does.
    if float.fract() == 0.0
        && let Ok(whole) = float.to_string().parse::<i64>()
    {
        return Some(whole.into());
    }
    Number::from_f64(float)
}

/// Rewrites every number in `value` that is not an `i64`.
pub(super) fn normalize(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            if let Some(normal) = number.as_f64().and_then(from_float) {
                *number = normal;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => fields.values_mut().for_each(normalize),
        _ => {}
    }
}
