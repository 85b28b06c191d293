//! `status -f`: where the cluster is not as the manifests say.

use kubectl_applyset::{
    Adopt, ApplyOptions, DryRun, Error, ErrorKind, Hooks, IgnoredField, ObjectRef, ObjectResult, Outcome, Report,
};
use serde::Serialize;

use crate::cli::console::{self, DIM, YELLOW, paint};

const STATES: [&str; 3] = ["missing", "stale", "drifted"];
const LINES_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Drift {
    object: ObjectRef,
    /// One of [`STATES`].
    state: &'static str,
    /// The lines of a drifted member's diff that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lines: Vec<String>,
}

/// For a diff that only reads, and in which nothing stands in the way of a change.
pub fn options(hooks: Hooks, ignored: &[IgnoredField]) -> ApplyOptions {
    let mut options = ApplyOptions::default();
    (options.dry_run, options.adopt, options.hooks) = (DryRun::Client, Adopt::All, hooks);
    (options.force_conflicts, options.recreate, options.ignore_fields) = (true, true, ignored.to_vec());
    options
}

/// An error, unless it is only that objects could not be changed.
pub fn of(diff: Result<Report, Error>) -> Result<Vec<Drift>, Error> {
    let is_unread = |result: &ObjectResult| {
        result.outcome == Outcome::Failed
            && result.guard.is_none()
            && !result.detail.as_ref().is_some_and(|why| why.contains("immutable"))
    };
    let report = diff.or_else(|error| {
        let report = error.report().filter(|report| error.kind() == ErrorKind::Incomplete && report.errors.is_empty());
        report.filter(|report| !report.objects.iter().any(is_unread)).cloned().ok_or(error)
    })?;
    Ok(report.objects.iter().filter(|result| result.hook.is_none()).filter_map(drift).collect())
}

fn drift(result: &ObjectResult) -> Option<Drift> {
    let hunks = result.diff.as_ref().map(|diff| diff.hunks()).unwrap_or_default();
    let state = match result.outcome {
        _ if result.origin.is_none() => {
            Some("stale").filter(|_| result.guard != Some(kubectl_applyset::Guard::Skip))?
        }
        Outcome::Created | Outcome::Adopted => "missing",
        // Only the owners of its fields differ.
        Outcome::Configured if hunks.is_empty() => return None,
        Outcome::Configured | Outcome::Recreated | Outcome::Failed => "drifted",
        _ => return None,
    };
    let lines = hunks.lines().filter(|line| result.outcome == Outcome::Configured && line.starts_with(['+', '-']));
    Some(Drift { object: result.object.clone(), state, lines: lines.map(str::to_owned).collect() })
}

impl Drift {
    pub fn print(&self) {
        console::out(&paint(YELLOW, &format!("{}: {}", self.object, self.state)));
        let more = (self.lines.len() > LINES_SHOWN).then_some("…");
        for line in self.lines.iter().take(LINES_SHOWN).map(String::as_str).chain(more) {
            console::out(&paint(DIM, &format!("  {line}")));
        }
    }
}

pub fn summary(drift: &[Drift]) -> String {
    let counts = STATES.map(|state| format!("{} {state}", drift.iter().filter(|drift| drift.state == state).count()));
    if drift.is_empty() { "no drift".into() } else { counts.join(", ") }
}
