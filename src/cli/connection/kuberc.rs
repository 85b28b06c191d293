//! Which credential plugins may run, by the `credentialPluginPolicy` of kubectl's preferences.

use std::{fs, io, path::PathBuf};

use serde::Deserialize;

use super::{
    args::{ConnectionArgs, given},
    environment::Environment,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preference {
    kind: String,
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<PluginRule>>,
}

#[derive(Deserialize)]
struct PluginRule {
    /// kubectl 1.35 calls it `name`.
    #[serde(alias = "name")]
    command: String,
}

/// Fails unless the user's kuberc allows `command`. An unreadable or malformed kuberc allows nothing.
pub fn check(command: &str, args: &ConnectionArgs, environment: &Environment) -> Result<(), String> {
    let variable = environment.variable("KUBERC");
    if variable.as_deref() == Some("off") || environment.variable("KUBECTL_KUBERC").as_deref() == Some("false") {
        return Ok(());
    }
    let named = given(&args.kuberc).or(variable.as_deref()).map(PathBuf::from);
    let Some(path) = named.clone().or(environment.home.as_ref().map(|home| home.join(".kube/kuberc"))) else {
        return Ok(());
    };
    let refusal = |why: &str| format!("the credential plugin {command} may not run: {} {why}", path.display());
    let bytes = match fs::read(&path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => return Ok(()),
        Err(error) => return Err(refusal(&format!("cannot be read ({error}); check KUBERC"))),
    };
    let preference = parse(&bytes).map_err(|error| refusal(&format!("is malformed ({error}); mend it")))?;
    let resolve = |name: &str| which::which_in(name, environment.variable("PATH"), ".").ok();
    let allows = |entry: &PluginRule| {
        entry.command == command || resolve(command).is_some_and(|path| Some(path) == resolve(&entry.command))
    };
    match (preference.credential_plugin_policy.as_deref().unwrap_or_default(), preference.credential_plugin_allowlist) {
        ("" | "AllowAll", None) => Ok(()),
        ("Allowlist", Some(list)) if list.iter().any(allows) => Ok(()),
        ("Allowlist", _) => Err(refusal("does not have it in credentialPluginAllowlist; add it if you trust it")),
        ("DenyAll", None) => Err(refusal("has credentialPluginPolicy: DenyAll; allow it there if you trust it")),
        _ => Err(refusal("has no valid credentialPluginPolicy; use AllowAll, DenyAll, or Allowlist with a list")),
    }
}

fn parse(bytes: &[u8]) -> Result<Preference, serde_yaml::Error> {
    for document in serde_yaml::Deserializer::from_str(&encoding_rs::UTF_8.decode(bytes).0) {
        if let Some(preference) = Option::<Preference>::deserialize(document)?.filter(|it| it.kind == "Preference") {
            return Ok(preference);
        }
    }
    Ok(Preference::default())
}
