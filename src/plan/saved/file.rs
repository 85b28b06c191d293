//! A saved plan as JSON. `docs/plan-file.md` describes the format.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Content, Entry, FieldChange, seal::Sealed};
use crate::{
    manifest::{JsonError, parse_bounded_json},
    object::{
        listed,
        secret::{self, MASK},
    },
    report::{Error, ErrorKind},
};

const FORMAT: &str = "kubectl-applyset/plan";
const VERSION: u64 = 1;

/// The manifest and the changes of one entry. After those of the entries come the notes, if there are any.
type Hidden = (Option<Value>, Option<Vec<FieldChange>>);

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Input, format!("the plan {cause}"))
}

/// Of the JSON with sorted keys and no spaces, so that it does not depend on how the file is laid out.
fn checksum(document: &Value) -> String {
    Sha256::digest(document.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Takes the true values out of `entry`, and leaves masks.
fn hide(entry: &mut Entry, is_sealed: bool) -> Hidden {
    let hidden = (entry.manifest.clone(), entry.changes.clone());
    if let Some(manifest) = &mut entry.manifest {
        let paths = if entry.object.group_kind.is_secret() { secret::value_paths(manifest) } else { Vec::new() };
        *manifest = secret::mask(manifest, &paths, None);
    }
    entry.changes.take_if(|_| !is_sealed);
    for change in entry.changes.iter_mut().flatten() {
        [&mut change.before, &mut change.after].into_iter().flatten().for_each(|value| *value = MASK.into());
    }
    hidden
}

pub(super) fn write(content: &Content, key: Option<&str>) -> Result<String, Error> {
    let mut content = content.clone();
    let written = listed(
        content
            .operations
            .iter()
            .filter(|entry| entry.secret && entry.manifest.is_some())
            .map(|entry| entry.object.short()),
    );
    if key.is_none() && !written.is_empty() {
        return Err(Error::refused(format!(
            "the plan writes secret values ({written}), which a file holds only encrypted; set `key` to a long random \
             text, here and where the plan is applied"
        )));
    }
    let secret = content.operations.iter_mut().filter(|entry| entry.secret);
    let mut hidden = Vec::from_iter(secret.map(|entry| hide(entry, key.is_some())));
    hidden.extend(content.notes.take().map(|notes| (Some(notes.into()), None)));
    let mut document = json!(content);
    (document["format"], document["version"]) = (FORMAT.into(), VERSION.into());
    if let Some(key) = key.filter(|_| !hidden.is_empty()) {
        let sealed = Sealed::new(json!(hidden).to_string(), &document.to_string(), key);
        document["sealed"] =
            json!(sealed.ok_or_else(|| unusable("cannot be encrypted: the system gives no random numbers"))?);
    }
    document["sha256"] = checksum(&document).into();
    let text = format!("{document:#}\n");
    drop(document);
    // Never write a plan that `read` would refuse.
    parse_bounded_json(text.as_bytes()).map_err(|error| unusable(format!("{error}; split the set")))?;
    Ok(text)
}

pub(super) fn read(bytes: &[u8], key: Option<&str>) -> Result<Content, Error> {
    let damaged = |how: &str| unusable(format!("is damaged: {how}; fetch it again, or make a new plan"));
    let mut document = parse_bounded_json(bytes).map_err(|error| match error {
        JsonError::CutShort => unusable(format!("{error}; fetch it again, or make a new plan")),
        _ => unusable(format!("{error}; check that the file is one that `plan` wrote")),
    })?;
    match document["version"].as_u64().filter(|_| document["format"] == FORMAT) {
        None => return Err(unusable("is not of this program's format; check that the file is one that `plan` wrote")),
        Some(version) if version > VERSION => {
            return Err(unusable(format!(
                "has format {version}, and this release reads up to {VERSION}; upgrade kubectl-applyset"
            )));
        }
        Some(_) => {}
    }
    if crate::object::remove(&mut document, "", "sha256").unwrap_or_default() != checksum(&document) {
        return Err(damaged("it does not match its checksum"));
    }
    let mut hidden: Vec<Hidden> = Vec::new();
    if let Some(sealed) = crate::object::remove(&mut document, "", "sealed") {
        let sealed: Sealed = serde_json::from_value(sealed).map_err(|_| damaged("its sealed part is malformed"))?;
        let key = key.ok_or_else(|| unusable("holds encrypted Secrets; set `key` to the one that it was made with"))?;
        let opened = sealed.open(&document.to_string(), key).and_then(|json| serde_json::from_slice(&json).ok());
        hidden = opened.ok_or_else(|| {
            unusable("does not open with this `key`; use the one that it was made with, and an unedited file")
        })?;
    }
    let mut content: Content = serde_json::from_value(document).map_err(|error| damaged(&error.to_string()))?;
    let mut hidden = hidden.into_iter();
    for entry in content.operations.iter_mut().filter(|entry| entry.secret) {
        match hidden.next() {
            Some(true_values) => (entry.manifest, entry.changes) = true_values,
            None if entry.manifest.is_some() => return Err(damaged("its sealed part is missing")),
            None => {}
        }
    }
    if let Some((Some(Value::String(notes)), _)) = hidden.next() {
        content.notes = Some(notes);
    }
    Ok(content)
}
