//! The time of each tool for each chart.

use crate::{
    Chart, Options,
    life::{Life, Step, Tool},
    shared::Result,
};

const STEPS: [Step; 3] = [Step::Install, Step::Rerun, Step::Upgrade];

fn seconds(chart: &Chart, options: &Options, tool: Tool) -> Result<Vec<f64>> {
    let mut life = Life::start(chart, options, true)?;
    let time = |step| match life.take(step, tool, false)? {
        outcome if outcome.failure.is_none() => Ok(outcome.seconds),
        outcome => Err(format!("{}, {step:?}: {}", chart.name, outcome.failure.unwrap_or_default()).into()),
    };
    STEPS.into_iter().map(time).collect()
}

/// Prints a Markdown table of Helm's time, the plugin's, and the first divided by the second.
pub fn report(charts: &[Chart], options: &Options) -> Result<()> {
    println!("| chart | install | no change | upgrade |\n|---|--:|--:|--:|");
    let mut ratios = STEPS.map(|_| Vec::new());
    for chart in charts {
        let (helm, own) = (seconds(chart, options, Tool::Helm)?, seconds(chart, options, Tool::Plugin)?);
        print!("| {} |", chart.name);
        for ((helm, own), ratios) in helm.into_iter().zip(own).zip(&mut ratios) {
            print!(" {helm:.2} s / {own:.2} s = {:.1} |", helm / own);
            ratios.push(helm / own);
        }
        println!();
    }
    ratios.iter_mut().for_each(|ratios| ratios.sort_by(f64::total_cmp));
    let row = |pick: fn(&[f64]) -> f64| ratios.each_ref().map(|ratios| format!("{:.1}", pick(ratios))).join(" | ");
    println!("| median | {} |", row(|sorted| f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])));
    println!("| worst | {} |", row(|sorted| sorted[0]));
    Ok(())
}
