//! A test's own corner of a cluster and of the disk.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tempfile::TempDir;

use super::{ControlPlane, Input, namespace};

/// A namespace and a folder. Clones share both, so one can move into a thread or a proxy's rule.
///
/// The namespace is left behind: deleting it would cost more than most tests do.
#[derive(Clone)]
pub struct Sandbox {
    /// The namespace, which is the default for every program and reference.
    pub ns: String,
    /// The cluster that holds it.
    pub plane: ControlPlane,
    dir: Arc<TempDir>,
}

impl Sandbox {
    /// A sandbox on the shared control plane. The label starts the namespace's name.
    pub fn new(label: &str) -> Self {
        Self::on(ControlPlane::shared(), label)
    }

    /// A sandbox on this control plane, which it keeps running.
    pub fn on(plane: &ControlPlane, label: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        // One width for all, so that no name is the start of another and tables line up alike on every run.
        let ns = format!("{}-{:04}", label.replace('_', "-"), COUNT.fetch_add(1, Ordering::Relaxed));
        // In the control plane's folder, whose removal also takes what a background task held at exit.
        let dir = tempfile::Builder::new().prefix("sandbox-").tempdir_in(plane.dir()).unwrap();
        let sandbox = Self { ns, plane: plane.clone(), dir: Arc::new(dir) };
        fs::create_dir(sandbox.dir()).unwrap();
        fs::create_dir(sandbox.home()).unwrap();
        sandbox.create(namespace(&sandbox.ns), "rig");
        sandbox
    }

    /// A name that no other sandbox uses, the same on each call.
    pub fn unique(&self, name: &str) -> String {
        format!("{}-{name}", self.ns)
    }

    /// An API group that no other sandbox uses.
    pub fn group(&self) -> String {
        format!("{}.example.com", self.ns)
    }

    /// The folder in which programs run. It holds only what the test puts there.
    pub fn dir(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    /// The programs' `HOME`.
    pub fn home(&self) -> PathBuf {
        self.dir.path().join("home")
    }

    /// Writes a file, and the folders above it, under [`Self::dir`]. Programs can name it by `name` alone.
    pub fn file(&self, name: impl AsRef<Path>, content: impl Input) -> PathBuf {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content.to_bytes()).unwrap();
        path
    }

    /// The admin's kubeconfig, for a test to edit and write out.
    pub fn kubeconfig(&self) -> serde_json::Value {
        self.plane.kubeconfig(self.plane.url(), "admin", &self.ns)
    }

    /// The admin's client, for tests of the library.
    pub fn client(&self) -> kube::Client {
        self.plane.client(self.plane.url(), &self.ns)
    }
}
