//! Cuts a text at its `---` lines.

use std::io::BufReader;

use crate::manifest::problem::Fault;

/// The text between two separators. It is empty or ends with a line break.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub text: &'a str,
    pub first_line: usize,
}

impl<'a> Piece<'a> {
    /// Feeds libyaml-safer a little at a time, as it copies all that it is offered, at four bytes a character.
    pub fn reader(&self) -> BufReader<&'a [u8]> {
        BufReader::with_capacity(16 << 10, self.text.as_bytes())
    }

    pub fn line_of(&self, mark: libyaml_safer::Mark) -> usize {
        self.first_line + mark.line as usize
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

pub(super) fn split<'a>(text: &'a str, first_line: usize) -> Vec<Result<Piece<'a>, Fault>> {
    // Concatenated files each bring their own byte order mark.
    let piece = |text: &'a str, first_line| Piece { text: text.strip_prefix('\u{feff}').unwrap_or(text), first_line };
    let mut pieces = Vec::new();
    let (mut start, mut start_line, mut offset) = (0, first_line, 0);
    for (number, line) in (first_line..).zip(text.split_inclusive('\n')) {
        if let Some(after) = line.strip_prefix("---").map(str::trim) {
            pieces.push(Ok(piece(&text[start..offset], start_line)));
            if !after.is_empty() && !after.starts_with('#') {
                let fault = Fault::new(
                    "a line that starts with `---` separates documents, and only a comment may follow on it",
                    "leave `---` alone on the line, or indent the line if it is part of a value",
                );
                pieces.push(Err(fault.on_line(number)));
            }
            (start, start_line) = (offset + line.len(), number + 1);
        }
        offset += line.len();
    }
    pieces.push(Ok(piece(&text[start..], start_line)));
    pieces
}
