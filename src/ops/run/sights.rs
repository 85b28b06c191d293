//! Follows objects as they change, with one list and watch for each kind and namespace.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};

use super::Run;
use crate::{
    Event,
    cluster::{Change, Detail, Failure, Query},
    object::Live,
    spec::{SetId, keys},
};

/// Watches share the connection's streams with the writes. Scopes beyond this many are listed now and then instead.
const MOST_WATCHES: usize = 24;
const POLL: Duration = Duration::from_secs(1);

pub(super) struct Sights {
    run: Run,
    scopes: Mutex<HashMap<String, Arc<Scope>>>,
    followers: Mutex<JoinSet<()>>,
    watches: Arc<Semaphore>,
}

impl Sights {
    pub fn new(run: &Run) -> Self {
        let watches = Arc::new(Semaphore::new(MOST_WATCHES));
        Self { run: run.clone(), scopes: Mutex::default(), followers: Mutex::default(), watches }
    }

    /// Follows `live` along with its set, or by its name if it has no label.
    pub fn subscribe(&self, live: &Live) -> watch::Receiver<Sight> {
        let labels = live.label(keys::PART_OF).map(|id| SetId::from_label(id).selector());
        let mut query = Query::new(
            &live.resource,
            live.reference.namespace.as_deref(),
            labels.as_deref().unwrap_or_default(),
            Detail::Whole,
        );
        query.name = labels.is_none().then(|| live.meta.name.clone());
        let key = format!("{query} {} {} {:?}", query.resource.version, query.labels, query.name);
        let mut scopes = locked(&self.scopes);
        if let Some(mut state) = scopes.get(&key).map(|scope| locked(&scope.0)).filter(|state| !state.ended) {
            return state.sight(&live.meta.name).subscribe();
        }
        let scope = Arc::<Scope>::default();
        let receiver = locked(&scope.0).sight(&live.meta.name).subscribe();
        locked(&self.followers).spawn(follow(self.run.clone(), query, scope.clone(), self.watches.clone()));
        scopes.insert(key, scope);
        receiver
    }
}

/// What is known of one name.
#[derive(Clone, Default)]
pub(super) struct Sight {
    /// The object as last seen, even if it has gone since.
    pub last: Option<Arc<Live>>,
    pub present: bool,
    /// The resourceVersion that this is true of. It tells a sight from before our own write from one after it.
    pub as_of: Option<u64>,
    pub failure: Option<Failure>,
}

#[derive(Default)]
struct Scope(Mutex<ScopeState>);

#[derive(Default)]
struct ScopeState {
    sights: HashMap<String, watch::Sender<Sight>>,
    listed_at: Option<u64>,
    ended: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn revision(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or_default()
}

impl ScopeState {
    fn sight(&mut self, name: &str) -> &watch::Sender<Sight> {
        let as_of = self.listed_at;
        self.sights.entry(name.into()).or_insert_with(|| watch::Sender::new(Sight { as_of, ..Sight::default() }))
    }

    fn see(&mut self, live: Arc<Live>, present: bool) {
        let as_of = self.listed_at.max(Some(revision(&live.meta.resource_version)));
        self.sight(&live.meta.name).send_replace(Sight { last: Some(live.clone()), present, as_of, failure: None });
    }

    fn see_all(&mut self, objects: Vec<Arc<Live>>, as_of: u64) {
        self.listed_at = Some(as_of);
        objects.into_iter().for_each(|live| self.see(live, true));
        for sight in self.sights.values().filter(|sight| sight.borrow().as_of < Some(as_of)) {
            sight.send_modify(|sight| (sight.present, sight.as_of) = (false, Some(as_of)));
        }
    }
}

/// Keeps `scope` up to date until the run ends.
async fn follow(run: Run, query: Query, scope: Arc<Scope>, watches: Arc<Semaphore>) {
    let (mut permit, mut setbacks) = (watches.try_acquire().ok(), 0);
    loop {
        let listing = match run.cluster.list_some(&query, usize::MAX, |_| true).await {
            Ok(listing) => listing,
            Err(failure) => {
                let mut state = locked(&scope.0);
                state.ended = true;
                // The kind is gone, and its objects with it.
                return if failure.is_not_found() {
                    state.see_all(Vec::new(), u64::MAX)
                } else {
                    state
                        .sights
                        .values()
                        .for_each(|sight| sight.send_modify(|sight| sight.failure = Some(failure.clone())))
                };
            }
        };
        locked(&scope.0).see_all(listing.objects, revision(&listing.resource_version));
        let report = |change| match change {
            Change::Seen(live) => locked(&scope.0).see(live, true),
            Change::Gone(live) => locked(&scope.0).see(live, false),
        };
        let watched = if permit.is_some() {
            Some(run.cluster.watch(&query, &listing.resource_version, report).await)
        } else {
            None
        };
        match watched {
            Some(Ok(())) => setbacks = 0,
            Some(Err(failure)) if matches!(failure.code(), Some(403 | 405)) => permit = None,
            Some(Err(failure)) => {
                setbacks += 1;
                let (request, delay_ms) = (format!("watch {query}"), 50 << setbacks.min(6));
                run.recorder.emit(Event::Retrying {
                    request,
                    reason: failure.to_string(),
                    attempt: setbacks,
                    delay_ms,
                });
                tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            }
            None => loop {
                tokio::time::sleep(POLL).await;
                if locked(&scope.0).sights.values().any(|sight| sight.receiver_count() > 0) {
                    break;
                }
            },
        }
    }
}
