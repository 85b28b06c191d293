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

#[derive(Clone, Copy, PartialEq, Eq, Default, clap::ValueEnum)]
pub enum Format {
    /// One line for each object, then a summary.
    #[default]
    #[value(skip)]
    Lines,
    Json,
    #[value(name = "name")]
    Names,
    /// The command prints its own result, so only progress and warnings are printed here.
    #[value(skip)]
    Own,
}

/// Concurrent requests often fail together, so the same retry reason is printed at most this often.
const REPEAT_RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Printer {
    format: Format,
    quiet: bool,
    context: String,
    server: String,
    progress: Progress,
    started: Option<Instant>,
    /// The parent's namespace, which lines leave out.
    parent_namespace: Option<String>,
    dry_run: DryRun,
    /// Results that arrived out of order. In a pipe they are held back, so that lines follow the order of the plan.
    out_of_order: BTreeMap<usize, ObjectResult>,
    next_position: usize,
    retries: HashMap<String, Instant>,
    pub hides_unchanged: bool,
    started_set: Option<String>,
    has_undone: bool,
    errors: Repeats,
    warnings: Repeats,
    causes: Repeats,
    /// A chart's notes, printed after the summary.
    notes: Option<String>,
}

impl Printer {
    pub fn new(format: Format, quiet: bool, context: &str, server: &str, progress: Progress) -> Self {
        let (context, server, started) = (context.into(), server.into(), Some(Instant::now()));
        Self { format, quiet, context, server, progress, started, ..Self::default() }
    }

    pub fn event(&mut self, event: &Event) {
        self.progress.observe(event);
        match event {
            // A run starts over if its chart must be rendered again.
            Event::Started { id, .. } if self.started_set.replace(id.clone()).as_ref() == Some(id) => {}
            Event::Started { parent, dry_run, .. } => {
                (self.parent_namespace, self.dry_run) = (parent.namespace.clone(), *dry_run);
                self.announce(event, parent);
            }
            // Skip the positions that the failed run never reached, or the undo's results would wait for them.
            Event::Undoing { .. } => {
                std::mem::take(&mut self.out_of_order).values().for_each(|result| self.result(result));
                (self.next_position, self.has_undone) = (self.progress.total(), true);
                match self.format {
                    Format::Json => console::document(&json!(event).to_string()),
                    _ => self.print_status("undoing the run"),
                }
            }
            Event::Object(result) if self.progress.is_live() => self.result(result),
            Event::Object(result) if result.position != self.next_position => {
                self.out_of_order.insert(result.position, result.clone());
            }
            Event::Object(result) => {
                self.result(result);
                self.next_position += 1;
                while let Some(result) = self.out_of_order.remove(&self.next_position) {
                    self.result(&result);
                    self.next_position += 1;
                }
            }
            _ if self.format == Format::Json => console::document(&json!(event).to_string()),
            Event::Warning { message, .. } if self.warnings.is_new(message) => {
                self.progress.above(|| console::warning(message))
            }
            Event::Error { message, .. } if self.errors.is_new(message) => {
                self.progress.above(|| console::error(message))
            }
            Event::Cause { object, cause, .. } => {
                let line = format!("{object}: {cause}");
                if self.causes.is_new(&line) {
                    self.progress.above(|| console::eprint(YELLOW, &line));
                }
            }
            Event::Notes { text, .. } => self.notes = Some(text.clone()),
            Event::Log { pod, container, previous, lines, .. } => self.progress.above(|| {
                let run = if *previous { " (before it restarted)" } else { "" };
                let content = if lines.is_empty() { "is empty" } else { "ends:" };
                console::eprint(BOLD, &format!("the log of container {container} in pod/{pod}{run} {content}"));
                for line in lines {
                    console::eprint(PLAIN, &format!("  | {}", line.replace('\t', "    ")));
                }
            }),
            Event::WaitingForLock { holder, .. } => {
                self.print_status(&format!("waiting for the lock, which {holder} holds"))
            }
            Event::Retrying { request, reason, .. }
                if self.retries.get(reason).is_none_or(|at| at.elapsed() > REPEAT_RETRY_AFTER) =>
            {
                self.retries.insert(reason.clone(), Instant::now());
                self.print_status(&format!("retrying to {request}: {reason}"));
            }
            _ => {}
        }
    }

