//! Runs the user's `helm`.

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::Stdio,
};

use kubectl_applyset::ReleaseContext;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use super::{flag, window::Window};
use crate::cli::{console, sources::without_credentials};

/// The first that has `--dry-run=server`.
const OLDEST: (u32, u32) = (3, 13);

/// Why a chart has no objects to give.
#[derive(Clone)]
pub struct Trouble {
    pub cause: String,
    pub next_step: &'static str,
}

impl Trouble {
    pub fn new(cause: impl Into<String>, next_step: &'static str) -> Self {
        Self { cause: cause.into(), next_step }
    }
}

fn no_room(error: io::Error) -> Trouble {
    Trouble::new(format!("cannot write a temporary file: {error}"), "check TMPDIR")
}

pub struct Helm {
    major: u32,
    folder: TempDir,
}

/// Without the variables that would lead it to another cluster, or to the releases there.
fn command() -> Command {
    let mut command = Command::new("helm");
    let is_about_a_cluster = |name: &OsString| {
        ["HELM_KUBE", "HELM_DRIVER", "HELM_DEBUG"].iter().any(|start| name.to_string_lossy().starts_with(start))
    };
    for name in std::env::vars_os().map(|(name, _)| name).filter(is_about_a_cluster) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// What `command` prints, and what it complains of on the way.
async fn output(command: &mut Command, next_step: &'static str) -> Result<(String, Vec<String>), Trouble> {
    let output = command
        .output()
        .await
        .map_err(|error| Trouble::new(format!("cannot run helm: {error}"), "put Helm 3 or 4 on the PATH"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    // It has been told of them.
    let lines = stderr.lines().filter(|line| !line.trim().is_empty() && !line.contains("subcharts contains CRDs"));
    let complaints =
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split(' ').map(without_credentials)).join(" ")));
    if output.status.success() {
        return Ok((String::from_utf8_lossy(&output.stdout).into_owned(), complaints));
    }
    let said = if complaints.is_empty() { output.status.to_string() } else { complaints.join("\n") };
    let said = ["Error: ", "UPGRADE FAILED: ", "INSTALLATION FAILED: "]
        .iter()
        .fold(said, |said, label| said.replace(label, ""));
    Err(Trouble::new(format!("helm failed: {said}"), next_step))
}

