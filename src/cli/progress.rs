//! Progress: a live display on a terminal, and a line for each long wait in a log.

use std::{
    cell::Cell,
    collections::BTreeMap,
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kubectl_applyset::{Event, ObjectRef};

use super::console::{self, DIM, PLAIN, counted, paint};

/// A shorter wait is not worth a line in a log.
const LOG_WAIT_AFTER: Duration = Duration::from_secs(1);
/// Among many waits, changes are gathered for this long, so that equal ones share a line.
const LOG_GATHERS_FOR: Duration = Duration::from_secs(5);
/// A log that has been silent for this long gets a line of counts.
const LOG_COUNTS_AFTER: Duration = Duration::from_secs(30);
const WAITS_SHOWN: usize = 8;

struct OpenWait {
    reason: String,
    since: Instant,
    /// The reason that the log last had.
    logged: Option<String>,
}

#[derive(Default)]
pub struct Progress {
    bar: Option<ProgressBar>,
    waits: BTreeMap<ObjectRef, OpenWait>,
    /// The number of results to expect: for the input's objects, and for the stale members.
    planned: Option<(usize, usize)>,
    results: usize,
    activity: String,
    /// When a wait last had a line in the log.
    logged_at: Option<Instant>,
    /// How many waits are over.
    waited: usize,
    /// Lines for stdout that wait for the next tick, or for the next line that cannot.
    held: Cell<String>,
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
                let new = || OpenWait { reason: String::new(), since: Instant::now(), logged: None };
                self.waits.entry(object.clone()).or_insert_with(new).reason.clone_from(reason);
            }
            Event::Waited { object, .. } => self.waited += usize::from(self.waits.remove(object).is_some()),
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
        self.flush();
        let Some(bar) = &self.bar else {
            return self.log_lines(Instant::now()).iter().for_each(|line| console::eprint(DIM, line));
        };
        let shown = self.waits.iter().take(WAITS_SHOWN);
        let lines = shown.map(|(object, wait)| format!("{}: {}", object.short(), wait.reason));
        let more = (self.waits.len() > WAITS_SHOWN).then(|| format!("and {} more", self.waits.len() - WAITS_SHOWN));
        bar.set_prefix(self.headline());
        bar.set_message(lines.chain(more).map(|line| format!("\n  {}", paint(PLAIN, &line))).collect::<String>());
        bar.tick();
    }

    /// What a log has to hear at `now`: the reasons that have changed, or after a silence how many waits are left.
    fn log_lines(&mut self, now: Instant) -> Vec<String> {
        let (silence, is_crowded) = (self.logged_at.map(|at| now - at), self.waits.len() > 2);
        if is_crowded && silence.is_some_and(|silence| silence < LOG_GATHERS_FOR) {
            return Vec::new();
        }
        let is_due = |wait: &OpenWait| wait.logged.as_ref() != Some(&wait.reason) && now - wait.since >= LOG_WAIT_AFTER;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        if self.waits.values().any(is_due) {
            for (object, wait) in self.waits.iter_mut().filter(|(_, it)| it.logged.as_ref() != Some(&it.reason)) {
                by_reason.entry(&*wait.logged.insert(wait.reason.clone())).or_default().push(object);
            }
        }
        let mut lines = Vec::new();
        for (reason, objects) in by_reason {
            if let [first, second, _, ..] = objects[..] {
                let (first, second) = (first.short(), second.short());
                lines.push(format!("waiting for {first}, {second} and {} more: {reason}", objects.len() - 2));
            } else {
                lines.extend(objects.iter().map(|object| format!("waiting for {object}: {reason}")));
            }
        }
        if let Some(oldest) = self.waits.values().map(|wait| wait.since).min()
            && lines.is_empty()
            && silence.is_some_and(|silence| silence >= LOG_COUNTS_AFTER)
        {
            let (left, seconds) = (self.waits.len(), (now - oldest).as_secs());
            lines.push(format!(
                "still waiting for {left} of {} after {seconds}s",
                counted(left + self.waited, "object")
            ));
        }
        self.logged_at = if lines.is_empty() { self.logged_at } else { Some(now) };
        lines
    }

    /// Prints above the display.
    pub fn above(&self, print: impl FnOnce()) {
        self.flush();
        self.suspend(print);
    }

    /// Prints `line` to stdout soon, together with others.
    pub fn hold(&mut self, line: &str) {
        self.held.get_mut().extend([line, "\n"]);
    }

    fn flush(&self) {
        let lines = self.held.take();
        if !lines.is_empty() {
            self.suspend(|| console::out_at_once(&lines));
        }
    }

    fn suspend(&self, print: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        self.waits.clear();
        self.flush();
    }
}

fn gauge(done: usize, total: usize) -> String {
    const WIDTH: usize = 24;
    let filled = (done * WIDTH / total.max(1)).min(WIDTH);
    format!("{}{}", "█".repeat(filled), "░".repeat(WIDTH - filled))
}

#[cfg(test)]
mod tests {
    use kubectl_applyset::GroupKind;

    use super::*;

    #[test]
    fn a_log_gets_a_line_for_each_change_that_many_share_and_counts_after_a_silence() {
        let (mut progress, start) = (Progress::default(), Instant::now());
        let object =
            |number: usize| ObjectRef::new(GroupKind::new("apps", "Deployment"), Some("n"), format!("d{number:02}"));
        let wait = || OpenWait { reason: "0 of 1 ready".into(), since: start, logged: None };
        progress.waits.extend((0..11).map(|number| (object(number), wait())));
        let mut log = Vec::new();
        for second in 0..45 {
            for number in (0..10).filter(|number| second == 2 + number / 3) {
                progress.waits.get_mut(&object(number)).unwrap().reason = "ready".into();
            }
            if second == 9 {
                progress.waits.retain(|_, wait| wait.reason != "ready");
                progress.waited = 10;
            }
            log.extend(progress.log_lines(start + Duration::from_secs(second as u64)));
        }
        let many = "waiting for deployment.apps/d00, deployment.apps/d01 and";
        let counts = "still waiting for 1 of 11 objects after 36s";
        assert_eq!(log, [format!("{many} 9 more: 0 of 1 ready"), format!("{many} 8 more: ready"), counts.into()]);
    }
}
