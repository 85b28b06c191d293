//! Collects objects and problems from any number of sources.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use serde::Serialize;
use serde_json::Value;

use super::{
    document::{Document, DocumentPlace, Manifest, is_local_config},
    folder::{Walk, Walker},
    limits::{Budget, MIB},
    number,
    problem::{Fault, Origin, Problem},
    provenance::Provenance,
    text,
};
use crate::{
    object::{self, ObjectRef, secret},
    spec::{ReleaseContext, keys},
};

/// What comes with the objects, and is never shown as it is.
#[derive(Clone, Default)]
pub(crate) struct Confidential {
    /// A chart's rendered `NOTES.txt`.
    pub notes: Option<String>,
    /// The values of Secrets outside the input, which the objects and the notes may quote.
    pub values: Vec<String>,
}

impl fmt::Debug for Confidential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Confidential")
    }
}

/// What a source has given.
#[derive(PartialEq)]
pub(crate) enum Yield {
    Nothing,
    /// Objects, problems or a comment.
    Something,
}

/// The objects that a set should hold.
///
/// Adding a source never fails: problems accumulate, so that all of them can be reported together.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub(crate) manifests: Vec<Manifest>,
    /// Problems that may hide an object, such as a syntax error. With any of them, a run cannot know what to prune.
    pub(crate) problems: Vec<Problem>,
    /// The sources with no objects and no comment, as a failed `command > file` leaves.
    empty_sources: Vec<String>,
    pub(crate) release_context: Option<ReleaseContext>,
    /// The Secrets and ConfigMaps that a chart read by name with `lookup`: each once, with its resourceVersion, or
    /// `None` if it did not exist.
    #[cfg_attr(not(feature = "charts"), allow(dead_code))]
    pub(crate) lookups: Vec<(ObjectRef, Option<String>)>,
    /// What the program that produced a source warned of.
    pub(crate) source_warnings: Vec<String>,
    pub(crate) confidential: Confidential,
    pub(crate) provenance: Provenance,
    pub(super) budget: Budget,
    walker: Walker,
    objects_added: usize,
}

impl Input {
    /// An input with no objects.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file of any name, or the `.yaml`, `.yml` and `.json` files of a folder in sorted order.
    pub fn add_path(&mut self, path: impl AsRef<Path>, walk: Walk) -> &mut Self {
        self.provenance.source.add_path(&path.as_ref().to_string_lossy());
        for (path, readable) in self.walker.files(path.as_ref(), walk) {
            let name = path.to_string_lossy();
            match readable.and_then(|()| File::open(&path)) {
                Ok(file) => self.add_whole(&name, file),
                Err(error) => self.refuse(&name, unreadable(&error)),
            };
        }
        self
    }

    /// Adds YAML or JSON text, such as standard input or a `&[u8]`. Messages call it `name`.
    ///
    /// Reading stops once the input as a whole is past its size limit.
    pub fn add_reader(&mut self, name: &str, reader: impl Read) -> &mut Self {
        self.provenance.source.add_path(name);
        self.add_whole(name, reader)
    }

    fn add_whole(&mut self, name: &str, reader: impl Read) -> &mut Self {
        if self.add_text(name, reader) == Yield::Nothing {
            self.note_empty(name);
        }
        self
    }

    /// Notes that the source `name` has given no objects, and no sign that it was meant to.
    pub(crate) fn note_empty(&mut self, name: &str) {
        self.empty_sources.push(name.into());
    }

