//! Follows objects as they change, with one list and watch for each kind and namespace.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};

use super::kinds;
use crate::{
    cluster::{self, Cluster, Detail, Query, Update},
    object::{Failure, Live, revision},
    spec::{SetId, keys},
};

/// Watches share the connection's streams with the writes. Scopes beyond this many are listed now and then instead.
const MOST_WATCHES: usize = 24;
const POLL: Duration = Duration::from_secs(1);

pub(crate) struct Watches {
    cluster: Cluster,
    scopes: Mutex<HashMap<String, SharedScope>>,
    followers: Mutex<JoinSet<()>>,
    watches: Arc<Semaphore>,
}

impl Watches {
    pub fn new(cluster: &Cluster) -> Self {
        let watches = Arc::new(Semaphore::new(MOST_WATCHES));
        Self { cluster: cluster.clone(), scopes: Mutex::default(), followers: Mutex::default(), watches }
    }

    /// Follows `live` along with its set, or by its name if it has no label.
    pub fn subscribe(&self, live: &Live) -> watch::Receiver<Latest> {
        let labels = live.label(keys::PART_OF).map(|id| SetId::from_label(id).selector()).unwrap_or_default();
        let mut query = Query::new(&live.resource, live.reference.namespace.as_deref(), &labels, Detail::Whole);
        query.name = labels.is_empty().then(|| live.meta.name.clone());
        let subscribe = |state: &mut ScopeState| {
            state.known = state.known.max(revision(&live.meta.resource_version));
            state.latest(&live.meta.name).subscribe()
        };
        self.scope(query, subscribe).1
    }

    /// Follows all that `query` finds. Whoever asks for the same shares one watch.
    pub fn feed(&self, query: Query) -> Feed {
        let (scope, changes) = self.scope(query, |state| state.changes.subscribe());
        Feed { scope, changes }
    }

    /// `subscribe` is called before anything is reported to it. A feed that has failed is not tried again.
    fn scope<T>(&self, query: Query, subscribe: impl FnOnce(&mut ScopeState) -> T) -> (SharedScope, T) {
        let name = query.name.as_deref().unwrap_or_default();
        let key = format!("{query} {} {} {name}", query.resource.version, query.labels);
        let is_feed = query.labels.is_empty() && name.is_empty();
        let mut scopes = locked(&self.scopes);
        let known = scopes.get(&key).filter(|scope| is_feed || !locked(scope).ended).cloned();
        let scope = known.clone().unwrap_or_default();
        let subscription = subscribe(&mut locked(&scope));
        if known.is_none() {
            locked(&self.followers).spawn(follow(self.cluster.clone(), query, scope.clone(), self.watches.clone()));
            scopes.insert(key, scope.clone());
        }
        (scope, subscription)
    }
}

/// All objects of one kind in one namespace, as they change.
pub(crate) struct Feed {
    scope: SharedScope,
    changes: watch::Receiver<()>,
}

impl Feed {
    /// Waits for the first list, or for its failure.
    pub async fn filled(&mut self) {
        let is_filled = |state: &ScopeState| state.ended || state.listed_at.is_some();
        while !is_filled(&locked(&self.scope)) {
            self.changed().await;
        }
    }

    pub async fn changed(&mut self) {
        // The scope holds the sender, so this cannot fail.
        let _ = self.changes.changed().await;
    }

    pub fn failure(&self) -> Option<Failure> {
        locked(&self.scope).failure.clone()
    }

    /// Sorted by name.
    pub fn select(&self, wanted: impl Fn(&Live) -> bool) -> Vec<Arc<Live>> {
        let present = |latest: &watch::Sender<Latest>| {
            let latest = latest.borrow();
            latest.last.as_ref().filter(|live| latest.present && wanted(live)).cloned()
        };
        let mut found: Vec<_> = locked(&self.scope).names.values().filter_map(present).collect();
        found.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
        found
    }
}

