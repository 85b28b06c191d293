//! One writer at a time: an annotation on the parent that its holder keeps changing.
//!
//! No clock is compared with another. A waiter takes the lock when the annotation has stood still for [`EXPIRY`] by
//! its own clock, and a holder writes only within [`LEASE`] of a renewal by its own. Every write to the parent is a
//! compare-and-swap, so it also proves that the lock is still ours.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{sync::Mutex, task::JoinSet, time::Instant};

use super::Run;
use crate::{
    DeletionOptions, Error, ErrorKind, Event, Validation,
    cluster::{Apply, Class, Detail, Failure, Lease, Precondition, Target},
    object::Live,
    plan::guards::Deletion,
    spec::keys,
};

const RENEWAL: Duration = Duration::from_secs(2);
const LEASE: Duration = Duration::from_secs(10);
const EXPIRY: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
/// How often a compare-and-swap may lose to other writers.
const ATTEMPTS: usize = 50;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Holder {
    holder: String,
    since: String,
    token: String,
    renewals: u64,
}

impl Holder {
    fn this_run() -> Self {
        let user = ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok()).map(|user| user + "@");
        let host = gethostname::gethostname();
        Self {
            holder: format!("{}{} (pid {})", user.unwrap_or_default(), host.display(), std::process::id()),
            since: format!("{:.0}", k8s_openapi::jiff::Timestamp::now()),
            token: format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)),
            renewals: 0,
        }
    }

    fn of(parent: &Live) -> Option<Self> {
        let unknown = || Self { holder: "an unknown holder".into(), ..Self::default() };
        parent.annotation(keys::LOCK).map(|text| serde_json::from_str(text).unwrap_or_else(|_| unknown()))
    }

    fn patch(&self) -> Value {
        json!({"annotations": {keys::LOCK: json!(self).to_string()}})
    }
}

/// One change to a parent.
pub(in crate::ops) enum Edit {
    /// Applied as kubectl does.
    Apply(Value),
    /// Merged into its metadata.
    Patch(Value),
    Delete(Deletion, DeletionOptions),
}

impl Run {
    /// Waits until no live run holds the lock, and returns the parent as it then is.
    pub async fn wait_for_lock(
        &self,
        target: &Target,
        mut live: Option<Arc<Live>>,
    ) -> Result<Option<Arc<Live>>, Error> {
        let (mut announced, mut unchanged_since, mut read_at) = (None, Instant::now(), Instant::now());
        let mut expired = self.expired.lock().await;
        while let Some(holder) = live.as_deref().and_then(Holder::of) {
            let annotation = live.as_ref().and_then(|live| live.annotation(keys::LOCK));
            if read_at.saturating_duration_since(unchanged_since) >= EXPIRY {
                *expired = annotation.map(str::to_owned);
            }
            if self.engine.break_lock || expired.as_deref() == annotation {
                break;
            }
            if self.queued.get_or_init(Instant::now).elapsed() >= self.engine.lock_timeout {
                let message = format!(
                    "the set {} is locked by {} since {}; wait longer with --lock-timeout, or take it with \
                     --break-lock",
                    target.object, holder.holder, holder.since
                );
                return Err(Error::new(ErrorKind::Locked, message));
            }
            if announced.replace(holder.token.clone()) != Some(holder.token) {
                self.recorder.emit(Event::WaitingForLock { holder: holder.holder });
            }
            self.cluster
                .pause(POLL.mul_f64(0.5 + fastrand::f64()))
                .await
                .map_err(|stop| stop.while_trying_to("wait"))?;
            read_at = Instant::now();
            let before = std::mem::replace(&mut live, self.read_parent(target).await?);
            if before.as_ref().map(|live| live.annotation(keys::LOCK))
                != live.as_ref().map(|live| live.annotation(keys::LOCK))
            {
                unchanged_since = Instant::now();
            }
        }
        Ok(live)
    }

