//! Where manifests come from: files, folders, stdin, URLs, kustomize and charts.

use super::{
    chart::{Chart, ChartArgs},
    session::Session,
    usage_error,
};
use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use clap::{Args, ValueHint, builder::BoolishValueParser};
use futures::{FutureExt, future::LocalBoxFuture};
use kubectl_applyset::{
    Engine, Error, ErrorKind, Hooks, SetRef,
    manifest::{Input, Walk},
};
use tokio::task::{JoinError, JoinHandle};
use ureq::tls::{RootCerts, TlsConfig};

#[derive(Args, Clone)]
#[command(group = clap::ArgGroup::new("source").multiple(true))]
pub struct Sources {
    /// Files, folders, http(s) URLs, or - for stdin
    #[arg(long, short, group = "source", value_name = "PATH", num_args = 1.., value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
    /// Read the subfolders of folders too
    #[arg(long, short = 'R', value_name = "BOOL", num_args = 0..=1, require_equals = true, hide_possible_values = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    recursive: Option<bool>,
    /// Read the output of `kubectl kustomize DIR`
    #[arg(long, short, group = "source", value_name = "DIR", value_hint = ValueHint::DirPath)]
    kustomize: Vec<PathBuf>,
    #[command(flatten)]
    pub chart: ChartArgs,
}

/// How often a chart is rendered, if other runs keep getting in between.
const RENDERINGS: usize = 5;

/// Sources that are being read.
pub struct Reading {
    files: JoinHandle<Input>,
    chart: JoinHandle<Option<Chart>>,
    has_chart: bool,
}

impl Reading {
    /// Calls `run` with the input for `set`, and again with a new rendering if the first turns out to be outdated.
    pub async fn feed<T>(
        self,
        session: &Session<'_>,
        engine: &Engine,
        set: &SetRef,
        run: impl AsyncFn(LocalBoxFuture<'_, Input>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let files = self.files.map(|read| read.unwrap_or_else(|error| broken(&error)));
        if !self.has_chart {
            return run(files.boxed_local()).await;
        }
        let (files, chart) =
            (files.shared(), self.chart.map(|chart| Arc::new(chart.map_err(|error| broken(&error)))).shared());
        let mut renderings = 0;
        loop {
            let occasion = engine.occasion(set).await?;
            let input = async {
                match &*chart.clone().await {
                    Ok(Some(chart)) => {
                        chart.render(files.clone().await, set.name(), occasion, &session.connection).await
                    }
                    Ok(None) => files.clone().await,
                    Err(broken) => broken.clone(),
                }
            };
            renderings += 1;
            match run(input.boxed_local()).await {
                Err(error) if error.kind() == ErrorKind::Outdated && renderings < RENDERINGS => {}
                result => return result,
            }
        }
    }
}

fn broken(error: &JoinError) -> Input {
    let mut input = Input::new();
    input.add_problem("input", format!("reading it failed: {error}"), "report this as a bug");
    input
}

impl Sources {
    pub fn are_given(&self) -> bool {
        !self.filename.is_empty() || !self.kustomize.is_empty() || self.chart.chart.is_some()
    }

    /// What to do with hooks, if the user has not said.
    pub fn default_hooks(&self) -> Hooks {
        if self.chart.chart.is_some() { Hooks::Run } else { Hooks::Plain }
    }

    /// Starts reading in the background, so that it overlaps connecting and discovery.
    pub fn start(&self) -> Reading {
        if !self.are_given() {
            usage_error("name the manifests with --filename (-f), --kustomize (-k) or --chart").exit();
        } else if self.filename.contains(&"-".into()) && self.chart.reads_stdin() {
            usage_error("stdin cannot be both manifests and values; put one of them in a file").exit();
        }
        let sources = self.clone();
        Reading {
            files: tokio::task::spawn_blocking(move || sources.read()),
            chart: tokio::spawn(self.chart.clone().fetch()),
            has_chart: self.chart.chart.is_some(),
        }
    }

    fn read(&self) -> Input {
        let mut input = Input::new();
        let walk = if self.recursive == Some(true) { Walk::Recursive } else { Walk::TopLevel };
        for path in self.filename.iter().flat_map(|path| split(path)) {
            match path.to_str() {
                Some("-") => drop(input.add_reader("stdin", std::io::stdin().lock())),
                Some(url) if is_url(url) => download(url, &mut input),
                _ => {
                    for path in matches(path) {
                        input.add_path(&path, walk);
                    }
                }
            }
        }
        self.kustomize.iter().for_each(|folder| kustomize(folder, &mut input));
        input
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// kubectl takes `-f a.yaml,b.yaml`. A comma in the name of a file that exists is just a comma.
fn split(path: &Path) -> Vec<&Path> {
    match path.to_str() {
        Some(text) if !path.exists() && !is_url(text) => text.split(',').map(Path::new).collect(),
        _ => vec![path],
    }
}

/// kubectl expands a pattern that the shell did not. One that matches nothing stays, and is reported as missing.
fn matches(path: &Path) -> Vec<PathBuf> {
    let found = path.to_str().filter(|_| !path.exists()).and_then(|pattern| glob::glob(pattern).ok());
    // A folder that cannot be read stays too, for the same reason.
    let found: Vec<_> =
        found.into_iter().flatten().map(|found| found.unwrap_or_else(|error| error.path().into())).collect();
    if found.is_empty() { vec![path.into()] } else { found }
}

/// `text`, and if it is a URL without its user name and its query, which often hold a token.
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split(['?', '#']).next().and_then(|url| url.split_once("://")) else {
        return text.into();
    };
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}

fn download(url: &str, input: &mut Input) {
    let name = without_credentials(url);

    let provider = Arc::new(super::connection::PROVIDER.clone());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider)
        .build();
    let limits = ureq::Agent::config_builder()
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_global(Some(Duration::from_secs(300)));
    match limits.tls_config(tls).build().new_agent().get(url).call() {
        Ok(response) => input.add_reader(&name, response.into_body().into_reader()),
        Err(ureq::Error::BadUri(_)) => input.add_problem(&name, "it is not a valid URL", "check its spelling"),
        Err(error) => input.add_problem(&name, format!("cannot download it: {error}"), "check the URL and the network"),
    };
}

/// After these words, kustomize's errors quote values or whole objects.
const QUOTATIONS: [&str; 6] = ["literal sources", "env source files", "unknown anchor", "ID conflict", "{\"", "map["];

fn kustomize(folder: &Path, input: &mut Input) {
    let name = format!("kustomize {}", folder.display());
    match Command::new(super::kubectl()).args(["kustomize", "--"]).arg(folder).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stderr).lines().for_each(super::console::warning);
            input.add_reader(&name, &output.stdout[..])
        }
        Ok(output) => {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let complaint = complaint.trim().trim_start_matches("error: ");
            match QUOTATIONS.iter().filter_map(|start| Some(complaint.find(start)? + start.len())).min() {
                Some(end) => input.add_problem(
                    &name,
                    format!("{} ***", &complaint[..end]),
                    "run `kubectl kustomize` on it for the rest of the message, which may quote a Secret",
                ),
                None => input.add_problem(&name, complaint, "correct the kustomization"),
            }
        }
        Err(error) => input.add_problem(&name, format!("cannot run kubectl: {error}"), "put kubectl on the PATH"),
    };
}
