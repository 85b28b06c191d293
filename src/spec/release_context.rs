//! Whether a run installs a set or upgrades it.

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
        let unfinished = parent.filter(|parent| Record::is_on(parent))?.annotation(keys::UNFINISHED);
        Some(if unfinished == Some(Self::Install.word()) { Self::Install } else { Self::Upgrade })
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
        }
    }
}

/// The state of a set that a chart is rendered for. [`Engine::occasion`](crate::Engine::occasion) finds it out.
#[derive(Clone, Debug)]
pub struct ReleaseContext {
    pub(crate) deploy: Deploy,
    /// The parent's uid and resourceVersion.
    parent: Option<(String, String)>,
}

impl ReleaseContext {
    pub(crate) fn new(deploy: Deploy, parent: Option<&Live>) -> Self {
        Self { deploy, parent: parent.map(|live| (live.meta.uid.clone(), live.meta.resource_version.clone())) }
    }

    /// Whether the set, or a Helm release of its name, has been installed to the end.
    pub fn is_upgrade(&self) -> bool {
        self.deploy == Deploy::Upgrade
    }

    /// Whether no other run has written since. `parent` comes with the resourceVersion that it had before our lock.
    pub(crate) fn is_current(&self, parent: Option<(&Live, &str)>) -> bool {
        match (&self.parent, parent) {
            // A controller may update a custom resource all the time.
            (Some((uid, _)), Some((now, _))) if !now.reference.group_kind.is_built_in() => {
                *uid == now.meta.uid && Deploy::of(Some(now)).is_none_or(|deploy| deploy == self.deploy)
            }
            (Some((uid, then)), Some((now, version))) => *uid == now.meta.uid && then == version,
            (None, Some((now, _))) => !Record::is_on(now),
            (then, None) => then.is_none(),
        }
    }
}
