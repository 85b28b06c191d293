//! `diff`: its arguments and its output.

mod external;
mod markdown;
mod text;

use clap::{Args, ValueEnum};
use kubectl_applyset::{ApplyOptions, DryRun, Error, ErrorKind, Outcome, Report, SetRef};
use serde_json::json;

use self::text::{hand_edits, noteworthy, unified};
use super::plan_args::PlanArgs;
use crate::cli::{
    Exit,
    args::Global,
    console::{self, BOLD, CYAN, GREEN, PLAIN, RED},
    printer,
    session::Session,
    usage_error,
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
  kubectl applyset diff shop -n prod -k overlays/prod --read-only -o markdown --max-bytes 65000 > comment.md")]
pub struct DiffCommand {
    #[command(flatten)]
    preview: Preview,
}

/// The arguments that `diff` and `plan` share.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub(super) struct Preview {
    #[command(flatten)]
    pub args: PlanArgs,
    /// Merge here instead of asking the server, which needs only the rights to get and to list
    #[arg(long)]
    read_only: bool,
    /// Print a JSON document, or Markdown for a pull request
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output")]
    output: Option<Output>,
    /// The most Markdown to print: the summary and the deletions first, then what fits
    #[arg(long, value_name = "N", help_heading = "Output", value_parser = clap::value_parser!(u32).range(500..))]
    max_bytes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Output {
    Json,
    Markdown,
}

impl Preview {
    pub fn options(&self) -> ApplyOptions {
        if self.max_bytes.is_some() && self.output != Some(Output::Markdown) {
            usage_error("--max-bytes is for Markdown, so add -o markdown").exit();
        }
        let mut options = self.args.options();
        options.dry_run = if self.read_only { DryRun::Client } else { DryRun::Server };
        options
    }

    /// Prints the diff in the chosen format. `None` if printing fails.
    pub fn print(&self, session: &Session<'_>, set: &SetRef, result: &Result<Report, Error>) -> Option<()> {
        let (report, error) = (result.as_ref().map_or_else(Error::report, Some), result.as_ref().err());
        let program = std::env::var("KUBECTL_EXTERNAL_DIFF").ok().filter(|program| !program.trim().is_empty());
        match (self.output, report, program) {
            (Some(Output::Json), ..) => print_json(report, error),
            (Some(Output::Markdown), ..) => {
                let limit = self.max_bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX);
                console::document(&markdown::render(set, session.namespace(), report, error, limit));
            }
            (None, Some(report), Some(program)) => {
                external::compare(&program, report).inspect_err(|why| console::error(why)).ok()?
            }
            (None, Some(report), None) => print_unified(report, session.namespace(), session.global.quiet),
            (None, None, _) => {}
        }
        Some(())
    }
}

impl DiffCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let (args, options) = (&self.preview.args, self.preview.options());
        let (set, reading) = (args.set.required(), args.sources.start(global));
        let session = global.connect().await?;
        let diff = async |engine| {
            let engine = args.change.configure(engine);
            reading.feed(&engine, &set, async |input| engine.diff(&set, input, &options).await).await
        };
        let result = session.preview(|report| report, diff).await;
        self.preview.print(&session, &set, &result)?;
        match (result.as_ref().map_or_else(Error::report, Some), result.as_ref().err()) {
            (Some(report), None) if !report.has_changes() => Some(Exit::Success),
            (Some(report), error) if error.is_none_or(|error| is_only_refusals(report, error)) => Some(Exit::Failure),
            _ => None,
        }
    }
}

/// A guard's refusal is a finding (exit code 1). Any other failure means that the diff is incomplete (2).
fn is_only_refusals(report: &Report, error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Refused | ErrorKind::Incomplete)
        && report.errors.is_empty()
        && report.objects.iter().all(|result| result.outcome != Outcome::Failed || result.guard.is_some())
}

pub(super) fn print_unified(report: &Report, namespace: &str, quiet: bool) {
    hand_edits(report).for_each(|edit| console::warning(&edit));
    for result in noteworthy(report) {
        let text = unified(result);
        let is_ownership = text.is_empty() && result.outcome == Outcome::Configured;
        let remark = if is_ownership { ": only the ownership of fields changes" } else { "" };
        let heading = format!("# {}{remark}", printer::line(result, Some(namespace)));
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
            console::print(style, line);
        }
    }
    if !quiet {
        console::eprint(BOLD, &format!("{} (diff)", printer::summary(report)));
    }
}

/// `report`, with the unified form of each diff.
pub(super) fn to_json(report: &Report) -> serde_json::Value {
    let mut document = json!(report);
    for (index, result) in report.objects.iter().enumerate().filter(|(_, result)| result.diff.is_some()) {
        document["objects"][index]["diff"]["unified"] = unified(result).into();
    }
    document
}

fn print_json(report: Option<&Report>, error: Option<&Error>) {
    let mut document = to_json(report.unwrap_or(&Report::default()));
    let summary = printer::summary_event(report, error);
    (document["counts"], document["error"]) = (summary["counts"].clone(), summary["error"].clone());
    console::json(&document);
}
