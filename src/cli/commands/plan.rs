//! `plan`: its arguments, its output and its file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::{Args, ValueHint};
use kubectl_applyset::{Error, SavedPlan};

use super::{Connect, diff::Preview};
use crate::cli::{Exit, console, printer::Format, usage_error};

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
pub struct Plan {
    /// Where to save the plan
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    #[command(flatten)]
    preview: Preview,
}

impl Plan {
    pub(super) async fn run<'a>(self, connect: impl Connect<'a>) -> Option<Exit> {
        if self.out == Path::new("-") {
            usage_error("stdout is for the diff; give --out a file").exit();
        }
        let (args, options) = (&self.preview.args, self.preview.options());
        let (set, reading) = (args.set.required(), args.sources.start());
        let session = connect.await?;
        let shown = session.show(Format::Own);
        let engine = args.configure(&shown.engine);
        let plan = reading.feed(&engine, &set, async |input| engine.plan(&set, input, &options).await).await;
        let mut report = plan.as_ref().map(|plan| plan.report().clone()).map_err(Clone::clone);
        shown.finish_preview(&report);
        let saved =
            plan.ok().map(|plan| write(&plan, &self.out).map_err(|why| format!("{}: {why}", self.out.display())));
        // Whoever reads the preview must learn that there is no file.
        if let (Ok(report), Some(Err(why))) = (&mut report, &saved) {
            report.errors.push(why.clone());
        }
        self.preview.print(&session, &set, &report)?;
        saved?.inspect_err(|why| console::error(why)).ok()?;
        if !session.is_quiet() {
            console::err(&console::paint(console::DIM, &format!("saved the plan as {}", self.out.display())));
        }
        Some(Exit::Success)
    }
}

fn key() -> Option<String> {
    std::env::var_os(KEY).map(|key| key.to_string_lossy().trim().to_owned())
}

fn explain(error: Error) -> String {
    error.message().replace("`key`", KEY)
}

fn write(plan: &SavedPlan, path: &Path) -> Result<(), String> {
    let json = plan.to_json(key().as_deref()).map_err(explain)?;
    let is_other = |old: String| !old.trim().is_empty() && !old.contains("kubectl-applyset/plan");
    if path.is_file() && fs::read_to_string(path).is_ok_and(is_other) {
        return Err("this file is not a plan, so it is not overwritten; check --out".into());
    }
    fs::write(path, json).map_err(|error| format!("cannot write the plan: {error}; check --out"))
}

pub(super) fn read(path: &Path) -> Result<SavedPlan, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read the plan: {error}; check --plan"))?;
    SavedPlan::from_json(&bytes, key().as_deref()).map_err(explain)
}
