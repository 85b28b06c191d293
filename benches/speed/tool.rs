//! Running the tools under measurement.

use std::{
    cell::Cell,
    fmt, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{Result, bare, link::Link, options::Options, plane::Plane, results::Cost, workload::Workload};

/// The name of the set, or of the Helm release.
pub const SET: &str = "bench";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Bare,
    Applyset,
    Atomic,
    Plan,
    Chart,
    Baseline,
    Kubectl,
    Helm,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bare => "bare",
            Self::Applyset => "kubectl applyset",
            Self::Atomic => "with --atomic",
            Self::Plan => "with --plan",
            Self::Chart => "with --chart",
            Self::Baseline => "baseline",
            Self::Kubectl => "kubectl apply",
            Self::Helm => "Helm",
        })
    }
}

/// A tool with a home of its own, so that its caches are cold on its first run and warm after that.
pub struct Runner<'a> {
    tool: Tool,
    program: PathBuf,
    /// The folder that holds `helm`.
    path: PathBuf,
    plane: &'a Plane,
    server: String,
    home: TempDir,
    applied: Cell<Workload>,
}

impl<'a> Runner<'a> {
    pub fn new(tool: Tool, options: &Options, plane: &'a Plane, link: Link) -> Result<Self> {
        let (home, (server, kubeconfig)) = (tempfile::tempdir_in(plane.dir())?, plane.kubeconfig(link)?);
        fs::write(home.path().join("kubeconfig"), kubeconfig)?;
        let path = if tool == Tool::Chart { options.program(Tool::Helm)?.with_file_name("") } else { PathBuf::new() };
        Ok(Self {
            tool,
            program: options.program(tool)?,
            path,
            plane,
            server,
            home,
            applied: Cell::new(Workload::new(0)),
        })
    }

    /// Makes the namespace match the workload, and checks that it does.
    pub fn apply(&self, workload: Workload, namespace: &str) -> Result<Cost> {
        let manifests = workload.manifests()?;
        match self.tool {
            Tool::Helm | Tool::Chart => self.write_chart(&manifests)?,
            _ => self.write_input(&manifests)?,
        }
        let command = match self.tool {
            Tool::Bare => {
                let (before, access) = (self.applied.replace(workload), self.plane.curl_access()?);
                let requests = bare::requests(&self.server, &access, namespace, before, workload)?;
                fs::write(self.home.path().join("requests"), requests)?;
                bare::ARGUMENTS.into()
            }
            Tool::Applyset | Tool::Baseline => format!("apply {SET} -n {namespace} -f all.yaml"),
            Tool::Atomic => format!("apply {SET} -n {namespace} -f all.yaml --atomic"),
            Tool::Plan => {
                self.run(&format!("plan {SET} -n {namespace} -f all.yaml --out saved"), 0)?;
                format!("apply {SET} -n {namespace} --plan saved")
            }
            Tool::Chart => format!("apply {SET} -n {namespace} --chart ./chart"),
            Tool::Kubectl => format!("apply --server-side --prune --applyset={SET} -n {namespace} -f all.yaml"),
            Tool::Helm => format!("upgrade --install {SET} ./chart -n {namespace}"),
        };
        let cost = self.run(&command, 0)?;
        workload.check(self.plane, namespace)?;
        Ok(cost)
    }

    pub fn roll_back(&self, namespace: &str) -> Result<Cost> {
        let yes = if self.tool == Tool::Helm { "" } else { " --yes" };
        self.run(&format!("rollback {SET} -n {namespace}{yes}"), 0)
    }

    /// Runs the tool, which must exit with `code`.
    pub fn run(&self, arguments: &str, code: i32) -> Result<Cost> {
        let home = self.home.path();
        // GNU time gets the peak from the kernel at exit; sampling would miss that of a short run.
        let mut command = Command::new("/usr/bin/time");
        command.args(["--format=%M", "--output=peak"]).arg(&self.program).args(arguments.split(' '));
        command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("kubeconfig"));
        command.env("PATH", &self.path).env("KUBECTL_APPLYSET_PLAN_KEY", "bench");
        command.env("KUBECTL_APPLYSET", "true").current_dir(home).stdin(Stdio::null());

        let requests_before = self.plane.requests()?;
        let start = Instant::now();
        let output = command.output().map_err(|error| format!("cannot run /usr/bin/time (GNU time): {error}"))?;
        let seconds = start.elapsed().as_secs_f64();
        if output.status.code() != Some(code) {
            let said = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text)).concat();
            return Err(format!("{said}`{arguments}` ended with {}, not {code}", output.status).into());
        }
        let kibibytes: u64 = fs::read_to_string(home.join("peak"))?.lines().last().unwrap_or_default().parse()?;
        Ok(Cost { seconds, requests: self.plane.requests()? - requests_before, peak_bytes: kibibytes * 1024 })
    }

    pub fn write_input(&self, manifests: &[String]) -> Result<()> {
        Ok(fs::write(self.home.path().join("all.yaml"), manifests.concat())?)
    }

    pub fn link_input(&self, folder: &Path) -> Result<()> {
        Ok(std::os::unix::fs::symlink(folder, self.home.path().join("folder"))?)
    }

    /// A file for each service, because Helm limits the size of one.
    fn write_chart(&self, manifests: &[String]) -> Result<()> {
        let chart = self.home.path().join("chart");
        if chart.exists() {
            fs::remove_dir_all(&chart)?;
        }
        fs::create_dir_all(chart.join("templates"))?;
        fs::write(chart.join("Chart.yaml"), format!("apiVersion: v2\nname: {SET}\nversion: 1.0.0\n"))?;
        for (index, manifest) in manifests.iter().enumerate() {
            fs::write(chart.join(format!("templates/{index}.yaml")), manifest)?;
        }
        Ok(())
    }
}
