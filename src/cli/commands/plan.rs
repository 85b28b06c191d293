//! `plan`: its arguments and its output.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use kubectl_applyset::{Error, SavedPlan};

use super::diff::Preview;
use crate::cli::{
    Exit,
    args::Global,
    console,
    plan_file::{self, Destination},
    usage_error,
};

const KEY: &str = "KUBECTL_APPLYSET_PLAN_KEY";

/// Show what apply would do, and save that for apply --plan
///
/// It writes nothing to the cluster. A plan that must write a Secret needs KUBECTL_APPLYSET_PLAN_KEY, here and where it
/// is applied, to encrypt the values.
#[derive(Args)]
#[command(after_help = "\
Examples:
  kubectl applyset plan shop -n prod -R -f manifests/ --out shop.plan
  kubectl applyset apply shop -n prod --plan shop.plan

  # With an account that may only read, as a comment for a pull request
  kubectl applyset plan shop -n prod -k overlays/prod --out shop.plan --read-only -o markdown --max-bytes 65000")]
pub struct PlanCommand {
    /// Where to save the plan
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    #[command(flatten)]
    preview: Preview,
}

impl PlanCommand {
    pub(super) async fn run(self, global: &Global) -> Option<Exit> {
        if self.out == Path::new("-") {
            usage_error("stdout is for the diff; give --out a file").exit();
        }
        let cannot_write = |error| format!("{}: cannot write the plan: {error}; check --out", self.out.display());
        let destination = Destination::prepare(&self.out).map_err(|error| console::error(&cannot_write(error))).ok()?;
        let (args, options) = (&self.preview.args, self.preview.options());
        let (set, reading) = (args.set.required(), args.sources.start(global));
        let session = global.connect().await?;
        let plan = async |engine| {
            let engine = args.change.configure(engine);
            reading.feed(&engine, &set, async |input| engine.plan(&set, input, &options).await).await
        };
        let plan = session.preview(SavedPlan::report, plan).await;
        let mut report = plan.as_ref().map(|plan| plan.report().clone()).map_err(Clone::clone);
        let saved = plan.ok().map(|plan| {
            let json = plan.to_json(key().as_deref());
            let json = json.map_err(|error| format!("{}: {}", self.out.display(), explain(error)))?;
            destination.write(&json).map_err(cannot_write)
        });
        // Whoever reads the preview must learn that there is no file.
        if let (Ok(report), Some(Err(why))) = (&mut report, &saved) {
            report.errors.push(why.clone());
        }
        let is_printed = self.preview.print(&session, &set, &report).is_some() && !console::lost_output();
        let is_saved = saved?.inspect_err(|why| console::error(why)).is_ok();
        if !is_printed || !is_saved {
            // Nobody could review a plan whose diff was not printed, so remove it.
            let _ = Destination::prepare(&self.out);
            return None;
        }
        if !global.quiet {
            console::eprint(console::DIM, &format!("saved the plan as {}", self.out.display()));
        }
        Some(Exit::Success)
    }
}

fn key() -> Option<String> {
    std::env::var_os(KEY).map(|key| key.to_string_lossy().trim().to_owned())
}

fn explain(error: Error) -> String {
    if error.argument() == Some("key") { format!("{}, in {KEY}", error.message()) } else { error.message().into() }
}

pub(super) fn read(path: &Path) -> Result<SavedPlan, String> {
    let bytes = plan_file::read(path).map_err(|error| format!("cannot read the plan: {error}; check --plan"))?;
    SavedPlan::from_json(&bytes, key().as_deref()).map_err(explain)
}
