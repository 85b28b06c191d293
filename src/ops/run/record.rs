//! Keeps the parent's hints wider than the set: widened before the first write, narrowed only on proof.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{
    Run,
    lock::{Edit, Lock},
    survey::Reading,
};
use crate::{
    Error,
    cluster::{Class, Detail, Precondition, Target},
    object::{Catalog, Live},
    plan::{Membership, Set},
    spec::{Hints, Record, Stamp, StoredHints, keys},
};

/// Writes the record of a locked parent. kubectl ignores the lock, so hints that appear meanwhile are kept.
pub(in crate::ops) struct Scribe {
    record: Record,
    /// What the parent had when its members were observed, and all that this run wrote since.
    known: Hints,
    /// What somebody else has added.
    foreign: Hints,
}

impl Scribe {
    /// `seen` is the parent as it was before its members were observed.
    pub fn new(record: Record, seen: &Live) -> Self {
        Self { record, known: StoredHints::read(&seen.reference, &seen.meta).hints, foreign: Hints::default() }
    }

    /// Makes the parent say `hints`, unless the set is to stay without any.
    pub async fn write(&mut self, lock: &Lock, hints: &Hints) -> Result<(), Error> {
        self.known = self.known.union(hints);
        lock.update(|parent| {
            let stored = StoredHints::read(&parent.reference, &parent.meta).hints;
            self.foreign = self.foreign.union(&stored.without(&self.known));
            self.record.hints = self.record.hints.as_ref().map(|_| hints.union(&self.foreign));
            let differs = !self.record.differences(&parent.reference, Some(parent)).is_empty();
            differs.then(|| Edit::Apply(self.record.body(&parent.resource, &parent.reference, Some(parent))))
        })
        .await?;
        // An apply removes only what its own manager owned.
        lock.update(|parent| {
            let differences = self.record.differences(&parent.reference, Some(parent));
            let lingers = differences.iter().any(|(_, key, ..)| *key == keys::DEPRECATED_RESOURCES);
            lingers.then(|| Edit::Patch(json!({"annotations": {keys::DEPRECATED_RESOURCES: null}})))
        })
        .await
    }
}

impl Run {
    /// `needed`, and as much of `wide` as cannot be shown, by listing it now, to hold no member.
    pub async fn narrowed(&self, catalog: &Catalog, set: &Set, wide: &Hints, needed: &Hints) -> Result<Hints, Error> {
        let dropped = wide.without(needed);
        let kept_kinds = if dropped.namespaces.is_empty() { Default::default() } else { &wide.kinds & &needed.kinds };
        let scopes = [
            Hints { kinds: dropped.kinds, namespaces: wide.namespaces.clone() },
            Hints { kinds: kept_kinds, namespaces: dropped.namespaces },
        ];
        let mut hints = needed.clone();
        for scope in &scopes {
            let found = self.read_scope(catalog, &set.id.selector(), scope, &Reading::all(Detail::Metadata)).await?;
            let counts = |live: &&Arc<Live>| set.membership(live) != Membership::Copy && live.reference != set.parent;
            found.objects.iter().filter(counts).for_each(|live| hints.cover(&live.reference));
            found.blind.iter().for_each(|blind| blind.keep_in(&mut hints, scope));
        }
        Ok(hints)
    }

    /// Has the server check, without storing it, that `parent` can be given `record`.
    pub async fn check_write(&self, parent: &Live, record: &Record) -> Result<(), Error> {
        let body = record.body(&parent.resource, &parent.reference, Some(parent));
        let checked = self.apply_record(&Target::of(parent), &body, Precondition::Same(parent), Class::Read).await;
        checked
            .map(drop)
            .map_err(|failure| failure.while_trying_to(format_args!("write the parent {}", parent.reference)))
    }

    /// Releases the lock. If kubectl, or a run that took the lock, has meanwhile narrowed the hints past what this run
    /// wrote, they are widened again: that is safe without the lock, and nobody else knows of those members.
    pub async fn release(&self, lock: Lock, written: &Hints) {
        let parent = lock.release().await;
        let stored = StoredHints::read(&parent.reference, &parent.meta);
        if !stored.is_usable() || written.without(&stored.hints).is_empty() {
            return;
        }
        let after = self.unstoppable();
        let target = Target::of(&parent);
        if !matches!(
            tokio::time::timeout(Duration::from_secs(10), after.widen_unlocked(&target, written)).await,
            Ok(Ok(()))
        ) {
            let check = format!("kubectl applyset fsck {}", parent.reference.arguments());
            self.recorder
                .warn(format!("another writer changed the hints during this run; check the set with `{check}`"));
        }
    }

    async fn widen_unlocked(&self, target: &Target, written: &Hints) -> Result<(), Error> {
        let catalog = self.discover().await?;
        let is_ours = |live: &Arc<Live>| {
            live.annotation(keys::TOOLING).is_some_and(|stamp| self.engine.tooling.may_write(Stamp(stamp)))
        };
        while let Some(parent) = self.read_parent(target).await?.filter(is_ours) {
            let stored = StoredHints::read(&parent.reference, &parent.meta).hints;
            let hints =
                self.narrowed(&catalog, &self.set(target, Some(&parent)), &stored.union(written), &stored).await?;
            if hints == stored {
                break;
            }
            let record = Record { hints: Some(hints), keep_deprecated: true, tooling: self.engine.tooling.clone() };
            let body = record.body(&parent.resource, &parent.reference, Some(&parent));
            match self.edit_parent(&parent, Edit::Apply(body), Class::Parent).await {
                Err(failure) if failure.is_stale() => {}
                written => return written.map(drop).map_err(|failure| failure.while_trying_to("widen the hints")),
            }
        }
        Ok(())
    }
}