impl Helm {
    pub async fn find() -> Result<Self, Trouble> {
        const NEXT_STEP: &str = "put Helm 3.13 or later on the PATH";
        let (text, _) = output(command().args(["version", "--short"]), NEXT_STEP).await?;
        let mut numbers = text.trim().trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < OLDEST => {
                Err(Trouble::new(format!("helm {major}.{minor} is too old"), NEXT_STEP))
            }
            // A build from source has no version.
            (major, _) => Ok(Self {
                major: major.and_then(Result::ok).unwrap_or(4),
                folder: tempfile::tempdir().map_err(no_room)?,
            }),
        }
    }

    /// A file that only this user can read, and that lasts as long as this does.
    fn write(&self, content: &[u8]) -> Result<PathBuf, Trouble> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(no_room)?;
        file.write_all(content).map_err(no_room)?;
        Ok(file.keep().map_err(|error| no_room(error.error))?.1)
    }

    /// `file`, or a copy of it if it is a pipe.
    pub async fn readable_twice(&self, file: &Path) -> Result<PathBuf, Trouble> {
        let (is_stdin, path) = (file == Path::new("-"), file.to_owned());
        // /dev/stdin is a file if ours is one, and `helm` has another.
        if !is_stdin && !file.starts_with("/dev") && (file.is_file() || !file.exists()) {
            return Ok(path);
        }
        let read = move || {
            let mut bytes = Vec::new();
            if is_stdin { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) }
        };
        let bytes = tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into()));
        self.write(
            &bytes
                .map_err(|error| Trouble::new(format!("cannot read {}: {error}", file.display()), "check its path"))?,
        )
    }

    /// Downloads `chart` once, for all that follows.
    pub async fn pull(&self, chart: &Path, flags: Vec<OsString>) -> Result<PathBuf, Trouble> {
        const NEXT_STEP: &str = "check the chart's path or name, its version and your login to its repository";
        let folder = tempfile::tempdir_in(&self.folder).map_err(no_room)?.keep();
        output(command().arg("pull").arg(flag("destination", &folder)).args(flags).arg("--").arg(chart), NEXT_STEP)
            .await?;
        let archive = std::fs::read_dir(&folder).map_err(no_room)?.flatten().next();
        archive.map(|archive| archive.path()).ok_or_else(|| Trouble::new("helm downloaded nothing", NEXT_STEP))
    }

    pub async fn definitions(&self, chart: &Path) -> Result<String, Trouble> {
        Ok(output(command().args(["show", "crds", "--"]).arg(chart), "check the chart's path, and `helm lint` it")
            .await?
            .0)
    }

    /// Helm's releases are kept in its memory. With that it still looks things up in the cluster, but leaves out its
    /// own check of each object, which takes a round trip apiece and fails for a kind that is still to be defined.
    pub fn rendering<'a>(
        &'a self,
        window: &'a Window,
        release: &'a str,
        chart: &'a Path,
        values: &'a [OsString],
        occasion: &ReleaseContext,
    ) -> Result<Rendering<'a>, Trouble> {
        let namespace = window.namespace();
        // The next revision is then 1, like an install's, so that a name made of it stays the same.
        let earlier = json!({
            "name": release, "namespace": namespace, "version": 0,
            "info": {"status": "deployed"}, "chart": {"metadata": {"name": release}},
        });
        let releases =
            self.write(json!(Vec::from_iter(occasion.is_upgrade().then_some(earlier))).to_string().as_bytes())?;
        let kubeconfig = self.write(window.kubeconfig().to_string().as_bytes())?;
        Ok(Rendering {
            helm: self,
            window,
            release,
            chart,
            values,
            releases,
            kubeconfig,
            is_upgrade: occasion.is_upgrade(),
        })
    }
}

pub struct Rendering<'a> {
    helm: &'a Helm,
    window: &'a Window,
    release: &'a str,
    chart: &'a Path,
    values: &'a [OsString],
    releases: PathBuf,
    kubeconfig: PathBuf,
    is_upgrade: bool,
}

impl Rendering<'_> {
    /// The manifests as text, which alone has `crds/`.
    pub async fn template(&self) -> Result<String, Trouble> {
        // Helm 3 makes up the capabilities unless it is to validate.
        let flags = [
            Some("--include-crds"),
            self.is_upgrade.then_some("--is-upgrade"),
            (self.helm.major == 3).then_some("--validate"),
        ];
        Ok(self.run("template", flags.into_iter().flatten()).await?.0)
    }

    /// The release as JSON, which alone has the notes.
    pub async fn release(&self) -> Result<String, Trouble> {
        let (json, complaints) =
            self.run(if self.is_upgrade { "upgrade" } else { "install" }, ["--output=json"]).await?;
        complaints.iter().for_each(|line| console::warning(&format!("helm: {line}")));
        Ok(json)
    }

    async fn run(&self, verb: &str, flags: impl IntoIterator<Item = &str>) -> Result<(String, Vec<String>), Trouble> {
        let cache = tempfile::tempdir_in(&self.helm.folder).map_err(no_room)?;
        // Helm splits this at colons, so it cannot have a drive.
        let releases = PathBuf::from_iter(
            self.releases.components().skip_while(|part| matches!(part, std::path::Component::Prefix(_))),
        );
        let mut helm = command();
        helm.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", releases).env("KUBECACHEDIR", cache.path());
        helm.args([verb, "--dry-run=server"]).args(flags).args(self.values);
        helm.args([flag("kubeconfig", &self.kubeconfig), flag("namespace", self.window.namespace())]);
        let result = output(helm.args(["--", self.release]).arg(self.chart), "correct the chart or its values").await;
        result.map_err(|trouble| Trouble { cause: self.window.seen_through(&trouble.cause), ..trouble })
    }
}
