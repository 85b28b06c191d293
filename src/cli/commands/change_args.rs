//! The arguments that `apply`, `diff`, `plan` and `rollback` share.

use std::time::Duration;

use clap::{Args, builder::BoolishValueParser};
use kubectl_applyset::{
    Adopt, ApplyOptions, Engine, HandEdits, IgnoredField, Invalid, ObjectName, PruneLimit, RunOptions, Selector,
    Validation, Wait,
};

use crate::cli::{
    args::{
        AllowlistArg, DeletionArgs, HooksArg, ManagerArg, ProtectArg, RolloutArgs, TimeoutArg, ToolingArg, terse_enum,
    },
    connection::parse_duration,
    usage_error,
};

/// The flags that decide what is done with an input.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct ChangeArgs {
    /// Delete stale members. With false they stay, and stay tracked
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true")]
    #[arg(action = clap::ArgAction::Set, hide_possible_values = true, value_parser = BoolishValueParser::new())]
    prune: bool,
    #[command(flatten)]
    allowlist: AllowlistArg,
    /// Narrow the run to the manifests and members with these labels
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<Selector>,

    /// Refuse, before any write, a run that would delete more members than this
    #[arg(long, value_name = "N|N%")]
    max_prune: Option<PruneLimit>,
    #[command(flatten)]
    protect: ProtectArg,
    #[command(flatten)]
    deletion: DeletionArgs,
    /// Which objects outside the set to take in. safe leaves out a Secret that would change, and other namespaces. all
    /// also takes them from another set, Helm, Argo CD, Flux, kapp or kpt
    #[arg(long, value_name = "WHICH", default_value = "safe")]
    #[arg(value_parser = terse_enum::<Adopt>())]
    adopt: Adopt,
    #[command(flatten)]
    manager: ManagerArg,
    /// Take fields from other managers instead of failing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, hide_possible_values = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    force_conflicts: Option<bool>,
    /// What to do about fields that a person changed. revert also removes those that they added
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    #[arg(value_parser = terse_enum::<HandEdits>())]
    hand_edits: HandEdits,
    /// Set this field at creation, and then leave it to the cluster. NAME may be *. Can be repeated
    #[arg(long, value_name = "KIND/NAME:JSONPATH")]
    ignore_field: Vec<IgnoredField>,
    /// What to do about unknown fields. warn and ignore leave them out
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "strict", default_missing_value = "strict")]
    #[arg(value_parser = terse_enum::<Validation>())]
    validate: Validation,
    #[command(flatten)]
    tooling: ToolingArg,
    /// What to wait for. Alone it means all: every member ready before the prune, and every pruned one gone
    /// [default: dependencies]
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "all")]
    #[arg(value_parser = terse_enum::<Wait>())]
    wait: Option<Wait>,
    #[command(flatten)]
    timeout: TimeoutArg,
    /// How long a workload that this run changed must stay ready, with no restart [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    stable_for: Option<Duration>,
    #[command(flatten)]
    rollout: RolloutArgs,
    /// Have the server check first, and write nothing if it refuses. Alone it means true: every write. auto checks the
    /// applies of a run that could be left half done [default: auto]
    #[arg(long, value_name = "WHEN", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    preflight: Option<Preflight>,
    /// Undo the run if it fails or is interrupted before its prune. Implies --preflight, --wait and --fail-fast
    #[arg(long, visible_alias = "rollback-on-failure")]
    atomic: bool,
    #[command(flatten)]
    hooks: HooksArg,

    /// Keep this with the revision, if the run changes something. history and list show it
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// How many revisions to keep. The set remembers it [default: 10; 0 for files and a parent that is no Secret]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=100))]
    history: Option<u8>,
    /// Do not mask the values of Secrets in a diff or in a chart's notes
    #[arg(long, help_heading = "Output")]
    show_secrets: bool,
    /// Neither apply nor prune this object. Can be repeated
    #[arg(long, value_name = "[NAMESPACE/]KIND/NAME", value_delimiter = ',')]
    skip: Vec<ObjectName>,
    /// What to do with an invalid object. skip neither applies nor prunes it, and carries on
    #[arg(long, value_name = "ACTION", default_value = "fail")]
    #[arg(value_parser = terse_enum::<Invalid>())]
    invalid: Invalid,
    /// Delete and create a member when only an immutable field stands in the way
    #[arg(long)]
    recreate: bool,
    /// Apply objects even when they are provably unchanged
    #[arg(long)]
    resend: bool,
    /// Accepted for kubectl's sake: every apply is server-side
    #[arg(long, hide = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    server_side: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Preflight {
    Auto,
    True,
    False,
}

impl ChangeArgs {
    pub fn options(&self) -> ApplyOptions {
        if self.server_side == Some(false) {
            usage_error("--server-side=false has no meaning here: every apply is server-side, so leave it out").exit();
        }
        if self.atomic && self.wait == Some(Wait::None) {
            usage_error("--atomic must wait in order to know whether to undo, so leave out --wait=none").exit();
        }
        let mut options = ApplyOptions::default();
        options.prune = self.prune;
        options.prune_allowlist = self.allowlist.prune_allowlist.clone();
        options.selector = self.selector.clone();

        options.max_prune = self.max_prune;
        options.deletion = self.deletion.options();
        options.adopt = self.adopt;
        options.force_conflicts = self.force_conflicts == Some(true);
        options.hand_edits = self.hand_edits;
        options.ignore_fields = self.ignore_field.clone();
        options.validation = self.validate;
        options.wait = self.wait.unwrap_or(options.wait);
        options.timeout = self.timeout.timeout.unwrap_or(options.timeout);
        options.rollout = self.rollout.options();
        options.rollout.stable_for = self.stable_for.unwrap_or(options.rollout.stable_for);
        options.preflight = self.preflight == Some(Preflight::True);
        options.preflight_auto = self.preflight != Some(Preflight::False);
        options.allow = self.deletion.allow.clone();
        options.atomic = self.atomic;
        options.hooks = self.hooks.hooks.unwrap_or_default();
        options.protect = self.protect.protect.clone();
        options.history = self.history.map(usize::from);
        options.note = self.note.clone();
        options.show_secrets = self.show_secrets;
        options.skip = self.skip.clone();
        options.invalid = self.invalid;
        options.recreate = self.recreate;
        options.resend = self.resend;
        options
    }

    /// For a saved plan: the flags that were given, which win over its own.
    pub fn given(&self) -> RunOptions {
        let mut options = self.rollout.given();
        (options.wait, options.timeout, options.stable_for) = (self.wait, self.timeout.timeout, self.stable_for);
        options.preflight = self.preflight.map(|when| when == Preflight::True);
        options.preflight_auto = self.preflight.map(|when| when != Preflight::False);
        options.atomic = self.atomic.then_some(true);
        options.history = self.history.map(usize::from);
        (options.note, options.show_secrets) = (self.note.clone(), self.show_secrets);
        options
    }

    pub fn configure(&self, engine: Engine) -> Engine {
        self.manager.configure(engine).tooling(self.tooling.get())
    }
}
