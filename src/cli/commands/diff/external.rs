//! `KUBECTL_EXTERNAL_DIFF`: another program compares two folders, as it does for kubectl.

use std::hash::{BuildHasher, RandomState};
use std::{fs, io, path::Path, process::Command};

use kubectl_applyset::Report;

/// Splits as a shell does, but a backslash escapes only a space, so that Windows paths work as in kubectl.
fn words(command: &str) -> Option<Vec<String>> {
    // NUL is a safe placeholder, since an environment variable cannot hold one.
    let words = shlex::split(&command.replace('\\', "\0").replace("\0 ", "\\ "))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

pub fn compare(program: &str, report: &Report) -> Result<(), String> {
    let words = words(program).unwrap_or_default();
    let trouble =
        |cause: &dyn std::fmt::Display| format!("KUBECTL_EXTERNAL_DIFF ({program}): {cause}; correct it or unset it");
    let (name, arguments) = words.split_first().ok_or_else(|| trouble(&"its quotes do not match"))?;
    let folder = tempfile::Builder::new().prefix("applyset-").tempdir().map_err(|error| trouble(&error))?;
    let (live, merged) = (folder.path().join("LIVE"), folder.path().join("MERGED"));
    write_files(&live, &merged, report).map_err(|error| trouble(&error))?;
    match Command::new(name).args(arguments).arg(live).arg(merged).status().map_err(|error| trouble(&error))? {
        status if matches!(status.code(), Some(0 | 1)) => Ok(()),
        status => Err(trouble(&status)),
    }
}

fn write_files(live: &Path, merged: &Path, report: &Report) -> io::Result<()> {
    fs::create_dir(live)?;
    fs::create_dir(merged)?;
    for (object, diff) in report.objects.iter().filter_map(|result| Some((&result.object, result.diff.as_ref()?))) {
        let name = format!("{}.{}.{}", object.group_kind, object.namespace.as_deref().unwrap_or_default(), object.name);
        let mut name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        if name.len() > 200 {
            name = format!("{}.{:x}", &name[..200], RandomState::new().hash_one(&name));
        }
        fs::write(live.join(&name), &diff.before)?;
        fs::write(merged.join(&name), &diff.after)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = super::words(r#"C:\bin\diff.exe "\\host\my files" -I '\d' a\ b"#).unwrap();
        assert_eq!(words, [r"C:\bin\diff.exe", r"\\host\my files", "-I", r"\d", "a b"]);
    }
}
