//! The real Helm, fetched by the first test that asks for it.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use super::{Cmd, Sandbox};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/install-helm");

static HELM: LazyLock<PathBuf> = LazyLock::new(|| install("4"));
static HELM_3: LazyLock<PathBuf> = LazyLock::new(|| install("3"));

fn install(major: &str) -> PathBuf {
    let output = Command::new(SCRIPT).arg(major).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{SCRIPT} failed");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

impl Sandbox {
    /// Helm 4, with arguments split as a shell would.
    pub fn helm(&self, args: &str) -> Cmd {
        self.program(&*HELM, args)
    }

    /// The plugin, with Helm 4 on its `PATH`.
    pub fn with_helm(&self, args: &str) -> Cmd {
        self.plugin(args).env("PATH", HELM.parent().unwrap())
    }

    pub fn with_helm_3(&self, args: &str) -> Cmd {
        self.plugin(args).env("PATH", HELM_3.parent().unwrap())
    }

    pub fn helm_folder(&self, major: &str) -> &Path {
        if major == "3" { &HELM_3 } else { &HELM }.parent().unwrap()
    }

    /// Writes a chart with these files into `folder`.
    pub fn chart(&self, folder: &str, files: &[(&str, &str)]) {
        let name = folder.rsplit('/').next().unwrap();
        self.file(format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        files.iter().for_each(|(path, content)| drop(self.file(format!("{folder}/{path}"), content)));
    }
}