    /// Like [`add_reader`](Self::add_reader), for a part of a source, which may well be empty.
    pub(crate) fn add_text(&mut self, name: &str, reader: impl Read) -> Yield {
        // The source that went over the size limit has already reported it.
        let Some(left) = self.budget.left() else { return Yield::Something };
        // From a power of two, the buffer would double once more for the one byte beyond the limit.
        let mut bytes = Vec::with_capacity((8 << 10) + 1);
        let read = reader.take(left as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error));
        if let Err(fault) = self.budget.spend(bytes.len()).and(read) {
            self.refuse(name, fault);
            return Yield::Something;
        }
        let (before, mut is_meant) = (self.manifests.len() + self.problems.len(), bytes.contains(&b'#'));
        let whole = Origin { source: name.into(), line: None };
        for document in text::parse(&bytes, &mut self.budget) {
            match document {
                Ok(document) => {
                    is_meant |= is_local_config(&document.value);
                    self.add_document(document, &whole.source);
                }
                Err(fault) => self.problems.push(fault.within(&whole)),
            }
        }
        if is_meant || self.manifests.len() + self.problems.len() > before { Yield::Something } else { Yield::Nothing }
    }

    /// Like [`add_reader`](Self::add_reader), for a file in a chart's `crds/`. Its objects go before all hooks, and are
    /// never deleted.
    pub fn add_definitions(&mut self, name: &str, reader: impl Read) -> &mut Self {
        let first = self.manifests.len();
        self.add_text(name, reader);
        for manifest in &mut self.manifests[first..] {
            manifest.is_early = true;
            object::Path::annotation(keys::SOURCE).set(&mut manifest.value, keys::FROM_CRDS.into());
        }
        self
    }

    /// Says that the objects were rendered for `release_context`, from what the cluster then held. If another run has written
    /// to the set since, they are refused with [`Outdated`](crate::ErrorKind::Outdated).
    pub fn rendered_for(&mut self, release_context: ReleaseContext) -> &mut Self {
        for Manifest { value, .. } in self.manifests.iter_mut().filter(|it| !it.is_early) {
            if value["kind"] == "CustomResourceDefinition" {
                object::Path::annotation(keys::SOURCE).set(value, keys::FROM_MANIFESTS.into());
            }
        }
        self.provenance.rendered = Some(release_context.rendered);
        self.provenance.release_name.clone_from(&release_context.release_name);
        self.release_context = Some(release_context);
        self
    }

    /// Sets a text for the user, such as a chart's `NOTES.txt`. A run that has changed something and succeeded sends it
    /// as [`Event::Notes`](crate::Event::Notes).
    ///
    /// The values of the set's Secrets are masked in it. So are those of the Secrets in `quoted`, in all output.
    pub fn set_notes(&mut self, text: impl Into<String>, quoted: &[Value]) -> &mut Self {
        self.confidential.notes = Some(text.into());
        for quoted in quoted {
            let namespace = quoted["metadata"]["namespace"].as_str();
            secret::values(quoted).into_iter().for_each(|value| self.note_secret(namespace, value));
        }
        self
    }

    /// Notes a value of a Secret outside the input, which the objects may quote.
    pub(crate) fn note_secret(&mut self, namespace: Option<&str>, value: String) {
        self.provenance.looked_up.push((namespace.map(str::to_owned), value.clone()));
        self.confidential.values.push(value);
    }

    pub(crate) fn is_cheap_to_copy(&self) -> bool {
        self.budget.spent() <= 4 * MIB && self.manifests.len() <= 5000
    }

    /// Adds an object, or the items of a list, under the same checks as text. Messages call the Nth one `object N`.
    pub fn add_object(&mut self, object: &impl Serialize) -> &mut Self {
        self.objects_added += 1;
        let name = format!("object {}", self.objects_added);
        match serde_json::to_value(object) {
            // In text this is an empty document, but here it is a `None` where an object should be.
            Ok(Value::Null) => self.add_problem(&name, "it serializes to null", "pass an object"),
            Ok(mut value) => {
                number::normalize(&mut value);
                self.add_document(Document { value, place: DocumentPlace::default(), items: Vec::new() }, &name.into());
                self
            }
            Err(error) => self.add_problem(&name, format!("it has no JSON form: {error}"), "pass an object that has"),
        }
    }

    /// Records a source that could not be fetched, so that its objects are not taken for removed ones.
    pub fn add_problem(&mut self, source: &str, cause: impl Into<String>, next_step: impl Into<String>) -> &mut Self {
        self.problems.push(Problem::new(Origin { source: source.into(), line: None }, cause, next_step));
        self
    }

    /// All problems so far: first those of input that could not be identified, then those of known objects.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().chain(self.manifests.iter().flat_map(|manifest| &manifest.defects))
    }

    /// The objects in the order they were added, including those with a problem of their own.
    pub fn objects(&self) -> impl Iterator<Item = (&Value, &Origin)> {
        self.manifests.iter().map(|manifest| (&manifest.value, &manifest.origin))
    }

    /// Adds a manifest of a saved plan or of a revision.
    pub(crate) fn add_saved(&mut self, value: Value, origin: &Origin, is_early: bool, left_out: Option<String>) {
        let first = self.manifests.len();
        self.add_document(
            Document { value, place: DocumentPlace { line: origin.line, repeat: None }, items: Vec::new() },
            &origin.source,
        );
        if let Some(manifest) = self.manifests.get_mut(first) {
            (manifest.is_early, manifest.left_out) = (is_early, left_out);
        }
    }

    /// The places where objects may have been meant but none were read.
    pub(crate) fn gaps(&self) -> Vec<Problem> {
        let next_step = "check what writes it, or put a comment in it if it is meant to be empty";
        let empty = self.empty_sources.iter().map(|name| Problem::new(Origin::named(name), "it is empty", next_step));
        self.walker.gaps().chain(empty).collect()
    }

    /// Helm's warnings, and the gaps.
    pub(crate) fn warnings(&self) -> Vec<String> {
        // That the whole input is empty is an error, or meant.
        let gaps = if self.manifests.is_empty() { self.walker.gaps().collect() } else { self.gaps() };
        let gaps = gaps.iter().map(|gap| format!("{}: {}", gap.origin, gap.cause));
        gaps.chain(self.source_warnings.iter().cloned()).collect()
    }

    fn add_document(&mut self, document: Document, source: &Arc<str>) {
        document.unpack(source, |object| match object {
            Ok(manifest) => self.manifests.push(manifest),
            Err(problem) => self.problems.push(problem),
        });
    }

    pub(crate) fn refuse(&mut self, source: &str, fault: Fault) -> &mut Self {
        self.problems.push(fault.within(&Origin { source: source.into(), line: None }));
        self
    }
}

fn unreadable(error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::NotFound => {
            Fault::new("no such file or folder", "check the path, and its target if it is a link")
        }
        io::ErrorKind::PermissionDenied => Fault::new("permission denied", "make it readable"),
        _ => Fault::new(format!("cannot be read: {error}"), "check the source and run again"),
    }
}
