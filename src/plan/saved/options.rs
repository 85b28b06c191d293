//! The options that a saved plan keeps. Those that only chose its operations are not among them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    object::ParseError,
    options::{Adopt, ApplyOptions, Cascade, DeletionOptions, HandEdits, Hooks, RolloutOptions, Validation, Wait},
    report::{Error, ErrorKind},
    spec::Tooling,
};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedOptions {
    pub field_manager: String,
    tooling: Option<String>,
    adopt: Adopt,
    force_conflicts: bool,
    hand_edits: HandEdits,
    ignore_fields: Vec<String>,
    validate: Validation,
    recreate: bool,
    hooks: Hooks,
    create_namespace: bool,
    #[serde(with = "CascadeWord")]
    cascade: Cascade,
    grace_period: Option<u32>,
    force_prune: bool,
    wait: Wait,
    timeout_ms: u64,
    stable_for_ms: u64,
    fail_fast: bool,
    log_lines: u32,
    ready_when: Vec<String>,
    failed_when: Vec<String>,
    preflight: bool,
    atomic: bool,
    note: Option<String>,
}

/// Spelt like the flag's values, as the other options are.
#[derive(Deserialize, Serialize)]
#[serde(remote = "Cascade", rename_all = "lowercase")]
enum CascadeWord {
    Background,
    Foreground,
    Orphan,
}

const TOOLINGS: [(&str, Tooling); 2] = [("kubectl", Tooling::Kubectl), ("kubectl-applyset", Tooling::KubectlApplyset)];

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn parsed<T: std::str::FromStr<Err = ParseError>>(texts: &[String]) -> Result<Vec<T>, Error> {
    let all = texts.iter().map(|text| text.parse()).collect::<Result<_, _>>();
    all.map_err(|error| Error::new(ErrorKind::Input, format!("the plan is damaged: {error}; make a new plan")))
}

/// What is `given` now, unless that is only the default.
fn latest<T: PartialEq>(given: T, default: T, saved: T) -> T {
    if given == default { saved } else { given }
}

impl SavedOptions {
    pub fn new(options: &ApplyOptions, field_manager: &str, tooling: &Tooling) -> Self {
        let milliseconds = |duration: Duration| duration.as_millis().try_into().unwrap_or(u64::MAX);
        Self {
            field_manager: field_manager.into(),
            tooling: TOOLINGS.iter().find(|(_, known)| known == tooling).map(|(name, _)| (*name).into()),
            adopt: options.adopt,
            force_conflicts: options.force_conflicts,
            hand_edits: options.hand_edits,
            ignore_fields: texts(&options.ignore_fields),
            validate: options.validation,
            recreate: options.recreate,
            hooks: options.hooks,
            create_namespace: options.create_namespace,
            cascade: options.deletion.cascade,
            grace_period: options.deletion.grace_period,
            force_prune: options.deletion.force,
            wait: options.wait,
            timeout_ms: milliseconds(options.timeout),
            stable_for_ms: milliseconds(options.rollout.stable_for),
            fail_fast: options.rollout.fail_fast,
            log_lines: options.rollout.log_lines,
            ready_when: texts(&options.rollout.ready_when),
            failed_when: texts(&options.rollout.failed_when),
            preflight: options.preflight,
            atomic: options.atomic,
            note: options.note.clone(),
        }
    }

    pub fn tooling(&self) -> Option<Tooling> {
        TOOLINGS.into_iter().find(|(name, _)| Some(*name) == self.tooling.as_deref()).map(|(_, tooling)| tooling)
    }

    /// The options for a run of the plan. Of those that are `given` for it, only how to wait, to check and to report
    /// counts.
    pub fn for_a_run(&self, given: &ApplyOptions) -> Result<ApplyOptions, Error> {
        let (default, rollout) = (ApplyOptions::default(), &given.rollout);
        Ok(ApplyOptions {
            allow_empty: true,
            adopt: self.adopt,
            force_conflicts: self.force_conflicts,
            hand_edits: self.hand_edits,
            ignore_fields: parsed(&self.ignore_fields)?,
            validation: self.validate,
            recreate: self.recreate,
            hooks: self.hooks,
            create_namespace: self.create_namespace,
            deletion: DeletionOptions {
                cascade: self.cascade,
                grace_period: self.grace_period,
                force: self.force_prune,
            },
            wait: latest(given.wait, default.wait, self.wait),
            timeout: latest(given.timeout, default.timeout, Duration::from_millis(self.timeout_ms)),
            rollout: RolloutOptions {
                stable_for: latest(
                    rollout.stable_for,
                    default.rollout.stable_for,
                    Duration::from_millis(self.stable_for_ms),
                ),
                fail_fast: rollout.fail_fast || self.fail_fast,
                log_lines: latest(rollout.log_lines, default.rollout.log_lines, self.log_lines),
                ready_when: [parsed(&self.ready_when)?, rollout.ready_when.clone()].concat(),
                failed_when: [parsed(&self.failed_when)?, rollout.failed_when.clone()].concat(),
            },
            preflight: given.preflight || self.preflight,
            atomic: given.atomic || self.atomic,
            note: given.note.clone().or(self.note.clone()),
            dry_run: given.dry_run,
            show_secrets: given.show_secrets,
            ..default
        })
    }
}
