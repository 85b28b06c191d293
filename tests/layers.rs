//! Holds `src` to docs/architecture.md, by reading its source.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use petgraph::{
    algo::{astar, tarjan_scc},
    graph::DiGraph,
};
use syn::visit::{self, Visit};

/// Each may use only those before it.
const LAYERS: &[&str] = &[
    "object", "options", "spec", "manifest", "source", "health", "fields", "model", "report", "plan", "policy",
    "schedule", "store", "cluster", "observe", "parent", "exec", "engine",
];

/// The name of a crate's root file, then the names that lead from there: `["lib", "plan", "hooks"]`.
type ModulePath = Vec<String>;

/// One file, without its `#[cfg(test)]` items.
#[derive(Default)]
struct Source {
    path: String,
    module: ModulePath,
    /// Its lines other than comments, up to its tests.
    code: String,
    /// The modules that it declares with `mod x;`.
    children: Vec<String>,
    /// Every path in it as written, and the path behind each name that a `use` brings in.
    paths: Vec<Vec<String>>,
    used: BTreeMap<String, Vec<String>>,
    /// The types that it gives inherent methods.
    impls: Vec<String>,
}

impl Source {
    fn add_use(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        let (last, alias) = match tree {
            syn::UseTree::Path(step) => return self.add_use([path, vec![step.ident.to_string()]].concat(), &step.tree),
            syn::UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree)),
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.used.insert(alias.unwrap_or(path[path.len() - 1].clone()), path.clone());
        self.paths.push(path);
    }

    /// `path` from the crate's root. `None` if it leads out of the crate.
    fn absolute(&self, path: &[String]) -> Option<ModulePath> {
        let supers = path.iter().take_while(|segment| *segment == "super").count();
        match path[0].as_str() {
            "crate" => Some([&self.module[..1], &path[1..]].concat()),
            "self" => Some([&self.module, &path[1..]].concat()),
            "super" => Some([&self.module[..self.module.len() - supers], &path[supers..]].concat()),
            _ if self.children.contains(&path[0]) => Some([&self.module, path].concat()),
            name => self.absolute(&[self.used.get(name).filter(|used| used[0] != name)?, &path[1..]].concat()),
        }
    }
}

