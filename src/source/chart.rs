//! A chart with its values: fetched once, and rendered as often as needed.

use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::OnceCell;

use super::{
    files::{ChartFiles, names_revision},
    flags::HelmFlags,
    helm::{Helm, Rendering, flag},
    proxy::{PendingCrd, ProxyTarget, ReadOnlyProxy},
    release,
    url::without_credentials,
    values,
};
use crate::{
    manifest::{ChartValues, Fault, Input},
    spec::ReleaseContext,
};

/// Where a chart comes from, and its values. A field with the name of a flag of Helm's means the same.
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
    /// Lays the given values over those of the current revision, and these over the chart's defaults.
    pub reuse_values: bool,
    /// Goes back to the chart's defaults if no values are given. Otherwise that is refused after a run that had some.
    pub reset_values: bool,
    /// Leaves out the objects of `crds/`.
    pub skip_crds: bool,
    /// What the templates see as `Release.Name`. The set remembers it. The default is the set's own name.
    pub release_name: Option<String>,
    /// Flags of Helm's for fetching or rendering, each as `--FLAG` or `--FLAG=VALUE`.
    pub helm_flags: Vec<String>,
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
    skips_crds: bool,
    files: OnceCell<ChartFiles>,
    /// Where it was downloaded from.
    repository: Option<String>,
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

    pub(crate) fn options(&self) -> &ChartOptions {
        &self.options
    }

    pub(crate) fn is_given_values(&self) -> bool {
        let ChartOptions { values, set, set_string, set_literal, set_json, set_file, .. } = &self.options;
        !values.is_empty() || [set, set_string, set_literal, set_json, set_file].iter().any(|it| !it.is_empty())
    }

    /// What messages call the chart.
    fn name(&self) -> String {
        format!("chart {}", without_credentials(&self.location.to_string_lossy()))
    }

    /// Adds the chart's objects to `input`, or the reason why they are missing. The given values are laid over `stored`.
    pub(crate) async fn add_to(
        &self,
        input: &mut Input,
        context: &ReleaseContext,
        upstream: ProxyTarget,
        stored: ChartValues,
    ) {
        input.provenance.beside_chart = input.manifests.iter().map(|it| it.origin.source.to_string()).collect();
        let rendered = match self.local().await {
            Ok(local) => {
                input.provenance.source.repository.clone_from(&local.repository);
                if local.repository.is_none() {
                    input.provenance.source.add_path(&self.location.to_string_lossy());
                }
                match local.render(input, context, upstream, &stored).await {
                    Err(fault) => local.helm.major().await.and(Err(fault)),
                    Ok(()) => Ok(()),
                }
            }
            Err(error) => Err(error.clone()),
        };
        if let Err(fault) = rendered {
            input.refuse(&self.name(), fault);
        }
    }
}

impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

impl LocalChart {
    async fn fetch(location: &Path, options: &ChartOptions) -> Result<Self, Fault> {
        let mut helm =
            Helm::new(options.helm.clone().unwrap_or("helm".into()), HelmFlags::parse(&options.helm_flags)?)?;
        // Helm never looks in a repository for a path that is absolute or starts with a dot.
        let is_path =
            location.exists() || location.is_absolute() || location.as_os_str().as_encoded_bytes().starts_with(b".");
        let (mut path, mut repository) = (location.to_owned(), None);
        if options.repo.is_some() || !is_path {
            let mut flags = Vec::from_iter(options.version.iter().map(|version| flag("version", version)));
            flags.extend(options.repo.iter().map(|repo| flag("repo", repo)));
            flags.extend(options.plain_http.then(|| "--plain-http".into()));
            path = helm.pull(location, flags).await?;
            let address = options.repo.clone().unwrap_or_else(|| location.to_string_lossy().into());
            repository = Some(without_credentials(&address).chars().take(200).collect());
        } else {
            // Helm verifies an archive as it loads that.
            let fetch = std::mem::take(&mut helm.flags.fetch);
            helm.flags.render.extend(fetch);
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
        let local = Self { files: OnceCell::new(), skips_crds: options.skip_crds, repository, helm, path, value_flags };
        if !local.helm.flags.updates_dependencies() {
            local.files().await;
        }
        Ok(local)
    }

    async fn files(&self) -> &ChartFiles {
        let path = self.path.clone();
        let scan = async || tokio::task::spawn_blocking(move || ChartFiles::of(&path)).await;
        self.files.get_or_init(async || scan().await.unwrap_or_else(|_| ChartFiles::default().unread())).await
    }

    async fn render(
        &self,
        input: &mut Input,
        context: &ReleaseContext,
        upstream: ProxyTarget,
        stored: &ChartValues,
    ) -> Result<(), Fault> {
        let proxy = ReadOnlyProxy::start(upstream).await.map_err(|error| {
            Fault::new(format!("cannot give helm a way to the cluster: {error}"), "check that loopback works")
        })?;
        let mut flags = self.value_flags.clone();
        if !stored.is_empty() {
            flags.insert(0, flag("values", self.helm.write(values::file(stored).as_bytes())?));
        }
        let (is_upgrade, revision) = (context.is_upgrade(), context.rendered.revision);
        let rendering = Rendering { proxy: &proxy, chart: &self.path, values: &flags, is_upgrade, revision };
        let explain = |fault| values::explain(fault, stored);
        if !self.files.initialized() {
            // This fetches the subcharts. Its failure may be for a lack of their kinds, and else comes again below.
            self.helm.template(&rendering).await.ok();
        }
        // Helm installs `crds/` before it renders, and only a rendering tells which subcharts are enabled.
        let files = self.files().await;
        let mut crds = if self.skips_crds { Vec::new() } else { files.crds.clone() };
        if files.have_nested_crds && !self.skips_crds {
            proxy.set_pending_crds([std::mem::take(&mut crds), PendingCrd::all_in(input)].concat());
            release::add_definitions(input, &self.helm.template(&rendering).await.map_err(explain)?)?;
        }
        proxy.set_pending_crds([crds, PendingCrd::all_in(input)].concat());
        let mut printed = self.helm.release(&rendering).await.map_err(explain)?;
        let mut rendered = release::parse(&printed.stdout)?;
        // Only Helm's merge tells which of the stored integers no given value has replaced.
        let all_flags = [values::integer_flags(stored, &rendered.config), flags.clone()].concat();
        if all_flags.len() > flags.len() {
            printed = self.helm.release(&Rendering { values: &all_flags, ..rendering }).await.map_err(explain)?;
            rendered = release::parse(&printed.stdout)?;
        }
        proxy.check_reads(&files.tested_apis)?;
        if !files.have_nested_crds && !self.skips_crds {
            release::add_own_definitions(input, &rendered)?;
        }
        input.provenance.uses_revision = files.use_revision || names_revision(&rendered.config.to_string());
        input.provenance.chart_digest.clone_from(&files.digest);
        input.provenance.values = values::kept(rendered.config.take(), &all_flags, stored)?;
        input.source_warnings.extend(printed.warnings.iter().map(|line| format!("helm: {line}")));
        let lookups = proxy.lookups();
        input.lookups.extend(lookups.versions);
        input.provenance.looked_up_hooks = lookups.hooks;
        lookups.secrets.into_iter().for_each(|(namespace, value)| input.note_secret(Some(&namespace), value));
        release::add(input, rendered);
        Ok(())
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
