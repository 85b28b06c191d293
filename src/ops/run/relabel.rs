//! Moves live objects into and out of a set by their label alone.

use std::sync::Arc;

use serde_json::json;

use super::{Run, send::LOOKS, write_class};
use crate::{
    DryRun, ObjectResult, Outcome,
    cluster::{Class, Failure, Target},
    object::Live,
    spec::{SetId, keys},
};

/// What to do to the member label.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Relabel<'a> {
    Remove,
    /// Set it to this id, as this field manager.
    Set(&'a SetId, &'a str),
}

impl Run {
    pub(super) async fn unlabel(&self, live: &Live, class: Option<Class>) -> Result<(), Failure> {
        let Some(class) = class else { return Ok(()) };
        let metadata = json!({"labels": {keys::PART_OF: null}});
        self.cluster.patch_metadata(live, metadata, keys::LABEL_MANAGER, class).await.map(drop)
    }

    /// Relabels `objects`, and reports each. One whose label somebody else changes meanwhile is left alone.
    pub async fn relabel(&self, objects: &[Arc<Live>], change: Relabel<'_>, dry_run: DryRun) {
        let relabel = |position: usize| async move {
            let live = &objects[position];
            let result = |outcome| ObjectResult::new(position, &live.reference, outcome);
            self.recorder.result(match (self.relabel_one(live.clone(), change, write_class(dry_run)).await, change) {
                (Ok(true), Relabel::Remove) => result(Outcome::Kept),
                (Ok(true), Relabel::Set(..)) => result(Outcome::Adopted),
                (Ok(false), _) => result(Outcome::Skipped).because("it was deleted or relabelled during this run"),
                (Err(Failure::Stopped), _) => return,
                (Err(failure), _) => result(Outcome::Failed).because(failure.explain()),
            });
        };
        self.each(objects.len(), relabel).await;
    }

    async fn relabel_one(
        &self,
        mut live: Arc<Live>,
        change: Relabel<'_>,
        class: Option<Class>,
    ) -> Result<bool, Failure> {
        let wanted = match change {
            Relabel::Remove => None,
            Relabel::Set(id, _) => Some(id.as_str()),
        };
        for _ in 0..LOOKS {
            let written = match (change, class) {
                (Relabel::Set(_, manager), Some(class)) => self
                    .cluster
                    .patch_metadata(&live, json!({"labels": {keys::PART_OF: wanted}}), manager, class)
                    .await
                    .map(drop),
                _ => self.unlabel(&live, class).await,
            };
            match written {
                Err(failure) if failure.is_stale() || failure.is_not_found() => {}
                written => return written.map(|()| true),
            }
            live = match self
                .cluster
                .get(&Target::of(&live), Class::Read)
                .await?
                .filter(|now| now.meta.uid == live.meta.uid)
            {
                Some(now) if now.label(keys::PART_OF) == live.label(keys::PART_OF) => now,
                now => return Ok(now.is_some_and(|now| now.label(keys::PART_OF) == wanted)),
            };
        }
        Err(Failure::Permanent("it changes too fast to be written; stop what writes to it, and run again".into()))
    }
}
