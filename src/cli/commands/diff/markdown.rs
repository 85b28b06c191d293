//! A diff as a comment for a pull request.

use std::fmt::Write;

use kubectl_applyset::{Error, ErrorKind, Outcome, Report, SetRef};

use super::{hand_edits, noteworthy, unified};
use crate::cli::{
    console::{PLAIN, paint},
    printer,
};

/// Text as code, which no Markdown, HTML or mention in it can leave.
fn code(text: &str) -> String {
    let text = paint(PLAIN, text).replace('|', "\\|");
    let (ticks, pad) = ("`".repeat(longest_ticks(&text) + 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

pub fn render(set: &SetRef, namespace: &str, report: Option<&Report>, error: Option<&Error>) -> String {
    let mut page = format!("### Set {} in {}\n\n", code(&set.to_string()), code(namespace));
    let own_error = error.filter(|error| error.kind() != ErrorKind::Incomplete);
    let mut errors: Vec<String> =
        own_error.iter().flat_map(|error| error.problems()).map(ToString::to_string).collect();
    errors.extend(own_error.map(|error| error.message().to_owned()));
    errors.extend(report.iter().flat_map(|report| report.errors.clone()));
    errors.iter().for_each(|error| page += &format!("**Error:** {}\n\n", code(error)));
    let Some(report) = report else { return page };
    report.warnings.iter().for_each(|warning| page += &format!("**Warning:** {}\n\n", code(warning)));

    hand_edits(report).for_each(|edit| page += &format!("**Edited by hand:** {}\n\n", code(&edit)));
    let verdict = if report.has_changes() || error.is_some() { "" } else { "No changes: " };
    let _ = writeln!(page, "{verdict}{}.", printer::summary(report));
    if noteworthy(report).next().is_some() {
        page += "\n| object | namespace | outcome | note |\n|---|---|---|---|\n";
    }
    for result in noteworthy(report) {
        let outcome = match (result.outcome, result.guard) {
            (Outcome::Failed, Some(_)) => "**refused**".into(),
            (outcome @ (Outcome::Failed | Outcome::Pruned | Outcome::Recreated), _) => format!("**{outcome}**"),
            (outcome, _) => outcome.to_string(),
        };
        let note = result.detail.as_deref().filter(|detail| !detail.is_empty()).map(code);
        let note = note.or(result.not_validated.then(|| "not validated".into())).unwrap_or_default();
        let namespace = result.object.namespace.as_deref().map(code).unwrap_or_default();
        let _ = writeln!(page, "| {} | {namespace} | {outcome} | {note} |", code(&result.object.short()));
    }
    let diffs: String = noteworthy(report).map(unified).collect();
    if !diffs.is_empty() {
        let fence = "`".repeat(longest_ticks(&diffs).max(2) + 1);
        let _ = write!(page, "\n<details><summary>Diff</summary>\n\n{fence}diff\n{diffs}{fence}\n\n</details>\n");
    }
    page
}
