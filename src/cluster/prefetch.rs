//! Lists that are asked for before discovery has said that they are the right ones, which saves a round trip.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use tokio_util::task::AbortOnDropHandle;

use super::{client::Cluster, page::ListPage, request::Request};
use crate::object::{Failure, Live, revision};

type Pending = AbortOnDropHandle<Result<ListPage, Failure>>;

/// First pages that have been requested early. Each is used once, and only for an identical request.
#[derive(Debug, Default)]
pub(crate) struct Prefetch {
    pages: Mutex<HashMap<(String, &'static str), Pending>>,
    /// The revision of the set's parent, if it has one.
    parent: Option<u64>,
    /// The selector of these lists, which may also match the members of another set.
    pub labels: Option<String>,
}

impl Prefetch {
    pub(super) fn ask(cluster: &Cluster, requests: impl Iterator<Item = Request>) -> Self {
        let ask = |request: Request| {
            let (cluster, key) = (cluster.clone(), (request.uri(), request.accept));
            (key, AbortOnDropHandle::new(tokio::spawn(async move { ListPage::read(&cluster, &request).await })))
        };
        Self { pages: Mutex::new(requests.map(ask).collect()), parent: None, labels: None }
    }

    pub fn selecting(self, labels: String) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// The lock on `parent` vouches only for what was seen after its last change, so an older page is not used.
    pub fn after(self, parent: Option<&Live>) -> Self {
        Self { parent: parent.map(|parent| revision(&parent.meta.resource_version)), ..self }
    }

    pub(super) async fn take(&self, request: &Request) -> Option<Result<ListPage, Failure>> {
        let pending =
            self.pages.lock().unwrap_or_else(PoisonError::into_inner).remove(&(request.uri(), request.accept))?;
        let is_current = |page: &ListPage| match self.parent {
            Some(parent) => (1..=revision(&page.metadata.resource_version)).contains(&parent),
            // Members without a parent may be those of a set that has been deleted since.
            None => page.items.as_ref().is_none_or(Vec::is_empty) && page.metadata.r#continue.is_empty(),
        };
        pending.await.ok().filter(|page| page.as_ref().map_or(true, is_current))
    }
}
