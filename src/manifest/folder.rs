//! Finds the manifest files under a path, and remembers what it skipped.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::problem::{Origin, Problem};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const NAMES_IN_A_WARNING: usize = 3;

/// How far into a folder to look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Walk {
    /// Only the files directly in the folder.
    #[default]
    TopLevel,
    /// The same, where the subfolders are meant to be left out. They do not keep a run from pruning.
    TopLevelOnly,
    /// Its subfolders too, as with `-R`. Like kubectl, this follows links to files but not links to folders.
    Recursive,
}

/// A file to read, or a path that may hold manifests with the reason why it cannot be read.
type Found = (PathBuf, io::Result<()>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum SkipReason {
    Subfolder,
    LinkedFolder,
    BrokenLink,
    Extension,
}

impl SkipReason {
    const ALL: [Self; 4] = [Self::Subfolder, Self::LinkedFolder, Self::BrokenLink, Self::Extension];

    fn explanation(self) -> &'static str {
        match self {
            Self::Subfolder => "subfolders are read only with -R",
            Self::LinkedFolder => "a link to a folder is read only when named with -f",
            Self::BrokenLink => "a link's target is missing",
            Self::Extension => "only .yaml, .yml and .json files are read from a folder",
        }
    }
}

#[derive(Clone, Debug)]
struct PassedOver {
    reason: SkipReason,
    name: String,
    real_path: PathBuf,
}

#[derive(Clone, Debug)]
struct Folder {
    path: PathBuf,
    is_empty: bool,
    passed_over: Vec<PassedOver>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Walker {
    /// The folders named so far that deserve a warning.
    folders: Vec<Folder>,
    /// The real paths of all files and folders read, since one walk may cover what another skipped.
    covered: HashSet<PathBuf>,
}

impl Walker {
    pub fn files(&mut self, path: &Path, walk: Walk) -> Vec<Found> {
        let real_root = real_path(path);
        self.covered.insert(real_root.clone());
        if !path.is_dir() {
            return vec![(path.to_owned(), Ok(()))];
        }

        let depth = if walk == Walk::Recursive { usize::MAX } else { 1 };
        let (mut found, mut passed_over) = (Vec::new(), Vec::new());
        // A mounted ConfigMap shows each file twice: in a timestamped folder, and as a link into it.
        let mut files = HashSet::new();
        for entry in WalkDir::new(path).min_depth(1).max_depth(depth).sort_by_file_name() {
            let entry = match entry {
                Ok(entry) => entry,
                // walkdir opens a subfolder even when it will not descend into it.
                Err(error) if walk != Walk::Recursive && error.path().is_some_and(|at| at != path) => continue,
                Err(error) => {
                    let at = error.path().unwrap_or(path).to_owned();
                    found.push((at, Err(error.into_io_error().unwrap_or_else(|| io::Error::other("a link loops")))));
                    continue;
                }
            };
            let name = entry.path().strip_prefix(path).unwrap_or(entry.path());
            let real_path = if entry.path_is_symlink() { real_path(entry.path()) } else { real_root.join(name) };
            match classify(&entry, walk) {
                FileVerdict::Read if files.insert(real_path.clone()) => found.push((entry.into_path(), Ok(()))),
                FileVerdict::Descend => drop(self.covered.insert(real_path)),
                FileVerdict::Refuse(error) => found.push((entry.into_path(), Err(error))),
                FileVerdict::Warn(reason) => {
                    passed_over.push(PassedOver { reason, name: name.display().to_string(), real_path });
                }
                FileVerdict::Read | FileVerdict::Ignore => {}
            }
        }
        self.covered.extend(files);
        if found.is_empty() || !passed_over.is_empty() {
            self.folders.push(Folder { path: path.to_owned(), is_empty: found.is_empty(), passed_over });
        }
        found
    }

    /// One for each named folder that has no manifests, or in which possible manifests were skipped.
    pub fn gaps(&self) -> impl Iterator<Item = Problem> {
        self.folders.iter().filter_map(|folder| self.gap(folder))
    }

    /// Whether another walk has read `entry`, or it is a backup of a file that was read, as `web.yaml~` may be.
    fn is_covered(&self, entry: &PassedOver) -> bool {
        let name = entry.real_path.file_name().unwrap_or_default().to_string_lossy();
        let mut originals = name.match_indices(|c: char| !c.is_alphanumeric()).map(|(end, _)| &name[..end]);
        let is_read = |name: &str| self.covered.contains(&entry.real_path.with_file_name(name));
        self.covered.contains(&entry.real_path)
            || (entry.reason == SkipReason::Extension
                && originals.any(|it| has_manifest_extension(it.as_ref()) && is_read(it)))
    }

