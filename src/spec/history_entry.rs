//! One revision in the index, and the Secrets that hold its content.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    deploy::Deploy,
    id::SetId,
    keys,
    revision::{Revision, RevisionOutcome},
};
use crate::object::Live;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct IndexEntry {
    #[serde(flatten)]
    pub summary: Revision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunks: Option<Chunks>,
    /// Only the entries that a later run may be compared with have them. A baseline has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digests: Option<Digests>,
    /// How many members its input stands for.
    pub size: usize,
    /// The revision that was current before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<u32>,
    /// For a rollback, the deploy in whose place it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<Rendered>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_values: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_delete_hooks: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_rollback_hooks: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_test_hooks: bool,
    /// If its input was only a part of the set: the revisions that have the chart and the hooks of the rest.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub extends: BTreeSet<u32>,
    /// It lacks secret values, since it came from a plan without a key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// The digests of its hooks that were due and have not succeeded.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub owed: BTreeSet<String>,
}

impl IndexEntry {
    pub fn number(&self) -> u32 {
        self.summary.revision
    }

    /// The deploy that it is, or in whose place it stands.
    pub fn place(&self) -> u32 {
        self.place.unwrap_or(self.number())
    }

    pub fn is_good(&self) -> bool {
        self.summary.outcome.is_good()
    }

    /// Whether its run may have ended before its chunks were written.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.summary.outcome, RevisionOutcome::Running | RevisionOutcome::Interrupted)
    }
}

/// What a chart's templates were told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Rendered {
    pub revision: u32,
    pub deploy: Deploy,
}

/// An input, in short. The values of Secrets are left out, since more people can read a parent than a revision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Digests {
    /// Of all but the hooks: the objects, the values and the options.
    pub objects: String,
    pub hooks: String,
    /// Of each hook that an upgrade runs.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub upgrade_hooks: BTreeSet<String>,
    /// Of each hook that only an install runs.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub install_hooks: BTreeSet<String>,
    /// Of a chart's files, and of the hooks that are given beside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
}

impl Digests {
    pub fn has_hook(&self, digest: &str) -> bool {
        self.upgrade_hooks.contains(digest) || self.install_hooks.contains(digest)
    }
}

/// The first 64 bits of the SHA-256 of `bytes`, in hexadecimal.
pub(crate) fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// The Secrets of one revision. The index has numbers and not names, so that whoever can edit a parent cannot have a
/// run read or delete any other Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct Chunks {
    pub revision: u32,
    /// Random, so that no name is ever used twice.
    pub token: u32,
    pub count: u32,
}

impl Chunks {
    /// Enough for the largest input, even if it cannot be compressed.
    pub const MOST: u32 = 640;

    pub fn names(self, id: &SetId) -> impl Iterator<Item = String> + use<> {
        let stem = format!("applyset-history.{}.{}.{:08x}", short_digest(id.as_str()), self.revision, self.token);
        (1..=self.count).map(move |part| format!("{stem}.{part}"))
    }

    /// The chunks up to the one called `name`, if that is one of the set `id`.
    pub fn up_to(name: &str, id: &SetId) -> Option<Self> {
        let [_, _, revision, token, part] = Vec::from_iter(name.split('.'))[..] else { return None };
        let count = part.parse().ok().filter(|&count| count <= Self::MOST)?;
        let chunks = Self { revision: revision.parse().ok()?, token: u32::from_str_radix(token, 16).ok()?, count };
        (chunks.names(id).last()? == name).then_some(chunks)
    }
}

/// Whether `live` holds a part of some set's history.
pub(crate) fn is_chunk(live: &Live) -> bool {
    live.reference.group_kind.is_secret() && live.label(keys::HISTORY_OF).is_some()
}
