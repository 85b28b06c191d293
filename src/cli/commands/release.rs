//! `release`: its arguments and its output.

use std::str::FromStr;

use clap::Args;
use kubectl_applyset::{Engine, ObjectName, ParseError, SetRef};

use crate::cli::{
    Exit,
    args::{EventOutput, Global, ManagerArg, WriteArgs},
    usage_error,
};

/// Take objects out of a set and leave them running
///
/// They lose the set's label and nothing else. Take them out of the manifests too, or the next apply adopts them again.
#[derive(Args)]
#[command(
    override_usage = "kubectl applyset release [OPTIONS] <SET> <[NAMESPACE/]KIND/NAME>...",
    after_help = "\
Examples:
  kubectl applyset release shop -n prod pvc/data statefulset/db"
)]
pub struct ReleaseCommand {
    /// The set, then the objects
    #[arg(value_name = "SET KIND/NAME", required = true)]
    words: Vec<String>,
    /// The set, as kubectl names it
    #[arg(long, value_name = "SET")]
    applyset: Option<SetRef>,
    #[command(flatten)]
    manager: ManagerArg,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    output: EventOutput,
}

fn parse<T: FromStr<Err = ParseError>>(word: &str) -> T {
    word.parse().unwrap_or_else(|error| usage_error(&format!("invalid value {word:?}: {error}")).exit())
}

impl ReleaseCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let mut words = self.words.iter().map(String::as_str);
        let set = self.applyset.unwrap_or_else(|| parse(words.next().unwrap_or_default()));
        let objects: Vec<ObjectName> = words.map(parse).collect();
        if objects.is_empty() {
            usage_error("name the objects to release as KIND/NAME; disband releases all").exit();
        }
        let release = async |engine: Engine| {
            let engine = self.write.configure(self.manager.configure(engine));
            engine.release(&set, &objects, self.write.dry_run).await
        };
        global.connect().await?.write(self.output.format(), release).await
    }
}
