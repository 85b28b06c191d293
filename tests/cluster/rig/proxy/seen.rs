//! A request, as a proxy's rule and log see it.

use std::fmt;

use http::{HeaderMap, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// One request.
#[derive(Clone)]
pub struct Seen {
    /// Its place in the log, from 0.
    pub index: usize,
    pub method: String,
    pub path: String,
    /// Decoded: `labelSelector=a=b&limit=500`.
    pub query: String,
    pub headers: HeaderMap,
    /// Null if there is none, or if it is neither JSON nor YAML.
    pub body: Value,
    /// The status of the answer, be it the server's or a made-up one, whether or not the client heard it.
    pub code: Option<u16>,
}

impl Seen {
    pub(super) fn new(index: usize, head: &Parts, body: &[u8]) -> Self {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Self {
            index,
            method: head.method.to_string(),
            path: decode(head.uri.path()),
            query: decode(head.uri.query().unwrap_or_default()),
            headers: head.headers.clone(),
            body: serde_json::from_slice(body).or_else(|_| serde_yaml::from_slice(body)).unwrap_or_default(),
            code: None,
        }
    }

    /// Whether it has this method, and a path that ends so: `seen.is("DELETE", "/configmaps/a")`.
    pub fn is(&self, method: &str, path_end: &str) -> bool {
        self.method == method && self.path.ends_with(path_end)
    }

    /// Whether it asks for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD") && !self.is_dry_run()
    }

    /// Whether it creates, reads or deletes a Secret that holds a revision.
    pub fn is_for_a_chunk(&self) -> bool {
        self.path.contains("/secrets/applyset-history.") || self.body["type"] == "kubectl-applyset/revision"
    }

    pub fn is_dry_run(&self) -> bool {
        // The server ignores the query of a DELETE that has a body.
        if self.method == "DELETE" && !self.body.is_null() {
            return self.body["dryRun"][0] == "All";
        }
        self.param("dryRun") == Some("All")
    }

    pub fn is_watch(&self) -> bool {
        matches!(self.param("watch"), Some("true" | "1"))
    }

    /// A parameter of the query.
    pub fn param(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

impl fmt::Debug for Seen {
    // One line, so that a failed assertion on a whole log stays readable.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code.map_or("no answer".to_owned(), |code| code.to_string());
        write!(f, "#{} {} {}?{} -> {code}", self.index, self.method, self.path, self.query)
    }
}
