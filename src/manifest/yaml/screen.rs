//! Refuses text before libyaml-safer sees it, if that would panic on it or read it differently from kubectl.

use libyaml_safer::{Encoding, Scanner};

use super::piece::Piece;
use crate::manifest::problem::Fault;

pub(super) fn check(piece: Piece<'_>) -> Result<(), Fault> {
    if let Some(offset) = byte_order_mark_starting_a_line(piece.text) {
        let fault = Fault::new(
            "a byte order mark is in the middle of a document, as when files are concatenated",
            "pass the files separately, or save them without the mark",
        );
        return Err(fault.on_line(piece.line_at(offset)));
    }
    if let Some(offset) = tag_touching_a_comma(piece) {
        let fault = Fault::new(
            "a value that starts with `!` is a YAML tag, and this one runs into a comma",
            "put it in quotes",
        );
        return Err(fault.on_line(piece.line_at(offset)));
    }
    Ok(())
}

/// libyaml-safer skips such a mark, whereas kubectl makes it part of the next key.
fn byte_order_mark_starting_a_line(text: &str) -> Option<usize> {
    if text.is_ascii() {
        return None;
    }
    let starts_line = |offset| offset == 0 || text[..offset].ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
    text.match_indices('\u{feff}').map(|(offset, _)| offset).find(|&offset| starts_line(offset))
}

/// libyaml-safer panics on `[!x, z]`, yet the same characters are fine in a string or a comment.
///
/// Only a scanner can tell which it is, so a copy is scanned with `@` for each suspect `!`. The two are alike inside
/// a string or a comment, but at the start of a token `@` is an ordinary error.
fn tag_touching_a_comma(piece: Piece<'_>) -> Option<usize> {
    if !piece.text.contains('!') {
        return None;
    }
    let bytes = piece.text.as_bytes();
    let mut copy: Option<Vec<u8>> = None;
    let (mut comma_in_word, mut comma_after_bracket) = (false, false);
    for (offset, byte) in bytes.iter().enumerate().rev() {
        let next = bytes.get(offset + 1);
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => (comma_in_word, comma_after_bracket) = (false, false),
            b',' => comma_in_word = true,
            b'>' => comma_after_bracket = next == Some(&b','),
            // A verbatim tag, `!<tag:yaml.org,2002:str>`, may have commas inside its brackets.
            b'!' if (if next == Some(&b'<') { comma_after_bracket } else { comma_in_word }) => {
                copy.get_or_insert_with(|| bytes.to_vec())[offset] = b'@';
            }
            _ => {}
        }
    }

    let copy = String::from_utf8(copy?).ok()?;
    let mut scanner = Scanner::new();
    scanner.set_input(Piece { text: &copy, ..piece }.reader());
    scanner.set_encoding(Encoding::Utf8);
    let offset = scanner.find_map(Result::err)?.problem_mark()?.index as usize;
    (copy.as_bytes().get(offset) != bytes.get(offset)).then_some(offset)
}
