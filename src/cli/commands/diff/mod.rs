//! `diff`: its arguments and its output.

mod external;
mod markdown;

use clap::{Args, ValueEnum};
use kubectl_applyset::{Error, ErrorKind, ObjectResult, Outcome, Report};
use serde_json::json;

use super::{Connect, apply::PlanArgs};
use crate::cli::{
    Exit,
    console::{self, BOLD, CYAN, GREEN, PLAIN, RED, paint},
    printer::{self, Format},
};

/// Show what apply would do, prunes included
///
/// Exits with 0 if nothing would change, 1 if something would or a guard would refuse, and 2 if it could not tell.
/// KUBECTL_EXTERNAL_DIFF names another program to compare with, as in kubectl.
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset diff shop -n prod -R -f manifests/

  # As a comment for a pull request
  kubectl applyset diff shop -n prod -k overlays/prod -o markdown > comment.md")]
pub struct Diff {
    #[command(flatten)]
    plan: PlanArgs,
    /// Print a JSON document, or Markdown for a pull request
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output")]
    output: Option<Output>,
    /// Do not mask the values of Secrets
    #[arg(long, help_heading = "Output")]
    show_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Json,
    Markdown,
}

impl Diff {
    pub(super) async fn run<'a>(self, connect: impl Connect<'a>) -> Option<Exit> {
        let (set, mut options) = (self.plan.set.required(), self.plan.options());
        options.show_secrets = self.show_secrets;
        let input = self.plan.sources.start();
        let session = connect.await?;
        let shown = session.show(Format::Own);
        let result = self.plan.configure(&shown.engine).diff(&set, input, &options).await;
        shown.finish(&result);

        let (report, error) = (result.as_ref().map_or_else(Error::report, Some), result.as_ref().err());
        let failures =
            report.iter().flat_map(|report| &report.objects).filter(|result| result.outcome == Outcome::Failed);
        failures.for_each(|result| console::error(&printer::failure(result)));
        match (
            self.output,
            report,
            std::env::var("KUBECTL_EXTERNAL_DIFF").ok().filter(|program| !program.trim().is_empty()),
        ) {
            (Some(Output::Json), ..) => print_json(report, error),
            (Some(Output::Markdown), ..) => {
                console::document(&markdown::render(&set, session.namespace(), report, error))
            }
            (None, Some(report), Some(program)) => {
                external::compare(&program, report).inspect_err(|why| console::error(why)).ok()?
            }
            (None, Some(report), None) => print_unified(report, session.namespace(), session.is_quiet()),
            (None, None, _) => {}
        }
        match (report, error) {
            (Some(report), None) if !report.has_changes() => Some(Exit::Success),
            (Some(report), _) if error.is_none_or(|error| is_only_refusals(report, error)) => Some(Exit::Failure),
            _ => None,
        }
    }
}

/// A guard's refusal is something found. Any other failure leaves the answer open.
fn is_only_refusals(report: &Report, error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Refused | ErrorKind::Incomplete)
        && report.errors.is_empty()
        && report.objects.iter().all(|result| result.outcome != Outcome::Failed || result.guard.is_some())
}

/// The results that a reader of a diff wants to hear of.
fn noteworthy(report: &Report) -> impl Iterator<Item = &ObjectResult> {
    report.objects.iter().filter(|result| result.outcome != Outcome::Unchanged)
}

/// A line for each field that a person has changed or added.
fn hand_edits(report: &Report) -> impl Iterator<Item = String> {
    report.objects.iter().flat_map(|result| result.hand_edits.iter().map(|edit| format!("{}: {edit}", result.object)))
}

/// The unified diff of one result. Empty if only the ownership of fields changes.
fn unified(result: &ObjectResult) -> String {
    let Some(diff) = result.diff.as_ref().filter(|diff| diff.before != diff.after) else { return String::new() };
    let namespace = result.object.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let name = paint(PLAIN, &format!("{namespace}{}", result.object.short()));
    let side = |content: &str, folder| if content.is_empty() { "/dev/null".into() } else { format!("{folder}/{name}") };
    format!("--- {}\n+++ {}\n{}", side(&diff.before, "live"), side(&diff.after, "merged"), diff.hunks())
}

fn print_unified(report: &Report, home: &str, quiet: bool) {
    hand_edits(report).for_each(|edit| console::warning(&edit));
    for result in noteworthy(report) {
        let text = unified(result);
        let remark = if text.is_empty() && result.outcome == Outcome::Configured {
            ": only the ownership of fields changes"
        } else {
            ""
        };
        let heading = format!("# {}{remark}", printer::line(result, Some(home)));
        // Without a change, stdout stays empty, as scripts expect of a diff.
        if result.outcome.is_change() || result.outcome == Outcome::Failed {
            console::out(&heading);
        } else if !quiet {
            console::err(&heading);
        }
        for (number, line) in text.lines().enumerate() {
            let style = match line.chars().next() {
                _ if number < 2 => BOLD,
                Some('+') => GREEN,
                Some('-') => RED,
                Some('@') => CYAN,
                _ => PLAIN,
            };
            console::out(&paint(style, line));
        }
    }
    if !quiet {
        console::err(&paint(BOLD, &format!("{} (diff)", printer::summary(report))));
    }
}

fn print_json(report: Option<&Report>, error: Option<&Error>) {
    let mut document = json!(report.cloned().unwrap_or_default());
    for (index, result) in
        report.iter().flat_map(|report| &report.objects).enumerate().filter(|(_, result)| result.diff.is_some())
    {
        document["objects"][index]["diff"]["unified"] = unified(result).into();
    }
    let summary = printer::summary_event(report, error);
    (document["counts"], document["error"]) = (summary["counts"].clone(), summary["error"].clone());
    console::json(&document);
}
