//! The pods, ReplicaSets and Warning events around an object. All objects of a namespace share three watches.

use std::{collections::HashSet, sync::Arc};

use futures::future::{join_all, select_all};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{
    owner_graph,
    watches::{Feed, Watches},
};
use crate::{
    cluster::{Class, Cluster, Detail, Query},
    health::{
        LogSource,
        rollout::{self, RelatedObjects},
    },
    object::{Catalog, Live, ObjectRef, OwnerGraph, Resource, Target, secret},
    plan::input::references,
};

/// The most that is read of one log, and shown of one line.
const LOG_BYTES: usize = 256 * 1024;
const LINE_CHARS: usize = 500;

/// The owners of pods, as far as they have been looked up.
pub(crate) struct PodOwners {
    catalog: Arc<Catalog>,
    known: Mutex<OwnerGraph>,
}

impl PodOwners {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, known: Mutex::default() }
    }

    /// Those of `pods` that `uid` owns, by way of any other objects.
    async fn below(&self, cluster: &Cluster, uid: &str, mut pods: Vec<Arc<Live>>) -> Vec<Arc<Live>> {
        let mut known = self.known.lock().await;
        let is_new = |pod: &&Arc<Live>| pod.meta.owner_references.iter().any(|owner| !known.0.contains_key(&owner.uid));
        let new = pods.iter().filter(is_new).cloned().collect();
        known.0.extend(owner_graph::trace(cluster, &self.catalog, new).await.0);
        pods.retain(|pod| known.of(pod).uids.contains(uid));
        pods
    }
}

pub(crate) struct Surroundings {
    events: Feed,
    pods: Option<Feed>,
    replica_sets: Option<Feed>,
}

impl Surroundings {
    /// `None` for a cluster-scoped object.
    pub fn of(live: &Live, watches: &Watches) -> Option<Self> {
        let (kind, namespace) = (&live.reference.group_kind, live.reference.namespace.as_deref()?);
        let all = |resource| Query::new(&resource, Some(namespace), "", Detail::Whole);
        Some(Self {
            events: watches.feed(Query { fields: "type=Warning", ..all(Resource::events()) }),
            pods: rollout::may_have_pods(kind).then(|| watches.feed(all(Resource::pods()))),
            replica_sets: (kind.parts() == ("apps", "Deployment")).then(|| watches.feed(all(Resource::replica_sets()))),
        })
    }

    fn feeds(&mut self) -> impl Iterator<Item = &mut Feed> {
        [&mut self.events].into_iter().chain(&mut self.pods).chain(&mut self.replica_sets)
    }

    pub async fn filled(&mut self) {
        join_all(self.feeds().map(Feed::filled)).await;
    }

    pub async fn changed(&mut self) {
        select_all(self.feeds().map(|feed| Box::pin(feed.changed()))).await;
    }

    /// What could not be read, and why.
    pub fn gaps(&mut self) -> Vec<String> {
        let failures = self.feeds().filter_map(|feed| feed.failure()).filter(|failure| !failure.is_stopped());
        failures.map(|failure| failure.to_string()).collect()
    }

    /// The current pods, ReplicaSet and events of `live`, whose content is `content`.
    pub async fn related(
        &self,
        cluster: &Cluster,
        owners: &PodOwners,
        live: &Arc<Live>,
        content: &Value,
    ) -> RelatedObjects {
        let is_new = |set: &Live| set.is_owned_by(&live.meta.uid) && rollout::is_new_replica_set(live, set);
        let replica_set = self.replica_sets.as_ref().and_then(|feed| feed.select(is_new).pop());
        let owner = &replica_set.as_ref().unwrap_or(live).meta.uid;
        let pods = match &self.pods {
            Some(_) if rollout::is_unseen(content) && live.reference.group_kind.is_built_in() => {
                return RelatedObjects::default();
            }
            Some(_) if live.reference.group_kind.parts() == ("", "Pod") => vec![live.clone()],
            Some(pods) if live.reference.group_kind.is_built_in() => {
                pods.select(|pod| pod.is_owned_by(owner) && rollout::is_new_pod(content, pod))
            }
            // To trace a pod takes requests, so only the pods with a false condition are traced.
            Some(pods) => {
                let is_failing = |pod: &Live| !pod.is_terminating() && pod.mentions(r#""status":"False""#);
                owners.below(cluster, owner, pods.select(is_failing)).await
            }
            None => Vec::new(),
        };
        let is_near = |event: &Live| pods.iter().chain([live]).any(|near| event.mentions(&near.meta.uid));
        let is_named =
            |event: &Live| pods.iter().chain([live]).any(|near| event.meta.name.starts_with(&near.meta.name));
        let events = self.events.select(|event| is_named(event) && is_near(event));
        let contents = |lives: &[Arc<Live>]| lives.iter().map(|live| live.value()).collect();
        let is_outdated =
            |pod: &Live| pod.is_owned_by(owner) && !pod.is_terminating() && !rollout::is_new_pod(content, pod);
        let stateful = self.pods.as_ref().filter(|_| live.reference.group_kind.is_stateful_set());
        let outdated = contents(&stateful.map(|pods| pods.select(is_outdated)).unwrap_or_default());
        let replica_set = replica_set.map(|set| set.value());
        RelatedObjects { pods: contents(&pods), outdated, replica_set, events: contents(&events) }
    }
}

/// The last `count` lines of a log, fit to be shown, and the run that they are of.
pub(crate) async fn log(
    cluster: &Cluster,
    namespace: Option<&str>,
    mut source: LogSource,
    count: u32,
    mask: impl Fn(&str) -> String,
) -> Result<(LogSource, Vec<String>), String> {
    let mut read = cluster.log(namespace, &source, count, LOG_BYTES).await;
    // The container may have restarted since, and the kubelet keeps only one earlier run.
    if read.as_ref().map_or_else(|failure| failure.code() == Some(400), |text| text.starts_with(b"unable to retrieve"))
    {
        source.previous ^= true;
        read = cluster.log(namespace, &source, count, LOG_BYTES).await;
    }
    let bytes = read.map_err(|failure| failure.to_string())?;
    // A line that the limit has cut may end in half a secret.
    let is_whole = |end: &usize| bytes.len() < LOG_BYTES || *end == 0 || bytes[end - 1] == b'\n';
    let text = String::from_utf8_lossy(&bytes[..(0..=bytes.len()).rfind(is_whole).unwrap_or_default()]);

    Ok((source, mask(&text).lines().map(printable).collect()))
}

/// The values of the Secrets that `pod` names, but for those that were `read` before.
pub(crate) async fn secrets_of(cluster: &Cluster, pod: &Value, read: &mut HashSet<ObjectRef>) -> Vec<String> {
    let reference = ObjectRef::new(Resource::pods().group_kind.clone(), pod["metadata"]["namespace"].as_str(), "");
    let mut values = Vec::new();
    for used in references::referenced(&reference, pod) {
        if used.group_kind.is_secret()
            && read.insert(used.clone())
            && let Ok(Some(live)) = cluster.get(&Target::new(&Resource::secrets(), &used), Class::Probe).await
        {
            values.extend(secret::values(&live.value()));
        }
    }
    values
}

fn printable(line: &str) -> String {
    let spelt = |c: char| if c.is_control() && c != '\t' { c.escape_default().to_string() } else { c.into() };
    let cut = line.chars().nth(LINE_CHARS).map(|_| "…".to_owned());
    line.chars().take(LINE_CHARS).map(spelt).chain(cut).collect()
}
