//! `apply`: its arguments and its output.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use kubectl_applyset::{ApplyOptions, DryRun, SavedPlan, SetRef};

use super::{
    Connect, diff, plan,
    plan_args::{CHOICES, PlanArgs},
};
use crate::cli::{
    Exit,
    args::{EventOutput, WriteArgs},
    console,
    printer::{self, Format},
    session::Session,
    sources::Reading,
    usage_error,
};

/// Apply manifests, then prune the members that they no longer have
#[derive(Args)]
#[command(after_help = "\
Examples:
  # Make the set shop in the namespace prod match a folder
  kubectl applyset apply shop -n prod -R -f manifests/

  # A chart, with its hooks
  kubectl applyset apply shop -n prod --chart ./chart --values prod.yaml

  # Prune only once everything is ready, and undo the run if something is not
  kubectl applyset apply shop -n prod -k overlays/prod --atomic --timeout=10m

  # Do what was reviewed, and nothing else
  kubectl applyset apply shop -n prod --plan shop.plan")]
pub struct Apply {
    #[command(flatten)]
    args: PlanArgs,
    /// Do what this file of `plan` says, or nothing if the cluster has moved since
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = CHOICES)]
    plan: Option<PathBuf>,
    /// Show the diff, ask, and then do just that
    #[arg(long, conflicts_with_all = ["plan", "dry_run", "output"])]
    confirm: bool,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    output: EventOutput,
    /// Leave out the objects that are unchanged
    #[arg(long, help_heading = "Output")]
    changes_only: bool,
}

impl Apply {
    pub(super) async fn run<'a>(self, connect: impl Connect<'a>) -> Option<Exit> {
        let (set, mut options) = (self.args.set.required(), self.args.options());
        options.dry_run = self.write.dry_run;
        if let Some(path) = &self.plan {
            return self.run_saved(&set, path, connect).await;
        } else if self.confirm && !console::can_ask_somewhere() {
            usage_error("there is no terminal to ask on; review with `plan --out FILE`, then `apply --plan FILE`")
                .exit();
        }
        let reading = self.args.sources.start();
        let session = connect.await?;
        if self.confirm {
            let plan = self.ask(&session, &set, reading, &options).await?;
            return Some(self.follow(&session, &set, &plan).await);
        }
        let shown = session.show(self.output.format());
        shown.hide_unchanged(self.changes_only);
        let engine = self.write.configure(self.args.configure(&shown.engine));
        let result = reading.feed(&engine, &set, async |input| engine.apply(&set, input, &options).await).await;
        Some(shown.finish(&result))
    }

    async fn run_saved<'a>(&self, set: &SetRef, path: &Path, connect: impl Connect<'a>) -> Option<Exit> {
        let file = path.to_owned();
        let reading = tokio::task::spawn_blocking(move || plan::read(&file));
        let session = connect.await?;
        match reading.await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(plan) => Some(self.follow(&session, set, &plan).await),
            Err(why) => {
                session.show(self.output.format()).refuse_input(&format!("{}: {why}", path.display()));
                None
            }
        }
    }

    async fn follow(&self, session: &Session<'_>, set: &SetRef, plan: &SavedPlan) -> Exit {
        let mut options = self.args.given();
        options.dry_run = self.write.dry_run;
        let shown = session.show(self.output.format());
        shown.hide_unchanged(self.changes_only);
        let result = self.write.configure(shown.engine.clone()).apply_plan(set, plan, &options).await;
        shown.finish(&result)
    }

    /// The plan, once it is agreed to.
    async fn ask(
        &self,
        session: &Session<'_>,
        set: &SetRef,
        reading: Reading,
        options: &ApplyOptions,
    ) -> Option<SavedPlan> {
        let (shown, mut options) = (session.show(Format::Own), options.clone());
        options.dry_run = DryRun::Server;
        let engine = self.args.configure(&shown.engine);
        let plan = reading.feed(&engine, set, async |input| engine.plan(set, input, &options).await).await;
        shown.finish_preview(&plan.as_ref().map(|plan| plan.report().clone()).map_err(Clone::clone));
        let plan = plan.ok()?;
        if plan.report().has_changes() {
            diff::print_unified(plan.report(), session.namespace(), false);
            let (context, namespace) = (&session.connection.context, session.namespace());
            let question = format!(
                "Apply this to the set {set} in context {context}, namespace {namespace} ({})?",
                printer::summary(plan.report())
            );
            if !console::confirm(&question, &session.stop).await {
                console::err("Nothing was changed.");
                return None;
            }
        }
        Some(plan)
    }
}
