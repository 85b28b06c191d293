//! Turns a run's events into lines, or into JSON.

use std::{
    collections::{BTreeMap, HashMap},
    io::IsTerminal,
    time::{Duration, Instant},
};

use anstyle::Style;
use kubectl_applyset::{DryRun, Error, ErrorKind, Event, ObjectRef, ObjectResult, Outcome, Report};
use serde_json::{Value, json};

use super::{
    console::{self, BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, paint},
    progress::Progress,
    repeats::Repeats,
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// One line for each object, then a summary.
    #[value(skip)]
    Lines,
    Json,
    #[value(name = "name")]
    Names,
    /// The command prints its own result, so only progress and warnings are printed here.
    #[value(skip)]
    Own,
}

/// Requests that fail together would repeat the same line.
const REPEAT_RETRY_AFTER: Duration = Duration::from_secs(2);

pub struct Printer {
    format: Format,
    quiet: bool,
    context: String,
    server: String,
    pub progress: Progress,
    started: Instant,
    /// The parent's namespace, which lines leave out.
    home: Option<String>,
    dry_run: DryRun,
    /// Results that came ahead of their turn. In a pipe, they wait for it, so that the order is stable.
    early: BTreeMap<usize, ObjectResult>,
    turn: usize,
    retries: HashMap<String, Instant>,
    pub hides_unchanged: bool,
    has_undone: bool,
    errors: Repeats,
    warnings: Repeats,
    causes: Repeats,
    /// They come after the summary.
    notes: Option<String>,
}

impl Printer {
    pub fn new(format: Format, quiet: bool, context: &str, server: &str, progress: Progress) -> Self {
        let (context, server, started) = (context.into(), server.into(), Instant::now());
        let (early, retries, errors, warnings, causes) = Default::default();
        Self {
            format,
            quiet,
            context,
            server,
            progress,
            started,
            home: None,
            dry_run: DryRun::None,
            early,
            turn: 0,
            retries,
            hides_unchanged: false,
            has_undone: false,
            errors,
            warnings,
            causes,
            notes: None,
        }
    }

    pub fn event(&mut self, event: &Event) {
        self.progress.observe(event);
        match event {
            Event::Started { parent, dry_run, .. } => {
                (self.home, self.dry_run) = (parent.namespace.clone(), *dry_run);
                self.announce(event, parent);
            }
            // The results that an interrupted run never got to would hold up those of its undo.
            Event::Undoing { .. } => {
                std::mem::take(&mut self.early).values().for_each(|result| self.result(result));
                (self.turn, self.has_undone) = (self.progress.total(), true);
                match self.format {
                    Format::Json => console::document(&json!(event).to_string()),
                    _ => self.aside("undoing the run"),
                }
            }
            Event::Object(result) if self.progress.is_live() => self.result(result),
            Event::Object(result) => {
                self.early.insert(result.position, result.clone());
                while let Some(result) = self.early.remove(&self.turn) {
                    self.result(&result);
                    self.turn += 1;
                }
            }
            _ if self.format == Format::Json => console::document(&json!(event).to_string()),
            Event::Warning { message, .. } if self.warnings.is_new("", message, message) => {
                self.progress.above(|| console::warning(message))
            }
            Event::Error { message, .. } if self.errors.is_new("", message, message) => {
                self.progress.above(|| console::error(message))
            }
            Event::Cause { object, cause, .. } => {
                let line = format!("{object}: {cause}");
                if self.causes.is_new("", &line, &line) {
                    self.progress.above(|| console::err(&paint(YELLOW, &line)));
                }
            }
            Event::Notes { text, .. } => self.notes = Some(text.clone()),
            Event::Log { pod, container, previous, lines, .. } => self.progress.above(|| {
                let run = if *previous { " (before it restarted)" } else { "" };
                let content = if lines.is_empty() { "is empty" } else { "ends:" };
                console::err(&paint(BOLD, &format!("the log of container {container} in pod/{pod}{run} {content}")));
                lines
                    .iter()
                    .for_each(|line| console::err(&paint(PLAIN, &format!("  | {}", line.replace('\t', "    ")))));
            }),
            Event::WaitingForLock { holder, .. } => self.aside(&format!("waiting for the lock, which {holder} holds")),
            Event::Retrying { request, reason, .. }
                if self.retries.get(reason).is_none_or(|at| at.elapsed() > REPEAT_RETRY_AFTER) =>
            {
                self.retries.insert(reason.clone(), Instant::now());
                self.aside(&format!("retrying to {request}: {reason}"));
            }
            _ => {}
        }
    }

