//! `view`: its arguments and its output.

use clap::Args;
use kubectl_applyset::{Engine, Member, RevisionRef, Secrets, SetRef};

use super::list::ListFormat;
use crate::cli::{
    Exit,
    args::{Global, ManagerArg, SetArg},
    console::{self, PLAIN},
    table::{self, age, plain},
    usage_error,
};

/// Show a set's members, or the manifests or the values of a revision
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset view shop -n prod

  # An export that can be applied again
  kubectl applyset view shop -n prod -o yaml --show-secrets > shop.yaml
  # The values that the chart was given
  kubectl applyset view shop -n prod --values")]
pub struct ViewCommand {
    #[command(flatten)]
    set: SetArg,
    /// Show the manifests of this revision in place of the live members: its number, or current
    #[arg(long, value_name = "N|current")]
    revision: Option<RevisionRef>,
    /// Show the values that the chart was given, in the current revision unless --revision names another
    #[arg(long)]
    values: bool,
    #[command(flatten)]
    manager: ManagerArg,
    /// Print the objects as one List, or only their names
    #[arg(long, short, value_name = "FORMAT", help_heading = "Output")]
    output: Option<ListFormat>,
    /// Do not mask the values of Secrets
    #[arg(long, help_heading = "Output")]
    show_secrets: bool,
}

impl ViewCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let set = self.set.required();
        let secrets = if self.show_secrets { Secrets::Shown } else { Secrets::Masked };
        if self.values {
            return self.print_values(global, &set, secrets).await;
        }
        let view = async |engine: Engine| match self.revision {
            Some(revision) => engine.view_revision(&set, revision, secrets).await,
            None => self.manager.configure(engine).view(&set, secrets).await,
        };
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
                let headers = &["NAMESPACE", "NAME", "AGE"][..if self.revision.is_some() { 2 } else { 3 }];
                table::print(headers, view.members.iter().map(row).collect());
            }
        }
        view.unseen.iter().for_each(|unseen| console::error(&format!("members may be missing: {unseen}")));
        view.unseen.is_empty().then_some(Exit::Success)
    }

    async fn print_values(&self, global: &Global, set: &SetRef, secrets: Secrets) -> Option<Exit> {
        if matches!(self.output, Some(ListFormat::Name)) {
            usage_error("values have no names, so use -o yaml or -o json").exit();
        }
        let values =
            async |engine: Engine| engine.values(set, self.revision.unwrap_or(RevisionRef::Current), secrets).await;
        let values = global.connect().await?.query(values).await?;
        match self.output {
            Some(ListFormat::Json) => console::json(&values),
            _ => console::document(&values.to_yaml()),
        }
        Some(Exit::Success)
    }
}
