//! `owner`: its arguments and its output.

use clap::Args;
use kubectl_applyset::{Engine, ObjectName};

use crate::cli::{
    Exit,
    args::{Global, JsonOutput, ManagerArg},
    console::{self, BOLD, PLAIN},
};

/// Show the set that holds an object, and why
///
/// It follows owner references, so it finds the set of a pod too. Exits with 1 if no set holds the object.
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset owner pod/web-6d9c7b5f8-x2k4p -n prod")]
pub struct OwnerCommand {
    /// The object
    #[arg(value_name = "[NAMESPACE/]KIND/NAME")]
    object: ObjectName,
    #[command(flatten)]
    manager: ManagerArg,
    #[command(flatten)]
    output: JsonOutput,
}

impl OwnerCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let owner = async |engine: Engine| self.manager.configure(engine).owner(&self.object).await;
        let owner = global.connect().await?.query(owner).await?;
        if self.output.is_json() {
            console::json(&owner);
        } else {
            let verdict = match (&owner.parent, &owner.id) {
                (Some(parent), _) => format!("belongs to the set {parent}"),
                (None, Some(id)) => format!("belongs to the set {id}, whose parent is lost or cannot be seen"),
                (None, None) => "belongs to no set".into(),
            };
            console::print(BOLD, &format!("{} {verdict}", owner.object.short()));
            owner.through.iter().for_each(|object| console::print(PLAIN, &format!("  through {}", object.short())));
            console::print(PLAIN, &format!("  {}", owner.reason));
        }
        owner.id.map(|_| Exit::Success)
    }
}
