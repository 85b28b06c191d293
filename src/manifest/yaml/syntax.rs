//! Rewords the parser's errors for someone who has to fix the file. The text itself is never quoted.

use libyaml_safer::Error;

use super::piece::Piece;
use crate::manifest::problem::Fault;

pub(super) const RENDER_TEMPLATE: &str = "render the template first, or put the value in quotes";

pub(super) fn explain(error: &Error, piece: Piece<'_>) -> Fault {
    let Some(found) = error.problem_mark() else { return control_character(piece) };
    let problem = error.problem();
    let began = error.context_mark().unwrap_or(found);
    // These show only at the next token or at the end, which may be far below the mistake.
    let noticed_late = problem == "could not find expected ':'" || found.index as usize >= piece.text.len();
    let mark = if noticed_late { began } else { found };
    let line = piece.text.lines().nth(mark.line as usize).unwrap_or_default();
    let at_tab = piece.text.as_bytes().get(found.index as usize) == Some(&b'\t');
    let mut nearby = piece.text.lines().take(mark.line as usize + 1).skip((mark.line as usize).saturating_sub(1));
    let near_no_break_space = nearby.any(|line| line.contains('\u{a0}'));

    let next_step = match problem {
        _ if at_tab => "indent with spaces, not tabs",
        _ if line.starts_with("```") => "remove the Markdown fences",
        _ if line.contains("{{") => RENDER_TEMPLATE,
        _ if piece.text.lines().any(|line| line.starts_with('%')) => {
            "remove the `%` directive, which kubectl does not read either"
        }
        _ if near_no_break_space => "replace the no-break space (U+00A0) on or just above this line with a plain one",
        "did not find expected <document start>" => "put a `---` line between documents, or correct the indentation",
        "found unexpected end of stream" => "close the quotes",
        "found unknown escape character" | "found invalid Unicode character escape code" => {
            "correct the backslash escape, or use single quotes"
        }
        "found character that cannot start any token" | "did not find expected alphabetic or numeric character" => {
            "put the value in quotes"
        }
        "found unexpected ':'" => "put a space after the `:`, or put the value in quotes",
        "mapping values are not allowed in this context" => "correct the indentation, or quote a value that holds `: `",
        _ => "check the indentation, quotes and brackets on and above this line",
    };
    // The end of the text counts as a line of its own, which the file does not have.
    let past_the_end = mark.index as usize >= piece.text.len();
    Fault::new(format!("invalid YAML: {problem}"), next_step).on_line(piece.line_of(mark) - usize::from(past_the_end))
}

/// The only error without a position, as the text is already valid UTF-8.
fn control_character(piece: Piece<'_>) -> Fault {
    let is_forbidden = |c: char| match c {
        '\t' | '\n' | '\r' | '\u{85}' => false,
        _ => c.is_control() || c == '\u{fffe}' || c == '\u{ffff}',
    };
    let fault = Fault::new(
        "invalid YAML: the text holds a control character",
        "remove it or escape it in double quotes, and check that the file is UTF-8 text",
    );
    fault.on_line(piece.line_at(piece.text.find(is_forbidden).unwrap_or_default()))
}
