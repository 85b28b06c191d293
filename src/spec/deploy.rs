//! Whether a run installs a set or upgrades it, and how far an earlier one has got.

use super::{keys, record::Record};
use crate::object::Live;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Deploy {
    Install,
    Upgrade,
}

impl Deploy {
    /// Whether the next run on `parent` installs or upgrades. `None` if there is no set yet.
    pub fn of(parent: Option<&Live>) -> Option<Self> {
        parent.filter(|parent| Record::is_on(parent))?;
        Some(if Unfinished::on(parent) == Some(Unfinished::Install) { Self::Install } else { Self::Upgrade })
    }
}

/// How far an earlier run has got, if it did not get to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, derive_more::Display)]
#[serde(rename_all = "kebab-case")]
#[display(rename_all = "kebab-case")]
pub(crate) enum Unfinished {
    /// Not all of an install's ordinary objects are written.
    Install,
    /// They are, and the hooks that follow them are owed.
    PostInstall,
    /// An upgrade's hooks are owed. Only a set of format 1 says so here: the index has it for each hook.
    Upgrade,
    /// The hooks that precede a deletion have succeeded.
    Delete,
}

impl Unfinished {
    pub fn on(parent: Option<&Live>) -> Option<Self> {
        let word = parent?.annotation(keys::UNFINISHED)?;
        Some(serde_json::from_value(word.into()).unwrap_or(Self::Upgrade))
    }

    pub fn is_of_an_install(self) -> bool {
        matches!(self, Self::Install | Self::PostInstall)
    }
}
