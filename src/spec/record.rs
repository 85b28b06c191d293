//! All that the specification puts on a parent.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    hints::Hints,
    id::SetId,
    keys,
    tooling::{Stamp, Tooling},
};
use crate::object::{Live, ObjectRef, Resource, Section};

/// The labels and annotations that a parent is to have.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// `None` leaves the set without hints, which covers every kind. That is right while some kinds cannot be seen.
    pub hints: Option<Hints>,
    /// The deprecated annotation stays while it names a resource whose kind cannot be found out.
    pub keep_deprecated: bool,
    pub tooling: Tooling,
    /// The changes to [`keys::NOTES`]. `None` removes one, and one that is not here stays as it is.
    pub notes: BTreeMap<&'static str, Option<String>>,
}

/// One key of a parent, with its value before and after. `None` is absent.
pub(crate) type Difference = (Section, &'static str, Option<String>, Option<String>);

impl Record {
    pub fn new(hints: Hints, keep_deprecated: bool, tooling: Tooling) -> Self {
        Self { hints: Some(hints), keep_deprecated, tooling, notes: BTreeMap::new() }
    }

    pub fn noting(mut self, key: &'static str, value: Option<&str>) -> Self {
        self.notes.insert(key, value.map(str::to_owned));
        self
    }

    /// This record with other hints, unless the set is to stay without any.
    pub fn with(&self, hints: Hints) -> Self {
        Self { hints: self.hints.as_ref().map(|_| hints), ..self.clone() }
    }

    fn entries(&self, parent: &ObjectRef, live: Option<&Live>) -> Vec<(Section, &'static str, Option<String>)> {
        let stamp = live.and_then(|live| live.annotation(keys::TOOLING)).map(Stamp);
        let tooling = stamp
            .filter(|&stamp| self.tooling.is_satisfied_by(stamp))
            .map_or_else(|| self.tooling.stamp(stamp), |stamp| stamp.0.into());
        let keeps_manager = Stamp(&tooling).is_ours() && live.is_some_and(Self::has_manager);
        let current = |key| live?.annotation(key).filter(|_| key != keys::FIELD_MANAGER || keeps_manager);
        let hints = match &self.hints {
            Some(hints) => hints.annotations(parent).map(|(key, value)| (key, Some(value))),
            None => [keys::KINDS, keys::NAMESPACES].map(|key| (key, current(key).map(str::to_owned))),
        };
        let deprecated = current(keys::DEPRECATED_RESOURCES).filter(|_| self.keep_deprecated || self.hints.is_none());
        let annotations = [(keys::TOOLING, Some(tooling)), (keys::DEPRECATED_RESOURCES, deprecated.map(str::to_owned))];
        let note = |key| (key, self.notes.get(key).cloned().unwrap_or_else(|| current(key).map(str::to_owned)));
        let annotations = annotations
            .into_iter()
            .chain(hints)
            .chain(keys::NOTES.map(note))
            .map(|(key, value)| (Section::Annotations, key, value));
        [(Section::Labels, keys::ID, Some(SetId::of(parent).to_string()))].into_iter().chain(annotations).collect()
    }

    /// What must change for the parent to have this record.
    pub fn differences(&self, parent: &ObjectRef, live: Option<&Live>) -> Vec<Difference> {
        let differences = self.entries(parent, live).into_iter().map(|(section, key, after)| {
            (section, key, live.and_then(|live| live.get(section, key)).map(str::to_owned), after)
        });
        let is_implied = |key, before: &Option<String>, after: &Option<String>| {
            key == keys::NAMESPACES && live.is_some() && before.is_none() && after.as_deref() == Some("")
        };
        differences.filter(|(_, key, before, after)| before != after && !is_implied(*key, before, after)).collect()
    }

    /// The body of the apply that writes this record, as kubectl sends it.
    pub fn body(&self, resource: &Resource, parent: &ObjectRef, live: Option<&Live>) -> Value {
        let (api_version, kind) = (resource.api_version(), &resource.group_kind.kind);
        let mut body = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": parent.name}});
        for (section, key, value) in self.entries(parent, live) {
            value.into_iter().for_each(|value| body["metadata"][section.name()][key] = value.into());
        }
        body
    }

    /// Whether `parent` records the members' field manager. On a copy of a parent the key says nothing, since the copies
    /// of the members have the manager of whoever made them.
    pub fn has_manager(parent: &Live) -> bool {
        let mut owners = parent.owners_of(Section::Annotations, keys::FIELD_MANAGER);
        parent.annotation(keys::TOOLING).is_some_and(|stamp| Stamp(stamp).is_ours())
            && owners.any(|owner| owner.name == keys::PARENT_MANAGER)
    }

    /// Whether an object has any of a parent's keys.
    pub fn is_on(live: &Live) -> bool {
        let annotations = [keys::TOOLING, keys::KINDS, keys::DEPRECATED_RESOURCES, keys::NAMESPACES];
        live.label(keys::ID).is_some() || annotations.iter().any(|key| live.annotation(key).is_some())
    }
}
