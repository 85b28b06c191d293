//! Tells a refusal to change an immutable field from any other.

/// The server has no code for this, only wordings.
const WORDINGS: [&str; 8] = [
    "immutable",
    "may not change once set",
    "may not be changed",
    "cannot change roleref",
    "cannot be changed",
    "updates to statefulset spec for fields other than",
    "pod updates may not change fields other than",
    "are forbidden.",
];

/// Whether one cause of a 422 says that a field cannot change.
pub(super) fn is_cause(message: &str) -> bool {
    // A cause quotes the rejected value first, and that is the user's text.
    let verdict = match message.strip_prefix("Invalid value: ") {
        Some(quoted) => {
            ["\": ", "}: ", "]: "].iter().filter_map(|end| quoted.rfind(end)).max().map_or(quoted, |end| &quoted[end..])
        }
        None => message,
    };
    let verdict = verdict.to_lowercase();
    WORDINGS.iter().any(|wording| verdict.contains(wording))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_wordings_are_known_and_a_quoted_value_is_not_one() {
        for message in [
            r#"Invalid value: {"matchLabels":{"app":"b"}}: field is immutable"#,
            r#"Invalid value: []string{"None"}: may not change once set"#,
            "Forbidden: field is immutable when `immutable` is set",
            "Forbidden: updates to provisioner are forbidden.",
            "Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
        ] {
            assert!(is_cause(message), "{message}");
        }
        assert!(!is_cause(r#"Invalid value: "immutable!": a valid label must consist of alphanumeric characters"#));
        assert!(!is_cause("Required value"));
    }
}
