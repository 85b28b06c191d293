//! A set that is locked and listed, for the verbs that change labels and apply nothing.

use std::sync::Arc;

use super::{
    Run,
    lock::Lock,
    parent::{Opened, not_found},
    record::Scribe,
    recorded::Recorded,
    survey::{Found, Reading},
};
use crate::{
    DryRun, Error,
    cluster::Detail,
    object::Live,
    plan::{Membership, Set},
    spec::{Hints, Record},
};

pub(in crate::ops) struct Holding {
    pub set: Set,
    pub parent: Arc<Live>,
    pub recorded: Recorded,
    /// The members and the unproven objects, sorted.
    pub found: Found,
}

impl Holding {
    pub fn scribe(&self) -> Scribe {
        Scribe::new(self.recorded.record.clone(), &self.parent)
    }
}

impl Run {
    /// Locks an existing set, unless this is a dry run, and lists it. The caller releases `lock`, also after an error.
    pub async fn hold(&self, opened: &Opened, dry_run: DryRun, lock: &mut Option<Lock>) -> Result<Holding, Error> {
        let mut parent = opened.existing()?.clone();
        self.announce(&opened.target, dry_run);
        self.check_record(&parent)?;
        if dry_run == DryRun::None {
            *lock = self.lock(&opened.target, Some(parent)).await?;
            let locked = lock.as_ref().map(|lock| lock.taken_on.clone());
            parent = locked.filter(|parent| Record::is_on(parent)).ok_or_else(|| not_found(&opened.target))?;
            self.check_record(&parent)?;
        }
        let set = self.set(&opened.target, Some(&parent));
        let recorded = self.recorded(&opened.catalog, &set, Some(&parent)).await?;
        let mut found = self
            .read_scope(&opened.catalog, &set.id.selector(), &recorded.hints, &Reading::all(Detail::Metadata))
            .await?;
        found.objects.retain(|live| set.membership(live) != Membership::Copy);
        found.sort();
        Ok(Holding { set, parent, recorded, found })
    }

    /// Releases the lock of a run that added no member.
    pub async fn let_go(&self, lock: Option<Lock>) {
        if let Some(lock) = lock {
            self.release(lock, &Hints::default()).await;
        }
    }
}
