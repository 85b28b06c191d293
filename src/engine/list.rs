//! `list`: the sets that exist, whichever tool made them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{call::Call, history};
use crate::{
    object::{Catalog, GroupKind, Live, ObjectRef},
    observe::{
        parent::{checked_namespace, discover},
        scan::{self, Reach},
    },
    report::{Error, ErrorKind},
    spec::{Note, Revision, StoredHints, keys},
};

/// One set, as its parent describes it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SetSummary {
    /// The parent.
    pub parent: ObjectRef,
    /// Its id label.
    pub id: String,
    /// Its tooling annotation.
    pub tooling: Option<String>,
    /// The kinds that its hints name, as `Kind.group`, or `None` if it has no readable hints.
    pub kinds: Option<Vec<String>>,
    /// The namespaces that its hints name, the parent's own among them.
    pub namespaces: Vec<String>,
    /// When the parent was created, in RFC 3339.
    pub created: Option<String>,
    /// The note of the last run that had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
    /// Its latest revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
}

/// The result of [`Engine::list`](crate::Engine::list).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// The sets, by namespace and name.
    pub sets: Vec<SetSummary>,
    /// Where parents could not be looked for, one line for each cause.
    pub unseen: Vec<String>,
}

impl Listing {
    /// The listing as YAML.
    pub fn to_yaml(&self) -> String {
        crate::object::yaml::to_yaml(&serde_json::json!(self))
    }
}

pub(super) async fn list(call: &Call<'_>, namespace: Option<&str>) -> Result<Listing, Error> {
    let nowhere = BTreeSet::new();
    let reach = namespace.map(checked_namespace).transpose()?.map_or(Reach::Cluster(&nowhere), Reach::Namespace);
    let catalog = discover(&call.cluster).await?;
    let scan = scan::parents(&call.cluster, &catalog, reach, &[]).await?;
    if let Some(unread) = scan.missed("ConfigMap").and(scan.missed("Secret")) {
        return Err(Error::new(ErrorKind::Cluster, unread.to_string()));
    }
    let mut sets: Vec<_> = scan.objects.iter().map(|parent| summary(parent, &catalog)).collect();
    sets.sort_by_key(|set| (set.parent.namespace.clone(), set.parent.name.clone(), set.parent.group_kind.clone()));
    Ok(Listing { sets, unseen: scan.gaps() })
}

fn summary(parent: &Live, catalog: &Catalog) -> SetSummary {
    let stored = StoredHints::on(parent);
    let hints = stored.best_guess();
    let as_kind =
        |entry: &String| catalog.find(entry).map_or(entry.clone(), |resource| resource.group_kind.to_string());
    let kinds = hints.as_ref().map(|hints| {
        let kinds = hints.kinds.iter().map(GroupKind::to_string).chain(stored.resources.iter().flatten().map(as_kind));
        Vec::from_iter(kinds.collect::<BTreeSet<_>>())
    });
    SetSummary {
        parent: parent.reference.clone(),
        id: parent.label(keys::ID).unwrap_or_default().into(),
        tooling: parent.annotation(keys::TOOLING).map(str::to_owned),
        kinds,
        namespaces: hints.unwrap_or(stored.hints).namespaces.into_iter().collect(),
        created: parent.meta.creation_timestamp.clone(),
        note: Note::on(parent),
        revision: history::latest(parent),
    }
}
