//! Waiting with a deadline, so that a hang fails its test instead of blocking the run.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

/// Far above anything that a working run needs, even on a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// Waits until `check` holds. `what` finishes the sentence "timed out waiting until …".
#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    assert!(poll(|| check().then_some(())).is_some(), "timed out waiting until {what}");
}

/// The first answer that `attempt` gives before the deadline.
pub fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < DEADLINE {
        if let Some(answer) = attempt() {
            return Some(answer);
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
    None
}
