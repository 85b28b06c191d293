//! Progress: a live display on a terminal, and a line for each long wait in a log.

use std::{
    collections::BTreeMap,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kubectl_applyset::{Event, ObjectRef};

use super::console::{self, DIM, PLAIN, counted, paint};

/// A shorter wait is not worth a line in a log.
const LOG_WAIT_AFTER: Duration = Duration::from_secs(1);
const WAITS_SHOWN: usize = 8;

struct OpenWait {
    reason: String,
    since: Instant,
    is_logged: bool,
}

#[derive(Default)]
pub struct Progress {
    bar: Option<ProgressBar>,
    waits: BTreeMap<ObjectRef, OpenWait>,
    /// The number of results to expect: for the input's objects, and for the stale members.
    planned: Option<(usize, usize)>,
    results: usize,
    activity: String,
}

impl Progress {
    /// Draws a progress bar only if `live` is set and stderr is a terminal.
    pub fn new(live: bool) -> Self {
        let target = ProgressDrawTarget::stderr();
        let bar = (live && std::io::stderr().is_terminal() && !target.is_hidden()).then(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {prefix} {elapsed:.dim}{msg}");
            ProgressBar::with_draw_target(None, target)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
        });
        Self { bar, activity: "Reading".into(), ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.bar.is_some()
    }

    /// How many results the plan has.
    pub fn total(&self) -> usize {
        self.planned.map_or(0, |(objects, stale)| objects + stale)
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Planned { objects, stale, .. } => self.planned = Some((*objects, *stale)),
            Event::Object(_) => self.results += 1,
            Event::Scanning { done, total, .. } => {
                self.activity = format!("Scanning {} {done}/{total} kinds", gauge(*done, *total))
            }
            Event::WaitingForLock { .. } => self.activity = "Waiting for the lock".into(),
            Event::Waiting { object, reason, .. } => {
                let since = self.waits.get(object).map_or_else(Instant::now, |wait| wait.since);
                self.waits.insert(object.clone(), OpenWait { reason: reason.clone(), since, is_logged: false });
            }
            Event::Waited { object, .. } => drop(self.waits.remove(object)),
            _ => {}
        }
    }

    fn headline(&self) -> String {
        match self.planned {
            Some((objects, _)) if self.results < objects => {
                format!("Applying {} {}/{objects}", gauge(self.results, objects), self.results)
            }
            _ if !self.waits.is_empty() => format!("Waiting for {}", counted(self.waits.len(), "object")),
            Some((objects, stale)) if self.results < objects + stale => {
                let done = self.results - objects;
                format!("Pruning {} {done}/{stale}", gauge(done, stale))
            }
            Some(_) => "Finishing".into(),
            None => self.activity.clone(),
        }
    }

    /// Called several times a second.
    pub fn tick(&mut self) {
        let Some(bar) = &self.bar else {
            for (object, wait) in
                self.waits.iter_mut().filter(|(_, wait)| !wait.is_logged && wait.since.elapsed() >= LOG_WAIT_AFTER)
            {
                wait.is_logged = true;
                console::eprint(DIM, &format!("waiting for {object}: {}", wait.reason));
            }
            return;
        };
        let shown = self.waits.iter().take(WAITS_SHOWN);
        let lines = shown.map(|(object, wait)| format!("{}: {}", object.short(), wait.reason));
        let more = (self.waits.len() > WAITS_SHOWN).then(|| format!("and {} more", self.waits.len() - WAITS_SHOWN));
        bar.set_prefix(self.headline());
        bar.set_message(lines.chain(more).map(|line| format!("\n  {}", paint(PLAIN, &line))).collect::<String>());
        bar.tick();
    }

    /// Prints above the display.
    pub fn above(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        self.waits.clear();
    }
}

fn gauge(done: usize, total: usize) -> String {
    const WIDTH: usize = 24;
    let filled = (done * WIDTH / total.max(1)).min(WIDTH);
    format!("{}{}", "█".repeat(filled), "░".repeat(WIDTH - filled))
}
