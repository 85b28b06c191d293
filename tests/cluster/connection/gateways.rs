//! Servers, and gateways in front of them, that answer otherwise than kube-apiserver.

use std::time::Duration;

use super::{both_connect, configure, finds_the_set, list, peers::slow_to_connect, sandbox};
use crate::rig::*;

#[test]
fn a_connection_may_take_longer_than_a_request() {
    let s = sandbox("slow-connect");
    let server = format!("https://{}", slow_to_connect(&s, Duration::from_secs(7)));
    configure(&s, &[("/clusters/0/cluster/server", json!(server))]);
    both_connect(&s, "");
}

#[test]
fn a_redirect_is_followed_on_the_same_server_and_to_no_other() {
    let s = sandbox("redirect");
    let proxy = Proxy::start(&s, |seen| match seen.param("moved") {
        Some(_) => Action::Pass,
        None => Action::Redirect(format!("{}?{}&moved=1", seen.path, seen.query.replace(' ', "+"))),
    });
    s.kubectl("get configmap a").via(&proxy).ok();
    s.apply(configmap("b")).via(&proxy).ok();
    assert_eq!(s.names("configmap"), ["b"]);

    let elsewhere = Proxy::recording(&s);
    let location = format!("{}/api", elsewhere.url());
    let proxy = Proxy::start(&s, move |_| Action::Redirect(location.clone()));
    s.apply(configmap("c")).via(&proxy).fails(1).has("redirects to 127.0.0.1");
    assert!(elsewhere.seen().is_empty());
    let proxy = Proxy::start(&s, |_| Action::Redirect("/api".into()));
    s.apply(configmap("c")).via(&proxy).fails(1).has("redirects without end");
}

#[test]
fn the_core_kinds_are_found_though_their_root_is_not() {
    let s = sandbox("no-core-root");
    let proxy = Proxy::failing(&s, 404, |seen| seen.path == "/api");
    s.kubectl("get deployments").via(&proxy).ok();
    s.apply([configmap("b"), deployment("web")]).via(&proxy).ok();
    assert_eq!(s.names("configmap"), ["b"]);
    configure(&s, &[("/clusters/0/cluster/server", json!(proxy.url()))]);
    finds_the_set(list(&s, ""));
}

#[test]
fn a_deletion_is_awaited_on_lists_that_have_no_resource_version() {
    let s = Sandbox::new("undated");
    s.apply([configmap("a").set("/metadata/finalizers", json!(["example.com/hold"])), secret("b")]).ok();
    let inner = s.clone();
    let proxy = Proxy::start(&s, move |seen| {
        if seen.is_watch() {
            return Action::status(405, "no watches");
        } else if !seen.is("GET", "/configmaps") {
            return Action::Pass;
        }
        let members = inner.list("configmap");
        if members.iter().any(|member| member["metadata"]["deletionTimestamp"].is_string()) {
            inner.patch("configmap/a", json!({"metadata": {"finalizers": null}}), "controller");
        }
        Action::Reply(200, json!({"metadata": {}, "items": members}))
    });
    s.apply(secret("b")).args("--wait --timeout=20s").via(&proxy).ok().has("configmap/a pruned");
    assert_eq!(s.hints("secret/set").0, "Secret");
}
