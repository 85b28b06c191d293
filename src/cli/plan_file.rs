//! Reads `--plan` and writes `--out`.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use kubectl_applyset::manifest::MAX_PLAN_BYTES;
use tempfile::NamedTempFile;

/// The file's content. Of an oversize or endless one, just enough for the library to refuse it.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Where a plan will be saved.
pub enum Destination {
    /// A path that has no file now. A complete file with mode 0600 is renamed to it.
    Replace(PathBuf),
    /// A pipe, a device, an inherited descriptor, or an emptied file that cannot be removed, such as a bind mount.
    InPlace(PathBuf),
}

impl Destination {
    /// Removes an older plan at `path`, so that no failure from here on can leave it to be applied. Refuses a file
    /// that is not a plan, and a folder in which none can be created.
    pub fn prepare(path: &Path) -> io::Result<Self> {
        let found = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            found => Some(found?),
        };
        // Follow links by hand, since the last one may dangle, or lead to a descriptor as /dev/stdout does.
        let mut path = std::path::absolute(path)?;
        let is_descriptor = |path: &Path| {
            path.starts_with("/dev/fd")
                || (path.starts_with("/proc") && path.parent().is_some_and(|it| it.ends_with("fd")))
        };
        while !is_descriptor(&path)
            && let Ok(target) = fs::read_link(&path)
        {
            path.pop();
            path.push(target);
        }
        if let Some(found) = found {
            if found.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            } else if !found.is_file() || is_descriptor(&path) {
                return Ok(Self::InPlace(path));
            } else if !is_plan_or_blank(&read(&path)?) {
                return Err(io::Error::other("this file is not a plan, so it is not overwritten"));
            } else if fs::remove_file(&path).is_err() {
                return File::create(&path).map(|_| Self::InPlace(path));
            }
        }
        temporary_beside(&path).map(|_| Self::Replace(path))
    }

    pub fn write(&self, json: &str) -> io::Result<()> {
        match self {
            Self::InPlace(path) => File::options().append(true).open(path)?.write_all(json.as_bytes()),
            Self::Replace(path) => {
                let mut file = temporary_beside(path)?;
                file.write_all(json.as_bytes())?;
                file.as_file().sync_all()?;
                // Another program may have put a file there during the run.
                Self::prepare(path)?;
                file.persist(path).map(drop).map_err(|error| error.error)
            }
        }
    }
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // Keep only the error's kind, since its text names the temporary file.
    NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(|error| error.kind().into())
}

/// Whether `bytes` are a JSON object with a plan's own `format`, or blank, as `mktemp` leaves a file.
fn is_plan_or_blank(bytes: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Header {
        format: String,
    }
    if bytes.len() > MAX_PLAN_BYTES {
        return false;
    }
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let text = text.trim();
    let is_plan = |header: Header| header.format == "kubectl-applyset/plan";
    text.is_empty() || (text.starts_with('{') && serde_json::from_str(text).is_ok_and(is_plan))
}
