//! Looks through a chart's files: for their digest, and for whether the revision's number matters to them.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, Read},
    path::Path,
};

use flate2::read::GzDecoder;

use crate::spec::short_digest;

/// Helm itself loads no more than 100 MiB of a chart.
const MOST_BYTES: u64 = 256 << 20;
const MOST_NESTED: usize = 8;

pub struct ChartFiles {
    /// `None` if they could not all be read.
    pub digest: Option<String>,
    pub use_revision: bool,
}

/// Whether a template, or a value that one evaluates, may read `.Release.Revision`.
pub fn names_revision(text: &str) -> bool {
    let prints_release = |whole: &&str| text.split(*whole).skip(1).any(|rest| !rest.starts_with('.'));
    [".Revision", "\"Revision", ".Release |"].iter().any(|word| text.contains(word))
        || ["toYaml .Release", "toJson .Release", "toYaml $.Release", "toJson $.Release"].iter().any(prints_release)
}

impl ChartFiles {
    /// `chart` is a folder or an archive.
    pub fn of(chart: &Path) -> Self {
        let mut scan = Scan { left: MOST_BYTES, digests: BTreeSet::new(), uses_revision: false };
        let scanned =
            if chart.is_dir() { scan.folder(chart) } else { File::open(chart).and_then(|it| scan.archive(it, 0)) };
        let digest = scanned.is_ok().then(|| short_digest(String::from_iter(scan.digests)));
        Self { use_revision: scan.uses_revision || digest.is_none(), digest }
    }
}

struct Scan {
    left: u64,
    digests: BTreeSet<String>,
    uses_revision: bool,
}

impl Scan {
    fn folder(&mut self, folder: &Path) -> io::Result<()> {
        let is_shown =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in walkdir::WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_shown) {
            let entry = entry?;
            if entry.file_type().is_file() {
                self.file(entry.path().strip_prefix(folder).unwrap_or(entry.path()), File::open(entry.path())?, 0)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, archive: impl Read, depth: usize) -> io::Result<()> {
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let entry = entry?;
            self.file(&entry.path()?.into_owned(), entry, depth)?;
        }
        Ok(())
    }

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
        self.uses_revision |= extension != "md" && names_revision(&String::from_utf8_lossy(&bytes));
        self.digests.insert(short_digest(format!("{} {}", path.display(), short_digest(bytes))));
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
