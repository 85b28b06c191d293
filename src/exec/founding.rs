//! Creates a set's parent, after what it needs.

use std::sync::Arc;

use super::{Awaited, Waiter};
use crate::{
    Error,
    cluster::Cluster,
    object::Live,
    parent::founding::{create, create_plain},
    plan::{Rules, parent::Founding},
};

/// Returns the new parent, or `None` if somebody else was faster.
pub(crate) async fn found(
    cluster: &Cluster,
    founding: &Founding,
    rules: &Rules,
    waiter: &Waiter,
) -> Result<Option<Arc<Live>>, Error> {
    for home in &founding.homes {
        if let Some(old) = &home.predecessor {
            waiter.gone(old, waiter.deadline()).await.map_err(|unmet| waiter.error(old, "gone", &unmet))?;
        }
        let Some(created) = create(cluster, home, rules).await? else { return Ok(None) };
        waiter
            .ready(&Awaited {
                live: created.clone(),
                secrets: Vec::new(),
                is_changed: true,
                may_recover: false,
                is_hook: false,
            })
            .await
            .map_err(|unmet| waiter.error(&created, "ready", &unmet))?;
    }
    match &founding.manifest {
        Some(manifest) => create(cluster, manifest, rules).await,
        None => create_plain(cluster, &founding.record, rules).await,
    }
}
