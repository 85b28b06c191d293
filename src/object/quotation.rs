//! Shortens the server's messages, which may quote a whole object in JSON or in Go's syntax.

const LONGEST_QUOTATION: usize = 160;
const LONGEST_MESSAGE: usize = 1500;

/// `message` with `…` for each long value. The verdict comes after such a value, so to cut the end off would not do.
pub(super) fn abridge(message: &str) -> String {
    let (mut short, mut rest) = (String::new(), message);
    while let Some(start) =
        ["{", "map[", "value: \"", "value: ["].iter().filter_map(|mark| Some(rest.find(mark)? + mark.len() - 1)).min()
    {
        let end = length(&rest[start..]).filter(|length| *length > LONGEST_QUOTATION).map(|length| start + length - 1);
        short.push_str(&rest[..=start]);
        short.extend(end.map(|end| format!("…{}", &rest[end..=end])));
        rest = &rest[end.unwrap_or(start) + 1..];
    }
    short.push_str(rest);
    // The diff of a Pod's or a claim's spec follows on further lines. A server indents it with plain or no-break spaces.
    let end = ["\n  core.", "\n\u{a0}\u{a0}core.", "\n@@ "]
        .iter()
        .filter_map(|mark| short.find(mark))
        .chain(short.char_indices().nth(LONGEST_MESSAGE).map(|(end, _)| end))
        .min();
    end.map_or(short.clone(), |end| format!("{}…", &short[..end]))
}

/// The length of the string, list or map that `text` starts with.
fn length(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => in_string ^= true,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
        if depth == 0 && !in_string {
            return Some(at + 1);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_goes_and_the_verdict_stays() {
        let long = "é".repeat(200);
        for (value, short) in [
            (format!(r#"core.PodSpec{{A:"}}{long}", B:[]string{{"x"}}}}"#), "core.PodSpec{…}"),
            (format!(r#""{{\"a\":\"{long}\"}}""#), r#""…""#),
            (format!("[{{\"a\": \"{long}\"}}]"), "[…]"),
            (r#"{"a": "b"}"#.into(), r#"{"a": "b"}"#),
            ("{unclosed".into(), "{unclosed"),
        ] {
            let message = |value: &str| format!("spec: Invalid value: {value}: field is immutable");
            assert_eq!(abridge(&message(&value)), message(short));
        }
        assert_eq!(abridge(&long.repeat(50)).chars().count(), LONGEST_MESSAGE + 1);
    }

    #[test]
    fn a_diff_of_the_spec_goes_however_the_server_spaces_it() {
        for diff in ["  core.PodSpec{\n}", "\u{a0}\u{a0}core.PodSpec{\n}", "@@ -1,2 +1,2 @@\n- a\n+ b"] {
            assert_eq!(abridge(&format!("spec: Forbidden\n{diff}\n")), "spec: Forbidden…");
        }
    }
}
