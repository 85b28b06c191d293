//! What the last run with a note has left on a parent.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::keys;
use crate::object::Live;

/// The [`note`](crate::ApplyOptions::note) of the last run that had one and wrote to the set, however it ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Note {
    /// What it said.
    pub text: String,
    /// Who ran it, as `user@host`.
    pub by: String,
    /// When, in RFC 3339.
    pub at: String,
}

impl Note {
    pub(crate) const LONGEST: usize = 1024;

    /// An annotation that is not our JSON, as when a person wrote it, becomes the text.
    pub(crate) fn on(parent: &Live) -> Option<Self> {
        let text = parent.annotation(keys::NOTE)?;
        Some(serde_json::from_str(text).unwrap_or_else(|_| Self { text: text.into(), ..Self::default() }))
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.by.is_empty() { f.write_str(&self.text) } else { write!(f, "{} ({}, {})", self.text, self.by, self.at) }
    }
}
