//! `test`: its arguments and its output.

use clap::Args;
use kubectl_applyset::TestOptions;

use crate::cli::{
    Exit,
    args::{EventOutput, Global, ManagerArg, SetArg, TimeoutArg, WriteArgs},
};

/// Run the test hooks of the current revision, and show their logs
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset test shop -n prod")]
pub struct TestCommand {
    #[command(flatten)]
    set: SetArg,
    #[command(flatten)]
    timeout: TimeoutArg,
    /// How many lines of each container's log to show [default: 25]
    #[arg(long, value_name = "N")]
    log_lines: Option<u32>,
    #[command(flatten)]
    manager: ManagerArg,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    output: EventOutput,
}

impl TestCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let (set, mut options) = (self.set.required(), TestOptions::default());
        options.timeout = self.timeout.timeout.unwrap_or(options.timeout);
        (options.log_lines, options.dry_run) = (self.log_lines.unwrap_or(options.log_lines), self.write.dry_run);
        let test = async |engine| self.write.configure(self.manager.configure(engine)).test(&set, &options).await;
        global.connect().await?.write(self.output.format(), test).await
    }
}
