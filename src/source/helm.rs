//! Runs the user's `helm`.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
    process::Stdio,
};

use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::{
    flags::HelmFlags,
    proxy::{ReadOnlyProxy, Release},
    url::without_credentials,
};
use crate::{
    manifest::Fault,
    object::{Masker, secret},
};

/// The first version that has `--dry-run=server`.
const OLDEST_VERSION: (u32, u32) = (3, 13);

// `docs/input.md` states these limits.
const VALUES_MIB: u64 = 16;
const STDOUT_MIB: u64 = 256;
const STDERR_MIB: u64 = 1;

fn temp_file_error(error: io::Error) -> Fault {
    Fault::new(format!("cannot write a temporary file: {error}"), "check TMPDIR")
}

pub fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--{name}="));
    flag.push(value);
    flag
}

/// What a successful `helm` printed.
pub struct Printed {
    pub stdout: String,
    pub warnings: Vec<String>,
}

pub struct Helm {
    program: PathBuf,
    pub flags: HelmFlags,
    folder: TempDir,
}

/// `helm`, without the variables that would point it at another cluster or at stored releases.
fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    let is_about_a_cluster = |name: &OsString| {
        ["HELM_KUBE", "HELM_DRIVER", "HELM_DEBUG"].iter().any(|start| name.to_string_lossy().starts_with(start))
    };
    for name in std::env::vars_os().map(|(name, _)| name).filter(is_about_a_cluster) {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// Reads one of helm's output streams to its end, unless it is longer than `limit_mib`.
async fn read_stream(stream: Option<impl AsyncRead + Unpin>, name: &str, limit_mib: u64) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take((limit_mib << 20) + 1).read_to_end(&mut bytes).await.map_err(cannot_run)?;
    }
    if bytes.len() as u64 > limit_mib << 20 {
        let cause = format!("helm printed more than the limit of {limit_mib} MiB on {name}");
        return Err(Fault::new(cause, "check the chart and its values"));
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn cannot_run(error: io::Error) -> Fault {
    Fault::new(format!("cannot run helm: {error}"), "put Helm 3 or 4 on the PATH")
}

/// Runs `command` to its end. `next_step` is the advice if it fails.
async fn output(command: &mut Command, next_step: &'static str) -> Result<Printed, Fault> {
    let mut child = command.spawn().map_err(cannot_run)?;
    let (stdout, stderr) = tokio::try_join!(
        read_stream(child.stdout.take(), "stdout", STDOUT_MIB),
        read_stream(child.stderr.take(), "stderr", STDERR_MIB),
    )?;
    let status = child.wait().await.map_err(cannot_run)?;
    // Drop Helm's warning about subchart CRDs: we apply those ourselves.
    let lines = stderr.lines().filter(|line| !line.trim().is_empty() && !line.contains("subcharts contains CRDs"));
    let lines = Vec::from_iter(lines.map(|line| Vec::from_iter(line.split(' ').map(without_credentials)).join(" ")));
    if status.success() {
        return Ok(Printed { stdout, warnings: lines });
    }
    let mut message = if lines.is_empty() { status.to_string() } else { lines.join("\n") };
    for label in ["Error: ", "UPGRADE FAILED: ", "INSTALLATION FAILED: "] {
        message = message.replace(label, "");
    }
    Err(Fault::new(format!("helm failed: {message}"), next_step))
}

impl Helm {
    pub fn new(program: PathBuf, flags: HelmFlags) -> Result<Self, Fault> {
        Ok(Self { program, flags, folder: tempfile::tempdir().map_err(temp_file_error)? })
    }

    /// Its major version, unless it is too old. Each start of `helm` takes a while, so this is asked only where it matters.
    pub async fn major(&self) -> Result<u32, Fault> {
        const NEXT_STEP: &str = "put Helm 3.13 or later on the PATH";
        let text = output(command(&self.program).args(["version", "--short"]), NEXT_STEP).await?.stdout;
        let mut numbers = text.trim().trim_start_matches('v').split(|c: char| !c.is_ascii_digit()).map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < OLDEST_VERSION => {
                Err(Fault::new(format!("helm {major}.{minor} is too old"), NEXT_STEP))
            }
            // A build from source has no version.
            (major, _) => Ok(major.and_then(Result::ok).unwrap_or(4)),
        }
    }

    /// Runs `command`, and keeps the secrets of the user's flags out of what it says.
    async fn output(&self, command: &mut Command, next_step: &'static str) -> Result<Printed, Fault> {
        let redact = |text: &String| secret::redact(text, &self.flags.secrets);
        match output(command, next_step).await {
            Ok(printed) => Ok(Printed { warnings: printed.warnings.iter().map(redact).collect(), ..printed }),
            Err(mut fault) => {
                fault.cause = redact(&fault.cause);
                Err(fault)
            }
        }
    }

    /// Writes a temporary file that only this user can read. It is deleted when `self` is dropped.
    pub fn write(&self, content: &[u8]) -> Result<PathBuf, Fault> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(temp_file_error)?;
        file.write_all(content).map_err(temp_file_error)?;
        Ok(file.keep().map_err(|error| temp_file_error(error.error))?.1)
    }

    /// A path from which `helm` can read `file` more than once: `file` itself, or a copy if it is a pipe or a device.
    pub async fn values_file(&self, file: &Path) -> Result<PathBuf, Fault> {
        const LIMIT: u64 = VALUES_MIB << 20;
        let too_large = || {
            let cause = format!("{} is larger than the limit of {VALUES_MIB} MiB for values", file.display());
            Fault::new(cause, "check that it is the file that you meant")
        };
        let (is_stdin, path) = (file == Path::new("-"), file.to_owned());
        // /dev/stdin looks like a regular file if our stdin is redirected from one, but `helm` has its own stdin.
        if !is_stdin && !file.starts_with("/dev") {
            match file.metadata() {
                Ok(found) if found.len() > LIMIT => return Err(too_large()),
                Ok(found) if !found.is_file() => {}
                // Helm fetches a URL, and reports a missing file.
                _ => return Ok(path),
            }
        }
        let read = move || {
            let reader: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            let mut bytes = Vec::new();
            reader.take(LIMIT + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        match tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(bytes) if bytes.len() as u64 > LIMIT => Err(too_large()),
            Ok(bytes) => self.write(&bytes),
            Err(error) => Err(Fault::new(format!("cannot read {}: {error}", file.display()), "check its path")),
        }
    }

    /// Downloads `chart`, and returns the path of its archive.
    pub async fn pull(&self, chart: &Path, flags: Vec<OsString>) -> Result<PathBuf, Fault> {
        const NEXT_STEP: &str = "check the chart's path or name, its version and your login to its repository";
        let folder = tempfile::tempdir_in(&self.folder).map_err(temp_file_error)?.keep();
        let mut helm = command(&self.program);
        helm.arg("pull").arg(flag("destination", &folder)).args(flags).args(&self.flags.fetch);
        self.output(helm.arg("--").arg(chart), NEXT_STEP).await?;
        let mut files = std::fs::read_dir(&folder).map_err(temp_file_error)?.flatten().map(|file| file.path());
        // A chart that is verified comes with its signature.
        files
            .find(|file| file.extension().is_none_or(|end| end != "prov"))
            .ok_or_else(|| Fault::new("helm downloaded nothing", NEXT_STEP))
    }

    /// The output of `helm template`, the only one that includes `crds/`.
    pub async fn template(&self, rendering: &Rendering<'_>) -> Result<String, Fault> {
        let mut arguments = vec!["template", "--dry-run=server", "--include-crds"];
        arguments.extend(rendering.is_upgrade.then_some("--is-upgrade"));
        // Without this flag Helm 3 uses built-in capabilities instead of the cluster's.
        arguments.extend((self.major().await? == 3).then_some("--validate"));
        Ok(self.render(command(&self.program).args(arguments), rendering).await?.stdout)
    }

    /// The release as JSON, the only output that includes the notes.
    pub async fn release(&self, rendering: &Rendering<'_>) -> Result<Printed, Fault> {
        let verb = if rendering.is_upgrade { "upgrade" } else { "install" };
        let mut helm = command(&self.program);
        self.render(helm.args([verb, "--dry-run=server", "--output=json"]).args(&self.flags.post_render), rendering)
            .await
    }

    /// Uses Helm's in-memory storage driver. `lookup` still reads the cluster, but Helm skips its own check of each
    /// object, which takes a round trip apiece and fails for a kind whose CRD is not applied yet.
    async fn render(&self, helm: &mut Command, rendering: &Rendering<'_>) -> Result<Printed, Fault> {
        let &Rendering { proxy, chart, values, is_upgrade, revision } = rendering;
        let Release { name: release, namespace, .. } = proxy.release();
        // An upgrade has the number after that of the release which Helm finds.
        let earlier = json!({
            "name": release, "namespace": namespace, "version": revision.saturating_sub(1),
            "info": {"status": "deployed"}, "chart": {"metadata": {"name": release}},
        });
        let releases = self.write(json!(Vec::from_iter(is_upgrade.then_some(earlier))).to_string().as_bytes())?;
        // Helm splits this path at colons, so drop a Windows drive letter.
        let releases =
            PathBuf::from_iter(releases.components().skip_while(|part| matches!(part, Component::Prefix(_))));
        let kubeconfig = self.write(proxy.kubeconfig().to_string().as_bytes())?;
        let cache = tempfile::tempdir_in(&self.folder).map_err(temp_file_error)?;

        helm.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", releases).env("KUBECACHEDIR", cache.path());
        helm.args(&self.flags.render).args(values).args([flag("kubeconfig", kubeconfig), flag("namespace", namespace)]);
        let result = self.output(helm.args(["--", release]).arg(chart), "correct the chart or its values").await;
        // A template or a schema may quote any value, and nothing says which of them are secret.
        let (masker, settings) = (Masker::default(), values.iter().flat_map(given_values));
        masker.learn_values(settings.chain(proxy.lookups().secrets.into_iter().map(|(_, value)| value)).collect());
        match result {
            Ok(Printed { stdout, warnings }) => {
                Ok(Printed { stdout, warnings: warnings.iter().map(|line| masker.text(line)).collect() })
            }
            Err(mut fault) => {
                let malformed = malformed_setting(&fault.cause);
                fault.cause = masker.text(&proxy.with_real_address(&fault.cause));
                Err(malformed.unwrap_or(fault))
            }
        }
    }
}

