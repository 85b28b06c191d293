//! Requests, built without I/O.

use bytes::Bytes;
use http::{Method, header};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::object::{Failure, ObjectRef, Resource, Target};

/// How much of an object to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Detail {
    Metadata,
    Whole,
}

/// What holds a request back, and how long it is tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Read,
    /// A write that the server checks and does not store.
    DryRun,
    /// A read of something that is often down for good, so it is given up quickly.
    Probe,
    /// A write to a member. It is sent only while the lock is certain to be ours.
    Write,
    /// A request about the parent, which compare-and-swap protects.
    Parent,
    /// What is sent even after the run stops, but briefly: releasing the lock.
    Cleanup,
    /// What is sent even after the run stops, with all retries: creating an object that was deleted to be recreated.
    Owed,
}

impl Class {
    pub(super) fn outlives_the_run(self) -> bool {
        matches!(self, Self::Cleanup | Self::Owed)
    }
}

pub(super) struct Request {
    pub method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    pub accept: &'static str,
    content_type: &'static str,
    pub body: Bytes,
    pub class: Class,
    /// What the request is for, in the user's terms.
    pub about: String,
    /// The object that the request writes to.
    pub target: Option<Target>,
    /// Values in the body that came from Secrets.
    pub secrets: Vec<String>,
}

pub(super) const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

pub(super) fn group_path(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{}", utf8_percent_encode(version, SEGMENT)),
        _ => format!("/apis/{}/{}", utf8_percent_encode(group, SEGMENT), utf8_percent_encode(version, SEGMENT)),
    }
}

fn path(resource: &Resource, namespace: Option<&str>, name: Option<&str>) -> String {
    let in_namespace = namespace.into_iter().flat_map(|namespace| ["namespaces", namespace]);
    let segments = in_namespace.chain([resource.plural.as_str()]).chain(name);
    let start = group_path(&resource.group_kind.group, &resource.version);
    segments.fold(start, |path, segment| format!("{path}/{}", utf8_percent_encode(segment, SEGMENT)))
}

impl Request {
    pub fn new(path: String, about: String) -> Self {
        Self {
            method: Method::GET,
            path,
            query: Vec::new(),
            accept: JSON,
            content_type: JSON,
            body: Bytes::new(),
            class: Class::Read,
            about,
            target: None,
            secrets: Vec::new(),
        }
    }

    pub fn get(target: Target) -> Self {
        let ObjectRef { namespace, name, .. } = &target.object;
        Self::new(path(&target.resource, namespace.as_deref(), Some(name)), format!("read {}", target.object))
    }

    pub fn list(resource: &Resource, namespace: Option<&str>, detail: Detail) -> Self {
        let request = Self::new(path(resource, namespace, None), format!("list {}", resource.qualified()));
        Self { accept: if detail == Detail::Metadata { METADATA_LIST } else { JSON }, ..request }
    }

    pub fn write(method: Method, verb: &str, target: &Target, content_type: &'static str, body: String) -> Self {
        let name = Some(target.object.name.as_str()).filter(|_| method != Method::POST);
        let path = path(&target.resource, target.object.namespace.as_deref(), name);

        let request = Self::new(path, format!("{verb} {}", target.object));
        Self { method, content_type, body: body.into(), class: Class::Write, target: Some(target.clone()), ..request }
    }

    pub fn below(self, subresource: &str) -> Self {
        Self { path: format!("{}/{subresource}", self.path), ..self }
    }

    /// Asks for a reply about one object to have this much of it.
    pub fn replying(self, detail: Detail) -> Self {
        Self { accept: if detail == Detail::Metadata { METADATA } else { JSON }, ..self }
    }

    /// Adds a parameter, unless its value is empty.
    pub fn with(mut self, key: &'static str, value: impl Into<String>) -> Self {
        self.query.extend(Some((key, value.into())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub fn uri(&self) -> String {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        if query.is_empty() { self.path.clone() } else { format!("{}?{query}", self.path) }
    }

    pub fn to_http(&self) -> Result<http::Request<Body>, Failure> {
        let mut builder =
            http::Request::builder().method(&self.method).uri(self.uri()).header(header::ACCEPT, self.accept);
        if !self.body.is_empty() {
            builder = builder.header(header::CONTENT_TYPE, self.content_type);
        }
        builder
            .body(self.body.clone().into())
            .map_err(|error| Failure::Permanent(format!("cannot {}: {error}", self.about).into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_selectors_stay_text_in_a_url() {
        let request =
            Request::get(Target::named(Resource::secrets(), Some("a"), "x?y#z &")).with("labelSelector", "a=b&c");
        assert_eq!(request.uri(), "/api/v1/namespaces/a/secrets/x%3Fy%23z%20%26?labelSelector=a%3Db%26c");
    }
}
