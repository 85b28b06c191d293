//! Finds, reads and merges kubeconfig files.

use std::{
    collections::HashSet,
    env, fs, io,
    path::{self, Path, PathBuf},
};

use kube::config::{Kubeconfig, KubeconfigError};

use super::{ConnectError, ConnectionArgs, environment::Environment, given};

/// The kubeconfig files of a run. The first one to define a name, or the current context, wins.
#[derive(Clone)]
pub struct Files {
    paths: Vec<PathBuf>,
    /// Whether the user named them. One who did has a cluster in mind, and it is not the pod's own.
    pub named: bool,
}

impl Files {
    pub fn find(args: &ConnectionArgs, environment: &Environment) -> Result<Self, ConnectError> {
        if let Some(path) = given(&args.kubeconfig) {
            fs::metadata(path).map_err(|error| unreadable(Path::new(path), &error))?;
            return Ok(Self { paths: vec![path.into()], named: true });
        }
        Ok(match environment.variable("KUBECONFIG") {
            Some(list) => Self { paths: env::split_paths(&list).collect(), named: true },
            None => {
                Self { paths: environment.home.iter().map(|home| home.join(".kube/config")).collect(), named: false }
            }
        })
    }

    pub fn load(&self) -> Result<Kubeconfig, ConnectError> {
        let mut merged = Kubeconfig::default();
        for path in &self.paths {
            let next = match fs::read(path) {
                Ok(bytes) => parse(path, &bytes)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => return Err(unreadable(path, &error)),
            };
            merged = merged.merge(next).map_err(|error| invalid(path, &error.to_string()))?;
        }
        Ok(merged)
    }

    /// The files, for a message.
    pub fn describe(&self) -> String {
        let describe = |path: &PathBuf| format!("{}{}", path.display(), if path.exists() { "" } else { " (missing)" });
        let names: Vec<_> = self.paths.iter().filter(|path| !path.as_os_str().is_empty()).map(describe).collect();
        if names.is_empty() { "the kubeconfig".to_owned() } else { names.join(", ") }
    }
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Kubeconfig, ConnectError> {
    // A byte order mark overrides the encoding, and PowerShell writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut config = Kubeconfig::from_yaml(&text).map_err(|error| {
        // The parser's own message quotes the lines around the fault, and they may hold a credential.
        let line = match error {
            KubeconfigError::Parse(error) => error.location().map(|location| location.line()),
            _ => None,
        };
        invalid(path, &line.map_or("it is malformed".to_owned(), |line| format!("it is malformed at line {line}")))
    })?;
    if given(&config.kind).is_some_and(|kind| kind != "Config") || given(&config.api_version).is_some_and(|v| v != "v1")
    {
        return Err(invalid(path, "it is not of kind Config and apiVersion v1"));
    }
    let repeated = first_repeat(config.clusters.iter().map(|entry| &entry.name))
        .or_else(|| first_repeat(config.auth_infos.iter().map(|entry| &entry.name)))
        .or_else(|| first_repeat(config.contexts.iter().map(|entry| &entry.name)));
    if let Some(name) = repeated {
        return Err(invalid(path, &format!("it defines {name:?} twice")));
    }
    // Left in, these empty values would win the merge against a later file's.
    for field in [&mut config.current_context, &mut config.kind, &mut config.api_version] {
        field.take_if(|value| value.is_empty());
    }
    let file = path::absolute(path).map_err(|error| unreadable(path, &error))?;
    anchor_paths(&mut config, file.parent().unwrap_or(&file));
    Ok(config)
}

fn first_repeat<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name))
}

/// Makes each relative path relative to the folder of the file that holds it.
fn anchor_paths(config: &mut Kubeconfig, folder: &Path) {
    let anchor = |field: &mut Option<String>| {
        *field = given(field).map(|path| folder.join(path).to_string_lossy().into_owned());
    };
    for cluster in config.clusters.iter_mut().filter_map(|entry| entry.cluster.as_mut()) {
        anchor(&mut cluster.certificate_authority);
    }
    for user in config.auth_infos.iter_mut().filter_map(|entry| entry.auth_info.as_mut()) {
        anchor(&mut user.client_certificate);
        anchor(&mut user.client_key);
        anchor(&mut user.token_file);
        // A bare command name is looked up in PATH.
        if let Some(exec) = &mut user.exec
            && given(&exec.command).is_some_and(|command| command.contains(path::is_separator))
        {
            anchor(&mut exec.command);
        }
    }
}

fn unreadable(path: &Path, error: &io::Error) -> ConnectError {
    ConnectError(format!("cannot read the kubeconfig {}: {error}; check --kubeconfig and KUBECONFIG", path.display()))
}

fn invalid(path: &Path, cause: &str) -> ConnectError {
    ConnectError(format!("cannot use the kubeconfig {}: {cause}; mend it, or name another", path.display()))
}
