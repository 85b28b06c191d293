//! A command's connection, and engines that print their events.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use kubectl_applyset::{CancellationToken, Engine, Error, Outcome, Report};

use super::{
    Exit,
    args::Global,
    connection::Connection,
    console, flags,
    printer::{Format, Printer},
    progress::Progress,
};

pub struct Session<'a> {
    global: &'a Global,
    pub connection: Connection,
    pub stop: CancellationToken,
}

/// An engine whose events are being printed.
pub struct PrintingEngine {
    pub engine: Engine,
    printer: Arc<Mutex<Printer>>,
    _ticker: tokio::task::JoinSet<()>,
}

fn locked(printer: &Mutex<Printer>) -> MutexGuard<'_, Printer> {
    printer.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Session<'a> {
    /// Prints the error and returns `None` if connecting fails.
    pub async fn connect(global: &'a Global, stop: CancellationToken) -> Option<Self> {
        let connection = stop.run_until_cancelled(Connection::open(&global.connection)).await?;
        let connection = connection.inspect_err(|error| console::error(error)).ok()?;
        Some(Self { global, connection, stop })
    }

    pub fn namespace(&self) -> &str {
        self.connection.client.default_namespace()
    }

    pub fn is_quiet(&self) -> bool {
        self.global.quiet
    }

    pub fn show(&self, format: Format) -> PrintingEngine {
        let Connection { client, context, server, request_timeout } = &self.connection;
        let is_live = !self.global.quiet && self.global.verbosity == 0 && format != Format::Json;
        let printer =
            Arc::new(Mutex::new(Printer::new(format, self.global.quiet, context, server, Progress::new(is_live))));
        let (listener, ticking) = (printer.clone(), printer.clone());
        let mut engine = Engine::new(client.clone())
            .server(server)
            .name_options(flags::of_option)
            .cancel_on(self.stop.clone())
            .on_event(move |event| locked(&listener).event(event));
        if let Some(timeout) = request_timeout {
            engine = engine.request_timeout(*timeout);
        }
        if let Some(requests) = self.global.concurrency {
            engine = engine.concurrency(requests.into());
        }
        let mut ticker = tokio::task::JoinSet::new();
        ticker.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_millis(100)).await;
                locked(&ticking).tick();
            }
        });
        PrintingEngine { engine, printer, _ticker: ticker }
    }
}

impl PrintingEngine {
    pub fn hide_unchanged(&self, hides: bool) {
        locked(&self.printer).hides_unchanged = hides;
    }

    /// Ends a diff or plan: prints the reason for each failed object. The command prints the results itself.
    pub fn finish_preview(self, result: &Result<Report, Error>) {
        let (mut printer, report) = (locked(&self.printer), result.as_ref().map_or_else(Error::report, Some));
        let failed =
            report.iter().flat_map(|report| &report.objects).filter(|result| result.outcome == Outcome::Failed);
        failed.for_each(|result| printer.failure(result));
        printer.finish(result);
    }

    /// Prints the end of a run that writes.
    pub fn finish(self, result: &Result<Report, Error>) -> Exit {
        locked(&self.printer).finish(result);
        if result.is_ok() { Exit::Success } else { Exit::Failure }
    }

    /// Ends a run that cannot start, since its input is unusable.
    pub fn refuse_input(self, message: &str) {
        locked(&self.printer).refuse_input(message);
    }

    /// Clears the progress display for the command's own output. Prints the error if `result` is one.
    pub fn conclude<T>(self, result: Result<T, Error>) -> Option<T> {
        let mut printer = locked(&self.printer);
        printer.print_repeats();
        result.inspect_err(|error| printer.error(error)).ok()
    }
}
