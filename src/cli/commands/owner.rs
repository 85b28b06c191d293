//! `owner`: its arguments and its output.

use clap::{Args, ValueEnum};
use kubectl_applyset::ObjectName;

use super::Connect;
use crate::cli::{
    Exit,
    args::ManagerArg,
    console::{self, BOLD, PLAIN, paint},
    printer::Format,
};

/// Show the set that holds an object, and why
///
/// It follows owner references, so it finds the set of a pod too. Exits with 1 if no set holds the object.
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset owner pod/web-6d9c7b5f8-x2k4p -n prod")]
pub struct Owner {
    /// The object
    #[arg(value_name = "[NAMESPACE/]KIND/NAME")]
    object: ObjectName,
    #[command(flatten)]
    manager: ManagerArg,
    /// Print a JSON document
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output")]
    output: Option<Output>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Json,
}

impl Owner {
    pub(super) async fn run<'a>(self, connect: impl Connect<'a>) -> Option<Exit> {
        let shown = connect.await?.show(Format::Own);
        let owner = shown.engine.clone().field_manager(self.manager.field_manager).owner(&self.object).await;
        let owner = shown.conclude(owner)?;
        if self.output.is_some() {
            console::json(&owner);
        } else {
            let verdict = match (&owner.parent, &owner.id) {
                (Some(parent), _) => format!("belongs to the set {parent}"),
                (None, Some(id)) => format!("belongs to the set {id}, whose parent is lost or cannot be seen"),
                (None, None) => "belongs to no set".into(),
            };
            console::out(&paint(BOLD, &format!("{} {verdict}", owner.object.short())));
            owner
                .through
                .iter()
                .for_each(|object| console::out(&paint(PLAIN, &format!("  through {}", object.short()))));
            console::out(&paint(PLAIN, &format!("  {}", owner.reason)));
        }
        owner.id.map(|_| Exit::Success)
    }
}
