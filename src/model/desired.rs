//! One object of the input, ready to send.

use std::sync::Arc;

use serde_json::Value;

use super::{
    hook::{Hook, Trigger},
    order::Phase,
};
use crate::{
    fields::restoration::RevertedWrite,
    manifest::Origin,
    object::{Failure, FieldPattern, ObjectRef, Path, Resource, Schema, text, version_of},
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
    /// That of its kind, if an apply has to be worked out without the server.
    pub schema: Option<Schema>,
    pub scaling: Scaling,
    /// For a custom resource, the field that its CRD lets an autoscaler set, once that is known.
    pub scaled_field: Option<Path>,
    /// It is created if it is absent, and never updated.
    pub is_create_only: bool,
    /// It may be deleted and created if an immutable field is in the way.
    pub may_recreate: bool,
    /// It is deleted and created for any change.
    pub must_recreate: bool,
    /// Whether a run that waits does so for this object.
    pub is_awaited: bool,
    /// It is ready only once it has run to its end.
    pub must_end: bool,
    /// The earlier write that it takes back, if it is made of what an object used to be.
    pub reverts: Option<Arc<RevertedWrite>>,
    /// What Helm has last applied to its object. The fields that only this names are removed.
    pub former_manifest: Option<Arc<Value>>,
    /// If it is created, the `managedFields` to give it.
    pub former_owners: Option<Value>,
    /// For a StatefulSet: its unready pods are deleted, but for those of these revisions and its new one.
    pub replaces_pods_but: Option<Vec<String>>,
    /// It comes from a chart's `crds/`.
    pub is_from_crds: bool,
    /// Its place among the manifests of the input.
    pub place: usize,
    pub phase: Phase,
    /// Whether Argo CD's keys on it mean nothing.
    pub helm_only: bool,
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
            schema: None,
            scaling: Scaling::Unknown,
            scaled_field: None,
            is_create_only: false,
            may_recreate: false,
            must_recreate: false,
            is_awaited: true,
            must_end: false,
            reverts: None,
            former_manifest: None,
            former_owners: None,
            replaces_pods_but: None,
            is_from_crds: false,
            place: 0,
            phase: Phase::Wave(0),
            helm_only: false,
            hook: None,
            trigger: None,
        }
    }

    /// Whether `key` has `value` as a label or as an annotation.
    pub fn is_marked(&self, key: &str, value: &str) -> bool {
        self.marks().any(|(found, text)| found == key && text.eq_ignore_ascii_case(value))
    }

    /// Its labels and annotations.
    pub fn marks(&self) -> impl Iterator<Item = (&str, &str)> {
        let maps =
            ["labels", "annotations"].into_iter().filter_map(|section| self.body["metadata"][section].as_object());
        maps.flatten().filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// The hook that its annotations make it, whether or not hooks are run.
    pub fn declared_hook(&self) -> Option<Hook> {
        Hook::of(&self.body, self.helm_only).ok().flatten()
    }

    pub fn is_annotated_as_hook(&self) -> bool {
        !matches!(Hook::of(&self.body, self.helm_only), Ok(None))
    }

    /// Whether it may do something by being created, so that as a hook it has to be made anew.
    pub fn runs(&self) -> bool {
        self.only_runs() || !self.reference.group_kind.is_built_in()
    }

    /// Whether an update in place is certain not to do what it is for.
    pub fn only_runs(&self) -> bool {
        self.reference.group_kind.runs_once() || !text(&self.body, "/metadata/generateName").is_empty()
    }

    pub fn version(&self) -> &str {
        version_of(&self.body)
    }
}

/// A value that an object takes from another when it is applied.
#[derive(Clone, Debug)]
pub(crate) struct Substitution {
    pub source: ObjectRef,
    pub source_path: FieldPattern,
    /// A JSON pointer into the manifest.
    pub target: String,
    pub token: Option<String>,
}

impl Substitution {
    /// Whether it replaces the whole value at `pointer`.
    pub(crate) fn replaces(&self, pointer: &str) -> bool {
        self.token.is_none() && self.target == pointer
    }
}

/// Whether an autoscaler sets the `replicas` of a workload.
#[derive(Clone)]
pub(crate) enum Scaling {
    /// It did not matter, or this user may not list autoscalers. Who scaled the workload last decides.
    Unknown,
    /// `to_zero` says that the autoscaler may stop the workload, and start it again.
    Autoscaled {
        to_zero: bool,
    },
    /// No autoscaler stays. One that scaled it earlier yields.
    Manual,
    Unreadable(Arc<Failure>),
}
