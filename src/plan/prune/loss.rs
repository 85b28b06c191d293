//! What is lost for good with an object: data that no manifest can bring back.

use std::collections::BTreeSet;

use super::claims::{self, Dependents};
use crate::{
    model::{Intent, Set},
    object::{GroupKind, Live, ObjectRef, Section, fields::Manager, listed},
    options::Cascade,
    spec::keys,
};

pub(crate) fn is_disposable(live: &Live) -> bool {
    live.is_marked(keys::KEEP, "false")
}

/// What the deletion of `live` itself loses, as the end of a sentence.
pub(crate) fn own_loss(live: &Live, set: &Set) -> Option<String> {
    if live.reference.group_kind.is_volume() {
        return Some("would lose its data".into());
    }
    // The server makes a new token for an account.
    let is_token = live.annotation("kubernetes.io/service-account.name").is_some();
    if !live.reference.group_kind.is_secret() || is_token {
        return None;
    }
    let is_applier = |entry: &Manager| set.is_applier(entry, live);
    // It may have been applied under another `--field-manager` than this run's.
    let has_applier = live.meta.managed_fields.iter().any(is_applier);
    let is_ours = |entry: &&Manager| {
        is_applier(entry)
            || entry.name == keys::MERGE_MANAGER
            || (!has_applier && entry.owns(Section::Labels, keys::PART_OF))
    };
    let data_keys = |entries: Vec<&Manager>| {
        let maps = entries.into_iter().filter_map(|entry| entry.fields().remove("f:data"));
        let names =
            maps.flat_map(|map| Vec::from_iter(map.as_object().into_iter().flat_map(|map| map.keys().cloned())));
        BTreeSet::from_iter(names.filter_map(|name| Some(name.strip_prefix("f:")?.to_owned())))
    };
    let (ours, theirs) = live.meta.managed_fields.iter().partition(is_ours);
    let filled = listed(data_keys(theirs).difference(&data_keys(ours)));
    (!filled.is_empty()).then(|| format!("would lose the keys that another writer has filled: {filled}"))
}

/// What is lost with the objects that go along with `live`.
pub(crate) fn loss_along(live: &Live, dependents: &Dependents<'_>, intent: &Intent) -> Option<String> {
    let owned = listed(dependents.of(live, GroupKind::is_volume).into_iter().map(ObjectRef::short));
    if intent.options.deletion.cascade == Cascade::Orphan {
        None
    } else if !owned.is_empty() {
        Some(format!("would delete {owned}, and lose that data"))
    } else if claims::go_with(live) {
        Some("would delete its claims, by its retention policy, and lose their data".into())
    } else {
        let doubt = "may delete claims that it owns, since those cannot be listed or traced";
        dependents.are_in_doubt(live, GroupKind::is_volume).then(|| doubt.into())
    }
}
