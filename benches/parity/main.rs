//! The harness behind `scripts/parity`, which builds and fetches the programs, and documents the options.

mod compare;
mod life;
#[path = "../shared/mod.rs"]
#[allow(dead_code, reason = "each harness uses a part")]
mod shared;
mod state;
mod timing;

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;

use life::{Life, STEPS, Tool};
use shared::Result;

#[derive(Parser)]
struct Options {
    folder: PathBuf,
    charts: Vec<String>,
    #[arg(long)]
    helm: PathBuf,
    #[arg(long)]
    binary: PathBuf,
    #[arg(long)]
    timing: bool,
}

struct Chart {
    name: String,
    path: PathBuf,
    /// For `--set`, at each step and from the upgrade on.
    values: Option<String>,
    change: Option<String>,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("parity: {error}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether all charts match.
fn run(options: &Options) -> Result<bool> {
    let mut charts = charts(&options.folder).map_err(|error| format!("{}: {error}", options.folder.display()))?;
    charts.retain(|chart| options.charts.is_empty() || options.charts.contains(&chart.name));
    if charts.len() < options.charts.len().max(1) {
        return Err("a chart is missing: each is a subfolder with a Chart.yaml".into());
    }
    if options.timing {
        return timing::report(&charts, options).map(|()| true);
    }
    let mut matching = 0;
    for chart in &charts {
        let live = |first, rest| Life::start(chart, options, false)?.live(first, rest);
        let (helm, own) = (live(Tool::Helm, Tool::Helm)?, live(Tool::Plugin, Tool::Plugin)?);
        let differences = compare::lives(&helm, &own, &live(Tool::Helm, Tool::Plugin)?);
        let (objects, jobs) = (helm[0].objects.len(), helm.iter().map(|step| step.jobs.len()).sum::<usize>());
        let rerun = if own[1].has_written { "writes" } else { "writes nothing" };
        let verdict = if differences.is_empty() { "matches" } else { "differs" };
        println!("{}: {verdict} ({objects} objects, {jobs} runs of Jobs under Helm, a rerun {rerun})", chart.name);
        if let Some((step, said)) = STEPS.iter().zip(&helm).find_map(|(step, it)| Some((step, it.failure.as_ref()?))) {
            println!("  compared only up to the step {step:?}, at which Helm fails: {said}");
        }
        differences.iter().for_each(|difference| println!("  {difference}"));
        matching += usize::from(differences.is_empty());
    }
    println!("{matching} of {} charts match", charts.len());
    Ok(matching == charts.len())
}

fn charts(folder: &Path) -> Result<Vec<Chart>> {
    let table = folder.join("charts.tsv");
    let table = if table.exists() { fs::read_to_string(table)? } else { String::new() };
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split('\t'))));
    let cell = |name: &str, column: &str| {
        let place = |column: &str| rows.first()?.iter().position(|heading| *heading == column);
        let (key, wanted) = (place("name")?, place(column)?);
        let text = *rows.iter().find(|row| row.get(key) == Some(&name))?.get(wanted)?;
        (!["", "-"].contains(&text)).then(|| text.to_owned())
    };
    let mut charts = Vec::new();
    for entry in fs::read_dir(folder.canonicalize()?)? {
        let (name, path) = entry.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))?;
        if path.join("Chart.yaml").exists() {
            charts.push(Chart { values: cell(&name, "values"), change: cell(&name, "change"), name, path });
        }
    }
    charts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(charts)
}
