//! `view`: its arguments and its output.

use clap::Args;
use kubectl_applyset::{Engine, Member, Secrets};

use super::list::{ListFormat, age};
use crate::cli::{
    Exit,
    args::{Global, ManagerArg, SetArg},
    console::{self, PLAIN},
    table::{self, plain},
};

/// Show a set's members
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset view shop -n prod

  # An export that can be applied again
  kubectl applyset view shop -n prod -o yaml --show-secrets > shop.yaml")]
pub struct ViewCommand {
    #[command(flatten)]
    set: SetArg,
    #[command(flatten)]
    manager: ManagerArg,
    /// Print the objects as one List, or only their names
    #[arg(long, short, value_name = "FORMAT", help_heading = "ListFormat")]
    output: Option<ListFormat>,
    /// Do not mask the values of Secrets
    #[arg(long, help_heading = "ListFormat")]
    show_secrets: bool,
}

impl ViewCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let set = self.set.required();
        let secrets = if self.show_secrets { Secrets::Shown } else { Secrets::Masked };
        let view = async |engine: Engine| self.manager.configure(engine).view(&set, secrets).await;
        let view = global.connect().await?.query(view).await?;
        match self.output {
            Some(ListFormat::Json) => console::json(&view.to_list()),
            Some(ListFormat::Yaml) => console::document(&view.to_yaml()),
            Some(ListFormat::Name) => {
                view.members.iter().for_each(|member| console::print(PLAIN, &member.object.short()))
            }
            None if view.members.is_empty() => console::err("No members found."),
            None => {
                let row = |Member { object, content, .. }: &Member| {
                    let created = content["metadata"]["creationTimestamp"].as_str();
                    let namespace = object.namespace.clone().unwrap_or_default();
                    vec![plain(namespace), plain(object.short()), plain(age(created))]
                };
                table::print(&["NAMESPACE", "NAME", "AGE"], view.members.iter().map(row).collect());
            }
        }
        view.unseen.iter().for_each(|unseen| console::error(&format!("members may be missing: {unseen}")));
        view.unseen.is_empty().then_some(Exit::Success)
    }
}
