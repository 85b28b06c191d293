//! `occasion`: whether a chart is to be rendered for an install or an upgrade.

use std::sync::Arc;

use super::call::Call;
use crate::{
    cluster::{Detail, Query},
    model::Hook,
    object::{Live, Resource},
    observe,
    report::Error,
    spec::{Deploy, HistoryIndex, ReleaseContext, SetRef},
};

/// `release` is the name that the user has given to the release, if any.
pub(super) async fn occasion(call: &Call<'_>, set: &SetRef, release: Option<&str>) -> Result<ReleaseContext, Error> {
    let namespace = call.namespace_of(set)?;
    let parent = observe::parent::peek(&call.cluster, set, namespace).await?;
    let has_index =
        parent.as_deref().is_some_and(|parent| HistoryIndex::on(parent).is_ok_and(|it| it.last().is_some()));
    let (deploy, helm_revision) = match Deploy::of(parent.as_deref()) {
        Some(Deploy::Install) if !has_index && has_ordinary_members(call, set).await? => (Deploy::Upgrade, None),
        Some(deploy) => (deploy, None),
        // To take over a release that Helm has installed is an upgrade of it.
        None => match helm_revision(call, release.unwrap_or(set.release_name()), namespace).await? {
            Some(revision) => (Deploy::Upgrade, Some(revision)),
            None => (Deploy::Install, None),
        },
    };
    let mut context = ReleaseContext::new(deploy, parent.as_deref());
    context.rendered.revision = helm_revision.unwrap_or(context.rendered.revision);
    if let Some(release) = release {
        context.release_name = (release != set.release_name()).then(|| release.into());
    }
    Ok(context)
}

/// A set of format 1 says that it is an install until its last hook has succeeded.
async fn has_ordinary_members(call: &Call<'_>, set: &SetRef) -> Result<bool, Error> {
    let opened = call.open(set).await?;
    let (intent, snapshot) = call.members(&opened, opened.live.clone()).await?;
    let is_ordinary = |live: &Arc<Live>| !Hook::marks(live) && !live.reference.group_kind.is_container();
    Ok(snapshot.labelled.iter().any(|live| intent.set.has_member(live) && is_ordinary(live)))
}

/// The latest revision that Helm has deployed of `release`.
async fn helm_revision(call: &Call<'_>, release: &str, namespace: &str) -> Result<Option<u32>, Error> {
    let records = Query::new(
        &Resource::secrets(),
        Some(namespace),
        "owner=helm,status in (deployed,superseded)",
        Detail::Metadata,
    );
    match call.cluster.list_some(&records, usize::MAX, |record| record.label("name") == Some(release)).await {
        Ok(found) => {
            let number =
                |record: &Arc<Live>| record.label("version")?.parse().ok().filter(|it| (1..1 << 30).contains(it));
            Ok(found.objects.iter().map(|record| number(record).unwrap_or(1)).max())
        }
        Err(failure) if failure.is_forbidden() => {
            call.cluster.recorder().warn(
                "this user may not list Secrets, so a Helm release of this name goes unnoticed, and this is an install",
            );
            Ok(None)
        }
        Err(failure) => Err(failure.while_trying_to("look for a Helm release of this name")),
    }
}
