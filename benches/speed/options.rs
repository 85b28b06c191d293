//! What to measure, and where to put the results.

use std::path::{self, PathBuf};

use clap::{Parser, ValueEnum};

use crate::{
    Result,
    link::Link,
    scenario::{Scenario, Trial},
    tool::Tool,
};

#[derive(Parser)]
#[command(bin_name = "scripts/bench", about = "See scripts/bench --help")]
pub struct Options {
    #[arg(long, value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    #[arg(long, value_delimiter = ',')]
    links: Vec<Link>,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeats: u16,
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(2..))]
    pub services: u16,
    #[arg(long)]
    pub json: Option<PathBuf>,
    #[arg(long)]
    pub svg: Option<PathBuf>,
    #[arg(long)]
    pub from: Vec<PathBuf>,
    #[arg(long)]
    pub folder: Option<PathBuf>,
    #[arg(long)]
    binary: Option<PathBuf>,
    #[arg(long)]
    baseline: Option<PathBuf>,
    #[arg(long)]
    curl: Option<PathBuf>,
    #[arg(long)]
    kubectl: Option<PathBuf>,
    #[arg(long)]
    helm: Option<PathBuf>,
    /// `cargo bench` passes it.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

impl Options {
    pub fn includes(&self, trial: Trial) -> bool {
        fn chosen<T: PartialEq>(list: &[T], item: T) -> bool {
            list.is_empty() || list.contains(&item)
        }
        chosen(&self.scenarios, trial.scenario) && chosen(&self.links, trial.link) && chosen(&self.tools, trial.tool)
    }

    pub fn trials(&self) -> Vec<Trial> {
        let mut trials = Vec::new();
        for &scenario in Scenario::value_variants() {
            for &link in Link::value_variants() {
                trials.extend(Tool::value_variants().iter().map(|&tool| Trial { scenario, link, tool }));
            }
        }
        trials.retain(|&trial| self.includes(trial) && self.suits(trial));
        trials
    }

    fn suits(&self, trial: Trial) -> bool {
        match (trial.scenario, trial.tool) {
            (Scenario::Folder, _) if self.folder.is_none() => false,
            (_, Tool::Applyset) => true,
            (Scenario::Rollback, tool) => matches!(tool, Tool::Chart | Tool::Helm),
            (_, Tool::Baseline) => self.baseline.is_some(),
            (Scenario::Fsck | Scenario::Chain | Scenario::Masking | Scenario::Folder, _) => false,
            (Scenario::Standard, _)
            | (Scenario::Small | Scenario::Crowded, Tool::Bare | Tool::Kubectl | Tool::Helm) => true,
            // kubectl and Helm would take most of an hour over the large set.
            _ => !self.tools.is_empty(),
        }
    }

    pub fn program(&self, tool: Tool) -> Result<PathBuf> {
        let given = match tool {
            Tool::Applyset | Tool::Atomic | Tool::Plan | Tool::Chart => &self.binary,
            Tool::Baseline => &self.baseline,
            Tool::Bare => &self.curl,
            Tool::Kubectl => &self.kubectl,
            Tool::Helm => &self.helm,
        };
        Ok(path::absolute(given.as_ref().ok_or("run this through scripts/bench, which provides the programs")?)?)
    }
}
