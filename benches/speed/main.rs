//! The benchmark behind `scripts/bench`, which builds and fetches the programs, and documents the options.

mod bare;
mod chart;
mod options;
mod results;
mod scenario;
#[path = "../shared/mod.rs"]
#[allow(dead_code, reason = "each harness uses a part")]
mod shared;
mod table;
mod tool;
mod workload;

use std::{fs, process::ExitCode};

use clap::Parser;

use options::Options;
use results::Measurement;
use shared::{Result, link, plane};

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let measurements = if options.from.is_empty() { measure(options)? } else { load(options)? };
    if measurements.is_empty() {
        return Err("these scenarios, tools and links have nothing in common".into());
    }
    save(options, &measurements)?;
    let sections = results::summarise(&measurements);
    print!("{}", table::markdown(&sections));
    if let Some(path) = &options.svg {
        fs::write(path, chart::svg(&sections))?;
    }
    Ok(())
}

fn measure(options: &Options) -> Result<Vec<Measurement>> {
    let mut measurements = Vec::new();
    // Repeats go outermost, so that a spell of noise on the machine does not fall on one tool alone.
    for _ in 0..options.repeats {
        for trial in options.trials() {
            measurements.extend(trial.run(options).map_err(|error| format!("{trial}: {error}"))?);
            // A long run that fails or is interrupted keeps what it has.
            save(options, &measurements)?;
        }
    }
    Ok(measurements)
}

fn load(options: &Options) -> Result<Vec<Measurement>> {
    let mut measurements = Vec::<Measurement>::new();
    for path in &options.from {
        let saved = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
        measurements.append(&mut serde_json::from_slice(&saved)?);
    }
    measurements.retain(|measurement| options.includes(measurement.trial));
    Ok(measurements)
}

fn save(options: &Options, measurements: &[Measurement]) -> Result<()> {
    if let Some(path) = &options.json {
        fs::write(path, serde_json::to_string_pretty(measurements)? + "\n")?;
    }
    Ok(())
}
