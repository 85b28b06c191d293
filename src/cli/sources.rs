//! Where manifests come from: files, folders, stdin, URLs and kustomize.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use clap::{Args, ValueHint, builder::BoolishValueParser};
use kubectl_applyset::manifest::{Input, Walk};
use ureq::tls::{RootCerts, TlsConfig};

#[derive(Args, Clone)]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true))]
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
}

impl Sources {
    /// Starts reading on a thread of its own, so that it overlaps connecting and discovery.
    pub fn start(&self) -> impl Future<Output = Input> + use<> {
        let sources = self.clone();
        let reading = tokio::task::spawn_blocking(move || sources.read());
        async {
            reading.await.unwrap_or_else(|error| {
                let mut input = Input::new();
                input.add_problem("input", format!("reading it failed: {error}"), "report this as a bug");
                input
            })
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

fn download(url: &str, input: &mut Input) {
    // A URL's user name and query often hold a token.
    let (scheme, rest) = url.split(['?', '#']).next().unwrap_or(url).split_once("://").unwrap_or_default();
    let host_end = rest.find('/').unwrap_or(rest.len());
    let name = format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..]);

    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds for every platform without cmake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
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
    // kubectl tells its plugins where it is.
    let kubectl = std::env::var_os("KUBECTL_PATH").unwrap_or("kubectl".into());
    match Command::new(kubectl).args(["kustomize", "--"]).arg(folder).stdin(Stdio::null()).output() {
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
