//! Looks inside Namespaces and CRDs that are about to be deleted.

use std::{collections::HashMap, sync::Arc};

use super::listing::{ListOptions, in_places, list_in, list_unlisted};
use crate::{
    cluster::{Class, Cluster, Detail, Query, discover},
    object::{Absence, Failure, ListResult, Live, Resource, Target, Unread, UnreadCause},
    spec::Hints,
};

/// What each of `containers` holds, by its uid. The APIServices named in `retired` are being deleted.
pub(crate) async fn contents(
    cluster: &Cluster,
    containers: &[Arc<Live>],
    retired: &[String],
) -> HashMap<String, ListResult> {
    let (namespaces, crds): (Vec<_>, Vec<_>) =
        containers.iter().partition(|live| live.reference.group_kind.is_namespace());
    let instances = cluster.each(crds.len(), |index| instances(cluster, crds[index])).await;
    let mut contents: HashMap<_, _> = crds.iter().map(|crd| crd.meta.uid.clone()).zip(instances).collect();
    if namespaces.is_empty() {
        return contents;
    }
    let mut all = in_namespaces(cluster, &namespaces, retired).await;
    let mut objects: HashMap<Option<String>, Vec<Arc<Live>>> = HashMap::new();
    for live in all.iter_mut().flat_map(|all| std::mem::take(&mut all.objects)) {
        objects.entry(live.reference.namespace.clone()).or_default().push(live);
    }
    for namespace in namespaces {
        let name = &namespace.meta.name;
        let concerns_it = |unread: &&Unread| unread.namespace().is_none_or(|place| place == name);
        let held = match &all {
            Ok(all) => ListResult {
                objects: objects.remove(&Some(name.clone())).unwrap_or_default(),
                unread: all.unread.iter().filter(concerns_it).cloned().collect(),
                silent_apis: all.silent_apis.clone(),
                ..ListResult::default()
            },
            Err(failure) => ListResult::failed(&namespace.reference.group_kind, UnreadCause::Failed(failure.clone())),
        };
        contents.insert(namespace.meta.uid.clone(), held);
    }
    contents
}

/// Lists the objects of all `namespaces` in one scan.
async fn in_namespaces(
    cluster: &Cluster,
    namespaces: &[&Arc<Live>],
    retired: &[String],
) -> Result<ListResult, Failure> {
    let mut catalog = discover(cluster).await?;
    catalog.stale.retain(|(group, version)| !retired.contains(&format!("{version}.{group}")));
    let kinds = catalog.stored().filter(|resource| resource.namespaced && resource.group_kind.parts() != ("", "Event"));
    let scope = Hints {
        kinds: kinds.map(|resource| resource.group_kind.clone()).collect(),
        namespaces: namespaces.iter().map(|namespace| namespace.meta.name.clone()).collect(),
    };
    let options = ListOptions { is_scan: true, ..ListOptions::metadata() };
    let mut found = list_in(cluster, &catalog, "", &scope, &options).await.map_err(|_| Failure::Stopped)?;
    found.unread.retain(Unread::fails_a_run);
    found.note_silent_apis(&catalog);
    Ok(found)
}

async fn instances(cluster: &Cluster, crd: &Live) -> ListResult {
    let read = |resource: Arc<Resource>| async move {
        in_places(cluster, &Query::new(&resource, None, "", Detail::Metadata), &[None], &|_| true).await
    };
    match cluster.get(&Target::of(crd), Class::Read).await {
        Ok(Some(crd)) => {
            let crd = crd.value();
            list_unlisted(&Resource::kind_of_crd(&crd), Absence::of_crd(&crd), &read).await
        }
        Ok(None) => ListResult::default(),
        Err(failure) => ListResult::failed(&crd.reference.group_kind, UnreadCause::Failed(failure)),
    }
}
