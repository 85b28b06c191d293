//! The end of a set: its last members, then its parent.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Run,
    execute::Execution,
    lock::{Edit, Lock},
    outlook::Outlook,
    survey::Reading,
};
use crate::{
    Cascade, DeletionOptions, DryRun, Error, ObjectResult, Outcome,
    cluster::{Class, Detail},
    object::{Catalog, GroupKind, Live, Section},
    plan::{
        Membership,
        guards::{Deletion, Verdict},
    },
    report::listed,
    spec::{Hints, StoredHints, keys},
};

impl Execution<'_> {
    /// Deletes every member, and the parent once nothing is left for it to track.
    ///
    /// The parent's Namespace goes after all other members are gone, but before the parent, so that an interruption
    /// between the two leaves a set that can be deleted again.
    pub(super) async fn end_set(
        &self,
        catalog: &Catalog,
        outlook: &Outlook,
        parent: &Arc<Live>,
        lock: &mut Option<Lock>,
    ) -> Result<(), Error> {
        let (run, set, waves) = (self.run, self.rules.set, &self.plan.waves);
        let is_home =
            |live: &Live| self.rules.homes.contains(&live.reference) && live.reference.group_kind.is_namespace();
        let has_home = waves.last().is_some_and(|wave| wave.iter().all(|removal| is_home(&removal.live)));
        let (members, home) = waves.split_at(waves.len() - usize::from(has_home));
        let mut pruning = self.start_pruning(waves);
        self.prune(&mut pruning, members).await;
        self.finish_pruning(&mut pruning).await;
        run.go_on()?;

        run.report_blind(&outlook.blind);
        let mut left: Vec<Arc<Live>> = self
            .plan
            .removals()
            .filter(|removal| matches!(removal.verdict, Verdict::Leave(_)))
            .map(|removal| removal.live.clone())
            .collect();
        if lock.is_some() && !run.recorder.has_failures() {
            // kubectl ignores the lock, and may have added members, even of new kinds.
            let now = run.read_parent(&crate::cluster::Target::of(parent)).await?;
            let scope = now.iter().fold(outlook.recorded.hints.clone(), |scope, now| {
                scope.union(&StoredHints::read(&now.reference, &now.meta).hints)
            });
            let found = run.read_scope(catalog, &set.id.selector(), &scope, &Reading::all(Detail::Metadata)).await?;
            run.report_blind(&found.blind);
            left = found.objects;
            left.retain(|live| {
                set.membership(live) == Membership::Member
                    && !is_home(live)
                    && !(live.is_terminating() && live.is_marked(keys::SKIP_WAITING, "true"))
            });
        }
        if !left.is_empty() {
            run.recorder.error(format!(
                "the set still has {}; release or delete that, and run again",
                listed(left.iter().map(|live| &live.reference))
            ));
        }
        run.report_gaps(&outlook.recorded.gaps);
        if run.recorder.has_failures() {
            pruning.hold_up("every other member");
        }
        self.prune(&mut pruning, home).await;
        run.go_on()?;

        let position = self.plan.removals().count();
        if run.recorder.has_failures() {
            let why = "it still tracks members; run again once they can go";
            run.recorder.result(ObjectResult::new(position, &parent.reference, Outcome::Skipped).because(why));
        } else {
            let cascade = run.sparing_cascade(catalog, &outlook.recorded.hints, parent).await?;
            run.remove_parent(parent, lock.take(), cascade, position, self.rules.options.dry_run).await?;
        }
        self.finish_pruning(&mut pruning).await;
        run.go_on()
    }
}

impl Run {
    /// Fails the run if members may exist where the hints do not say, since ending the set would orphan them.
    pub fn report_gaps(&self, gaps: &[String]) {
        if !gaps.is_empty() {
            self.recorder.error(format!(
                "members may be hidden in {}; run `fsck --fix` to write the hints from what can be seen",
                listed(gaps)
            ));
        }
    }

    /// How to delete `parent` so that the garbage collector leaves its former members alone. They are listed, since an
    /// interrupted run may have released them.
    pub async fn sparing_cascade(
        &self,
        catalog: &Catalog,
        hints: &Hints,
        parent: &Arc<Live>,
    ) -> Result<Cascade, Error> {
        if Deletion::of_parent(parent).is_none() {
            return Ok(Cascade::Background);
        }
        // An object can own only those of its own namespace.
        let is_namespaced = |kind: &&GroupKind| catalog.preferred(kind).is_some_and(|resource| resource.namespaced);
        let kinds = hints.kinds.iter().filter(is_namespaced).cloned().collect();
        let beside = Hints { kinds, ..Hints::empty(&parent.reference) };
        let found = self.read_scope(catalog, "", &beside, &Reading::all(Detail::Metadata)).await?;
        let staying = found.objects.iter().filter(|live| !live.is_terminating());
        let owns_any = staying.flat_map(|live| &live.meta.owner_references).any(|owner| owner.uid == parent.meta.uid);
        Ok(if owns_any || !found.blind.is_empty() { Cascade::Orphan } else { Cascade::Background })
    }

    /// Deletes a parent that is nothing but the record of its set. Any other loses that record and stays.
    pub async fn remove_parent(
        &self,
        parent: &Arc<Live>,
        lock: Option<Lock>,
        cascade: Cascade,
        position: usize,
        dry_run: DryRun,
    ) -> Result<(), Error> {
        let (mut is_deleted, mut lingering) = (false, None);
        let mut ending = |parent: &Arc<Live>| {
            let deletion = Deletion::of_parent(parent);
            is_deleted = deletion.is_some();
            deletion.map_or_else(
                || Edit::Patch(without_record(parent)),
                |deletion| Edit::Delete(deletion, DeletionOptions { cascade, ..DeletionOptions::default() }),
            )
        };
        match (lock, ending(parent)) {
            (Some(lock), _) => lingering = lock.end(|parent| Some(ending(parent))).await?,
            (None, edit) if dry_run == DryRun::Server => match self.edit_parent(parent, edit, Class::Read).await {
                Err(failure) if !failure.is_stale() => {
                    return Err(failure.while_trying_to(format_args!("remove the parent {}", parent.reference)));
                }
                _ => {}
            },
            (None, _) => {}
        }
        let result =
            ObjectResult::new(position, &parent.reference, if is_deleted { Outcome::Pruned } else { Outcome::Kept });
        // The garbage collector's own finalizer goes in a moment.
        let held = lingering.filter(|parent| parent.meta.finalizers.iter().any(|finalizer| finalizer != "orphan"));
        self.recorder.result(match held {
            _ if !is_deleted => result.because("the parent: it only lost its ApplySet metadata"),
            Some(parent) => result.because(format!("the parent: still {}", parent.why_terminating())),
            None => result.because("the parent"),
        });
        Ok(())
    }
}

fn without_record(parent: &Live) -> Value {
    let mut metadata = json!({"labels": {keys::ID: null}});
    let is_record = |key: &&String| key.starts_with(keys::PREFIX) || *key == keys::LOCK;
    parent
        .meta
        .annotations
        .keys()
        .filter(is_record)
        .for_each(|key| metadata[Section::Annotations.name()][key] = Value::Null);
    metadata
}
