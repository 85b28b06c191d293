//! Folder walks: what is read, in which order, and what earns a warning.

use std::fs;

use tempfile::TempDir;

use super::{Input, messages, object};
use crate::manifest::Walk;

/// A temporary folder in which each file holds one object.
struct Tree(TempDir);

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    files: Vec<String>,
    warnings: Vec<String>,
    problems: Vec<String>,
}

impl Tree {
    fn of(files: &[&str]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        files.iter().for_each(|file| tree.write(file, &object("a")));
        tree
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[cfg(unix)]
    fn link(&self, link: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.0.path().join(link)).unwrap();
    }

    fn read(&self, paths: &[&str], walk: Walk) -> Outcome {
        let mut input = Input::new();
        for path in paths {
            input.add_path(self.0.path().join(path), walk);
        }
        let root = self.0.path().join("").display().to_string();
        let relative = |text: &str| text.replace(&root, "").replace('\\', "/");
        Outcome {
            files: input.objects().map(|(_, origin)| relative(&origin.source)).collect(),
            warnings: input.warnings().iter().map(|warning| relative(warning)).collect(),
            problems: messages(&input).iter().map(|message| relative(message)).collect(),
        }
    }
}

fn only(files: &[&str]) -> Outcome {
    Outcome { files: files.iter().map(ToString::to_string).collect(), ..Outcome::default() }
}

#[test]
fn recursive_walk_is_sorted_and_takes_extensions_in_any_case() {
    let tree = Tree::of(&["m/c.JSON", "m/b/z.yml", "m/a.YAML", "m/README.md"]);
    assert_eq!(tree.read(&["m"], Walk::Recursive), only(&["m/a.YAML", "m/b/z.yml", "m/c.JSON"]));
}

#[test]
fn subfolders_with_manifests_share_one_warning() {
    let subfolders = ["m/b/x.yaml", "m/c/deep/x.yaml", "m/d/x.yaml", "m/e/x.yaml", "m/f/x.yaml"];
    let tree = Tree::of(&[&subfolders[..], &["m/a.yaml", "m/docs/a.md", "m/.github/ci.yml"]].concat());
    let outcome = tree.read(&["m"], Walk::TopLevel);
    assert_eq!(outcome.files, ["m/a.yaml"]);
    assert_eq!(outcome.warnings, ["m: passed over b, c, d and 2 more (subfolders are read only with -R)"]);
}

#[test]
fn files_that_resemble_manifests_get_a_warning() {
    let tree = Tree::of(&["m/a.yaml", "m/a.yaml.bak", "m/b.yml~", "m/web", "m/Kptfile", "m/.a.yaml.swp"]);
    tree.write("m/Makefile", "all:\n");
    tree.write("m/deploy", &format!("#!/bin/sh\ncat <<EOF\n{}EOF\n", object("a")));
    assert_eq!(
        tree.read(&["m"], Walk::TopLevel).warnings,
        ["m: passed over b.yml~, web (only .yaml, .yml and .json files are read from a folder)"]
    );
}

#[test]
fn what_is_named_separately_is_not_passed_over() {
    let tree = Tree::of(&["m/a.yaml", "m/b.yaml.tmpl", "m/setup/c.yaml"]);
    assert_eq!(
        tree.read(&["m/b.yaml.tmpl", "m", "m/setup"], Walk::TopLevel),
        only(&["m/b.yaml.tmpl", "m/a.yaml", "m/setup/c.yaml"])
    );
}

#[test]
fn folder_without_manifests_is_a_warning_and_missing_path_a_problem() {
    let outcome = Tree::of(&["m/notes.txt"]).read(&["m", "typo"], Walk::Recursive);
    assert_eq!(outcome.warnings, ["m: found no .yaml, .yml or .json files"]);
    assert_eq!(outcome.problems, ["typo: no such file or folder; check the path, and its target if it is a link"]);
}

#[cfg(unix)]
#[test]
fn mounted_config_map_is_read_once_and_without_warnings() {
    let tree = Tree::of(&["m/..2026_01_01/a.yaml"]);
    tree.link("m/..data", "..2026_01_01");
    tree.link("m/a.yaml", "..data/a.yaml");
    assert_eq!(tree.read(&["m"], Walk::TopLevel), only(&["m/a.yaml"]));

    tree.write("m/..2026_01_01/sub/b.yaml", &object("b"));
    tree.link("m/sub", "..data/sub");
    assert_eq!(tree.read(&["m"], Walk::Recursive), only(&["m/..2026_01_01/a.yaml", "m/..2026_01_01/sub/b.yaml"]));
}

#[cfg(unix)]
#[test]
fn link_to_a_folder_is_followed_only_when_named() {
    let tree = Tree::of(&["m/a.yaml", "base/b.yaml"]);
    tree.link("m/base", "../base");
    tree.link("m/loop", ".");
    let outcome = tree.read(&["m"], Walk::Recursive);
    assert_eq!(outcome.files, ["m/a.yaml"]);
    assert_eq!(outcome.warnings, ["m: passed over base (a link to a folder is read only when named with -f)"]);
    assert_eq!(tree.read(&["m", "m/base"], Walk::Recursive), only(&["m/a.yaml", "m/base/b.yaml"]));
}

#[cfg(unix)]
#[test]
fn broken_link_is_a_problem_if_named_like_a_manifest_and_else_a_warning() {
    let tree = Tree::of(&["m/c.yaml"]);
    tree.link("m/a.yaml", "gone");
    tree.link("m/b.yaml", "b.yaml");
    tree.link("m/base", "gone");
    let outcome = tree.read(&["m"], Walk::Recursive);
    assert_eq!(outcome.files, ["m/c.yaml"]);
    assert_eq!(outcome.problems.iter().map(|problem| &problem[..9]).collect::<Vec<_>>(), ["m/a.yaml:", "m/b.yaml:"]);
    assert_eq!(outcome.warnings, ["m: passed over base (a link's target is missing)"]);
}