impl Visit<'_> for Source {
    fn visit_item(&mut self, item: &syn::Item) {
        use syn::Item::{Const, Fn, Impl, Mod, Struct, Use};
        let (Const(syn::ItemConst { attrs, .. })
        | Fn(syn::ItemFn { attrs, .. })
        | Impl(syn::ItemImpl { attrs, .. })
        | Mod(syn::ItemMod { attrs, .. })
        | Struct(syn::ItemStruct { attrs, .. })
        | Use(syn::ItemUse { attrs, .. })) = item
        else {
            return visit::visit_item(self, item);
        };
        match item {
            _ if is_test_only(attrs) => return,
            Mod(module) if module.content.is_some() => panic!("{}: give `mod {}` a file", self.path, module.ident),
            Mod(module) => self.children.push(module.ident.to_string()),
            Use(import) => self.add_use(Vec::new(), &import.tree),
            Impl(syn::ItemImpl { trait_: None, self_ty, .. }) => {
                let syn::Type::Path(name) = &**self_ty else { return visit::visit_item(self, item) };
                self.impls.extend(name.path.segments.last().map(|segment| segment.ident.to_string()));
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_test_only(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// The arguments of a macro are only tokens, so paths are picked out of their text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        self.paths
            .extend(words.filter(|word| word.contains("::")).map(|word| word.split("::").map(Into::into).collect()));
        visit::visit_macro(self, call);
    }

    /// `pub(in crate::x)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|cfg| cfg.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test"))
}

/// The files that `lib.rs` and `main.rs` in `root` lead to.
fn read(root: &Path) -> Vec<Source> {
    let (mut sources, mut unread) = (Vec::new(), vec![vec!["lib".to_owned()], vec!["main".to_owned()]]);
    while let Some(module) = unread.pop() {
        let stem = module[usize::from(module.len() > 1)..].join("/");
        let path = [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter().find(|path| root.join(path).exists());
        let path = path.unwrap_or_else(|| panic!("the module {stem} has no file"));
        let text = std::fs::read_to_string(root.join(&path)).unwrap().replace("#[cfg(test)]\nmod tests;", "");
        let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        let mut source = Source { path, module, code, ..Source::default() };
        source.visit_file(&syn::parse_file(&text).unwrap());
        unread.extend(source.children.iter().map(|child| [&source.module[..], std::slice::from_ref(child)].concat()));
        sources.push(source);
    }
    sources
}

static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")));

/// The files of the library below its root, each with its layer.
fn library() -> impl Iterator<Item = (String, &'static Source)> {
    let library = SOURCES.iter().filter(|source| source.module[0] == "lib");
    library.filter_map(|source| Some((source.module.get(1)?.clone(), source)))
}

/// Each file with each other file that it imports: the innermost module that a path names, whatever that re-exports.
fn imports(sources: &[Source]) -> Vec<(&Source, &Source)> {
    let files = BTreeMap::from_iter(sources.iter().map(|source| (&source.module[..], source)));
    let mut imports = BTreeMap::new();
    for from in sources {
        for path in from.paths.iter().filter_map(|path| from.absolute(path)) {
            let to = (1..=path.len()).rev().find_map(|length| files.get(&path[..length])).unwrap();
            imports.extend((from.path != to.path).then_some(((&from.path, &to.path), (from, *to))));
        }
    }
    imports.into_values().collect()
}

/// Describes each group of files, or of modules with one parent, that import each other, with its shortest cycle.
fn cycles(sources: &[Source]) -> BTreeSet<String> {
    let (mut between_files, mut between_siblings) = (BTreeMap::new(), BTreeMap::new());
    for (from, to) in imports(sources) {
        let example = format!("{} imports {}", from.path, to.path);
        let depth = from.module.iter().zip(&to.module).take_while(|(a, b)| a == b).count();
        // Below the folder that holds both, a subfolder counts as one, and that folder's own mod.rs as another.
        let sibling = |source: &Source| match source.path.match_indices('/').nth(depth - 1) {
            Some((slash, _)) => source.path[..=slash].to_owned(),
            None => source.path.clone(),
        };
        between_siblings.entry((sibling(from), sibling(to))).or_insert(example.clone());
        between_files.insert((from.path.clone(), to.path.clone()), example);
    }
    let mut found = BTreeSet::new();
    for edges in [between_files, between_siblings] {
        let names = Vec::from_iter(BTreeSet::from_iter(edges.keys().flat_map(|(from, to)| [from.as_str(), to])));
        let index = |name: &str| names.binary_search(&name).unwrap() as u32;
        let graph = DiGraph::<(), &str>::from_edges(edges.iter().map(|((a, b), why)| (index(a), index(b), &**why)));
        for mut group in tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1) {
            group.sort();
            let steps = group.iter().flat_map(|&start| graph.neighbors(start).map(move |next| (start, next)));
            let round_trips = steps.filter_map(|(start, next)| {
                Some([vec![start], astar(&graph, next, |node| node == start, |_| 1, |_| 0)?.1].concat())
            });
            let shortest = round_trips.min_by_key(Vec::len).unwrap();
            let steps = shortest.windows(2).map(|step| graph[graph.find_edge(step[0], step[1]).unwrap()]);
            let members = Vec::from_iter(group.iter().map(|node| names[node.index()])).join(", ");
            found.insert(format!("{members}:\n    {}", Vec::from_iter(steps).join("\n    ")));
        }
    }
    found
}

#[test]
fn no_modules_import_each_other() {
    let cycles = Vec::from_iter(cycles(&SOURCES));
    assert!(cycles.is_empty(), "these import each other:\n\n{}", cycles.join("\n\n"));
}

#[test]
fn cycles_are_found_through_re_exports_inline_paths_and_folders_but_not_tests() {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("lib.rs", "mod a; mod b; mod c; mod d; pub use c::C;"),
        ("a/mod.rs", "mod x; mod y;"),
        ("a/x.rs", "use crate::{b::{self}}; fn f() { b::z::f() }"),
        ("a/y.rs", "#[cfg(test)] mod tests { use crate::b::z; }"),
        ("b/mod.rs", "mod z;"),
        ("b/z.rs", "fn f() { print!(\"{}\", super::super::a::y::Y) }"),
        ("c.rs", "use crate::C;"),
        ("d.rs", "#[cfg(test)] use crate::C;"),
        ("main.rs", ""),
    ] {
        std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(root.path().join(path), text).unwrap();
    }
    let expected = [
        "a/, b/:\n    a/x.rs imports b/mod.rs\n    b/z.rs imports a/y.rs",
        "c.rs, lib.rs:\n    c.rs imports lib.rs\n    lib.rs imports c.rs",
    ];
    assert_eq!(Vec::from_iter(cycles(&read(root.path()))), expected);
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let rank = |source: &Source| {
        let layer = LAYERS.iter().position(|layer| *layer == source.module[1]);
        layer.unwrap_or_else(|| panic!("{} is in no layer", source.path))
    };
    // The crate's root is in no layer. An import from it is a cycle, which `no_modules_import_each_other` reports.
    let is_layered = |source: &Source| source.module[0] == "lib" && source.module.len() > 1;
    for (from, to) in imports(&SOURCES).into_iter().filter(|(from, to)| is_layered(from) && is_layered(to)) {
        assert!(rank(to) <= rank(from), "{} uses {}, which is in a later layer", from.path, to.path);
    }
}

#[test]
fn each_kind_of_effect_stays_in_its_layers() {
    let allowed: [(&str, &[&str]); 6] = [
        ("async ", &["source", "plan", "policy", "cluster", "observe", "parent", "exec", "engine"]),
        ("fs::", &["manifest", "source"]),
        ("kube::", &["source", "cluster", "engine"]),
        ("Writes::dry_run", &["observe", "parent"]),
        ("Writes::stored", &["parent"]),
        ("Writer::locked", &["engine"]),
    ];
    for (effect, layers) in allowed {
        let users = Vec::from_iter(library().filter(|(_, source)| source.code.contains(effect)));
        assert!(!users.is_empty(), "nothing uses {effect}");
        for (layer, Source { path, .. }) in users {
            assert!(layers.contains(&layer.as_str()), "{path} uses {effect}");
        }
    }
}

#[test]
fn no_type_has_methods_in_more_than_two_files() {
    let mut files: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (_, Source { path, impls, .. }) in library() {
        for name in impls {
            files.entry(name.clone()).or_default().insert(path.clone());
        }
    }
    assert!(files.contains_key("Engine"));
    files.retain(|_, files| files.len() > 2);
    assert!(files.is_empty(), "{files:#?}");
}

#[test]
fn only_the_guards_permit_a_deletion() {
    let callers = library().filter(|(_, source)| source.code.contains("Deletion::permit"));
    assert_eq!(Vec::from_iter(callers.map(|(_, source)| &source.path)), ["plan/prune/guards.rs"]);
}

#[test]
fn nothing_after_planning_asks_what_made_the_change_set() {
    let later = library().filter(|(layer, _)| ["policy", "schedule", "exec"].contains(&layer.as_str()));
    for (_, Source { path, code, .. }) in later {
        for word in ["planner", "Reversal", "Lifecycle", "DryRun", "dry_run: ", "is_atomic", ".atomic", "SavedPlan"] {
            assert!(!code.contains(word), "{path} has {word}");
        }
    }
}
