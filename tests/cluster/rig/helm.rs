//! The real Helm, fetched by the first test that asks for it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{Cmd, Sandbox};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/install-helm");

static HELM: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(SCRIPT).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{SCRIPT} failed");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
});

impl Sandbox {
    /// Helm, with arguments split as a shell would.
    pub fn helm(&self, args: &str) -> Cmd {
        self.program(&*HELM, args)
    }
}
