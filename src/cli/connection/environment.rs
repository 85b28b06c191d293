//! Environment variables, the home folder and the pod's service account, as a value that tests can construct.

use std::{collections::HashMap, env, ffi::OsString, fs, path::PathBuf};

pub struct Environment {
    pub variables: HashMap<OsString, OsString>,
    pub home: Option<PathBuf>,
    /// Where a pod's token, certificate authority and namespace are mounted.
    pub service_account: PathBuf,
}

impl Environment {
    pub fn of_process() -> Self {
        let name = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
        Self {
            variables: env::vars_os().map(|(key, value)| (name(key), value)).collect(),
            // kubectl prefers HOME on Windows too, where the standard library does not look at it.
            home: env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from).or_else(env::home_dir),
            service_account: "/var/run/secrets/kubernetes.io/serviceaccount".into(),
        }
    }

    /// A variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty())?;
        Some(value.to_string_lossy().into_owned())
    }

    /// The pod's own API server, if this is a pod with a service account.
    pub fn pod_server(&self) -> Option<String> {
        let host = self.variable("KUBERNETES_SERVICE_HOST")?;
        let port = self.variable("KUBERNETES_SERVICE_PORT")?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        self.service_account.join("token").is_file().then(|| format!("https://{host}:{port}"))
    }

    /// The pod's own namespace, if this is a pod with a service account.
    pub fn pod_namespace(&self) -> Option<String> {
        self.pod_server()?;
        let mounted = || fs::read_to_string(self.service_account.join("namespace")).ok();
        let namespace = self.variable("POD_NAMESPACE").or_else(mounted)?;
        Some(namespace.trim().to_owned()).filter(|namespace| !namespace.is_empty())
    }

    /// An environment that has only these variables, and whose files are all under `root`.
    #[cfg(test)]
    pub fn under(root: &std::path::Path, variables: &[(&str, &str)]) -> Self {
        Self {
            variables: variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            home: Some(root.to_owned()),
            service_account: root.join("serviceaccount"),
        }
    }
}
