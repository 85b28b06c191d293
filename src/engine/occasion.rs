//! `occasion`: whether a chart is to be rendered for an install or an upgrade.

use super::call::Call;
use crate::{
    cluster::{Detail, Query},
    object::Resource,
    observe,
    report::Error,
    spec::{Deploy, ReleaseContext, SetRef},
};

pub(super) async fn occasion(call: &Call<'_>, set: &SetRef) -> Result<ReleaseContext, Error> {
    let namespace = call.namespace_of(set)?;
    let parent = observe::parent::peek(&call.cluster, set, namespace).await?;
    let deploy = match Deploy::of(parent.as_deref()) {
        Some(deploy) => deploy,
        None => of_helm_release(call, set, namespace).await?,
    };
    Ok(ReleaseContext::new(deploy, parent.as_deref()))
}

/// To take over a release that Helm has installed is an upgrade of it.
async fn of_helm_release(call: &Call<'_>, set: &SetRef, namespace: &str) -> Result<Deploy, Error> {
    let records = Query::new(
        &Resource::secrets(),
        Some(namespace),
        "owner=helm,status in (deployed,superseded)",
        Detail::Metadata,
    );
    match call.cluster.list_some(&records, usize::MAX, |record| record.label("name") == Some(set.release_name())).await
    {
        Ok(found) if found.objects.is_empty() => Ok(Deploy::Install),
        Ok(_) => Ok(Deploy::Upgrade),
        Err(failure) if failure.is_forbidden() => {
            call.cluster.recorder().warn(
                "this user may not list Secrets, so a Helm release of this name goes unnoticed, and this is an install",
            );
            Ok(Deploy::Install)
        }
        Err(failure) => Err(failure.while_trying_to("look for a Helm release of this name")),
    }
}
