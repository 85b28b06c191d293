//! A chart with its values: fetched once, and rendered as often as needed.

use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::OnceCell;

use super::{
    helm::{Helm, Rendering, flag},
    proxy::{PendingCrd, ProxyTarget, ReadOnlyProxy},
    release,
    url::without_credentials,
};
use crate::{
    manifest::{Fault, Input},
    spec::ReleaseContext,
};

/// Where a chart comes from, and its values. Each field but `helm` means what Helm's flag of that name means.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ChartOptions {
    /// The program to run. The default is the `helm` on the `PATH`.
    pub helm: Option<PathBuf>,
    /// The version to take from a repository. The default is the latest.
    pub version: Option<String>,
    /// The URL of the repository that has the chart.
    pub repo: Option<String>,
    /// Reach an OCI registry without TLS.
    pub plain_http: bool,
    /// Files of values, URLs, or `-` for this process's standard input.
    pub values: Vec<PathBuf>,
    /// `KEY=VALUE`
    pub set: Vec<String>,
    /// `KEY=TEXT`
    pub set_string: Vec<String>,
    /// `KEY=TEXT`, with no escapes or lists in the text.
    pub set_literal: Vec<String>,
    /// `KEY=JSON`
    pub set_json: Vec<String>,
    /// `KEY=FILE`
    pub set_file: Vec<String>,
}

impl fmt::Debug for ChartOptions {
    /// Leaves out the values and the URLs, which may hold passwords.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChartOptions").field("version", &self.version).finish_non_exhaustive()
    }
}

/// A Helm chart with its values. [`run`](Self::run) applies, diffs or plans it.
///
/// It is downloaded once, at its first use, and its clones share the download and any failure of it.
#[derive(Clone)]
pub struct Chart {
    location: PathBuf,
    options: ChartOptions,
    local: Arc<OnceCell<Result<LocalChart, Fault>>>,
}

/// A chart and its values as files on this machine.
struct LocalChart {
    helm: Helm,
    path: PathBuf,
    value_flags: Vec<OsString>,
    /// The `crds/` of the chart and of all its subcharts, enabled or not.
    crds: String,
}

impl Chart {
    /// `location` is a folder, an archive, `REPO/NAME` or a URL. Nothing is read yet.
    pub fn new(location: impl Into<PathBuf>, options: ChartOptions) -> Self {
        Self { location: location.into(), options, local: Arc::default() }
    }

    /// Downloads the chart and reads its values ahead of the first rendering, which needs no cluster. A failure is
    /// reported by that rendering.
    pub async fn prefetch(&self) {
        self.local().await;
    }

    async fn local(&self) -> &Result<LocalChart, Fault> {
        self.local.get_or_init(|| LocalChart::fetch(&self.location, &self.options)).await
    }

    /// What messages call the chart.
    fn name(&self) -> String {
        format!("chart {}", without_credentials(&self.location.to_string_lossy()))
    }

    /// Adds the chart's objects to `input`, or the reason why they are missing.
    pub(crate) async fn add_to(
        &self,
        input: &mut Input,
        release: &str,
        context: ReleaseContext,
        upstream: ProxyTarget,
    ) {
        let rendered = match self.local().await {
            Ok(local) => local.render(input, release, &context, upstream).await,
            Err(error) => Err(error.clone()),
        };
        if let Err(fault) = rendered {
            input.refuse(&self.name(), fault);
        }
        input.rendered_for(context);
    }
}

impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl LocalChart {
    async fn fetch(location: &Path, options: &ChartOptions) -> Result<Self, Fault> {
        let helm = Helm::new(options.helm.clone().unwrap_or("helm".into())).await?;
        // Helm never looks in a repository for a path that is absolute or starts with a dot.
        let is_path =
            location.exists() || location.is_absolute() || location.as_os_str().as_encoded_bytes().starts_with(b".");
        let mut path = location.to_owned();
        if options.repo.is_some() || !is_path {
            let mut flags = Vec::from_iter(options.version.iter().map(|version| flag("version", version)));
            flags.extend(options.repo.iter().map(|repo| flag("repo", repo)));
            flags.extend(options.plain_http.then(|| "--plain-http".into()));
            path = helm.pull(location, flags).await?;
        }
        let mut value_flags = Vec::new();
        for file in &options.values {
            value_flags.push(flag("values", helm.values_file(file).await?));
        }
        for (name, settings) in [
            ("set", &options.set),
            ("set-string", &options.set_string),
            ("set-literal", &options.set_literal),
            ("set-json", &options.set_json),
        ] {
            value_flags.extend(settings.iter().map(|setting| flag(name, setting)));
        }
        for setting in &options.set_file {
            value_flags.push(flag("set-file", with_pipes_copied(&helm, setting).await?));
        }
        Ok(Self { crds: helm.show_crds(&path).await?, helm, path, value_flags })
    }

    async fn render(
        &self,
        input: &mut Input,
        release: &str,
        context: &ReleaseContext,
        upstream: ProxyTarget,
    ) -> Result<(), Fault> {
        let proxy = ReadOnlyProxy::start(upstream).await.map_err(|error| {
            Fault::new(format!("cannot give helm a way to the cluster: {error}"), "check that loopback works")
        })?;
        let is_upgrade = context.is_upgrade();
        let rendering = Rendering { proxy: &proxy, release, chart: &self.path, values: &self.value_flags, is_upgrade };
        // Helm installs `crds/` before it renders, and only a rendering tells which subcharts are enabled.
        if !self.crds.trim().is_empty() {
            proxy.set_pending_crds(PendingCrd::all_in(Input::new().add_reader("crds", self.crds.as_bytes())));
            release::add_definitions(input, &self.helm.template(&rendering).await?)?;
        }
        proxy.set_pending_crds(PendingCrd::all_in(input));
        let printed = self.helm.release(&rendering).await?;
        input.source_warnings.extend(printed.warnings.iter().map(|line| format!("helm: {line}")));
        let lookups = proxy.lookups();
        input.lookups.extend(lookups.versions);
        input.confidential.values.extend(lookups.secrets);
        release::add(input, &printed.stdout)
    }
}

/// `KEY=FILE,KEY=FILE`, with a copy in place of each pipe.
async fn with_pipes_copied(helm: &Helm, setting: &str) -> Result<String, Fault> {
    let mut parts = Vec::new();
    for part in setting.split(',') {
        parts.push(match part.rsplit_once('=') {
            Some((key, file)) => match helm.values_file(Path::new(file)).await? {
                same if same == Path::new(file) => part.into(),
                // To Helm a backslash is an escape.
                copy => format!("{key}={}", copy.to_string_lossy().replace('\\', "/")),
            },
            None => part.into(),
        });
    }
    Ok(parts.join(","))
}
