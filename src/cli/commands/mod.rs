//! The commands, one a file.

mod apply;
mod completion;
mod delete;
mod diff;
mod disband;
mod fsck;
mod list;
mod migrate;
mod owner;
mod plan;
mod plan_args;
mod release;
mod status;
mod view;

use clap::Subcommand;
use kubectl_applyset::CancellationToken;

use super::{Exit, args::Global, session::Session};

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
    /// `diff` and `fsck` exit with 2 on an error, because their 1 means that they found something.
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

/// Connects when awaited. `None`, here and from a command, means that an error has already been printed.
trait Connect<'a>: Future<Output = Option<Session<'a>>> {}

impl<'a, F: Future<Output = Option<Session<'a>>>> Connect<'a> for F {}
