//! `--chart`: has the user's `helm` render a chart as it would for a release, and write nothing.
//!
//! `helm` runs the program, `window` is all that it sees of the cluster, and `release` reads what it prints.

mod helm;
mod release;
mod window;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{Args, ValueHint};
use kubectl_applyset::{ReleaseContext, manifest::Input};

use self::{
    helm::{Helm, Trouble},
    window::Window,
};
use super::connection::Connection;

#[derive(Args, Clone)]
#[command(about = None, long_about = None)]
pub struct ChartArgs {
    /// A Helm chart: a folder, an archive, REPO/NAME or a URL. Your helm renders it, with the set's name for a release
    #[arg(long, group = "source", help_heading = "Chart", value_name = "CHART", value_hint = ValueHint::AnyPath)]
    pub chart: Option<PathBuf>,
    /// The version to take from a repository [default: the latest]
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "VERSION")]
    chart_version: Option<String>,
    /// The repository that has the chart
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "URL")]
    repo: Option<String>,
    /// Reach an OCI registry without TLS
    #[arg(long, requires = "chart", help_heading = "Chart")]
    plain_http: bool,
    /// A file of values, a URL, or - for stdin. Can be repeated, like the next five
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "FILE", value_hint = ValueHint::FilePath)]
    values: Vec<PathBuf>,
    /// As in Helm
    #[arg(long = "set", requires = "chart", help_heading = "Chart", value_name = "KEY=VALUE")]
    set_value: Vec<String>,
    /// As in Helm
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "KEY=TEXT")]
    set_string: Vec<String>,
    /// As in Helm
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "KEY=TEXT")]
    set_literal: Vec<String>,
    /// As in Helm
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// As in Helm
    #[arg(long, requires = "chart", help_heading = "Chart", value_name = "KEY=FILE")]
    set_file: Vec<String>,
}

/// A chart on this machine with its values, which can be rendered again and again.
pub struct Chart {
    /// What messages call it.
    name: String,
    fetched: Result<Fetched, Trouble>,
}

struct Fetched {
    helm: Helm,
    path: PathBuf,
    values: Vec<OsString>,
    /// The `crds/` of the chart and of all its subcharts, enabled or not.
    definitions: String,
}

fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}

impl ChartArgs {
    pub fn reads_stdin(&self) -> bool {
        let mut files = self.set_file.iter().flat_map(|setting| setting.split(','));
        self.values.contains(&"-".into()) || files.any(|part| part.ends_with("=-"))
    }

    /// Does all that needs no cluster.
    pub async fn fetch(self) -> Option<Chart> {
        let chart = self.chart.as_deref()?;
        let name = format!("chart {}", super::sources::without_credentials(&chart.to_string_lossy()));
        Some(Chart { name, fetched: self.try_fetch(chart).await })
    }

    async fn try_fetch(&self, chart: &Path) -> Result<Fetched, Trouble> {
        let helm = Helm::find().await?;
        let mut path = chart.to_owned();
        // Helm looks for such a path nowhere else, and says best what is wrong with it.
        if self.repo.is_some()
            || !(chart.exists() || chart.is_absolute() || chart.as_os_str().as_encoded_bytes().starts_with(b"."))
        {
            let given = [("version", &self.chart_version), ("repo", &self.repo)];
            let flags = given.into_iter().filter_map(|(name, value)| Some(flag(name, value.as_ref()?)));
            path = helm.pull(chart, flags.chain(self.plain_http.then(|| "--plain-http".into())).collect()).await?;
        }
        let mut values = Vec::new();
        for file in &self.values {
            values.push(flag("values", helm.readable_twice(file).await?));
        }
        let settings = [
            ("set", &self.set_value),
            ("set-string", &self.set_string),
            ("set-literal", &self.set_literal),
            ("set-json", &self.set_json),
        ];
        for (name, settings) in settings {
            values.extend(settings.iter().map(|setting| flag(name, setting)));
        }
        for setting in &self.set_file {
            values.push(flag("set-file", with_lasting_files(&helm, setting).await?));
        }
        Ok(Fetched { definitions: helm.definitions(&path).await?, helm, path, values })
    }
}

/// `KEY=FILE,KEY=FILE`, with a copy in place of each pipe.
async fn with_lasting_files(helm: &Helm, setting: &str) -> Result<String, Trouble> {
    let mut parts = Vec::new();
    for part in setting.split(',') {
        parts.push(match part.rsplit_once('=') {
            Some((key, file)) => match helm.readable_twice(Path::new(file)).await? {
                same if same == Path::new(file) => part.into(),
                // To Helm a backslash is an escape.
                copy => format!("{key}={}", copy.to_string_lossy().replace('\\', "/")),
            },
            None => part.into(),
        });
    }
    Ok(parts.join(","))
}

impl Chart {
    /// `input` with the chart's objects, or with the reason why they are missing.
    pub async fn render(
        &self,
        mut input: Input,
        release: &str,
        occasion: ReleaseContext,
        connection: &Connection,
    ) -> Input {
        let rendered = match &self.fetched {
            Ok(fetched) => fetched.render(&mut input, release, &occasion, connection).await,
            Err(trouble) => Err(trouble.clone()),
        };
        if let Err(Trouble { cause, next_step }) = rendered {
            input.add_problem(&self.name, cause, next_step);
        }
        input.rendered_for(occasion);
        input
    }
}

impl Fetched {
    async fn render(
        &self,
        input: &mut Input,
        release: &str,
        occasion: &ReleaseContext,
        connection: &Connection,
    ) -> Result<(), Trouble> {
        let window = Window::open(connection).await.map_err(|error| {
            Trouble::new(format!("cannot give helm a way to the cluster: {error}"), "check that loopback works")
        })?;
        let rendering = self.helm.rendering(&window, release, &self.path, &self.values, occasion)?;
        // Helm installs `crds/` before it renders, and only a rendering tells which subcharts are enabled.
        if !self.definitions.trim().is_empty() {
            window.announce(crds(Input::new().add_reader("crds", self.definitions.as_bytes())));
            release::add_definitions(input, &rendering.template().await?)?;
        }
        window.announce(crds(input));
        let release = rendering.release().await?;
        release::add(input, &release, &window.secrets())
    }
}

fn crds(input: &Input) -> Vec<window::Coming> {
    let objects = input.objects().map(|(object, _)| object);
    objects.filter(|object| object["kind"] == "CustomResourceDefinition").filter_map(window::Coming::of).collect()
}
