//! One parsed document, and the objects in it: itself, the items of a list, or none.

use std::{fmt, sync::Arc};

use serde_json::Value;

use super::{
    defects, identity,
    problem::{Fault, Origin, Problem},
};

const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// Keys that an object has once. A second one means that two objects ran together, and the last would win.
pub(super) const ONCE_PER_OBJECT: [&str; 3] = ["kind", "metadata", "items"];

/// An object whose `apiVersion`, `kind`, name and namespace can be relied on.
#[derive(Clone)]
pub(crate) struct Manifest {
    pub value: Value,
    pub origin: Origin,
    /// Why the object cannot be applied. Since it is known which object it is, a run may skip it and carry on.
    pub defects: Vec<Problem>,
    /// It is from a chart's `crds/`, so it is applied before all hooks.
    pub is_early: bool,
    /// Why a saved plan or a revision leaves the object alone. An empty reason is not reported.
    pub left_out: Option<String>,
}

impl fmt::Debug for Manifest {
    /// Leaves out the value, which may be a Secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manifest").field("origin", &self.origin).field("defects", &self.defects).finish_non_exhaustive()
    }
}

/// Where a document or a list item is in its source.
#[derive(Clone, Copy, Default)]
pub(super) struct DocumentPlace {
    pub line: Option<usize>,
    /// The line on which one of [`ONCE_PER_OBJECT`] is repeated.
    pub repeat: Option<usize>,
}

pub(super) struct Document {
    pub value: Value,
    pub place: DocumentPlace,
    /// The places of the entries of a top-level `items`, as far as they are known.
    pub items: Vec<DocumentPlace>,
}

impl Document {
    /// Hands each object, or the reason why it cannot be identified, to `emit`.
    pub fn unpack(self, source: &Arc<str>, mut emit: impl FnMut(Result<Manifest, Problem>)) {
        let Self { mut value, place, items: places } = self;
        let origin = Origin { source: source.clone(), line: place.line };
        if let Some(line) = place.repeat {
            return emit(Err(run_together(line, "put a `---` line between the objects").within(&origin)));
        }
        if value.is_null() || is_local_config(&value) {
            return;
        }
        if !is_list(&value) {
            return emit(manifest(value, origin));
        }
        let items = match value.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            Some(Value::Null) | None => return,
            Some(other) => {
                let cause = format!("items is {}, not a list", identity::describe(&other));
                return emit(Err(Problem::new(origin, cause, "start each item with `-`")));
            }
        };
        for (index, mut item) in items.into_iter().enumerate() {
            let place = places.get(index).copied().unwrap_or_default();
            let origin = Origin { source: source.clone(), line: place.line.or(origin.line) };
            if let Some(line) = place.repeat {
                emit(Err(run_together(line, "make each object an item of its own").within(&origin)));
            } else if is_list(&item) {
                emit(Err(Problem::new(origin, "a list is inside another list", "move its items to the outer list")));
            } else if !is_local_config(&item) {
                inherit_type(&mut item, &value);
                emit(manifest(item, origin));
            }
        }
    }
}

fn manifest(value: Value, origin: Origin) -> Result<Manifest, Problem> {
    identity::check(&value, &origin.source).map_err(|fault| fault.within(&origin))?;
    let defects = defects::find(&value).into_iter().map(|fault| fault.within(&origin)).collect();
    Ok(Manifest { value, origin, defects, is_early: false, left_out: None })
}

fn run_together(line: usize, next_step: &'static str) -> Fault {
    Fault::new("a second kind, metadata or items key replaces the first, so an object would be lost", next_step)
        .on_line(line)
}

pub(super) fn is_local_config(value: &Value) -> bool {
    // An unquoted `false` means to keep the object; it is reported as a defect rather than dropped and pruned.
    value["metadata"]["annotations"].get(LOCAL_CONFIG).is_some_and(|flag| flag != "false" && flag != false)
}

/// Whether the `items` of a document may be objects, going by its kind if that has been read.
pub(super) fn may_be_list(kind: Option<&str>) -> bool {
    kind.is_none_or(|kind| kind.ends_with("List"))
}

fn is_list(value: &Value) -> bool {
    let (Some(kind), Some(items)) = (value["kind"].as_str(), value.get("items")) else { return false };
    // A named `AllowList` with no entries is a custom resource, which would vanish if it were read as a list.
    let has_entries = items.as_array().is_some_and(|items| !items.is_empty());
    kind == "List" || (kind.ends_with("List") && (has_entries || value["metadata"]["name"].is_null()))
}

/// The server leaves the type off the items of a typed list such as `SecretList`.
fn inherit_type(item: &mut Value, list: &Value) {
    let is_unset = |key| item[key].is_null() || item[key] == "";
    if is_unset("kind")
        && is_unset("apiVersion")
        && let Some(kind) = list["kind"].as_str().and_then(|kind| kind.strip_suffix("List"))
        && let Some(fields) = item.as_object_mut()
    {
        fields.insert("kind".into(), kind.into());
        fields.insert("apiVersion".into(), list["apiVersion"].clone());
    }
}
