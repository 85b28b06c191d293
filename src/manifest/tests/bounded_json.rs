//! The limits on the JSON of a plan file.

use crate::manifest::{JsonError, MAX_PLAN_BYTES, parse_bounded_json};

#[test]
fn json_that_is_huge_once_parsed_is_refused_before_it_is_parsed() {
    for (entry, count) in [("0,", 28_000_000), (r#"{"a":1},"#, 2_000_000), ("[0],", 5_000_000)] {
        // A parser would stop at the `!`.
        let text = format!("![{}", entry.repeat(count));
        assert_eq!(parse_bounded_json(text.as_bytes()), Err(JsonError::TooHeavy), "{entry}");
    }
}

#[test]
fn each_other_refusal_has_its_own_error() {
    assert_eq!(parse_bounded_json(&vec![0; MAX_PLAN_BYTES + 1]), Err(JsonError::TooLong));
    let nested = |levels| parse_bounded_json(("[".repeat(levels) + &"]".repeat(levels)).as_bytes()).map(drop);
    assert_eq!((nested(127), nested(128)), (Ok(()), Err(JsonError::TooDeep)));
    assert_eq!(parse_bounded_json(b"{\"a\": "), Err(JsonError::CutShort));
    assert_eq!(parse_bounded_json(b"\nkind: Secret"), Err(JsonError::Invalid { line: 2 }));
}
