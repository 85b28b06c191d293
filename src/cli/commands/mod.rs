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
