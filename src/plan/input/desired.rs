//! One object of the input, ready to send.

use std::sync::Arc;

use serde_json::Value;

use super::{
    body,
    hook::{Hook, Trigger},
    mutation::Substitution,
    order::Phase,
};
use crate::{
    fields::restoration::RevertedWrite,
    manifest::Origin,
    object::{FieldPattern, ObjectRef, Resource, Section, remove, text},
    options::ApplyOptions,
    plan::apply::scaling::Scaling,
    spec::keys,
};

#[derive(Clone)]
pub(crate) struct Desired {
    pub reference: ObjectRef,
    pub origin: Origin,
    /// `None` if a dependency installs the kind at run time, or if the object is left out and its kind unknown.
    pub resource: Option<Arc<Resource>>,
    pub body: Value,
    pub is_parent: bool,
    /// It is the parent's Namespace, or the CRD of the parent's kind.
    pub holds_parent: bool,
    pub exclusion: Option<Exclusion>,
    pub depends_on: Vec<ObjectRef>,
    pub substitutions: Vec<Substitution>,
    /// The fields that the user leaves to the cluster.
    pub ignored: Vec<FieldPattern>,
    /// JSON pointers to the bundles that its manifest leaves to an injector.
    pub placeholders: Vec<String>,
    /// JSON pointers to the nulls that were taken out of a custom resource, whose schema may have a use for them.
    pub nulls: Vec<String>,
    pub scaling: Scaling,
    /// In an undo, the write that it takes back.
    pub undoes: Option<Arc<RevertedWrite>>,
    /// Its place among the manifests of the input.
    pub place: usize,
    pub phase: Phase,
    /// Present only if hooks are run.
    pub hook: Option<Box<Hook>>,
    /// In one run of a hook, the event.
    pub trigger: Option<&'static Trigger>,
}

/// Why an object of the input is neither applied nor pruned.
#[derive(Clone)]
pub(crate) enum Exclusion {
    Skipped(String),
    Invalid(String),
    Unselected,
}

impl Desired {
    pub fn new(reference: ObjectRef, origin: Origin, body: Value) -> Self {
        Self {
            reference,
            origin,
            resource: None,
            body,
            is_parent: false,
            holds_parent: false,
            exclusion: None,
            depends_on: Vec::new(),
            substitutions: Vec::new(),
            ignored: Vec::new(),
            placeholders: Vec::new(),
            nulls: Vec::new(),
            scaling: Scaling::Unknown,
            undoes: None,
            place: 0,
            phase: Phase::Wave(0),
            hook: None,
            trigger: None,
        }
    }

    pub fn undoing(self, written: RevertedWrite) -> Self {
        Self { undoes: Some(Arc::new(written)), ..self }
    }

    /// Whether `key` has `value` as a label or as an annotation.
    pub fn is_marked(&self, key: &str, value: &str) -> bool {
        [Section::Annotations, Section::Labels].into_iter().any(|section| section.get(&self.body, key) == Some(value))
    }

    pub fn is_annotated_as_hook(&self) -> bool {
        [keys::HELM_HOOK, keys::ARGO_HOOK].iter().any(|key| Section::Annotations.get(&self.body, key).is_some())
    }

    pub fn is_create_only(&self) -> bool {
        self.undoes.is_none() && self.is_marked(keys::MUTATION, "ignore")
    }

    pub fn may_be_recreated(&self, options: &ApplyOptions) -> bool {
        match &self.undoes {
            Some(written) => written.is_replaced,
            None => self.hook.is_none() && (options.recreate || self.is_marked(keys::RECREATE, "true")),
        }
    }

    pub fn version(&self) -> &str {
        text(&self.body, "/apiVersion").rsplit('/').next().unwrap_or_default()
    }

    /// The same object, now that its kind is known to be `resource`.
    pub fn resolved(&self, resource: Arc<Resource>, namespace: &str) -> Self {
        let namespace = self.reference.namespace.as_deref().or(Some(namespace)).filter(|_| resource.namespaced);
        let reference = ObjectRef::new(resource.group_kind.clone(), namespace, &self.reference.name);
        let mut body = self.body.clone();
        body::clean(&mut body, &reference);
        drop_status(&mut body, &resource);
        Self { reference, resource: Some(resource), body, exclusion: None, depends_on: Vec::new(), ..self.clone() }
    }
}

/// The server wipes `status` where it is a subresource, and we would own a field that is not there.
pub(super) fn drop_status(body: &mut Value, resource: &Resource) {
    if resource.has_status {
        remove(body, "", "status");
    }
}