/// The values that `flag` gives on the command line, if it is `--set` or one like it.
pub fn given_values(flag: &OsString) -> Vec<String> {
    let flag = flag.to_string_lossy();
    let Some((name, setting)) = flag.split_once('=') else { return Vec::new() };
    let value = |setting: &str| setting.split_once('=').map(|(_, value)| value.to_owned());
    let json = |text: &str| serde_json::from_str(text).map(|json| secret::texts(&json)).ok();
    match name {
        "--set" | "--set-string" => setting.split(',').filter_map(value).collect(),
        "--set-literal" => Vec::from_iter(value(setting)),
        "--set-json" => json(setting).or_else(|| json(&value(setting)?)).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// What to say in place of Helm's `message` about a setting that it cannot parse, which quotes any part of that.
fn malformed_setting(message: &str) -> Option<Fault> {
    const ESCAPE: &str = "write it as KEY=VALUE with a backslash before each comma, or use --set-literal";
    let flags = [
        ("--set", ESCAPE),
        ("--set-string", ESCAPE),
        ("--set-literal", "write it as KEY=TEXT"),
        ("--set-json", "write it as KEY=JSON, and check the shell's quoting"),
    ];
    let (flag, next_step) =
        flags.into_iter().find(|(flag, _)| message.contains(&format!("failed parsing {flag} data")))?;
    Some(Fault::new(format!("helm cannot parse a {flag}, which is not shown since it may hold a password"), next_step))
}

/// What to render, and the proxy through which `helm` reads the cluster.
#[derive(Clone, Copy)]
pub struct Rendering<'a> {
    pub proxy: &'a ReadOnlyProxy,
    pub chart: &'a Path,
    pub values: &'a [OsString],
    pub is_upgrade: bool,
    pub revision: u32,
}