    fn gap(&self, folder: &Folder) -> Option<Problem> {
        let mut parts = Vec::new();
        if folder.is_empty {
            parts.push("found no .yaml, .yml or .json files".to_owned());
        }
        for reason in SkipReason::ALL {
            let mut names = (folder.passed_over.iter())
                .filter(|entry| entry.reason == reason && !self.is_covered(entry))
                .map(|entry| entry.name.as_str());
            let shown = names.by_ref().take(NAMES_IN_A_WARNING).collect::<Vec<_>>().join(", ");
            match names.count() {
                _ if shown.is_empty() => {}
                0 => parts.push(format!("passed over {shown} ({})", reason.explanation())),
                more => parts.push(format!("passed over {shown} and {more} more ({})", reason.explanation())),
            }
        }
        let next_step = match folder.passed_over.iter().any(|entry| entry.reason == SkipReason::Subfolder) {
            true => "read the subfolders with -R, or leave them out with --recursive=false",
            false => "name all of the manifests",
        };
        let origin = Origin::named(&folder.path.to_string_lossy());
        (!parts.is_empty()).then(|| Problem::new(origin, parts.join("; "), next_step))
    }
}

enum FileVerdict {
    Read,
    Descend,
    Refuse(io::Error),
    Warn(SkipReason),
    Ignore,
}

fn classify(entry: &DirEntry, walk: Walk) -> FileVerdict {
    let path = entry.path();
    let is_link = entry.path_is_symlink();
    let target = if is_link { fs::metadata(path).map(|target| target.file_type()) } else { Ok(entry.file_type()) };
    match target {
        Ok(target) if target.is_dir() && !is_link && walk == Walk::Recursive => FileVerdict::Descend,
        Ok(target) if target.is_file() && has_manifest_extension(path) => FileVerdict::Read,
        // Opening a named pipe would wait for ever.
        Ok(target) if !target.is_dir() && has_manifest_extension(path) => {
            FileVerdict::Refuse(io::Error::other("not a regular file"))
        }
        Err(error) if has_manifest_extension(path) => FileVerdict::Refuse(error),
        // Nobody expects `.git`, a mounted ConfigMap's `..data` or an editor's swap file to be applied.
        _ if entry.file_name().as_encoded_bytes().starts_with(b".") => FileVerdict::Ignore,
        Ok(target) if target.is_dir() && walk == Walk::TopLevelOnly => FileVerdict::Ignore,
        Ok(target) if target.is_dir() && may_hold_manifests(path) => {
            FileVerdict::Warn(if is_link { SkipReason::LinkedFolder } else { SkipReason::Subfolder })
        }
        Ok(target) if target.is_file() && resembles_manifest(path) => FileVerdict::Warn(SkipReason::Extension),
        Ok(_) => FileVerdict::Ignore,
        Err(_) => FileVerdict::Warn(SkipReason::BrokenLink),
    }
}

/// A path that cannot be resolved, such as a broken link or a shell's `<(…)`, stands for itself.
fn real_path(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn has_manifest_extension(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('.').is_some_and(|(_, extension)| is_manifest_extension(extension))
}

fn is_manifest_extension(extension: &str) -> bool {
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn may_hold_manifests(folder: &Path) -> bool {
    let mut entries = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
    entries.any(|entry| entry.map_or(true, |entry| has_manifest_extension(entry.path())))
}

/// Recognises `web.yaml.bak` and `web.yaml~` by their names, and a file with no extension or a misspelt one by its first lines.
fn resembles_manifest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if let Some((_, extensions)) = name.split_once('.') {
        if extensions.split(|c: char| !c.is_ascii_alphanumeric()).any(is_manifest_extension) {
            return true;
        }
        // Only a slip of the hand, such as `ymal`, is looked into. A README or a template may well quote a manifest.
        let extension = extensions.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        if !extension.chars().all(|letter| EXTENSIONS.iter().any(|known| known.contains(letter))) {
            return false;
        }
    }
    // A Kptfile has the shape of a manifest, but describes the package and is never applied.
    if name == "Kptfile" {
        return false;
    }
    let mut head = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head));
    let (head, _, _) = encoding_rs::UTF_8.decode(&head);
    read.is_ok()
        && !head.starts_with("#!")
        && head.lines().any(|line| line.starts_with("apiVersion:") || line.contains("\"apiVersion\""))
}
