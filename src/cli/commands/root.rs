//! The top-level command, which picks one of the others.

use clap::{Parser, Subcommand};
use kubectl_applyset::CancellationToken;

use super::{apply, completion, delete, diff, disband, fsck, list, migrate, owner, plan, release, status, view};
use crate::cli::{Exit, args::Global, session::Session};

/// Make a cluster match your manifests, deletions included.
///
/// A set (an ApplySet) is a group of objects that are applied and pruned together. It is named by its parent, a Secret
/// unless you say otherwise: SET is NAME, configmaps/NAME or RESOURCE.GROUP/NAME.
#[derive(Parser)]
#[command(name = "kubectl-applyset", bin_name = "kubectl applyset", version, max_term_width = 120)]
#[command(after_help = "\
Examples:
  kubectl applyset diff shop -n prod -R -f manifests/
  kubectl applyset apply shop -n prod -R -f manifests/
  kubectl applyset fsck -A")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    Apply(apply::Apply),
    Diff(diff::Diff),
    Plan(plan::Plan),
    Fsck(fsck::Fsck),
    List(list::List),
    View(view::View),
    Status(status::Status),
    Owner(owner::Owner),
    Delete(delete::Delete),
    Release(release::Release),
    Disband(disband::Disband),
    Migrate(migrate::Migrate),
    Completion(completion::Completion),
}

impl Command {
    /// For `diff` and `fsck`, exit code 1 means that they found something.
    pub fn exit_on_error(&self) -> Exit {
        if matches!(self, Self::Diff(_) | Self::Fsck(_)) { Exit::Trouble } else { Exit::Failure }
    }
}

pub async fn run(command: Command, global: &Global, stop: CancellationToken) -> Exit {
    let on_error = command.exit_on_error();
    // Each command checks its arguments first, and connects only then.
    let connect = Session::connect(global, stop);
    let exit = match command {
        Command::Apply(command) => command.run(connect).await,
        Command::Diff(command) => command.run(connect).await,
        Command::Plan(command) => command.run(connect).await,
        Command::Fsck(command) => command.run(connect).await,
        Command::List(command) => command.run(connect).await,
        Command::View(command) => command.run(connect).await,
        Command::Status(command) => command.run(connect).await,
        Command::Owner(command) => command.run(connect).await,
        Command::Delete(command) => command.run(connect).await,
        Command::Release(command) => command.run(connect).await,
        Command::Disband(command) => command.run(connect).await,
        Command::Migrate(command) => command.run(connect).await,
        Command::Completion(command) => command.run(),
    };
    exit.unwrap_or(on_error)
}
