//! Reads the output of `kubectl kustomize`.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    process::{Command, ExitCode, ExitStatus, Stdio},
};

use kubectl_applyset::manifest::Input;

/// It is set when kustomize runs this program as its `helm`.
const AS_HELM: &str = "KUBECTL_APPLYSET_AS_HELM";

/// Runs `helm` for kustomize, if that has started this program. It takes only Helm 3, though Helm 4 renders for it as
/// well, so this answers its question for the version.
pub fn stand_in_for_helm() -> Option<ExitCode> {
    std::env::var_os(AS_HELM)?;
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    if arguments.first().is_some_and(|verb| verb == "version") {
        super::console::out("v3.0.0");
        return Some(ExitCode::SUCCESS);
    }
    let status = Command::new("helm").args(arguments).env_remove(AS_HELM).status();
    let status = status.inspect_err(|error| super::console::error(&format!("cannot run helm: {error}")));
    Some(if status.is_ok_and(|status| status.success()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// After these words, kustomize's errors quote values or whole objects.
const QUOTATIONS: [&str; 7] =
    ["valuesInline", "literal sources", "env source files", "unknown anchor", "ID conflict", "{\"", "map["];

/// `docs/input.md` states this limit.
const KUSTOMIZE_STDERR_MIB: usize = 1;

pub fn read(folder: &Path, enable_helm: bool, input: &mut Input) {
    let name = format!("kustomize {}", folder.display());
    let (cause, next_step) = match run(folder, enable_helm, &name, input) {
        Err(error) => (format!("cannot run kubectl: {error}"), "put kubectl on the PATH"),
        Ok((_, stderr)) if stderr.len() > KUSTOMIZE_STDERR_MIB << 20 => (
            format!("it printed more than the limit of {KUSTOMIZE_STDERR_MIB} MiB on stderr"),
            "run `kubectl kustomize` on it to see why",
        ),
        Ok((status, stderr)) if status.success() => return stderr.lines().for_each(super::console::warning),
        Ok((_, stderr)) if stderr.contains("must specify --enable-helm") => {
            ("it has helmCharts, which kustomize renders only if it is told to".into(), "pass --enable-helm")
        }
        Ok((status, stderr)) => {
            let message = stderr.trim().trim_start_matches("error: ");
            match QUOTATIONS.iter().filter_map(|start| Some(message.find(start)? + start.len())).min() {
                Some(end) => (
                    format!("{} ***", &message[..end]),
                    "run `kubectl kustomize` on it for the rest of the message, which may quote a Secret",
                ),
                None if message.is_empty() => (format!("it ended with {status}"), "correct the kustomization"),
                None => (message.into(), "correct the kustomization"),
            }
        }
    };
    input.add_problem(&name, cause, next_step);
}

/// Streams kustomize's stdout into `input`, and returns its stderr. Each pipe is closed at its size limit.
fn run(folder: &Path, enable_helm: bool, name: &str, input: &mut Input) -> io::Result<(ExitStatus, String)> {
    let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
    let mut flags = Vec::<OsString>::new();
    if enable_helm {
        flags.extend(["--enable-helm".into(), "--helm-command".into(), std::env::current_exe()?.into()]);
    }
    let mut child = Command::new(super::kubectl())
        .arg("kustomize")
        .args(flags)
        .envs(enable_helm.then_some((AS_HELM, "1")))
        .arg("--")
        .arg(folder)
        .stdin(Stdio::null())
        .stdout(stdout_end)
        .stderr(stderr_end)
        .spawn()?;
    let stderr = std::thread::spawn(move || {
        let mut bytes = Vec::new();
        stderr.take(((KUSTOMIZE_STDERR_MIB << 20) + 1) as u64).read_to_end(&mut bytes).map(|_| bytes)
    });
    let mut stdout = BufReader::new(stdout);
    // A failed kustomize prints nothing, which needs no warning about an empty source beside its error.
    if !stdout.fill_buf()?.is_empty() || child.wait()?.success() {
        input.add_reader(name, stdout);
    }
    let stderr = stderr.join().unwrap_or(Ok(Vec::new()))?;
    Ok((child.wait()?, String::from_utf8_lossy(&stderr).into_owned()))
}
