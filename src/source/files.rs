//! Looks through a chart's files for what must be known before a rendering, which is quicker than to ask `helm`.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::Path,
};

use flate2::read::GzDecoder;

use super::{proxy::PendingCrd, release::is_definition};
use crate::{manifest::Input, spec::short_digest};

/// Helm itself loads no more than 100 MiB of a chart.
const MOST_BYTES: u64 = 256 << 20;
const MOST_NESTED: usize = 8;

#[derive(Default)]
pub struct ChartFiles {
    /// `None` if they could not all be read.
    pub digest: Option<String>,
    pub use_revision: bool,
    /// Each `GROUP/VERSION` of which a template may ask whether it has some kind.
    pub tested_apis: BTreeSet<String>,
    /// Those in the `crds/` of the chart and of all its subcharts, enabled or not.
    pub crds: Vec<PendingCrd>,
    /// Whether a subchart may have `crds/`.
    pub have_nested_crds: bool,
}

/// Whether a template, or a value that one evaluates, may read `.Release.Revision`.
pub fn names_revision(text: &str) -> bool {
    let prints_release = |whole: &&str| text.split(*whole).skip(1).any(|rest| !rest.starts_with('.'));
    [".Revision", "\"Revision", ".Release |"].iter().any(|word| text.contains(word))
        || ["toYaml .Release", "toJson .Release", "toYaml $.Release", "toJson $.Release"].iter().any(prints_release)
}

/// The `GROUP/VERSION` of each `GROUP/VERSION/Kind` in `text`.
fn tested_apis(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"./-".contains(c));
    let apis = words.filter_map(|word| word.rsplit_once('/')).filter(|(_, kind)| kind.starts_with(char::is_uppercase));
    apis.map(|(api, _)| api.into())
}

impl ChartFiles {
    /// `chart` is a folder or an archive.
    pub fn of(chart: &Path) -> Self {
        let mut scan = Scan { left: MOST_BYTES, digests: BTreeSet::new(), found: Self::default() };
        let scanned = match chart.is_dir() {
            true => scan.folder(chart),
            false => File::open(chart).and_then(|archive| scan.archive(archive, 0)),
        };
        match scanned {
            Ok(()) => Self { digest: Some(short_digest(String::from_iter(scan.digests))), ..scan.found },
            Err(_) => scan.found.unread(),
        }
    }

    /// What to assume if not all files could be read.
    pub fn unread(self) -> Self {
        Self { use_revision: true, have_nested_crds: true, ..self }
    }
}

struct Scan {
    left: u64,
    digests: BTreeSet<String>,
    found: ChartFiles,
}

impl Scan {
    fn folder(&mut self, folder: &Path) -> io::Result<()> {
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in walkdir::WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_shown) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = Path::new("chart").join(entry.path().strip_prefix(folder).unwrap_or(entry.path()));
                self.file(&path, File::open(entry.path())?, 0)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, archive: impl Read, depth: usize) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let entry = entry?;
            let path = entry.path()?.into_owned();
            self.file(&path, entry, depth)?;
        }
        Ok(())
    }

    /// `path` starts with a name for the chart. `depth` counts the archives of subcharts that it is in.
    fn file(&mut self, path: &Path, content: impl Read, depth: usize) -> io::Result<()> {
        let mut bytes = Vec::new();
        self.left -= content.take(self.left).read_to_end(&mut bytes)? as u64;
        if self.left == 0 || depth > MOST_NESTED {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let extension = path.extension().unwrap_or_default();
        if extension == "tgz" && path.parent().is_some_and(|folder| folder.ends_with("charts")) {
            return self.archive(&bytes[..], depth + 1);
        }
        let (name, found) = (path.to_string_lossy().replace('\\', "/"), &mut self.found);
        if is_definition(&name) {
            found.crds.extend(PendingCrd::all_in(Input::new().add_reader("crds", &bytes[..])));
            found.have_nested_crds |= depth > 0 || name.split('/').nth(1) != Some("crds");
        } else if extension != "md" {
            let text = String::from_utf8_lossy(&bytes);
            found.use_revision |= names_revision(&text);
            if text.contains("APIVersions") || text.contains("apiVersions") {
                found.tested_apis.extend(tested_apis(&text));
            }
        }
        self.digests.insert(short_digest(format!("{name} {}", short_digest(bytes))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_can_read_the_number_counts() {
        for (text, expected) in [
            ("schema-{{ .Release.Revision }}", true),
            ("{{ with .Release }}{{ .Revision }}{{ end }}", true),
            (r#"{{ index .Release "Revision" }}"#, true),
            ("{{ toYaml .Release }}", true),
            ("{{ toYaml .Release.Name }}", false),
            ("revisionHistoryLimit: 3\nkind: ControllerRevision", false),
        ] {
            assert_eq!(super::names_revision(text), expected, "{text}");
        }
    }
}
