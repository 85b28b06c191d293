//! Looks inside a Namespace or a CRD that is about to be deleted.

use std::{collections::HashSet, sync::Arc};

use super::{
    applied::Setback,
    execute::Execution,
    kinds::{Absence, of_crd},
    prune::plainly,
    scan::Reach,
};
use crate::{
    cluster::{Class, Detail, Failure, Query, Target},
    object::Live,
    plan::{containers, guards::Reason},
};

impl Execution<'_> {
    /// Why `live` may not be deleted, if it is a Namespace or a CRD, by what it holds right now.
    pub(super) async fn guard_container(
        &self,
        live: &Live,
        going: &HashSet<String>,
    ) -> Result<Option<Reason>, Setback> {
        let (run, container) = (self.run, &live.reference);
        if !container.group_kind.is_container() || self.rules.options.deletion.force {
            return Ok(None);
        }
        let (contents, unseen) = if container.group_kind.is_namespace() {
            let mut catalog = run.cluster.discover().await.map_err(plainly)?;
            let is_pruned = |name: String| {
                let mut removals = self.plan.removals().map(|removal| &removal.live);
                removals.any(|other| {
                    other.reference.group_kind.is_api_service()
                        && other.meta.name == name
                        && going.contains(&other.meta.uid)
                })
            };
            catalog.stale.retain(|(group, version)| !is_pruned(format!("{version}.{group}")));
            let queries = catalog.stored().filter(|resource| resource.group_kind.parts() != ("", "Event"));
            let queries = queries.map(|resource| Query::new(resource, None, "", Detail::Metadata)).collect();
            let scan = run
                .scan(&catalog, queries, Reach::Namespace(&container.name), &|_| true)
                .await
                .map_err(|_| Setback::Stopped)?;
            let gaps = scan.gaps();
            (scan.found.objects, gaps)
        } else {
            let crd = run.cluster.get(&Target::of(live), Class::Read).await.map_err(plainly)?;
            match crd.map_or(Absence::Gone, |crd| of_crd(&crd.value())) {
                Absence::Served(mut served) => match run
                    .cluster
                    .list(&Query::new(&Arc::new(served.swap_remove(0)), None, "", Detail::Metadata))
                    .await
                {
                    Ok(instances) => (instances, Vec::new()),
                    Err(Failure::Stopped) => return Err(Setback::Stopped),
                    Err(failure) => (Vec::new(), vec![format!("its instances ({failure})")]),
                },
                Absence::Hidden { why, .. } => (Vec::new(), vec![format!("its instances ({why})")]),
                Absence::Gone | Absence::Unknown => return Ok(None),
            }
        };
        Ok(containers::judge(container, &contents, &unseen, going, self.rules.set))
    }
}
