//! YAML as kubectl reads it: the text is cut at `---` lines, and each piece is YAML 1.1 in go-yaml's dialect.

mod piece;
mod scalar;
mod screen;
mod syntax;
mod tree;

use libyaml_safer::Parser;

use super::{document::Document, limits::Budget, problem::Fault};

/// Parses each piece by itself, so that a syntax error hides nothing beyond the next `---`.
pub(super) fn parse(text: &str, first_line: usize, budget: &mut Budget) -> Vec<Result<Document, Fault>> {
    // A parser starts with a large buffer, so one serves all pieces.
    let mut parser = Parser::new();
    let mut documents = Vec::new();
    for piece in piece::split(text, first_line) {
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
