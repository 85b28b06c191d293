//! The one way to write to a set: for real, as a server dry run, or not at all.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::Mutex;

use super::{
    edit::{Edit, apply_record},
    hints::LockedHints,
    lock::Lock,
};
use crate::{
    cluster::{Apply, Class, Cluster, Detail, Writes},
    fields::{restoration::Restoration, unchanged},
    object::{Failure, Live, Sign, Target},
    observe::dry_run::{self, dry_run},
    options::{Cascade, DeletionOptions, DryRun},
    plan::{
        Deletion, Patch, Plan, Precondition, Rules,
        apply::{decide::ATTEMPTS, local, ownership, reaction::Written, recreation::Recreation},
        ending::{self, Fate, Removed},
    },
    report::Error,
    spec::{Record, SetId, keys},
};

pub(crate) struct Writer<'a> {
    cluster: &'a Cluster,
    rules: &'a Rules,
    mode: Mode<'a>,
}

enum Mode<'a> {
    Real(&'a Lock, Mutex<LockedHints>),
    ServerDryRun,
    /// It sends nothing. A plan that writes nothing is followed with this, too.
    ClientDryRun,
}

impl<'a> Writer<'a> {
    /// Widens the hints to all that `plan` may write.
    pub async fn locked(cluster: &'a Cluster, lock: &'a Lock, plan: &'a Plan) -> Result<Self, Error> {
        let mut hints = LockedHints::new(lock);
        if let Some(widened) = &plan.widened {
            hints.write(lock, widened).await?;
        }
        Ok(Self { cluster, rules: &plan.rules, mode: Mode::Real(lock, Mutex::new(hints)) })
    }

    /// Goes on under the same lock with `plan`, an undo, whose hooks may widen the hints.
    pub async fn then<'b>(self, cluster: &'b Cluster, plan: &'b Plan) -> Result<Writer<'b>, Error>
    where
        'a: 'b,
    {
        if let Some(widened) = plan.widened.as_ref().filter(|_| plan.has_hooks) {
            self.write_record(widened).await?;
        }
        Ok(Writer { cluster, rules: &plan.rules, mode: self.mode })
    }

    /// A writer that stores nothing.
    pub fn unlocked(cluster: &'a Cluster, plan: &'a Plan) -> Self {
        let mode = if plan.rules.options.dry_run == DryRun::Server { Mode::ServerDryRun } else { Mode::ClientDryRun };
        Self { cluster, rules: &plan.rules, mode }
    }

