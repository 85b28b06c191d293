//! `delete`: its arguments and its output.

use clap::Args;
use kubectl_applyset::{DeleteOptions, DryRun, Engine, Error, ErrorKind, Hooks, Report, SetRef};

use crate::cli::{
    Exit,
    args::{DeletionArgs, EventOutput, Global, HooksArg, ManagerArg, ProtectArg, SetArg, TimeoutArg, WriteArgs},
    console, printer,
    sources::Sources,
    usage_error,
};

/// Delete a set's members, then its parent
///
/// It uses the order and the guards of a prune, runs the delete hooks of the current revision, and waits until the
/// members are gone. A parent that is a custom resource or holds data of its own only loses its ApplySet metadata.
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Shows what would go, and asks
  kubectl applyset delete shop -n prod

  # With this chart's delete hooks in place of the stored ones
  kubectl applyset delete shop -n prod --chart ./chart --values prod.yaml

  # In a script
  kubectl applyset delete preview-42 -n previews --yes --ignore-not-found")]
pub struct DeleteCommand {
    #[command(flatten)]
    removal: RemovalArgs,
    #[command(flatten)]
    deletion: DeletionArgs,
    #[command(flatten)]
    protect: ProtectArg,
    #[command(flatten)]
    timeout: TimeoutArg,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    hooks: HooksArg,
}

/// The arguments that `delete` and `disband` share.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct RemovalArgs {
    #[command(flatten)]
    set: SetArg,
    /// Do not ask. Needed when there is no terminal
    #[arg(long, short)]
    yes: bool,
    /// Succeed if there is no such set
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    manager: ManagerArg,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    output: EventOutput,
}

impl DeleteCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        let hooks = self.hooks.hooks.unwrap_or_default();
        if hooks == Hooks::Plain && self.sources.are_given() && self.sources.revision.is_none() {
            usage_error("delete reads manifests only for their hooks, so leave out them or --hooks=plain").exit();
        }
        let mut reading = (self.sources.are_given() && hooks != Hooks::Skip).then(|| self.sources.start(global));
        // The prompt and the run get the same rendering.
        let mut rendered = None;
        let delete = async |engine: Engine, set: &SetRef, dry_run| {
            let mut options = DeleteOptions::default();
            (options.deletion, options.timeout, options.dry_run) =
                (self.deletion.options(), self.timeout.timeout.unwrap_or(options.timeout), dry_run);
            options.protect.clone_from(&self.protect.protect);
            options.allow.clone_from(&self.deletion.allow);
            options.hooks = self.hooks.hooks;
            if let Some(reading) = reading.take() {
                let read = reading.feed(&engine, set, async |input| Ok(global.stop.run_until_cancelled(input).await));
                rendered = Some(read.await?.unwrap_or_default());
            }
            match rendered.clone() {
                Some(input) => engine.delete_with_hooks(set, input, &options).await,
                None => engine.delete(set, &options).await,
            }
        };
        self.removal.run("Delete", global, delete).await
    }
}

impl RemovalArgs {
    /// Runs `remove`. Without `--yes` or `--dry-run`, first shows a dry run of `remove` and asks for confirmation.
    pub(super) async fn run(
        &self,
        verb: &str,
        global: &Global,
        mut remove: impl AsyncFnMut(Engine, &SetRef, DryRun) -> Result<Report, Error>,
    ) -> Option<Exit> {
        let (set, must_ask) = (self.set.required(), !self.yes && self.write.dry_run == DryRun::None);
        if must_ask && !console::can_ask() {
            usage_error("there is no terminal to ask on; pass --yes, or --dry-run to see what would happen").exit();
        }
        let session = global.connect().await?;
        let mut remove = async |engine: Engine, dry_run| {
            let engine = self.write.configure(self.manager.configure(engine));
            match remove(engine, &set, dry_run).await {
                Err(error) if self.ignore_not_found && error.kind() == ErrorKind::NotFound => Ok(Report::default()),
                result => result,
            }
        };
        let mut approved = None;
        if must_ask {
            let preview = async |engine| {
                remove(engine, DryRun::Client).await.or_else(|error| error.report().cloned().ok_or(error))
            };
            let preview = session.query(preview).await?;
            for result in &preview.objects {
                console::err(&format!("{} (dry run)", printer::line(result, Some(session.namespace()))));
            }
            if !preview.objects.is_empty() && !session.confirm(verb, &set, &preview).await {
                return None;
            }
            approved = Some(preview);
        }
        let run = async |engine| remove(approved.iter().fold(engine, Engine::only_as_shown), self.write.dry_run).await;
        session.write(self.output.format(), run).await
    }
}