    pub fn tick(&mut self) {
        if !self.quiet && self.format != Format::Json {
            self.progress.tick();
        }
    }

    fn aside(&self, text: &str) {
        if !self.quiet {
            self.progress.above(|| console::err(&paint(DIM, text)));
        }
    }

    fn announce(&self, event: &Event, parent: &ObjectRef) {
        match self.format {
            Format::Json => {
                let mut event = json!(event);
                (event["context"], event["server"]) = (json!(self.context), json!(self.server));
                console::document(&event.to_string());
            }
            Format::Own if self.dry_run != DryRun::None => {}
            _ => self.aside(&format!("context {}, set {parent}", self.context)),
        }
    }

    /// Tells why `result` has failed, unless that has been told of another.
    pub fn failure(&mut self, result: &ObjectResult) {
        let text = failure(result);
        if self.errors.is_new(
            "",
            &format!("{}: {}", result.object, result.detail.as_deref().unwrap_or_default()),
            &text,
        ) {
            self.progress.above(|| console::error(&text));
        }
    }

    fn result(&mut self, result: &ObjectResult) {
        match self.format {
            _ if self.hides_unchanged && result.outcome == Outcome::Unchanged => return,
            Format::Json => return console::document(&json!(Event::Object(result.clone())).to_string()),
            Format::Own => return,
            Format::Lines | Format::Names => {}
        }
        self.progress.above(|| match self.format {
            _ if self.quiet => {}
            Format::Names => console::out(&paint(PLAIN, &result.object.short())),
            _ => console::out(&format!("{}{}", line(result, self.home.as_deref()), dry_run_suffix(self.dry_run))),
        });
        if result.outcome == Outcome::Failed {
            self.failure(result);
        }
    }

    /// Prints what is left, the summary, and why the run failed if it did.
    pub fn finish(&mut self, result: &Result<Report, Error>) {
        self.progress.clear();
        std::mem::take(&mut self.early).values().for_each(|result| self.result(result));
        self.tell_repeats();
        let report = result.as_ref().map_or_else(Error::report, Some);
        if self.format == Format::Json {
            console::document(&summary_event(report, result.as_ref().err()).to_string());
        } else if let Some(report) = report.filter(|_| self.format == Format::Lines && !self.quiet) {
            // A time would make the output of two equal runs differ.
            let time = if std::io::stdout().is_terminal() {
                format!(" in {:.1?}", self.started.elapsed())
            } else {
                String::new()
            };
            console::out(&format!("{}{}{time}", paint(BOLD, &summary(report)), dry_run_suffix(self.dry_run)));
        }
        for line in self
            .notes
            .take()
            .iter()
            .filter(|_| self.format == Format::Lines && !self.quiet)
            .flat_map(|notes| ["", "NOTES:"].into_iter().chain(notes.lines()))
        {
            console::out(&paint(PLAIN, &line.replace('\t', "    ")));
        }
        // Each failure of an incomplete run has had its own line.
        if let Some(error) =
            result.as_ref().err().filter(|error| error.kind() != ErrorKind::Incomplete || self.format == Format::Json)
        {
            self.error(error);
        }
    }

