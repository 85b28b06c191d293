//! Passes events on to the caller, and builds the report from them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Event, ObjectResult, Report};

pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// The one way for a run to say anything.
#[derive(Clone)]
pub(crate) struct Recorder {
    listener: Option<Listener>,
    report: Arc<Mutex<Report>>,
}

impl Recorder {
    pub fn new(listener: Option<Listener>) -> Self {
        Self { listener, report: Arc::default() }
    }

    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn emit(&self, event: Event) {
        if matches!(&event, Event::Warning { message } if self.report().warnings.contains(message)) {
            return;
        }
        if let Some(listener) = &self.listener {
            listener(&event);
        }
        match event {
            Event::Object(result) => self.report().objects.push(result),
            Event::Warning { message } => self.report().warnings.push(message),
            Event::Error { message } => self.report().errors.push(message),
            _ => {}
        }
    }

    pub fn result(&self, result: ObjectResult) {
        self.emit(Event::Object(result));
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning { message: message.into() });
    }

    pub fn error(&self, message: impl Into<String>) {
        self.emit(Event::Error { message: message.into() });
    }

    pub fn has_failures(&self) -> bool {
        self.report().has_failures()
    }

    pub fn finish(&self) -> Report {
        let mut report = std::mem::take(&mut *self.report());
        report.objects.sort_by_key(|result| result.position);
        report
    }
}
