//! Fetches the schemas of a few kinds.

use std::{collections::HashMap, sync::Arc};

use crate::{
    cluster::{Class, Cluster, open_api},
    model::PreparedInput,
    object::{GroupKind, Resource, Schema, Target},
};

/// A CRD of the input speaks for its kind, then the one in the cluster. The OpenAPI document lags behind that, but
/// every user may read it.
pub(super) async fn fetch(
    cluster: &Cluster,
    kinds: &[Arc<Resource>],
    prepared: &PreparedInput,
) -> HashMap<(GroupKind, String), Schema> {
    let in_crd = |index: usize| async move {
        let resource = Some(&kinds[index]).filter(|resource| !resource.group_kind.is_built_in())?;
        let crd = Target::named(Resource::crds(), None, &resource.qualified());
        match prepared.objects.iter().find(|desired| desired.reference == crd.object && desired.exclusion.is_none()) {
            Some(desired) => Schema::in_crd(&desired.body, &resource.version),
            None => Schema::in_crd(&cluster.get(&crd, Class::Read).await.ok()??.value(), &resource.version),
        }
    };
    let defined = cluster.each(kinds.len(), in_crd).await;
    let undefined = kinds.iter().zip(&defined).filter(|(_, schema)| schema.is_none());
    let apis = Vec::from_iter(HashMap::<_, _>::from_iter(undefined.map(|(kind, _)| (kind.api_version(), kind))));
    let documents = cluster.each(apis.len(), |index| open_api(cluster, apis[index].1)).await;
    let documents = apis.iter().zip(documents).filter_map(|((api, _), document)| Some((api, Arc::new(document.ok()?))));
    let documents: HashMap<_, _> = documents.collect();
    let schema = |(resource, defined): (&Arc<Resource>, Option<Schema>)| {
        let schema = defined.or_else(|| Schema::in_document(documents.get(&resource.api_version())?, resource))?;
        Some(((resource.group_kind.clone(), resource.version.clone()), schema))
    };
    kinds.iter().zip(defined).filter_map(schema).collect()
}