    pub fn refuse_input(&mut self, message: &str) {
        self.progress.clear();
        if self.format == Format::Json {
            let error = json!({"kind": ErrorKind::Input, "message": message, "problems": []});
            console::document(&json!({"event": "summary", "success": false, "counts": {}, "error": error}).to_string());
        }
        console::error(message);
    }

    pub fn tell_repeats(&mut self) {
        self.progress.clear();
        self.causes.take().iter().for_each(|line| console::err(&paint(YELLOW, line)));
        self.warnings.take().iter().for_each(|line| console::warning(line));
        self.errors.take().iter().for_each(|line| console::error(line));
    }

    pub fn error(&mut self, error: &Error) {
        self.progress.clear();
        for problem in error.problems() {
            if self.errors.is_new(
                &problem.origin.to_string(),
                &format!("{}; {}", problem.cause, problem.next_step),
                &problem.to_string(),
            ) {
                console::error(&problem.to_string());
            }
        }
        self.tell_repeats();
        match error.kind() {
            ErrorKind::Cluster => {
                console::error(&format!("{} (context {}, server {})", error.message(), self.context, self.server))
            }
            ErrorKind::Cancelled if self.has_undone => console::error("interrupted, and undone as shown"),
            ErrorKind::Cancelled => console::error("interrupted; run the command again to finish"),
            _ => console::error(error.message()),
        }
    }
}

pub fn style_of(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Created | Outcome::Adopted => GREEN,
        Outcome::Configured | Outcome::Recreated | Outcome::Reverted => YELLOW,
        Outcome::Pruned | Outcome::Terminating => anstyle::AnsiColor::Magenta.on_default(),
        Outcome::Failed => RED.bold(),
        Outcome::Unchanged => DIM,
        _ => CYAN,
    }
}

/// `deployment.apps/web created`, and in brackets whatever else there is to say.
pub fn line(result: &ObjectResult, home: Option<&str>) -> String {
    let namespace = result.object.namespace.as_deref().filter(|&namespace| Some(namespace) != home);
    let notes = [
        namespace.map(|namespace| format!("namespace {namespace}")),
        result.hook.map(|event| format!("{event} hook")),
        result.detail.clone().filter(|detail| result.outcome != Outcome::Failed && !detail.is_empty()),
        result.not_validated.then(|| "not validated".into()),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let notes = if notes.is_empty() { notes } else { paint(DIM, &format!(" ({notes})")) };
    format!(
        "{} {}{notes}",
        paint(PLAIN, &result.object.short()),
        paint(style_of(result.outcome), &result.outcome.to_string())
    )
}

/// The place, the object, the cause and the next step.
pub fn failure(result: &ObjectResult) -> String {
    let origin = result.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
    let refusal = result.guard.map(|guard| format!("refused by the {guard} guard: ")).unwrap_or_default();
    format!("{origin}{}: {refusal}{}", result.object, result.detail.as_deref().unwrap_or_default())
}

fn dry_run_suffix(dry_run: DryRun) -> &'static str {
    match dry_run {
        DryRun::None => "",
        DryRun::Server => " (server dry run)",
        _ => " (dry run)",
    }
}

fn counts(report: &Report) -> BTreeMap<Outcome, usize> {
    let mut counts = BTreeMap::new();
    report.objects.iter().for_each(|result| *counts.entry(result.outcome).or_default() += 1);
    counts
}

/// `2 created, 1 pruned`.
pub fn summary(report: &Report) -> String {
    let mut counts: Vec<_> = counts(report).iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    counts.extend((!report.errors.is_empty()).then(|| console::counted(report.errors.len(), "error")));
    if counts.is_empty() { "no objects".into() } else { counts.join(", ") }
}

pub fn summary_event(report: Option<&Report>, error: Option<&Error>) -> Value {
    let mut event =
        json!({"event": "summary", "success": error.is_none(), "counts": report.map(counts).unwrap_or_default()});
    if let Some(error) = error {
        event["error"] = json!({"kind": error.kind(), "message": error.message(), "problems": error.problems()});
    }
    event
}
