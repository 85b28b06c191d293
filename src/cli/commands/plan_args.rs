//! The arguments that `apply`, `diff` and `plan` share.

use clap::Args;
use kubectl_applyset::ApplyOptions;

use super::change_args::ChangeArgs;
use crate::cli::{args::SetArg, sources::Sources};

/// The flags that decide what an apply does, and so what a diff shows.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct PlanArgs {
    #[command(flatten)]
    pub set: SetArg,
    #[command(flatten)]
    pub sources: Sources,
    /// Accept input with no objects, which prunes every member
    #[arg(long)]
    allow_empty: bool,
    /// Create the namespace of a new set if it is missing. It does not become a member
    #[arg(long)]
    create_namespace: bool,
    #[command(flatten)]
    pub change: ChangeArgs,
}

/// The arguments that choose what is done, which a saved plan has settled.
pub const CHOICES: [&str; 35] = [
    "source",
    "chart_version",
    "repo",
    "plain_http",
    "values",
    "set_value",
    "set_string",
    "set_literal",
    "set_json",
    "set_file",
    "reuse_values",
    "reset_values",
    "prune",
    "prune_allowlist",
    "selector",
    "allow_empty",
    "max_prune",
    "protect",
    "cascade",
    "grace_period",
    "force_prune",
    "allow",
    "adopt",
    "field_manager",
    "force_conflicts",
    "hand_edits",
    "ignore_field",
    "validate",
    "tooling",
    "hooks",
    "create_namespace",
    "skip",
    "invalid",
    "recreate",
    "resend",
];

impl PlanArgs {
    pub fn options(&self) -> ApplyOptions {
        let mut options = self.change.options();
        (options.allow_empty, options.create_namespace) = (self.allow_empty, self.create_namespace);
        options
    }
}
