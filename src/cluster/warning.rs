//! The `Warning` header: `299 - "text"`, perhaps with a quoted date. A proxy may join several with commas.

pub(super) fn texts(header: &[u8]) -> Vec<String> {
    let header = String::from_utf8_lossy(header);
    let (mut chars, mut texts, mut has_text) = (header.chars(), Vec::new(), false);
    while let Some(c) = chars.next() {
        if c == ',' {
            has_text = false;
        } else if c == '"' {
            let mut quoted = String::new();
            while let Some(c) = chars.next().filter(|&c| c != '"') {
                quoted.extend(if c == '\\' { chars.next() } else { Some(c) });
            }
            texts.extend((!has_text).then_some(quoted));
            has_text = true;
        }
    }
    if texts.is_empty() { vec![header.to_string()] } else { texts }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_warning_of_a_joined_header_is_read_by_itself() {
        let header = r#"299 - "a, \"b\"" "Tue, 15 Nov 1994 08:12:31 GMT", 299 proxy "ż\\""#;
        assert_eq!(super::texts(header.as_bytes()), [r#"a, "b""#, r"ż\"]);
        assert_eq!(super::texts(b"plain"), ["plain"]);
    }
}
