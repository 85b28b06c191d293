//! Gets and paged lists. Every read is consistent: a cache could hide a member.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    client::{Cluster, parse},
    page::{ListPage, PageMetadata},
    prefetch::Prefetch,
    request::{Class, Detail, JSON, Request},
};
use crate::{
    health::LogSource,
    object::{Failure, GroupKind, Live, ObjectRef, Resource, Target, text},
};

/// Which objects of one kind to read.
#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub resource: Arc<Resource>,
    /// `None` is the whole cluster.
    pub namespace: Option<String>,
    pub labels: String,
    pub name: Option<String>,
    /// A field selector, unless there is a name.
    pub fields: &'static str,
    pub detail: Detail,
    /// Prefetched pages, among which its first page may be.
    pub prefetch: Option<Arc<Prefetch>>,
}

impl Query {
    pub fn new(resource: &Arc<Resource>, namespace: Option<&str>, labels: &str, detail: Detail) -> Self {
        let namespace = namespace.filter(|_| resource.namespaced).map(str::to_owned);
        let resource = resource.clone();
        Self { resource, namespace, labels: labels.into(), name: None, fields: "", detail, prefetch: None }
    }

    pub(super) fn page(&self, most: usize, token: &str) -> Request {
        self.request().with("limit", most.min(PAGE).to_string()).with("continue", token)
    }

    pub(super) fn request(&self) -> Request {
        let escape = |name: &str| name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let fields = self.name.as_deref().map(|name| format!("metadata.name={}", escape(name)));
        let request = Request::list(&self.resource, self.namespace.as_deref(), self.detail);
        request.with("labelSelector", &self.labels).with("fieldSelector", fields.unwrap_or(self.fields.into()))
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.resource.qualified())?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))
    }
}

#[derive(Default)]
pub(crate) struct ListedObjects {
    pub objects: Vec<Arc<Live>>,
    pub resource_version: String,
    /// The last page was read.
    pub complete: bool,
}

const PAGE: usize = 500;
const RESTARTS: u32 = 5;

impl Cluster {
    /// `None` only if the server says that there is no such object.
    pub async fn get(&self, target: &Target, class: Class) -> Result<Option<Arc<Live>>, Failure> {
        let mut request = Request::get(target.clone());
        request.class = class;
        match self.send(&request).await {
            Ok(reply) => parse(target, &reply.body).map(Some),
            Err(failure) if failure.proves_absence() => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// The last `lines` of a container's log, of which the server sends the first `bytes`.
    pub async fn log(
        &self,
        namespace: Option<&str>,
        source: &LogSource,
        lines: u32,
        bytes: usize,
    ) -> Result<bytes::Bytes, Failure> {
        let mut request = Request::get(Target::named(Resource::pods(), namespace, &source.pod)).below("log");
        (request.class, request.accept) = (Class::Probe, "*/*");
        let request = request.with("container", &source.container).with("previous", source.previous.to_string());
        Ok(self.send(&request.with("tailLines", lines.to_string()).with("limitBytes", bytes.to_string())).await?.body)
    }

    /// The user's name, as the server knows it. `reviews` is the resource of SelfSubjectReviews.
    pub async fn user_name(&self, reviews: &Arc<Resource>) -> Option<String> {
        let body = json!({"apiVersion": reviews.api_version(), "kind": reviews.group_kind.kind}).to_string();
        let request =
            Request::write(http::Method::POST, "ask for", &Target::named(reviews.clone(), None, "user"), JSON, body);
        // A review stores nothing in any case. This tells an audit log so.
        let mut request = request.with("dryRun", "All");
        request.class = Class::Probe;
        let reply: Value = serde_json::from_slice(&self.send(&request).await.ok()?.body).ok()?;
        reply["status"]["userInfo"]["username"].as_str().map(str::to_owned)
    }

    /// The binding by which RBAC lets the user create objects like `live`, if it is one that does.
    pub async fn binding_that_allows_creating(&self, live: &Live) -> Result<Option<ObjectRef>, Failure> {
        let (reviews, ObjectRef { group_kind: kind, namespace, .. }) = (Resource::access_reviews(), &live.reference);
        let right =
            json!({"verb": "create", "group": kind.group, "resource": live.resource.plural, "namespace": namespace});
        let body = json!({"spec": {"resourceAttributes": right}}).to_string();
        let mut request =
            Request::write(http::Method::POST, "ask for", &Target::named(reviews, None, "right"), JSON, body);
        request.class = Class::Read;
        let reply: Value = serde_json::from_slice(&self.send(&request.with("dryRun", "All")).await?.body)?;
        // Such as: RBAC: allowed by RoleBinding "NAME/NAMESPACE" of Role …
        let binding = || {
            let (binding, rest) = text(&reply, "/status/reason").split_once("allowed by ")?.1.split_once(" \"")?;
            let mut names = rest.split('"').next()?.split('/');
            let name = names.next()?;
            Some(ObjectRef::new(GroupKind::new(&kind.group, binding), names.next(), name))
        };
        Ok(binding())
    }

    /// 34 for Kubernetes 1.34.
    pub async fn minor_version(&self) -> Result<Option<u32>, Failure> {
        let reply = self.send(&Request::new("/version".into(), "read the server's version".into())).await?;
        let version: Value = serde_json::from_slice(&reply.body)?;
        Ok(text(&version, "/gitVersion").split('.').nth(1).and_then(|minor| minor.parse().ok()))
    }

    pub async fn list(&self, query: &Query) -> Result<Vec<Arc<Live>>, Failure> {
        Ok(self.list_some(query, usize::MAX, |_| true).await?.objects)
    }

    /// Starts to read the first page of each query.
    pub fn prefetch(&self, queries: impl Iterator<Item = Query>) -> Prefetch {
        Prefetch::ask(self, queries.map(|query| query.page(usize::MAX, "")))
    }

    async fn page(&self, query: &Query, request: &Request) -> Result<ListPage, Failure> {
        if let Some(prefetch) = &query.prefetch
            && let Some(page) = prefetch.take(request).await
        {
            return page;
        }
        ListPage::read(self, request).await
    }

    /// Reads about `most` objects, and keeps those that are `wanted`.
    pub async fn list_some(
        &self,
        query: &Query,
        most: usize,
        wanted: impl Fn(&Live) -> bool,
    ) -> Result<ListedObjects, Failure> {
        let (mut listing, mut token, mut read, mut restarts) = (ListedObjects::default(), String::new(), 0, 0);
        while !listing.complete && read < most {
            let request = query.page(most, &token);
            let page = match self.page(query, &request).await {
                Ok(page) => page,
                // The snapshot that the pages come from has expired. Going on from a newer one could skip objects.
                Err(failure) if failure.code() == Some(410) && restarts < RESTARTS => {
                    (listing, token, read, restarts) = (ListedObjects::default(), String::new(), 0, restarts + 1);
                    self.recorder().retrying(&request.about, &failure, restarts, Duration::ZERO);
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            for item in page.items.unwrap_or_default() {
                read += 1;
                listing.objects.extend(Some(Live::new(&query.resource, item)).filter(|live| wanted(live)));
            }
            PageMetadata { resource_version: listing.resource_version, r#continue: token } = page.metadata;
            listing.complete = token.is_empty();
        }
        Ok(listing)
    }
}
