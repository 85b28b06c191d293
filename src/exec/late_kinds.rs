//! Waits for the kinds that dependencies install during a run.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};

use crate::{
    cluster::{Cluster, discover},
    model::{Desired, Hint, WriteFailure},
    object::{Catalog, Resource, text},
    report::Event,
};

const POLL: Duration = Duration::from_millis(500);

/// Discovery as last repeated, which all that wait share.
#[derive(Default)]
pub(super) struct LateKinds(Mutex<Option<(Instant, Catalog)>>);

impl LateKinds {
    pub async fn wait(
        &self,
        cluster: &Cluster,
        desired: &Desired,
        deadline: Instant,
    ) -> Result<Arc<Resource>, WriteFailure> {
        let object = &desired.reference;
        let api_version = text(&desired.body, "/apiVersion");
        let reason = format!("the server does not have the kind {} in {api_version}", object.group_kind.kind);
        cluster.recorder().emit(Event::Waiting { set: None, object: object.clone(), reason: reason.clone() });
        let found = self.poll(cluster, desired, deadline).await;
        cluster.recorder().emit(Event::Waited { set: None, object: object.clone() });
        found?.ok_or_else(|| {
            WriteFailure::failed(format!(
                "{reason}, although its dependencies are ready; check the spelling, or raise {}",
                cluster.recorder().names.of(Hint::Timeout)
            ))
        })
    }

    async fn poll(
        &self,
        cluster: &Cluster,
        desired: &Desired,
        deadline: Instant,
    ) -> Result<Option<Arc<Resource>>, WriteFailure> {
        loop {
            let mut latest = self.0.lock().await;
            if latest.as_ref().is_none_or(|(at, _)| at.elapsed() >= POLL) {
                *latest = Some((Instant::now(), discover(cluster).await?));
            }
            let served = |(_, catalog): &(_, Catalog)| {
                catalog.version(&desired.reference.group_kind, desired.version()).cloned()
            };
            let found = latest.as_ref().and_then(served);
            drop(latest);
            if found.is_some() || Instant::now() >= deadline {
                return Ok(found);
            }
            cluster.pause(POLL).await?;
        }
    }
}
