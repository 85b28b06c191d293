//! Holds the library to docs/architecture.md, by reading its source.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

/// Each may use only those before it.
const LAYERS: [&str; 15] = [
    "object", "options", "spec", "manifest", "source", "health", "fields", "model", "report", "plan", "cluster",
    "observe", "parent", "exec", "engine",
];

struct Source {
    path: String,
    layer: String,
    /// Without comments and tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file())
    {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        let text = std::fs::read_to_string(file.path()).unwrap().replace("#[cfg(test)]\nmod tests;", "");
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        let layer = path.split(['/', '.']).next().unwrap().to_owned();
        sources.extend((!path.contains("tests")).then_some(Source { path, layer, code }));
    }
    sources
}

fn library() -> impl Iterator<Item = Source> {
    sources().into_iter().filter(|source| !["lib", "main", "cli"].contains(&source.layer.as_str()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first segment of each path that starts at `crate::`.
fn roots(code: &str) -> Vec<&str> {
    let mut roots = Vec::new();
    for rest in code.split("crate::").skip(1) {
        roots.extend(words(rest).next());
        let mut depth = 0;
        for (at, c) in rest.char_indices().take_while(|_| rest.starts_with('{')) {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, ',') if !rest[at + 1..].trim_start().starts_with('}') => roots.extend(words(&rest[at..]).next()),
                _ => {}
            }
        }
    }
    roots
}

#[test]
fn each_layer_uses_only_those_before_it() {
    assert_eq!(roots("use crate::{A, b::{C, D}, e::F,\n}; crate::g::H"), ["A", "b", "e", "g"]);
    let lib = sources().into_iter().find(|source| source.layer == "lib").unwrap().code;
    let exports = lib.split("pub use ").skip(1).map(|export| Vec::from_iter(words(export.split(';').next().unwrap())));
    let exports: Vec<_> = exports.collect();
    let rank = |name: &str| {
        let exporter = exports.iter().find(|names| names.contains(&name)).map(|names| names[0]);
        let position = |name| LAYERS.iter().position(|layer| *layer == name);
        position(name).or(exporter.and_then(position)).unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    for Source { path, layer, code } in library() {
        assert!(!code.contains("super::super"), "{path} hides a layer behind super::super");
        for root in roots(&code) {
            assert!(rank(root) <= rank(&layer), "{path} uses {root}, which is in a later layer");
        }
    }
}

#[test]
fn each_kind_of_effect_stays_in_its_layers() {
    let allowed: [(&str, &[&str]); 6] = [
        ("async ", &["source", "cluster", "observe", "parent", "exec", "engine"]),
        ("fs::", &["manifest", "source"]),
        ("kube::", &["source", "cluster", "engine"]),
        ("Writes::dry_run", &["observe", "parent"]),
        ("Writes::stored", &["parent"]),
        ("Writer::locked", &["engine"]),
    ];
    for (effect, layers) in allowed {
        let users = Vec::from_iter(library().filter(|source| source.code.contains(effect)));
        assert!(!users.is_empty(), "nothing uses {effect}");
        for Source { path, layer, .. } in users {
            assert!(layers.contains(&layer.as_str()), "{path} uses {effect}");
        }
    }
}

#[test]
fn no_type_has_methods_in_more_than_two_files() {
    let mut files: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for Source { path, code, .. } in library() {
        for header in code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for ")) {
            let name = words(header).find(|word| word.starts_with(char::is_uppercase) && word.len() > 1).unwrap();
            files.entry(name.into()).or_default().insert(path.clone());
        }
    }
    assert!(files.contains_key("Engine"));
    files.retain(|_, files| files.len() > 2);
    assert!(files.is_empty(), "{files:#?}");
}
