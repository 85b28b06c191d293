//! The state of a set that a chart is rendered for.

use super::{
    deploy::Deploy,
    history_entry::{IndexEntry, Rendered},
    history_index::{HistoryIndex, IndexError},
    id::SetId,
    keys,
    record::Record,
};
use crate::object::Live;

/// The state of a set that a chart is rendered for. [`Engine::occasion`](crate::Engine::occasion) finds it out.
#[derive(Clone, Debug)]
pub struct ReleaseContext {
    pub(crate) rendered: Rendered,
    /// The number to render at instead, should the run turn out to make a revision.
    pub(crate) next: Option<u32>,
    pub(crate) index: Result<HistoryIndex, IndexError>,
    /// `Release.Name`, if that is not the set's name.
    pub(crate) release_name: Option<String>,
    /// `None` if there is no set yet.
    #[cfg_attr(not(feature = "charts"), allow(dead_code))]
    pub(crate) set: Option<SetId>,
    /// The parent's uid and resourceVersion.
    parent: Option<(String, String)>,
    deploy_on_record: Option<Deploy>,
}

impl ReleaseContext {
    pub(crate) fn new(deploy: Deploy, parent: Option<&Live>) -> Self {
        let index = parent.map_or(Ok(HistoryIndex::default()), HistoryIndex::on);
        let (last, current) = index.as_ref().map_or((None, None), |index| (index.last(), index.current()));
        // With no history, the members become revision 1.
        let next = last.map_or(1, IndexEntry::number) + 1;
        let (revision, next) = match current {
            // Helm renders every install as revision 1.
            _ if deploy == Deploy::Install || Deploy::of(parent).is_none() => (1, None),
            Some(current) if !current.is_good() => (next, None),
            Some(current) => (current.rendered.map_or(current.number(), |it| it.revision), Some(next)),
            None => (1, Some(next)),
        };
        let versions = parent.map(|live| (live.meta.uid.clone(), live.meta.resource_version.clone()));
        let (rendered, deploy_on_record) = (Rendered { revision, deploy }, Deploy::of(parent));
        let release_name = parent.and_then(|parent| parent.annotation(keys::RELEASE_NAME)).map(str::to_owned);
        let set = parent.map(|parent| SetId::of(&parent.reference));
        Self { rendered, next, index, release_name, set, parent: versions, deploy_on_record }
    }

    /// Whether all ordinary objects of the set, or of a Helm release of its name, have been installed.
    pub fn is_upgrade(&self) -> bool {
        self.rendered.deploy == Deploy::Upgrade
    }

    /// Whether no other run has written since. `parent` comes with the resourceVersion that it had before our lock.
    pub(crate) fn is_current(&self, parent: Option<(&Live, &str)>) -> bool {
        let outcomes = |index: &Result<HistoryIndex, IndexError>| {
            let last = index.as_ref().ok()?.last()?;
            Some((last.number(), (!last.is_unfinished()).then_some(last.summary.outcome)))
        };
        match (&self.parent, parent) {
            // A controller may update a custom resource all the time.
            (Some((uid, _)), Some((now, _))) if !now.reference.group_kind.is_built_in() => {
                *uid == now.meta.uid
                    && Deploy::of(Some(now)) == self.deploy_on_record
                    && outcomes(&HistoryIndex::on(now)) == outcomes(&self.index)
            }
            (Some((uid, then)), Some((now, version))) => *uid == now.meta.uid && then == version,
            (None, Some((now, _))) => !Record::is_on(now),
            (then, None) => then.is_none(),
        }
    }
}
