//! The arguments that several commands share.

use std::time::Duration;

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use kubectl_applyset::{
    Allow, CancellationToken, Cascade, DeletionOptions, DryRun, Engine, GroupKind, Hooks, KindCondition,
    RolloutOptions, RunOptions, SetRef, Tooling,
};

use super::{
    connection::{ConnectionArgs, parse_duration},
    printer::Format,
    usage_error,
};

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct Global {
    /// Print only warnings and errors, and what was asked to be shown
    #[arg(long, short, global = true, help_heading = "Output")]
    pub quiet: bool,
    /// Log each request. Any level above 0 does the same
    #[arg(long = "v", short = 'v', global = true, help_heading = "Output", value_name = "LEVEL")]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "0", default_missing_value = "1")]
    #[arg(hide_default_value = true)]
    pub verbosity: u8,
    /// The most requests in flight [default: 64]
    #[arg(long, global = true, help_heading = "Connection", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub concurrency: Option<u16>,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    /// Cancelled by Ctrl-C or SIGTERM.
    #[arg(skip)]
    pub stop: CancellationToken,
}

/// Parses a library enum, and keeps the doc comments of its variants out of `--help`.
pub fn terse_enum<T: ValueEnum + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let values = T::value_variants().iter().filter_map(T::to_possible_value).map(|value| value.help(None));
    PossibleValuesParser::new(values).try_map(|word| T::from_str(&word, false))
}

#[derive(Args)]
pub struct SetArg {
    /// The set: NAME, configmaps/NAME or RESOURCE.GROUP/NAME
    #[arg(value_name = "SET")]
    pub set: Option<SetRef>,
    /// The set, as kubectl names it
    #[arg(long, value_name = "SET", conflicts_with = "set")]
    pub applyset: Option<SetRef>,
}

impl SetArg {
    pub fn optional(&self) -> Option<SetRef> {
        self.set.clone().or(self.applyset.clone())
    }

    pub fn required(&self) -> SetRef {
        self.optional()
            .unwrap_or_else(|| usage_error("name the set, as the first argument or with --applyset=SET").exit())
    }
}

/// The flags of every command that writes.
#[derive(Args)]
pub struct WriteArgs {
    /// Only say what would happen: by reading (client), or with the server checking each write (server)
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "client")]
    #[arg(hide_default_value = true)]
    #[arg(value_parser = terse_enum::<DryRun>())]
    pub dry_run: DryRun,
    /// How long to wait for another run on the same set
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    lock_timeout: Duration,
    /// Take another run's lock now
    #[arg(long)]
    break_lock: bool,
}

impl WriteArgs {
    pub fn configure(&self, engine: Engine) -> Engine {
        let engine = engine.lock_timeout(self.lock_timeout);
        if self.break_lock { engine.break_lock() } else { engine }
    }
}

#[derive(Args)]
pub struct EventOutput {
    /// Print one JSON event a line, or only the objects' names
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output")]
    output: Option<Format>,
}

impl EventOutput {
    pub fn format(&self) -> Format {
        self.output.unwrap_or(Format::Lines)
    }
}

#[derive(Args)]
pub struct JsonOutput {
    /// Print a JSON document
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output", value_parser = ["json"])]
    output: Option<String>,
}

impl JsonOutput {
    pub fn is_json(&self) -> bool {
        self.output.is_some()
    }
}

#[derive(Args)]
pub struct ManagerArg {
    /// The field manager of the members [default: applyset; kubectl in a set stamped for kubectl]
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_manager: Option<String>,
}

impl ManagerArg {
    pub fn configure(&self, engine: Engine) -> Engine {
        self.field_manager.iter().fold(engine, Engine::field_manager)
    }
}

