//! A diff as a comment for a pull request.

use std::fmt::Write;

use kubectl_applyset::{Error, ErrorKind, ObjectResult, Outcome, Report, SetRef};

use super::text::{hand_edits, noteworthy, unified};
use crate::cli::{
    console::{PLAIN, counted, paint},
    printer,
};

/// Wraps `text` in a code span that Markdown, HTML or an @mention in it cannot break out of.
fn code(text: &str) -> String {
    let text = paint(PLAIN, text).replace('|', "\\|");
    let (ticks, pad) = ("`".repeat(longest_ticks(&text) + 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Markdown with a size limit. A part that does not fit is left out.
struct Page {
    text: String,
    limit: usize,
}

impl Page {
    fn add(&mut self, part: &str) -> bool {
        let fits = self.text.len() + part.len() <= self.limit;
        self.text.extend(fits.then_some(part));
        fits
    }

    /// Adds `parts` until one does not fit, or they have taken their `share` of the page. Returns how many are left.
    fn add_all(&mut self, parts: &[String], share: usize) -> usize {
        let end = self.text.len().saturating_add(self.limit / share);
        parts.len() - parts.iter().take_while(|part| self.text.len() + part.len() <= end && self.add(part)).count()
    }
}

/// Room for the line that says what is left out.
const FOOTER_BYTES: usize = 130;
const TABLE_HEAD: &str = "\n| object | namespace | outcome | note |\n|---|---|---|---|\n";

fn deletes(result: &ObjectResult) -> bool {
    matches!(result.outcome, Outcome::Pruned | Outcome::Recreated)
}

fn row(result: &ObjectResult) -> String {
    let outcome = match (result.outcome, result.guard) {
        (Outcome::Failed, Some(_)) => "**refused**".into(),
        (outcome @ (Outcome::Failed | Outcome::Pruned | Outcome::Recreated), _) => format!("**{outcome}**"),
        (outcome, _) => outcome.to_string(),
    };
    let detail = result.detail.as_deref().filter(|detail| !detail.is_empty()).map(code);
    let notes = [
        result.hook.map(|event| format!("{event} hook")),
        detail.or(result.not_validated.then(|| "not validated".into())),
    ];
    let namespace = result.object.namespace.as_deref().map(code).unwrap_or_default();
    format!(
        "| {} | {namespace} | {outcome} | {} |\n",
        code(&result.object.short()),
        Vec::from_iter(notes.into_iter().flatten()).join("; ")
    )
}

/// At most `limit` bytes: the summary, errors and deletions first, then the other objects, warnings and diffs.
pub fn render(set: &SetRef, namespace: &str, report: Option<&Report>, error: Option<&Error>, limit: usize) -> String {
    let mut page = Page { text: String::new(), limit: limit.saturating_sub(FOOTER_BYTES) };
    let verdict = if report.is_some_and(Report::has_changes) || error.is_some() { "" } else { "No changes: " };
    let summary = report.map(|report| format!("{verdict}{}.\n", printer::summary(report))).unwrap_or_default();
    if !page.add(&format!("### Set {} in {}\n\n{summary}", code(&set.to_string()), code(namespace))) {
        page.add(&summary);
    }
    let own_error = error.filter(|error| error.kind() != ErrorKind::Incomplete);
    let mut errors = Vec::from_iter(own_error.map(|error| error.message().to_owned()));
    errors.extend(own_error.iter().flat_map(|error| error.problems()).map(ToString::to_string));
    errors.extend(report.iter().flat_map(|report| report.errors.clone()));
    let labelled = |label: &str, texts: &[String]| {
        Vec::from_iter(texts.iter().map(|text| format!("\n**{label}:** {}\n", code(text))))
    };
    let mut messages = page.add_all(&labelled("Error", &errors), if report.is_some() { 3 } else { 1 });

    let nothing = Report::default();
    let report = report.unwrap_or(&nothing);
    let mut results = Vec::from_iter(noteworthy(report));
    results.sort_by_key(|result| (!deletes(result), result.outcome != Outcome::Failed));
    let rows = results
        .iter()
        .enumerate()
        .map(|(index, result)| [if index == 0 { TABLE_HEAD } else { "" }, &row(result)].concat());
    let rows = page.add_all(&Vec::from_iter(rows), 1);
    let deletions = results.iter().rev().take(rows).filter(|result| deletes(result)).count();
    messages += page.add_all(&labelled("Warning", &report.warnings), 1);
    messages += page.add_all(&labelled("Edited by hand", &Vec::from_iter(hand_edits(report))), 1);
    let diffs = add_diffs(&mut page, report);

    let left_out = [(rows, "row"), (messages, "message"), (diffs, "diff")].into_iter().filter(|(count, _)| *count > 0);
    let left_out = Vec::from_iter(left_out.map(|(count, noun)| counted(count, noun))).join(", ");
    if !left_out.is_empty() {
        let among = if deletions == 0 {
            String::new()
        } else {
            format!(" **Among the rows: {}.**", counted(deletions, "deletion"))
        };
        let _ = writeln!(page.text, "\nLeft out for lack of room: {left_out}.{among}");
    }
    page.text
}

/// Adds each diff that fits, and returns how many do not.
fn add_diffs(page: &mut Page, report: &Report) -> usize {
    let diffs = Vec::from_iter(noteworthy(report).map(unified).filter(|diff| !diff.is_empty()));
    let fence = "`".repeat(diffs.iter().map(|diff| longest_ticks(diff)).max().unwrap_or(0).max(2) + 1);
    let folded =
        |diffs: &str| format!("\n<details><summary>Diff</summary>\n\n{fence}diff\n{diffs}{fence}\n\n</details>\n");
    let mut shown = Page { text: String::new(), limit: page.limit.saturating_sub(page.text.len() + folded("").len()) };
    let left_out = diffs.iter().filter(|diff| !shown.add(diff)).count();
    if !shown.text.is_empty() {
        page.add(&folded(&shown.text));
    }
    left_out
}