    /// Takes the lock if the parent is still exactly as seen, in which case no other run has written since.
    pub async fn try_lock(&self, seen: &Arc<Live>) -> Result<Option<Lock>, Error> {
        let (holder, lease) = (Holder::this_run(), Lease::lasting(LEASE));
        let live = match self.cluster.patch_metadata(seen, holder.patch(), keys::LOCK_MANAGER, Class::Parent).await {
            Ok(live) => Some(live),
            // The first attempt may have gone through, with its reply lost.
            Err(failure) if failure.is_stale() || failure.is_not_found() => self.read_parent(&Target::of(seen)).await?,
            Err(failure) => return Err(failure.while_trying_to(format_args!("lock the set {}", seen.reference))),
        };
        let Some(live) = live.filter(|live| Holder::of(live).is_some_and(|found| found.token == holder.token)) else {
            return Ok(None);
        };
        if let Some(before) = Holder::of(seen) {
            let how = if self.engine.break_lock { "broke the" } else { "took over the expired" };
            self.recorder.warn(format!("{how} lock of {}", before.holder));
        }
        self.cluster.set_lease(lease);
        let held =
            Arc::new(Held { run: self.clone(), target: Target::of(&live), parent: Mutex::new(live.clone()), holder });
        let mut renewal = JoinSet::new();
        renewal.spawn(held.clone().renew());
        Ok(Some(Lock { held, renewal, taken_on: live }))
    }

    /// Takes the lock, waiting for it if need be. `None` if the parent does not exist.
    pub async fn lock(&self, target: &Target, mut live: Option<Arc<Live>>) -> Result<Option<Lock>, Error> {
        for _ in 0..ATTEMPTS {
            let Some(free) = self.wait_for_lock(target, live).await? else { return Ok(None) };
            if let Some(lock) = self.try_lock(&free).await? {
                return Ok(Some(lock));
            }
            live = self.read_parent(target).await?;
        }
        Err(keeps_changing(target))
    }

    /// Makes one change to a parent that is still exactly as seen. `None` if that deleted it.
    pub(super) async fn edit_parent(
        &self,
        live: &Live,
        edit: Edit,
        class: Class,
    ) -> Result<Option<Arc<Live>>, Failure> {
        match edit {
            Edit::Apply(body) => {
                self.apply_record(&Target::of(live), &body, Precondition::Exactly(live), class).await.map(Some)
            }
            Edit::Patch(metadata) => {
                self.cluster.patch_metadata(live, metadata, keys::LOCK_MANAGER, class).await.map(Some)
            }
            Edit::Delete(deletion, options) => self.cluster.delete(&deletion, options, class).await,
        }
    }

    pub(super) async fn apply_record(
        &self,
        target: &Target,
        body: &Value,
        precondition: Precondition<'_>,
        class: Class,
    ) -> Result<Arc<Live>, Failure> {
        let (manager, validation, reply) = (keys::PARENT_MANAGER, Validation::Strict, Detail::Whole);
        let apply = Apply { target, body, manager, force: true, validation, precondition, class, reply, secrets: &[] };
        self.cluster.apply(apply).await
    }
}

fn keeps_changing(target: &Target) -> Error {
    Error::new(
        ErrorKind::Cluster,
        format!("the parent {} changes too fast to be written; stop what writes to it", target.object),
    )
}

/// The lock, while this run has it.
pub(in crate::ops) struct Lock {
    held: Arc<Held>,
    renewal: JoinSet<()>,
    /// The parent as it was when the lock was taken.
    pub taken_on: Arc<Live>,
}

struct Held {
    run: Run,
    target: Target,
    holder: Holder,
    /// The parent as last seen.
    parent: Mutex<Arc<Live>>,
}

/// Why a change was not made.
enum Setback {
    Lost(String),
    Failed(Error),
}

