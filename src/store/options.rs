//! The options that a saved plan keeps. Those that only chose its operations are not among them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    object::ParseError,
    options::{
        Adopt, ApplyOptions, Cascade, DeletionOptions, Guard, HandEdits, Hooks, PlanOptions, RunOptions, Validation,
        Wait,
    },
    report::{Error, ErrorKind},
    spec::Tooling,
};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SavedOptions {
    /// `None` is the set's default.
    pub field_manager: Option<String>,
    /// `None` leaves it to the engine that applies the plan.
    pub tooling: Option<Tooling>,
    adopt: Adopt,
    force_conflicts: bool,
    hand_edits: HandEdits,
    ignore_fields: Vec<String>,
    validate: Validation,
    recreate: bool,
    hooks: Hooks,
    #[serde(default)]
    helm_only: bool,
    create_namespace: bool,

    cascade: Cascade,
    grace_period: Option<u32>,
    force_prune: bool,
    /// Format 1 has no such field, and its plans were reviewed with no guard on data.
    #[serde(default = "allow_data")]
    allow: Vec<String>,
    wait: Wait,
    timeout_ms: u64,
    stable_for_ms: u64,
    fail_fast: bool,
    log_lines: u32,
    ready_when: Vec<String>,
    failed_when: Vec<String>,
    preflight: bool,
    #[serde(default)]
    preflight_auto: bool,
    atomic: bool,
    note: Option<String>,
    #[serde(default)]
    history: Option<usize>,
}

fn allow_data() -> Vec<String> {
    vec![Guard::Data.to_string()]
}

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn parsed<T: std::str::FromStr<Err = ParseError>>(texts: &[String]) -> Result<Vec<T>, Error> {
    let all = texts.iter().map(|text| text.parse()).collect::<Result<_, _>>();
    all.map_err(|error| Error::new(ErrorKind::Input, format!("the plan is damaged: {error}; make a new plan")))
}

impl SavedOptions {
    /// `planned` are the options as the input has changed them.
    pub fn new(
        options: &ApplyOptions,
        planned: &PlanOptions,
        field_manager: Option<String>,
        tooling: &Tooling,
    ) -> Self {
        let milliseconds = |duration: Duration| duration.as_millis().try_into().unwrap_or(u64::MAX);
        Self {
            field_manager,
            tooling: matches!(tooling, Tooling::Kubectl | Tooling::KubectlApplyset).then(|| tooling.clone()),
            adopt: options.adopt,
            force_conflicts: options.force_conflicts,
            hand_edits: options.hand_edits,
            ignore_fields: texts(&planned.ignore_fields),
            validate: planned.validation,
            recreate: options.recreate,
            hooks: planned.hooks,
            helm_only: planned.helm_only,
            create_namespace: options.create_namespace,
            cascade: options.deletion.cascade,
            grace_period: options.deletion.grace_period,
            force_prune: options.deletion.force,
            allow: texts(&options.allow),
            wait: options.wait,
            timeout_ms: milliseconds(options.timeout),
            stable_for_ms: milliseconds(options.rollout.stable_for),
            fail_fast: options.rollout.fail_fast,
            log_lines: options.rollout.log_lines,
            ready_when: texts(&options.rollout.ready_when),
            failed_when: texts(&options.rollout.failed_when),
            preflight: options.preflight,
            preflight_auto: options.preflight_auto,
            atomic: options.atomic,
            note: options.note.clone(),
            history: options.history,
        }
    }

    /// The options for a run of the plan. What is `given` for that run wins.
    pub fn for_a_run(&self, given: &RunOptions) -> Result<(PlanOptions, RunOptions), Error> {
        let run = RunOptions {
            wait: given.wait.or(Some(self.wait)),
            timeout: given.timeout.or(Some(Duration::from_millis(self.timeout_ms))),
            stable_for: given.stable_for.or(Some(Duration::from_millis(self.stable_for_ms))),
            fail_fast: given.fail_fast.or(Some(self.fail_fast)),
            log_lines: given.log_lines.or(Some(self.log_lines)),
            ready_when: [parsed(&self.ready_when)?, given.ready_when.clone()].concat(),
            failed_when: [parsed(&self.failed_when)?, given.failed_when.clone()].concat(),
            preflight: given.preflight.or(Some(self.preflight)),
            preflight_auto: given.preflight_auto.or(Some(self.preflight_auto)),
            atomic: given.atomic.or(Some(self.atomic)),
            note: given.note.clone().or(self.note.clone()),
            ..given.clone()
        };
        let plan = PlanOptions {
            adopt: self.adopt,
            force_conflicts: self.force_conflicts,
            hand_edits: self.hand_edits,
            ignore_fields: parsed(&self.ignore_fields)?,
            validation: self.validate,
            recreate: self.recreate,
            hooks: self.hooks,
            helm_only: self.helm_only,
            create_namespace: self.create_namespace,
            deletion: DeletionOptions {
                cascade: self.cascade,
                grace_period: self.grace_period,
                force: self.force_prune,
            },
            allow: parsed(&self.allow)?,
            wait: run.wait(),
            history: given.history.or(self.history),
            ..PlanOptions::default()
        };
        Ok((plan, run))
    }
}
