//! Finds, reads and merges kubeconfig files.

use std::{
    collections::{HashMap, HashSet},
    env, fs, io,
    path::{self, Path, PathBuf},
};

use kube::config::{Kubeconfig, KubeconfigError};
use serde_json::{Value, json};

use super::{
    args::{ConnectionArgs, given},
    environment::Environment,
};

/// The kubeconfig files of a run. The first one to define a name, or the current context, wins.
#[derive(Clone)]
pub struct Files {
    paths: Vec<PathBuf>,
    /// Whether `--kubeconfig` or `KUBECONFIG` named the files, which rules out the in-cluster configuration.
    pub named: bool,
}

/// The merged kubeconfig.
#[derive(Default)]
pub struct Loaded {
    pub config: Kubeconfig,
    /// The malformed entries by section (`cluster`, `user`, `context`) and name, with the error for selecting one.
    pub malformed: HashMap<(String, String), String>,
}

impl Loaded {
    /// Adds the entries of `next` whose names are new. A malformed entry of an earlier file still takes its name.
    fn merge(mut self, mut next: Self) -> Result<Self, KubeconfigError> {
        let is_free = |section: &str, name: &String| !self.malformed.contains_key(&(section.into(), name.clone()));
        next.config.clusters.retain(|entry| is_free("cluster", &entry.name));
        next.config.auth_infos.retain(|entry| is_free("user", &entry.name));
        next.config.contexts.retain(|entry| is_free("context", &entry.name));
        next.malformed.extend(self.malformed.drain());
        Ok(Self { config: self.config.merge(next.config)?, ..next })
    }
}

impl Files {
    pub fn find(args: &ConnectionArgs, environment: &Environment) -> Result<Self, String> {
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

    pub fn load(&self) -> Result<Loaded, String> {
        let mut merged = Loaded::default();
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

/// Parses `text` without its malformed entries, and returns the section and name of each of those.
fn without_malformed(text: &str) -> Option<(Kubeconfig, Vec<(String, String)>)> {
    let (mut document, mut malformed): (Value, _) = (serde_yaml::from_str(text).ok()?, Vec::new());
    for section in ["cluster", "user", "context"] {
        let list = format!("{section}s");
        if let Some(entries) = document.get_mut(&list).and_then(Value::as_array_mut) {
            let broken =
                entries.extract_if(.., |entry| Kubeconfig::from_yaml(&json!({&list: [entry]}).to_string()).is_err());
            malformed.extend(broken.map(|entry| (section.into(), entry["name"].as_str().unwrap_or_default().into())));
        }
    }
    Some((Kubeconfig::from_yaml(&document.to_string()).ok()?, malformed))
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Loaded, String> {
    // A byte order mark overrides the encoding, and PowerShell writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let (mut config, malformed) = match Kubeconfig::from_yaml(&text) {
        Ok(config) => (config, HashMap::new()),
        Err(error) => {
            // The parser's own message quotes the lines around the fault, and they may hold a credential.
            let line = match error {
                KubeconfigError::Parse(error) => error.location().map(|location| location.line()),
                _ => None,
            };
            let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
            let (config, broken) =
                without_malformed(&text).ok_or_else(|| invalid(path, &format!("it is malformed{place}")))?;
            let place = if broken.len() == 1 { &place } else { "" };
            let explained = |(section, name): (String, String)| {
                let error = invalid(path, &format!("its {section} {name:?} is malformed{place}"));
                ((section, name), error)
            };
            (config, broken.into_iter().map(explained).collect())
        }
    };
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
    // If they were kept, these empty values would win the merge against a later file's.
    for field in [&mut config.current_context, &mut config.kind, &mut config.api_version] {
        field.take_if(|value| value.is_empty());
    }
    let file = path::absolute(path).map_err(|error| unreadable(path, &error))?;
    anchor_paths(&mut config, file.parent().unwrap_or(&file));
    Ok(Loaded { config, malformed })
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

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read the kubeconfig {}: {error}; check --kubeconfig and KUBECONFIG", path.display())
}

fn invalid(path: &Path, cause: &str) -> String {
    format!("cannot use the kubeconfig {}: {cause}; mend it, or name another", path.display())
}
