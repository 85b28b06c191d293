//! One writer at a time: an annotation on the parent that its holder keeps changing.
//!
//! No clock is compared with another. A waiter takes the lock when the annotation has stood still for [`EXPIRY`] by
//! its own clock, and a holder writes only within [`LEASE`] of a renewal by its own. Every write to the parent is a
//! compare-and-swap, so it also proves that the lock is still ours.

use std::{
    sync::{
        Arc, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{sync::Mutex, task::JoinSet};

use super::{
    edit::Edit,
    holder::{CarriedIndex, Holder},
};
use crate::{
    cluster::{Class, Cluster, Lease, Writes},
    object::{Failure, Live, Target},
    observe,
    report::{Error, ErrorKind},
    spec::Record,
};

const RENEWAL: Duration = Duration::from_secs(2);
const LEASE: Duration = Duration::from_secs(10);
pub(super) const EXPIRY: Duration = Duration::from_secs(15);
/// How often a compare-and-swap may lose to other writers.
pub(super) const PARENT_ATTEMPTS: usize = 50;
/// How many renewals in a row may outlast their own lease. One does when the machine sleeps.
const LATE_RENEWALS: usize = 2;

pub(super) fn keeps_changing(target: &Target) -> Error {
    let message = format!("the parent {} changes too fast to be written; stop what writes to it", target.object);
    Error::new(ErrorKind::Cluster, message)
}

/// The lock, while this run has it.
pub(crate) struct Lock {
    held: Arc<Held>,
    renewal: Mutex<JoinSet<()>>,
    /// It went with the set.
    has_ended: AtomicBool,
    /// How often there was reason to think that it has been broken, and how many of those times a look has settled.
    doubts: (AtomicUsize, Mutex<usize>),
    /// The parent as it was when the lock was taken.
    pub taken_on: Arc<Live>,
    /// The resourceVersion that it had until then.
    pub taken_at: String,
}

struct Held {
    cluster: Cluster,
    target: Target,
    holder: Holder,
    /// The parent as last seen.
    parent: Mutex<Arc<Live>>,
    index: std::sync::Mutex<Option<CarriedIndex>>,
}

/// Why a change was not made.
enum Unmade {
    Lost(String),
    Failed(Error),
}

impl Held {
    /// Makes the change that `edit` asks for, if any. When another writer was faster, it is asked again.
    async fn update(&self, class: Class, mut edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<(), Unmade> {
        let failed = |failure: Failure| {
            Unmade::Failed(failure.while_trying_to(format_args!("write the parent {}", self.target.object)))
        };
        let mut parent = self.parent.lock().await;
        for _ in 0..PARENT_ATTEMPTS {
            let Some(edit) = edit(&parent) else { return Ok(()) };
            let failure = match edit.make(Writes::stored(&self.cluster, class), &parent).await {
                Ok(written) => {
                    written.into_iter().for_each(|written| *parent = written);
                    return Ok(());
                }
                Err(failure) if failure.is_stale() || failure.is_not_found() => failure,
                Err(failure) => return Err(failed(failure)),
            };
            *parent = match self.cluster.get(&self.target, class).await {
                Ok(Some(current)) if failure.is_not_found() && current.meta.uid == parent.meta.uid => {
                    return Err(failed(failure));
                }
                Ok(Some(current)) => current,
                Err(failure) if !failure.is_not_found() => return Err(failed(failure)),
                _ => return Err(Unmade::Lost("the parent was deleted".into())),
            };
            self.check(&parent).map_err(Unmade::Lost)?;
        }
        Err(Unmade::Failed(keeps_changing(&self.target)))
    }

    fn index(&self) -> std::sync::MutexGuard<'_, Option<CarriedIndex>> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renewal(&self, parent: &Live) -> Edit {
        Edit::Patch(self.holder.patch(parent, self.index().as_ref()))
    }

    /// Why `parent` no longer has our lock, if so.
    fn check(&self, parent: &Live) -> Result<(), String> {
        match Holder::of(parent) {
            Some(found) if found.token == self.holder.token => Ok(()),
            Some(found) => Err(format!("{} took the lock", found.holder)),
            None => Err("the lock was taken away".into()),
        }
    }

    fn lose(&self, why: &str) -> Error {
        self.cluster.stop_because(Error::new(ErrorKind::LockLost, stopped_writing(why)))
    }

    async fn renew(self: Arc<Self>) {
        let mut late = 0;
        while self.cluster.pause(RENEWAL).await.is_ok() {
            let mut lease = Lease::lasting(Duration::ZERO);
            let renewed = self.update(Class::Parent, |parent| {
                lease = Lease::lasting(LEASE);
                Some(self.renewal(parent))
            });
            match renewed.await {
                Ok(()) => {
                    self.cluster.set_lease(lease);
                    late = if lease.holds() { 0 } else { late + 1 };
                    if late >= LATE_RENEWALS {
                        self.lose(&format!(
                            "a write to the parent takes longer than the {}s for which it keeps the lock ours (look \
                             for a slow webhook)",
                            LEASE.as_secs()
                        ));
                    }
                }
                Err(Unmade::Lost(why)) => drop(self.lose(&why)),
                Err(Unmade::Failed(error)) if error.kind() == ErrorKind::Cancelled => {}
                Err(Unmade::Failed(error)) => {
                    let message = stopped_writing(&format!("the lock could not be renewed ({error})"));
                    self.cluster.stop_because(error.restated(ErrorKind::LockLost, message));
                }
            }
        }
    }
}

fn stopped_writing(why: &str) -> String {
    format!("{why}, so this run stopped writing; run it again")
}

impl Lock {
    /// `None` if the parent is no longer exactly as `seen`. From then on, its writes go through `keeper`.
    pub(super) async fn take(
        cluster: &Cluster,
        keeper: Cluster,
        seen: &Live,
        index: Option<CarriedIndex>,
    ) -> Result<Option<Self>, Error> {
        let (holder, lease, target) = (Holder::this_run(), Lease::lasting(LEASE), Target::of(seen));
        let failed = |failure: Failure| failure.while_trying_to(format_args!("lock the set {}", seen.reference));
        let live = match Edit::Patch(holder.patch(seen, index.as_ref()))
            .make(Writes::stored(cluster, Class::Parent), seen)
            .await
        {
            Ok(live) => live,
            // The first attempt may have gone through, with its reply lost.
            Err(failure) if failure.is_stale() => observe::parent::read(cluster, &target).await?,
            Err(failure) if failure.is_not_found() => match observe::parent::read(cluster, &target).await? {
                Some(live) if live.meta.uid == seen.meta.uid => return Err(failed(failure)),
                _ => None,
            },
            Err(failure) => return Err(failed(failure)),
        };
        let Some(live) = live.filter(|live| holder.holds(live)) else { return Ok(None) };
        cluster.set_lease(lease);
        let held =
            Arc::new(Held { cluster: keeper, target, holder, parent: Mutex::new(live.clone()), index: index.into() });
        let mut renewal = JoinSet::new();
        renewal.spawn(held.clone().renew());
        Ok(Some(Self {
            held,
            renewal: Mutex::new(renewal),
            has_ended: AtomicBool::new(false),
            doubts: Default::default(),
            taken_on: live,
            taken_at: seen.meta.resource_version.clone(),
        }))
    }

    pub(super) async fn update(&self, edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<(), Error> {
        self.held.update(Class::Parent, edit).await.map_err(|unmade| match unmade {
            Unmade::Lost(why) => self.held.lose(&why),
            Unmade::Failed(error) => error,
        })
    }

    /// Has `index` go to the parent with the next write of the lock.
    pub(super) fn carry(&self, index: CarriedIndex) {
        *self.held.index() = Some(index);
    }

    /// Makes sure that the lock is still ours, by writing to the parent.
    pub(super) async fn confirm(&self) -> Result<(), Error> {
        let doubts = self.doubts.0.load(Ordering::Relaxed);
        self.update(|parent| Some(self.held.renewal(parent))).await?;
        *self.doubts.1.lock().await = doubts;
        Ok(())
    }

    /// Another run may have broken the lock and finished since the last renewal.
    pub(super) fn doubt(&self) {
        self.doubts.0.fetch_add(1, Ordering::Relaxed);
    }

    /// After a doubt, reads the parent, and stops the run if the lock is gone. One read serves all that wait for it. If
    /// that fails, the lease still holds.
    pub(super) async fn settle_doubts(&self) -> Result<(), Failure> {
        let (needed, mut settled) = (self.doubts.0.load(Ordering::Relaxed), self.doubts.1.lock().await);
        if *settled < needed {
            *settled = self.doubts.0.load(Ordering::Relaxed);
            if let Ok(Some(parent)) = self.held.cluster.get(&self.held.target, Class::Parent).await {
                self.held.check(&parent).inspect_err(|why| drop(self.held.lose(why))).map_err(|_| Failure::Stopped)?;
            }
        }
        Ok(())
    }

    /// Ends the set with a last change that takes the lock with it. Returns the parent if a finalizer holds it.
    pub(super) async fn end(&self, edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<Option<Arc<Live>>, Error> {
        self.renewal.lock().await.shutdown().await;
        let ended = self.held.update(Class::Parent, edit).await;
        let parent = self.held.parent.lock().await.clone();
        match ended {
            Ok(()) if parent.is_terminating() => return Ok(Some(parent)),
            Ok(()) => {}
            // Our own change went through and its reply was lost, or the parent went with its Namespace.
            Err(Unmade::Lost(why)) => {
                let now = observe::parent::read(&self.held.cluster, &self.held.target).await?;
                if now.is_some_and(|parent| Record::is_on(&parent) && !parent.is_terminating()) {
                    return Err(self.held.lose(&why));
                }
            }
            Err(Unmade::Failed(error)) => return Err(error),
        }
        self.has_ended.store(true, Ordering::Relaxed);
        Ok(None)
    }

    /// Releases the lock, and returns the parent as last seen, unless the set has ended.
    pub(super) async fn release(self) -> Option<Arc<Live>> {
        self.renewal.into_inner().shutdown().await;
        if self.has_ended.into_inner() {
            return None;
        }
        let Held { cluster, holder, .. } = &*self.held;
        let unlock =
            |parent: &Arc<Live>| holder.holds(parent).then(|| Edit::Patch(Holder::release(self.held.index().as_ref())));
        if let Err(Unmade::Failed(error)) = self.held.update(Class::Cleanup, unlock).await {
            cluster
                .recorder()
                .warn(format!("the lock was not released, and expires in {}s: {error}", EXPIRY.as_secs()));
        }
        Some(self.held.parent.lock().await.clone())
    }
}