impl Held {
    /// Makes the change that `edit` asks for, if any. When another writer was faster, it is asked again.
    async fn update(&self, class: Class, mut edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<(), Setback> {
        let failed = |failure: Failure| {
            Setback::Failed(failure.while_trying_to(format_args!("write the parent {}", self.target.object)))
        };
        let mut parent = self.parent.lock().await;
        for _ in 0..ATTEMPTS {
            let Some(edit) = edit(&parent) else { return Ok(()) };
            match self.run.edit_parent(&parent, edit, class).await {
                Ok(written) => {
                    written.into_iter().for_each(|written| *parent = written);
                    return Ok(());
                }
                Err(failure) if failure.is_stale() || failure.is_not_found() => {}
                Err(failure) => return Err(failed(failure)),
            }
            let current = self.run.cluster.get(&self.target, class).await.map_err(failed)?;
            *parent = current.ok_or_else(|| Setback::Lost("the parent was deleted".into()))?;
            match Holder::of(&parent) {
                Some(found) if found.token == self.holder.token => {}
                Some(found) => return Err(Setback::Lost(format!("{} took the lock", found.holder))),
                None => return Err(Setback::Lost("the lock was taken away".into())),
            }
        }
        Err(Setback::Failed(keeps_changing(&self.target)))
    }

    fn lose(&self, why: String) -> Error {
        let why = self.run.lock_lost.get_or_init(|| why);
        self.run.cluster.stop().cancel();
        Error::new(ErrorKind::LockLost, why)
    }

    async fn renew(self: Arc<Self>) {
        let mut holder = self.holder.clone();
        while self.run.cluster.pause(RENEWAL).await.is_ok() {
            let mut lease = Lease::lasting(Duration::ZERO);
            let renewed = self.update(Class::Parent, |_| {
                lease = Lease::lasting(LEASE);
                holder.renewals += 1;
                Some(Edit::Patch(holder.patch()))
            });
            match renewed.await {
                Ok(()) => self.run.cluster.set_lease(lease),
                Err(Setback::Lost(why)) => drop(self.lose(why)),
                Err(Setback::Failed(error)) if error.kind() == ErrorKind::Cancelled => {}
                Err(Setback::Failed(error)) => drop(self.lose(format!("the lock could not be renewed ({error})"))),
            }
        }
    }
}

impl Lock {
    pub async fn update(&self, edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<(), Error> {
        self.held.update(Class::Parent, edit).await.map_err(|setback| match setback {
            Setback::Lost(why) => self.held.lose(why),
            Setback::Failed(error) => error,
        })
    }

    /// Makes sure that the lock is still ours, by writing to the parent.
    pub async fn confirm(&self) -> Result<(), Error> {
        self.update(|parent| {
            let holder = Holder::of(parent).unwrap_or_default();
            Some(Edit::Patch(Holder { renewals: holder.renewals + 1, ..holder }.patch()))
        })
        .await
    }

    /// Ends the set with a last change that takes the lock with it. Returns the parent if a finalizer holds it.
    pub async fn end(mut self, edit: impl FnMut(&Arc<Live>) -> Option<Edit>) -> Result<Option<Arc<Live>>, Error> {
        self.renewal.shutdown().await;
        let ended = self.held.update(Class::Parent, edit).await;
        let lingers = self.held.parent.lock().await.is_terminating();
        let error = match ended {
            Ok(()) if lingers => return Ok(Some(self.release().await)),
            Ok(()) => return Ok(None),
            // Our own change went through and its reply was lost, or the parent went with its Namespace.
            Err(Setback::Lost(why)) => match self.held.run.read_parent(&self.held.target).await? {
                Some(parent) if crate::spec::Record::is_on(&parent) && !parent.is_terminating() => self.held.lose(why),
                _ => return Ok(None),
            },
            Err(Setback::Failed(error)) => error,
        };
        self.release().await;
        Err(error)
    }

    /// Releases the lock, and returns the parent as last seen.
    pub async fn release(mut self) -> Arc<Live> {
        self.renewal.shutdown().await;
        let Held { run, holder, .. } = &*self.held;
        let unlock = |parent: &Arc<Live>| {
            let ours = Holder::of(parent).is_some_and(|found| found.token == holder.token);
            ours.then(|| Edit::Patch(json!({"annotations": {keys::LOCK: null}})))
        };
        if let Err(Setback::Failed(error)) = self.held.update(Class::Cleanup, unlock).await {
            run.recorder.warn(format!("the lock was not released, and expires in {EXPIRY:?}: {error}"));
        }
        self.held.parent.lock().await.clone()
    }
}
