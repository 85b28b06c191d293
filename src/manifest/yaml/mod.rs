//! YAML as kubectl reads it: the text is cut at `---` lines, and each piece is YAML 1.1 in go-yaml's dialect.

mod chunks;
mod scalar;
mod screen;
mod syntax;
mod tree;

use libyaml_safer::Parser;

use super::{document::Document, limits::Budget, problem::Fault};

/// The text between two separators. It is empty or ends with a line break.
#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    first_line: usize,
}

impl Piece<'_> {
    fn line_of(&self, mark: libyaml_safer::Mark) -> usize {
        self.first_line + mark.line as usize
    }

    fn line_at(&self, offset: usize) -> usize {
        self.first_line + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

/// Parses each piece by itself, so that a syntax error hides nothing beyond the next `---`.
pub(super) fn parse(text: &str, first_line: usize, budget: &mut Budget) -> Vec<Result<Document, Fault>> {
    // A parser starts with a large buffer, so one serves all pieces.
    let mut parser = Parser::new();
    let mut documents = Vec::new();
    for piece in split(text, first_line) {
        let document = piece.and_then(|piece| {
            screen::check(piece)?;
            tree::build(&mut parser, piece, budget)
        });
        documents.extend(document.transpose());
        if budget.left().is_none() {
            break;
        }
    }
    documents
}

fn split<'a>(text: &'a str, first_line: usize) -> Vec<Result<Piece<'a>, Fault>> {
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
