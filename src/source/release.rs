//! Reads what `helm` prints.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    manifest::{Fault, Input},
    object::text,
};

#[derive(Deserialize)]
pub struct RenderedRelease {
    info: Info,
    #[serde(default)]
    chart: RenderedChart,
    /// The values that were given, merged.
    #[serde(default)]
    pub config: Value,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    hooks: Vec<RenderedHook>,
}

#[derive(Default, Deserialize)]
struct RenderedChart {
    #[serde(default)]
    metadata: Value,
    /// Its own, without the templates.
    files: Option<Vec<ChartFile>>,
}

#[derive(Deserialize)]
struct ChartFile {
    name: String,
    /// In base64.
    data: Option<String>,
}

#[derive(Deserialize)]
struct Info {
    notes: Option<String>,
}

#[derive(Deserialize)]
struct RenderedHook {
    path: String,
    manifest: String,
}

fn cut_short() -> Fault {
    Fault::new("what helm printed is not a whole rendering", "check that `helm` is Helm itself, and run again")
}

/// Each file's path, and what was rendered of it. A post-renderer may drop the paths.
fn files(text: &str) -> Vec<(&str, &str)> {
    const START: &str = "---\n# Source: ";
    let (mut files, mut end) = (Vec::new(), text.len());
    for (start, _) in text.rmatch_indices(START).filter(|&(start, _)| start == 0 || text[..start].ends_with('\n')) {
        files.extend(text[start + START.len()..end].split_once('\n'));
        end = start;
    }
    files.push(("manifests", &text[..end]));
    files.into_iter().rev().filter(|(_, content)| !content.trim().is_empty()).collect()
}

/// Whether `path` is like `shop/crds/a.yaml` or `shop/charts/db/crds/a.yaml`. A subchart may be called `crds` too.
pub fn is_definition(path: &str) -> bool {
    let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| path.to_lowercase().ends_with(end));
    is_manifest && path.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
}

/// Adds the files of `crds/` from the output of `helm template`.
pub fn add_definitions(input: &mut Input, text: &str) -> Result<(), Fault> {
    if !text.ends_with('\n') {
        return Err(cut_short());
    }
    for (path, content) in files(text).into_iter().filter(|(path, _)| is_definition(path)) {
        input.add_definitions(path, content.as_bytes());
    }
    Ok(())
}

/// Adds the files of the chart's own `crds/`.
pub fn add_own_definitions(input: &mut Input, RenderedRelease { chart, .. }: &RenderedRelease) -> Result<(), Fault> {
    for ChartFile { name, data } in chart.files.iter().flatten() {
        let path = format!("{}/{name}", text(&chart.metadata, "/name"));
        if name.starts_with("crds/") && is_definition(&path) {
            let content = STANDARD.decode(data.as_deref().unwrap_or_default()).map_err(|_| cut_short())?;
            input.add_definitions(&path, &content[..]);
        }
    }
    Ok(())
}

pub fn parse(json: &str) -> Result<RenderedRelease, Fault> {
    serde_json::from_str(json).map_err(|_| cut_short())
}

/// Adds the manifests, the hooks and the notes of a release.
pub fn add(input: &mut Input, RenderedRelease { info, chart, manifest, hooks, .. }: RenderedRelease) {
    let field = |key: &str| chart.metadata[key].as_str().map(|text| text.chars().take(100).collect());
    (input.provenance.source.chart, input.provenance.source.version) = (field("name"), field("version"));
    let before = input.manifests.len();
    let hooks = hooks.iter().map(|hook| (hook.path.as_str(), hook.manifest.as_str()));
    for (path, content) in files(&manifest).into_iter().chain(hooks).filter(|(_, content)| !content.is_empty()) {
        input.add_text(&format!("rendered {path}"), content.as_bytes());
    }
    if input.manifests.len() == before {
        input.note_empty("the chart's rendering");
    }
    if let Some(notes) = info.notes.filter(|notes| !notes.trim().is_empty()) {
        input.set_notes(notes, &[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charts_own_folder_holds_definitions() {
        for path in ["shop/crds/a.yaml", "shop/charts/crds/crds/a.yaml", "crds/crds/templates/a.yaml"] {
            assert!(is_definition(path), "{path}");
        }
        for path in ["shop/templates/crds/a.yaml", "shop/charts/crds/templates/a.yaml", "crds/templates/x/crds/a.yaml"]
        {
            assert!(!is_definition(path), "{path}");
        }
    }

    #[test]
    fn no_part_of_a_release_passes_for_the_whole() {
        let manifest = "---\n# Source: a/templates/a.yaml\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
        let (json, mut input) = (serde_json::json!({"info": {}, "manifest": manifest}).to_string(), Input::new());
        assert!((0..json.len()).all(|end| parse(&json[..end]).is_err()));
        add(&mut input, parse(&json).unwrap());
        assert_eq!(
            Vec::from_iter(input.objects().map(|(_, origin)| origin.to_string())),
            ["rendered a/templates/a.yaml:1"]
        );
    }
}
