//! Keeps the parent's hints wider than the set: widened before the first write, narrowed only on proof.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{edit::Edit, lock::Lock, recording::Recording};
use crate::{
    cluster::{Class, Cluster, Writes},
    model::Set,
    object::{Live, Target},
    observe,
    report::Error,
    spec::{Hints, Record, Stamp, StoredHints, Tooling, keys},
};

/// The hints of a locked parent. kubectl ignores the lock, so those that appear meanwhile are kept.
pub(super) struct LockedHints {
    /// What the parent had when its members were observed, and all that this run wrote since.
    known: Hints,
    /// What somebody else has added, and where a write of this run may yet land. No narrowing drops these.
    pub kept: Hints,
}

fn stored(parent: &Live) -> StoredHints {
    StoredHints::read(&parent.reference, &parent.meta)
}

impl LockedHints {
    pub fn new(lock: &Lock) -> Self {
        Self { known: stored(&lock.taken_on).hints, kept: Hints::default() }
    }

    pub async fn write(&mut self, lock: &Lock, record: &Record) -> Result<(), Error> {
        let hints = record.hints.clone().unwrap_or_default();
        self.known = self.known.union(&hints);
        lock.update(|parent| {
            self.kept = self.kept.union(&stored(parent).hints.without(&self.known));
            let record = record.with(hints.union(&self.kept));
            let differs = !record.differences(&parent.reference, Some(parent)).is_empty();
            differs.then(|| Edit::Apply(record.body(&parent.resource, &parent.reference, Some(parent))))
        })
        .await?;
        // An apply removes only what its own manager owned.
        lock.update(|parent| {
            let differences = record.differences(&parent.reference, Some(parent));
            let lingering = differences.into_iter().filter(|(.., after)| after.is_none());
            let nulls = serde_json::Map::from_iter(lingering.map(|(_, key, ..)| (key.to_owned(), json!(null))));
            (!nulls.is_empty()).then(|| Edit::Patch(json!({"annotations": nulls})))
        })
        .await
    }
}

/// Releases the lock. If kubectl, or a run that took the lock, has meanwhile narrowed the hints past what this run has
/// `written`, they are widened again: that is safe without the lock, and nobody else knows of those members.
pub(crate) async fn unlock(
    cluster: &Cluster,
    lock: Lock,
    recording: Option<&Recording>,
    written: &Hints,
    manager: Option<&str>,
    tooling: &Tooling,
) {
    let Some(parent) = lock.release().await else { return };
    if let Some(recording) = recording {
        recording.delete_displaced(cluster, &parent).await;
    }
    let stored = stored(&parent);
    if !stored.is_usable() || written.without(&stored.hints).is_empty() {
        return;
    }
    let (after, target) = (cluster.unstoppable(), Target::of(&parent));
    let widened = tokio::time::timeout(Duration::from_secs(10), widen(&after, &target, written, manager, tooling));
    if !matches!(widened.await, Ok(Ok(()))) {
        let check = format!("kubectl applyset fsck {}", parent.reference.arguments());
        cluster
            .recorder()
            .warn(format!("another writer changed the hints during this run; check the set with `{check}`"));
    }
}

async fn widen(
    cluster: &Cluster,
    target: &Target,
    written: &Hints,
    manager: Option<&str>,
    tooling: &Tooling,
) -> Result<(), Error> {
    let catalog = observe::parent::discover(cluster).await?;
    let is_ours =
        |live: &Arc<Live>| live.annotation(keys::TOOLING).is_some_and(|stamp| tooling.may_write(Stamp(stamp)));
    while let Some(parent) = observe::parent::read(cluster, target).await?.filter(is_ours) {
        let (set, stored) = (Set::new(&target.object, Some(&parent), manager, tooling), stored(&parent).hints);
        let hints = observe::hints::narrowed(cluster, &catalog, &set, &stored.union(written), &stored).await?;
        if hints == stored {
            break;
        }
        let record = Record::new(hints, true, tooling.clone());
        let edit = Edit::Apply(record.body(&parent.resource, &parent.reference, Some(&parent)));
        match edit.make(Writes::stored(cluster, Class::Parent), &parent).await {
            Err(failure) if failure.is_stale() => {}
            written => return written.map(drop).map_err(|failure| failure.while_trying_to("widen the hints")),
        }
    }
    Ok(())
}
