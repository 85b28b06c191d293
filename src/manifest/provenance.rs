//! What a set's history keeps of an input, beside its objects.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Manifest;
use crate::{
    object::ObjectRef,
    options::Validation,
    spec::{Digests, Rendered, RevisionSource},
};

#[derive(Clone, Default)]
pub(crate) struct Provenance {
    pub source: RevisionSource,
    /// Present for a chart.
    pub rendered: Option<Rendered>,
    /// Whether the chart may render otherwise at another revision.
    pub uses_revision: bool,
    pub chart_digest: Option<String>,
    /// The sources of the manifests that are given beside a chart.
    pub beside_chart: HashSet<String>,
    pub values: ChartValues,
    /// A chart's `Release.Name`, if that is not the set's name.
    pub release_name: Option<String>,
    /// The uids of the hooks' objects that a chart has looked up.
    pub looked_up_hooks: BTreeSet<String>,
    /// The values of Secrets outside the input that it may quote, each with the Secret's namespace if that is known.
    pub looked_up: Vec<(Option<String>, String)>,
    /// The digests of the input that this is a copy of. A copy may lack what is secret.
    pub digests: Option<Digests>,
    /// The objects that belong to the input, though their manifests are not at hand.
    pub withheld: HashSet<ObjectRef>,
    /// It lacks secret values that a revision could hold.
    pub is_incomplete: bool,
    /// Present if the input is a stored revision.
    pub recalled: Option<Recalled>,
}

impl fmt::Debug for Provenance {
    /// Leaves out the values, which may be passwords.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provenance").field("source", &self.source).finish_non_exhaustive()
    }
}

/// The values that a chart was given, without its defaults.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct ChartValues {
    pub given: Value,
    /// JSON pointers to the values that could not be kept, and are masks in `given`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// JSON pointers to the values that Secrets outside the input have too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<String>,
    /// JSON pointers to the large numbers that came from `--set`. Helm prints those of a file with an exponent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub integers: Vec<String>,
}

impl ChartValues {
    pub fn is_empty(&self) -> bool {
        self.given.as_object().is_none_or(|map| map.is_empty())
    }
}

/// The options that change what manifests mean.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InputOptions {
    /// Whether hooks and waves count as such.
    pub hooks: bool,
    /// Whether only Helm's keys do.
    pub helm_only: bool,
    pub ignore_fields: Vec<String>,
    pub validate: Validation,
    /// `None` is the set's default.
    pub field_manager: Option<String>,
}

/// What comes with the objects of a stored revision.
#[derive(Clone, Default)]
pub(crate) struct Recalled {
    pub number: u32,
    pub options: InputOptions,
    /// The members that its run did not prune, though it has no manifest for them.
    pub left_alone: HashSet<ObjectRef>,
    pub rollback: Option<Rollback>,
}

#[derive(Clone, Default)]
pub(crate) struct Rollback {
    /// The deploy in whose place the new revision stands.
    pub place: u32,
    /// The manifests of the revision that it leaves, whose rollback hooks run.
    pub hooks: Vec<Manifest>,
}

impl Provenance {
    pub fn rollback(&self) -> Option<&Rollback> {
        self.recalled.as_ref()?.rollback.as_ref()
    }
}