    fn writes(&self) -> Option<Writes<'a>> {
        match self.mode {
            Mode::Real(..) => Some(Writes::stored(self.cluster, Class::Write)),
            Mode::ServerDryRun => Some(Writes::dry_run(self.cluster)),
            Mode::ClientDryRun => None,
        }
    }

    /// Most replies to a create are needed only for their status code, so `is_read_back` asks for the whole object.
    pub async fn apply(&self, patch: &Patch, is_read_back: bool) -> Result<Written, Failure> {
        match self.mode {
            Mode::Real(..) => self.store(patch, is_read_back).await,
            Mode::ServerDryRun => dry_run(self.cluster, patch, self.rules)
                .await
                .map(|(after, foreseen)| Written::Checked(after, foreseen)),
            Mode::ClientDryRun if self.rules.diffs => local::foresee(patch, self.rules),
            Mode::ClientDryRun => Ok(Written::Unchecked),
        }
    }

    async fn store(&self, patch: &Patch, is_read_back: bool) -> Result<Written, Failure> {
        patch.objection.clone().map_or(Ok(()), Err)?;
        let (writes, target) = (Writes::stored(self.cluster, Class::Write), patch.target().ok_or_else(Patch::no_kind)?);
        let plain = Apply::of(patch, &target, self.rules);
        let mut live = patch.live.clone();
        if let (Some(seen), Some(Restoration { object, entries, .. })) = (&patch.live, patch.restoration.as_deref()) {
            let restored = match object {
                Some(object) => writes.replace(seen, object, keys::MERGE_MANAGER, plain.secrets).await?,
                None => seen.clone(),
            };
            return writes
                .patch_metadata(&restored, json!({"managedFields": entries}), plain.manager)
                .await
                .map(Written::Stored);
        }
        if let (Some(seen), Some(transfer)) = (&patch.live, &patch.transfer) {
            if transfer.needs_dry_run {
                dry_run(self.cluster, patch, self.rules).await?;
            }
            if transfer.is_merge {
                let merged = transfer.merged(seen, plain.body);
                return writes.replace(seen, &merged, keys::MERGE_MANAGER, plain.secrets).await.map(Written::Merged);
            }
            live = Some(writes.patch_metadata(seen, json!({"managedFields": transfer.entries}), plain.manager).await?);
        }
        let reply = if is_read_back || live.is_some() { Detail::Whole } else { Detail::Metadata };
        let guarded = Apply { precondition: patch.precondition(live.as_deref()), reply, ..plain };
        let mut after = match writes.apply_over(guarded, &patch.yielding).await {
            // Not every aggregated API server ignores a resourceVersion on create.
            Err(failure) if live.is_none() && failure.shows(Sign::VersionOnCreate) => writes.apply(plain).await?,
            written => written?,
        };
        if let Some((old, new)) = unchanged::last_applied_repair(&after) {
            // It touches only what this run has just written, so it needs no lease.
            let owed = Writes::stored(self.cluster, Class::Owed);
            match owed.swap_annotation(&target, (keys::LAST_APPLIED, old, &new), keys::LAST_APPLIED_MANAGER).await {
                Err(failure) if matches!(failure.code(), Some(404 | 422)) => {}
                repaired => after = repaired?,
            }
        }
        if let Some(metadata) = ownership::eviction(&after, patch, plain.manager) {
            after = writes.patch_metadata(&after, metadata, plain.manager).await?;
        }
        self.give_back(patch, after).await.map(Written::Stored)
    }

    /// Gives the writers of an object that an undo has `created` again their fields back.
    async fn give_back(&self, patch: &Patch, created: Arc<Live>) -> Result<Arc<Live>, Failure> {
        let Some(entries) = patch.desired.undoes.as_ref().and_then(|written| written.former_owners()) else {
            return Ok(created);
        };
        let (writes, mut live) = (Writes::stored(self.cluster, Class::Owed), created.clone());
        for _ in 1..ATTEMPTS {
            match writes.patch_metadata(&live, json!({"managedFields": entries}), &self.rules.set.manager).await {
                // Its controller has written to it already.
                Err(failure) if failure.is_stale() => {
                    let now = self.cluster.get(&Target::of(&live), Class::Read).await?;
                    live = now.filter(|now| now.meta.uid == created.meta.uid).ok_or(failure)?;
                }
                patched => return patched,
            }
        }
        writes.patch_metadata(&live, json!({"managedFields": entries}), &self.rules.set.manager).await
    }

    /// Creates an object that was deleted to be recreated, even if the run has been stopped since.
    pub async fn create_again(&self, patch: &Patch, recreation: &Recreation) -> Result<Written, Failure> {
        let Mode::Real(..) = self.mode else {
            let foreseen = if self.rules.diffs && matches!(self.mode, Mode::ServerDryRun) {
                dry_run::recreated(self.cluster, patch, recreation, self.rules).await
            } else {
                None
            };
            let old = recreation.deletion.object().clone();
            return Ok(foreseen.map_or(Written::Unchecked, |foreseen| Written::Checked(old, foreseen)));
        };
        let target = patch.target().ok_or_else(Patch::no_kind)?;
        let (body, precondition) = (patch.body.for_new_object(), Precondition::Absent);
        let create = Apply { body, precondition, ..Apply::of(patch, &target, self.rules) };
        let created = Writes::stored(self.cluster, Class::Owed).apply(create).await?;
        self.give_back(patch, created).await.map(Written::Stored)
    }

    /// Like [`delete`](Self::delete), but once it is sent its answer is awaited, even if the run is stopped.
    pub async fn delete_to_recreate(
        &self,
        deletion: &Deletion,
        options: DeletionOptions,
    ) -> Result<Option<Arc<Live>>, Failure> {
        let Mode::Real(..) = self.mode else { return self.delete(deletion, options).await };
        self.cluster.await_lease().await?;
        Writes::stored(self.cluster, Class::Owed).delete(deletion, options).await
    }

    /// Returns the object if it is deleted and still there.
    pub async fn delete(&self, deletion: &Deletion, options: DeletionOptions) -> Result<Option<Arc<Live>>, Failure> {
        let Some(writes) = self.writes() else { return Ok(None) };
        Ok(writes.delete(deletion, options).await?.filter(|_| matches!(self.mode, Mode::Real(..))))
    }

    /// Sets the member label to `id`, or removes it.
    pub async fn relabel(&self, live: &Live, id: Option<&SetId>, manager: &str) -> Result<(), Failure> {
        let Some(writes) = self.writes() else { return Ok(()) };
        writes.patch_metadata(live, json!({"labels": {keys::PART_OF: id.map(SetId::as_str)}}), manager).await.map(drop)
    }

    pub async fn confirm_lock(&self) -> Result<(), Error> {
        let Mode::Real(lock, _) = self.mode else { return Ok(()) };
        lock.confirm().await
    }

    pub async fn write_record(&self, record: &Record) -> Result<(), Error> {
        let Mode::Real(lock, hints) = &self.mode else { return Ok(()) };
        hints.lock().await.write(lock, record).await
    }

    /// Gives `parent` the record, and takes the member label off it.
    pub async fn repair(&self, parent: &Live, record: &Record) -> Result<(), Error> {
        match self.mode {
            Mode::Real(lock, _) => {
                let unlabel = || Edit::Patch(json!({"labels": {keys::PART_OF: null}}));
                lock.update(|parent| self.rules.set.labels(parent).then(unlabel)).await?;
                self.write_record(record).await
            }
            Mode::ServerDryRun => {
                let (target, body) =
                    (Target::of(parent), record.body(&parent.resource, &parent.reference, Some(parent)));
                let checked = apply_record(Writes::dry_run(self.cluster), &target, &body, Precondition::Same(parent));
                let failed =
                    |failure: Failure| failure.while_trying_to(format_args!("write the parent {}", target.object));
                checked.await.map(drop).map_err(failed)
            }
            Mode::ClientDryRun => Ok(()),
        }
    }

    /// Ends the set. If its parent is deleted, that is with `cascade`.
    pub async fn remove_parent(&self, parent: &Arc<Live>, cascade: Cascade) -> Result<Removed, Error> {
        let mut removed = Removed::Stripped;
        let mut edit = |parent: &Arc<Live>| {
            let edit;
            (edit, removed) = match ending::fate(parent, self.rules) {
                Fate::Delete(deletion) => (
                    Edit::Delete(deletion, DeletionOptions { cascade, ..DeletionOptions::default() }),
                    Removed::Deleted,
                ),
                Fate::Strip(metadata) => (Edit::Patch(metadata), Removed::Stripped),
            };
            edit
        };
        let mut lingering = None;
        match self.mode {
            Mode::Real(lock, _) => lingering = lock.end(|parent| Some(edit(parent))).await?,
            Mode::ServerDryRun => match edit(parent).make(Writes::dry_run(self.cluster), parent).await {
                Err(failure) if !failure.is_stale() => {
                    return Err(failure.while_trying_to(format_args!("remove the parent {}", parent.reference)));
                }
                _ => {}
            },
            Mode::ClientDryRun => drop(edit(parent)),
        }
        Ok(match (removed, lingering) {
            (Removed::Deleted, Some(parent)) => Removed::Lingers(parent),
            (removed, _) => removed,
        })
    }
}