    pub fn tick(&mut self) {
        if !self.quiet && self.format != Format::Json {
            self.progress.tick();
        }
    }

    fn print_status(&self, text: &str) {
        if !self.quiet {
            self.progress.above(|| console::eprint(DIM, text));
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
            _ => self.print_status(&format!("context {}, set {parent}", self.context)),
        }
    }

    /// Prints why `result` failed, unless another object has already failed for the same reason.
    pub fn failure(&mut self, result: &ObjectResult) {
        let origin = result.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        let refusal = result.guard.map(|guard| format!("refused by the {guard} guard: ")).unwrap_or_default();
        let (object, detail) = (&result.object, result.detail.as_deref().unwrap_or_default());
        let text = format!("{origin}{object}: {refusal}{detail}");
        if self.errors.is_new_at("", &format!("{object}: {detail}"), &text) {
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
        let text = match self.format {
            Format::Names => paint(PLAIN, &result.object.short()),
            _ => line(result, self.parent_namespace.as_deref()) + dry_run_suffix(self.dry_run),
        };
        match result.outcome {
            _ if self.quiet => {}
            // There are often thousands. Only these may wait, since a run that is killed must have shown what it changed.
            Outcome::Unchanged => self.progress.hold(&text),
            _ => self.progress.above(|| console::out(&text)),
        }
        if result.outcome == Outcome::Failed {
            self.failure(result);
        }
    }

    /// Prints what is left, the summary, and why the run failed if it did.
    pub fn finish(&mut self, result: Result<&Report, &Error>) {
        self.progress.clear();
        std::mem::take(&mut self.out_of_order).values().for_each(|result| self.result(result));
        self.print_repeats();
        let (report, error) = (result.map_or_else(Error::report, Some), result.err());
        if self.format == Format::Json {
            console::document(&summary_event(report, error).to_string());
        } else if self.format == Format::Lines && !self.quiet {
            if let Some(report) = report {
                // Omit the elapsed time in a pipe, so that equal runs print the same.
                let started = self.started.filter(|_| std::io::stdout().is_terminal());
                let time = started.map(|started| format!(" in {:.1?}", started.elapsed())).unwrap_or_default();
                console::out(&format!("{}{}{time}", paint(BOLD, &summary(report)), dry_run_suffix(self.dry_run)));
            }
            for line in self.notes.iter().flat_map(|notes| ["", "NOTES:"].into_iter().chain(notes.lines())) {
                console::print(PLAIN, &line.replace('\t', "    "));
            }
        }
        // Each failure of an incomplete run has had its own line.
        if let Some(error) = error.filter(|error| error.kind() != ErrorKind::Incomplete || self.format == Format::Json)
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

    pub fn print_repeats(&mut self) {
        self.progress.clear();
        self.causes.take().iter().for_each(|line| console::eprint(YELLOW, line));
        self.warnings.take().iter().for_each(|line| console::warning(line));
        self.errors.take().iter().for_each(|line| console::error(line));
    }

    pub fn error(&mut self, error: &Error) {
        self.progress.clear();
        for problem in error.problems() {
            let (cause, text) = (format!("{}; {}", problem.cause, problem.next_step), problem.to_string());
            if self.errors.is_new_at(&problem.origin.to_string(), &cause, &text) {
                console::error(&text);
            }
        }
        self.print_repeats();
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

fn style_of(outcome: Outcome) -> Style {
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
pub fn line(result: &ObjectResult, parent_namespace: Option<&str>) -> String {
    let namespace = result.object.namespace.as_deref().filter(|&namespace| Some(namespace) != parent_namespace);
    let notes = [
        namespace.map(|namespace| format!("namespace {namespace}")),
        result.hook.map(|event| format!("{event} hook")),
        result.detail.clone().filter(|detail| result.outcome != Outcome::Failed && !detail.is_empty()),
        result.not_validated.then(|| "not validated".into()),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let notes = if notes.is_empty() { notes } else { paint(DIM, &format!(" ({notes})")) };
    let outcome = paint(style_of(result.outcome), &result.outcome.to_string());
    format!("{} {outcome}{notes}", paint(PLAIN, &result.object.short()))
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