#[derive(Args)]
pub struct ToolingArg {
    /// Which tool the parent names. kubectl works only on sets that name it
    /// [default: as it is; kubectl-applyset if new]
    #[arg(long, value_name = "TOOL")]
    tooling: Option<ToolingChoice>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ToolingChoice {
    Kubectl,
    KubectlApplyset,
}

impl ToolingArg {
    pub fn get(&self) -> Tooling {
        match self.tooling {
            None => Tooling::Auto,
            Some(ToolingChoice::Kubectl) => Tooling::Kubectl,
            Some(ToolingChoice::KubectlApplyset) => Tooling::KubectlApplyset,
        }
    }
}

#[derive(Args)]
pub struct DeletionArgs {
    /// What becomes of the objects that a deleted one owns
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "background", default_missing_value = "background")]
    #[arg(value_parser = terse_enum::<Cascade>())]
    cascade: Cascade,
    /// The seconds that a deleted object gets to terminate. Negative leaves it its own default
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    grace_period: Option<i32>,
    /// Override the guards on a Namespace, a CRD, another set's parent, an owned member or an unproven member
    #[arg(long)]
    force_prune: bool,

    /// Lift a guard, for every object or for one. A refusal gives the words. Can be repeated
    #[arg(long, value_name = "GUARD[:KIND/NAME]", value_delimiter = ',')]
    pub allow: Vec<Allow>,
}

impl DeletionArgs {
    pub fn options(&self) -> DeletionOptions {
        let mut options = DeletionOptions::default();
        options.cascade = self.cascade;
        options.grace_period = self.grace_period.and_then(|seconds| seconds.try_into().ok());
        options.force = self.force_prune;
        options
    }
}

#[derive(Args)]
pub struct HooksArg {
    /// What to do with hooks and waves. run: hooks run in their phases, if something changes. helm: the same, for Helm's
    /// keys alone. plain: they are ordinary objects [default: run; helm for a chart; for a revision, as in its run]
    #[arg(long, value_name = "WHAT", num_args = 0..=1, require_equals = true, default_missing_value = "run")]
    #[arg(value_parser = terse_enum::<Hooks>())]
    pub hooks: Option<Hooks>,
}

#[derive(Args)]
pub struct ProtectArg {
    /// Refuse, before any write, a run that would delete an object of this kind. Can be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    pub protect: Vec<String>,
}

#[derive(Args)]
pub struct AllowlistArg {
    /// Narrow the run to this kind, such as core/v1/ConfigMap or apps/v1/Deployment. Can be repeated
    #[arg(long, value_name = "GROUP/VERSION/KIND", value_delimiter = ',')]
    #[arg(value_parser = parse_kind)]
    pub prune_allowlist: Vec<GroupKind>,
}

fn parse_kind(text: &str) -> Result<GroupKind, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [group, _, kind] if !kind.is_empty() => Ok(GroupKind::new(if group == "core" { "" } else { group }, kind)),
        _ => Err("expected GROUP/VERSION/KIND, such as core/v1/ConfigMap"),
    }
}

#[derive(Args)]
pub struct TimeoutArg {
    /// How long all waits together may last. 0 is no limit [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
}

/// How a wait judges and explains.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct RolloutArgs {
    /// Stop waiting once no new pod of a workload can start
    #[arg(long)]
    fail_fast: bool,
    /// How many lines of a failed container's log to show [default: 25]
    #[arg(long, value_name = "N")]
    log_lines: Option<u32>,
    /// When this kind is ready, as KIND:condition=TYPE or KIND:jsonpath={PATH}=VALUE. Can be repeated
    #[arg(long, value_name = "KIND:CONDITION")]
    ready_when: Vec<KindCondition>,
    /// When this kind has failed, in the same forms. Can be repeated
    #[arg(long, value_name = "KIND:CONDITION")]
    failed_when: Vec<KindCondition>,
}

impl RolloutArgs {
    /// With only the flags that were given.
    pub fn given(&self) -> RunOptions {
        let mut options = RunOptions::default();
        (options.fail_fast, options.log_lines) = (self.fail_fast.then_some(true), self.log_lines);
        (options.ready_when, options.failed_when) = (self.ready_when.clone(), self.failed_when.clone());
        options
    }

    pub fn options(&self) -> RolloutOptions {
        let mut options = RolloutOptions::default();
        (options.fail_fast, options.log_lines) = (self.fail_fast, self.log_lines.unwrap_or(options.log_lines));
        (options.ready_when, options.failed_when) = (self.ready_when.clone(), self.failed_when.clone());
        options
    }
}