/// What is known of one name.
#[derive(Clone, Default)]
pub(crate) struct Latest {
    /// The object as last seen, even if it has gone since.
    pub last: Option<Arc<Live>>,
    pub present: bool,
    /// The resourceVersion that this is true of. It tells a state from before our own write from one after it.
    pub as_of: Option<u64>,
    pub failure: Option<Failure>,
}

/// The objects that one query finds.
type SharedScope = Arc<Mutex<ScopeState>>;

#[derive(Default)]
struct ScopeState {
    names: HashMap<String, watch::Sender<Latest>>,
    listed_at: Option<u64>,
    /// The latest revision that a subscriber has seen.
    known: u64,
    ended: bool,
    failure: Option<Failure>,
    changes: watch::Sender<()>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ScopeState {
    fn latest(&mut self, name: &str) -> &watch::Sender<Latest> {
        let as_of = self.listed_at;
        self.names.entry(name.into()).or_insert_with(|| watch::Sender::new(Latest { as_of, ..Latest::default() }))
    }

    fn has_subscribers(&self) -> bool {
        self.changes.receiver_count() > 0 || self.names.values().any(|latest| latest.receiver_count() > 0)
    }

    fn see(&mut self, live: Arc<Live>, present: bool) {
        let as_of = self.listed_at.max(Some(revision(&live.meta.resource_version)));
        self.latest(&live.meta.name).send_replace(Latest { last: Some(live.clone()), present, as_of, failure: None });
        self.changes.send_replace(());
    }

    fn see_all(&mut self, objects: Vec<Arc<Live>>, as_of: u64) {
        self.listed_at = Some(as_of);
        self.changes.send_replace(());
        let listed: HashSet<&String> = objects.iter().map(|live| &live.meta.name).collect();
        for (_, latest) in self.names.iter().filter(|(name, _)| !listed.contains(name)) {
            latest.send_modify(|latest| (latest.present, latest.as_of) = (false, latest.as_of.max(Some(as_of))));
        }
        objects.into_iter().for_each(|live| self.see(live, true));
    }
}

/// Keeps `scope` up to date until the run ends.
async fn follow(cluster: Cluster, query: Query, scope: SharedScope, watches: Arc<Semaphore>) {
    let (mut permit, mut failures) = (watches.try_acquire().ok(), 0);
    loop {
        // Not every aggregated API dates its lists, but none is older than what was seen before it began.
        let known = locked(&scope).known;
        let listing = match cluster.list_some(&query, usize::MAX, |_| true).await {
            Ok(listing) => listing,
            Err(failure) => {
                let is_gone = failure.is_not_found() && kinds::is_gone(&cluster, &query.resource.group_kind).await;
                let mut state = locked(&scope);
                state.ended = true;
                if is_gone {
                    return state.see_all(Vec::new(), u64::MAX);
                }
                state.failure = Some(failure.clone());
                state.changes.send_replace(());
                let fail = |latest: &mut Latest| latest.failure = Some(failure.clone());
                return state.names.values().for_each(|latest| latest.send_modify(fail));
            }
        };
        locked(&scope).see_all(listing.objects, revision(&listing.resource_version).max(known));
        let report = |change| match change {
            Update::Seen(live) => locked(&scope).see(live, true),
            Update::Gone(live) => locked(&scope).see(live, false),
        };
        if permit.is_none() || listing.resource_version.is_empty() {
            // Poll, but only while somebody listens.
            tokio::time::sleep(POLL).await;
            while !locked(&scope).has_subscribers() {
                tokio::time::sleep(POLL).await;
            }
            continue;
        }
        match cluster::watch(&cluster, &query, &listing.resource_version, report).await {
            Ok(()) => failures = 0,
            Err(failure) if matches!(failure.code(), Some(403 | 405)) => permit = None,
            Err(failure) => {
                failures += 1;
                let delay = Duration::from_millis(50 << failures.min(6));
                cluster.recorder().retrying(&format!("watch {query}"), &failure, failures, delay);
                tokio::time::sleep(delay).await;
            }
        }
    }
}
