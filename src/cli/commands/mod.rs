//! The commands, one a file. `root` lists them.

mod apply;
pub mod completion;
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
pub mod root;
mod status;
mod view;

use super::session::Session;

/// Connects when awaited. `None`, here and from a command, means that an error has already been printed.
trait Connect<'a>: Future<Output = Option<Session<'a>>> {}

impl<'a, F: Future<Output = Option<Session<'a>>>> Connect<'a> for F {}
