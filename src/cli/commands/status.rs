//! `status`: its arguments and its output.

use clap::{Args, ValueEnum};
use kubectl_applyset::{Health, MemberStatus, StatusOptions};

use super::Connect;
use crate::cli::{
    Exit,
    args::{ManagerArg, RolloutArgs, SetArg, TimeoutArg},
    console::{self, BOLD, GREEN, PLAIN, RED, YELLOW, paint},
    printer::Format,
    table::{self, Cell, plain},
};

/// Show the health of each member
///
/// Exits with 1 unless all are ready.
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset status shop -n prod
  kubectl applyset status shop -n prod --wait --timeout=10m -o json")]
pub struct Status {
    #[command(flatten)]
    set: SetArg,
    /// First wait until all are ready, or one fails
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: TimeoutArg,
    #[command(flatten)]
    rollout: RolloutArgs,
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

impl Status {
    pub(super) async fn run<'a>(self, connect: impl Connect<'a>) -> Option<Exit> {
        let set = self.set.required();
        let session = connect.await?;
        let (shown, mut options) = (session.show(Format::Own), StatusOptions::default());
        (options.wait, options.rollout) = (self.wait.then_some(self.timeout.timeout), self.rollout.options());
        let status = shown.engine.clone().field_manager(self.manager.field_manager).status_with(&set, &options).await;
        let status = shown.conclude(status)?;
        if self.output.is_some() {
            console::json(&status);
        } else if !session.is_quiet() {
            table::print(&["NAMESPACE", "NAME", "STATUS", "REASON"], status.members.iter().map(row).collect());
            for member in &status.members {
                member
                    .causes
                    .iter()
                    .for_each(|cause| console::out(&paint(RED, &format!("{}: {cause}", member.object))));
                member
                    .hand_edits
                    .iter()
                    .for_each(|edit| console::out(&paint(YELLOW, &format!("{}: {edit}", member.object))));
            }
            let ready = status.members.iter().filter(|member| member.health == Health::Ready).count();
            console::out(&paint(BOLD, &format!("{ready} of {} ready", status.members.len())));
        }
        status.unseen.iter().for_each(|unseen| console::error(&format!("members may be missing: {unseen}")));
        status.ready.then_some(Exit::Success)
    }
}

fn row(member: &MemberStatus) -> Vec<Cell> {
    let (style, state, reason) = match &member.health {
        Health::Ready => (GREEN, "Ready", member.note.as_deref().unwrap_or_default()),
        Health::Progressing(reason) => (YELLOW, "Progressing", reason.as_str()),
        Health::Terminating(reason) => (YELLOW, "Terminating", reason.as_str()),
        Health::Failed(reason) => (RED, "Failed", reason.as_str()),
        _ => (PLAIN, "Unknown", ""),
    };
    let exemption = if member.skip_waiting && member.health != Health::Ready { " (not waited for)" } else { "" };
    let namespace = member.object.namespace.clone().unwrap_or_default();
    vec![plain(namespace), plain(member.object.short()), (style, state.into()), plain(format!("{reason}{exemption}"))]
}
