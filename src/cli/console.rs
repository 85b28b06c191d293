//! Writes to stdout and stderr, and asks for confirmation.

use std::{
    fmt::Write as _,
    fs::File,
    io::{self, BufRead, IsTerminal, Write as _},
    sync::atomic::{AtomicBool, Ordering},
};

use anstream::{ColorChoice, adapter::strip_str};
use anstyle::{AnsiColor, Style};
use kubectl_applyset::CancellationToken;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

const TERMINAL: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

static LOST_OUTPUT: AtomicBool = AtomicBool::new(false);

/// Text from a manifest or the cluster, in a style. Control characters are spelled out, so they cannot drive the
/// terminal or forge a line.
pub fn paint(style: Style, text: &str) -> String {
    let mut painted = style.to_string();
    for c in text.chars() {
        let _ = if steers_the_display(c) { write!(painted, "{}", c.escape_default()) } else { painted.write_char(c) };
    }
    format!("{painted}{style:#}")
}

/// Whether `c` is a control character, or one that reorders the text around it.
fn steers_the_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes a line that went through [`paint`]. Styles are dropped unless stdout is a terminal that wants colour.
pub fn out(line: &str) {
    check_write(writeln!(anstream::stdout(), "{line}"));
}

/// Like [`out`] for many whole lines, in one write.
pub fn out_at_once(lines: &str) {
    let mut stdout = anstream::stdout();
    // The stream would drop the styles too, but write what lies between them piece by piece.
    let plain = (stdout.current_choice() == ColorChoice::Never).then(|| strip_str(lines).to_string());
    check_write(stdout.write_all(plain.as_deref().unwrap_or(lines).as_bytes()));
}

/// Writes a line of one style to stdout.
pub fn print(style: Style, text: &str) {
    out(&paint(style, text));
}

/// Writes JSON, YAML or Markdown. Only JSON can still hold raw control characters, which are in its strings.
pub fn document(text: &str) {
    let is_raw = |c: char| !c.is_ascii() && steers_the_display(c);
    let escape = |c: char| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    let text = if text.contains(is_raw) { &text.chars().map(escape).collect::<String>() } else { text };
    let newline = if text.ends_with('\n') { "" } else { "\n" };
    check_write(write!(io::stdout(), "{text}{newline}"));
}

pub fn json(value: &impl serde::Serialize) {
    document(&serde_json::to_string_pretty(value).unwrap_or_default());
}

/// A broken pipe is ignored, so that the run finishes. Any other write error is reported and fails the run.
fn check_write(written: io::Result<()>) {
    if let Some(failure) = written.err().filter(|failure| failure.kind() != io::ErrorKind::BrokenPipe)
        && !LOST_OUTPUT.swap(true, Ordering::Relaxed)
    {
        error(&format!("cannot write the output: {failure}"));
    }
}

pub fn lost_output() -> bool {
    LOST_OUTPUT.load(Ordering::Relaxed)
}

pub fn err(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Writes a line of one style to stderr.
pub fn eprint(style: Style, text: &str) {
    err(&paint(style, text));
}

fn labelled(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(|line| paint(PLAIN, line)).collect();
    err(&format!("{} {}", paint(style.bold(), label), lines.join("\n  ")));
}

pub fn error(message: &str) {
    labelled(RED, "error:", message);
}

pub fn warning(message: &str) {
    labelled(YELLOW, "warning:", message);
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Whether there is a terminal to ask on, even if stdin holds the manifests.
pub fn can_ask_somewhere() -> bool {
    can_ask() || (io::stderr().is_terminal() && File::open(TERMINAL).is_ok())
}

/// Asks a question whose default answer is no.
pub async fn confirm(question: &str, stop: &CancellationToken) -> bool {
    let _ = write!(anstream::stderr(), "{} [y/N] ", paint(BOLD, question));
    let answer = tokio::task::spawn_blocking(|| {
        if io::stdin().is_terminal() {
            io::stdin().lines().next()?.ok()
        } else {
            io::BufReader::new(File::open(TERMINAL).ok()?).lines().next()?.ok()
        }
    });
    let answer = stop.run_until_cancelled(answer).await.and_then(Result::ok).flatten().unwrap_or_default();
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// `1 set`, `2 sets`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_cannot_drive_the_terminal() {
        assert_eq!(paint(PLAIN, "a\u{1b}[2J\nb\u{9b}é"), "a\\u{1b}[2J\\nb\\u{9b}é");
    }
}
