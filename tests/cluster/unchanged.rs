//! No change, no write: what an unchanged set costs, and that no change is ever missed.

mod generated;

use crate::rig::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

/// The requests that are not discovery, whose cost depends on the server's version.
fn requests(proxy: &Proxy) -> Vec<Seen> {
    proxy.seen().into_iter().filter(|seen| seen.path.contains("/namespaces/")).collect()
}

fn configmaps(prefix: &str, count: usize) -> Vec<Doc> {
    (0..count).map(|number| configmap(&format!("{prefix}{number}"))).collect()
}

fn with_env(name: &str, variables: &[&str]) -> Doc {
    let env = Vec::from_iter(variables.iter().map(|name| json!({"name": name, "value": "1"})));
    deployment(name).set(&format!("{CONTAINER}/env"), env)
}

#[test]
fn an_unchanged_set_costs_one_list_a_kind_and_a_change_one_apply() {
    let s = Sandbox::new("cost");
    let app = |name: &str| {
        let texts = Doc::new("v1", "Secret", name).set("/stringData/key", "text");
        let field = json!({"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let workload = deployment(name)
            .set("/metadata/creationTimestamp", Value::Null)
            .set("/spec/template/spec/hostNetwork", false)
            .set(&format!("{CONTAINER}/args"), json!([]))
            .set(&format!("{CONTAINER}/env"), json!([field, {"name": "EMPTY", "value": ""}]));
        [configmap(name), texts, Doc::new("v1", "ServiceAccount", name), service(name), workload]
    };
    let mut input = ["a", "b", "c", "d"].map(app).concat();
    s.apply(&input).ok();
    s.patch_status("deployment/a", json!({"replicas": 1}));
    s.patch("configmap/a", json!({"data": {"theirs": "x"}, "metadata": {"labels": {"theirs": "x"}}}), "controller");

    let proxy = Proxy::recording(&s);
    s.apply(&input).via(&proxy).ok().has("\n20 unchanged\n");
    assert!(proxy.seen().iter().all(|seen| seen.method == "GET"), "{:#?}", proxy.seen());
    assert_eq!(requests(&proxy).len(), 7, "the parent's two names and five lists: {:#?}", proxy.seen());
    assert!(s.plane.minor_version() < 30 || proxy.seen().len() <= 11, "{:#?}", proxy.seen());

    let members_written = || proxy.writes().iter().filter(|write| !write.path.ends_with("/secrets/set")).count();
    input[5] = configmap("b").set("/data/key", "new");
    s.apply(&input).via(&proxy).ok().has("1 configured, 19 unchanged");
    assert_eq!(members_written(), 1);
    s.apply(&input).arg("--resend").via(&proxy).ok().has("\n20 unchanged\n");
    assert!(members_written() > 20);
}

#[test]
fn what_cannot_be_proved_is_still_unchanged_and_not_written() {
    let s = Sandbox::new("doubt");
    let group = s.group();
    let limits = json!({"limits": {"cpu": "0.0005", "memory": "1024Mi"}});
    let policy = json!({"podSelector": {}, "ingress": [], "egress": [{"ports": [{"port": 53}]}]});
    let mut input = vec![
        Doc::new("networking.k8s.io/v1", "NetworkPolicy", "n").set("/spec", policy),
        crd(&group, "Widget"),
        custom(&group, "Widget", "w").set("/metadata/annotations", json!({})).set("/spec/nothing", Value::Null),
    ];
    input.extend((0..6).map(|n| deployment(&format!("d{n}")).set(&format!("{CONTAINER}/resources"), limits.clone())));
    s.apply(&input).ok();
    let proxy = Proxy::recording(&s);
    s.apply(&input).via(&proxy).ok().has("\n9 unchanged\n");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    s.plugin("diff set -f -").stdin(&input).ok();

    input.push(configmap("new"));
    s.apply(&input).ok().has("1 created, 9 unchanged");
}

#[test]
fn every_kind_of_drift_and_edit_is_seen() {
    let s = Sandbox::new("drift");
    let two = |name| configmap(name).set("/data/other", "x");
    let input = |edited: bool| {
        [
            two("key-removed"),
            secret("edited"),
            if edited { configmap("field-dropped") } else { two("field-dropped") },
            configmap("client-side"),
            configmap("unlabelled"),
            configmap("deleted"),
            configmap("untouched"),
        ]
    };
    // In a set of our own, the client-side apply would be an edit by hand.
    s.apply(input(false)).arg("--tooling=kubectl").ok();
    s.patch("configmap/key-removed", json!({"data": {"other": null}}), "editor");
    s.patch("secret/edited", json!({"data": {"password": "bmV3"}}), "editor");
    s.kubectl("apply -f -").stdin(two("client-side")).ok();
    s.patch("configmap/unlabelled", json!({"metadata": {"labels": null}}), "editor");
    s.delete("configmap/deleted");

    s.apply(input(true)).arg("--force-conflicts").ok().has("1 created, 4 configured, 1 adopted, 1 unchanged");
    for wanted in &input(true) {
        let reference = format!("{}/{}", wanted.0["kind"], wanted.0["metadata"]["name"]).replace('"', "");
        assert_eq!(s.object(&reference)["data"], wanted.0["data"], "{reference}");
    }
}

#[test]
fn a_reordered_list_is_sent_and_reported_as_the_server_treats_it() {
    let s = Sandbox::new("reorder");
    let (ab, ba) = (["A", "B"], ["B", "A"]);
    s.apply([with_env("drifted", &ba), with_env("edited", &ba)]).ok();
    s.patch("deployment/drifted", json!({"spec": with_env("drifted", &ab).0["spec"]}), "editor");
    let env = |name: &str| s.object(&format!("deployment/{name}")).pointer(CONTAINER).unwrap()["env"].clone();
    // Old servers ignore an apply that changes nothing but the order.
    s.server_apply([with_env("control", &ab), with_env("control", &ba)], "rig");
    let is_honoured = env("control")[0]["name"] == "B";
    assert!(is_honoured || s.plane.minor_version() < 29);

    let proxy = Proxy::recording(&s);
    let output = s.apply([with_env("drifted", &ba), with_env("edited", &ab)]).via(&proxy).ok();
    output.has(if is_honoured { "2 configured" } else { "2 unchanged" });
    assert!(["/drifted", "/edited"].iter().all(|name| proxy.seen().iter().any(|seen| seen.is("PATCH", name))));
    assert_eq!(env("drifted"), env("control"));
    assert_ne!(env("edited"), env("control"));
}

#[test]
fn a_terminating_member_is_not_unchanged() {
    let s = Sandbox::new("terminating");
    s.apply(configmap("a")).ok();
    s.patch("configmap/a", json!({"metadata": {"finalizers": ["example.com/hold"]}}), "holder");
    s.delete("configmap/a");
    s.apply(configmap("a")).arg("--dry-run=server").ok().has("configmap/a created");

    let release = Action::before(|s| s.patch("configmap/a", json!({"metadata": {"finalizers": null}}), "holder"));
    let proxy = Proxy::once(&s, Seen::is_watch, release);
    s.apply(configmap("a")).via(&proxy).ok().has("configmap/a created");
    assert!(s.object("configmap/a")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn new_objects_cost_no_existence_checks() {
    let s = Sandbox::new("many-new");
    s.create([configmap("c7"), configmap("foreign")], "somebody");
    let proxy = Proxy::recording(&s);
    s.apply(configmaps("c", 60)).arg("--preflight=false").via(&proxy).ok().has("59 created, 1 adopted");
    let requests = Vec::from_iter(requests(&proxy).into_iter().filter(|seen| seen.path.contains("/configmaps")));
    assert!(requests.len() <= 60 + 3, "two lists, and one look at the object that exists: {requests:#?}");
}

#[test]
fn a_small_set_does_not_read_a_crowded_namespace() {
    let s = Sandbox::new("crowded");
    let collection = format!("/api/v1/namespaces/{}/configmaps", s.ns);
    for doc in configmaps("foreign", 200).into_iter().chain([configmap("z0")]) {
        assert_eq!(s.plane.request("POST", &collection, &doc.0).0, 201);
    }
    let proxy = Proxy::recording(&s);
    s.apply(configmaps("z", 4)).via(&proxy).ok().has("3 created, 1 adopted");
    s.apply(configmaps("z", 4)).via(&proxy).ok().has("4 unchanged");
    s.apply(configmaps("z", 2)).via(&proxy).ok().has("2 pruned");

    let is_of_members =
        |seen: &Seen| seen.param("labelSelector").is_some_and(|labels| labels.contains("part-of+in+(app"));
    let others = proxy.seen().into_iter().filter(|seen| seen.is("GET", "/configmaps") && !is_of_members(seen));
    let read: usize = others.map(|list| list.param("limit").unwrap().parse::<usize>().unwrap()).sum();
    assert!(read <= 100, "{:#?}", proxy.seen());
}

#[test]
fn a_list_that_is_older_than_the_parent_is_made_again() {
    let s = Sandbox::new("ahead");
    let (ours, theirs) = (configmap("a"), configmap("a").set("/data/key", "theirs"));
    s.apply(&ours).ok();
    // The parent is answered only once the list has been, and another run has come and gone in between.
    let (listed, wait) = std::sync::mpsc::channel();
    let mut list = Some(Action::then(move |_| listed.send(())));
    let mut parent = Some(Action::before(move |s| {
        wait.recv_timeout(std::time::Duration::from_secs(30)).unwrap();
        s.apply(&theirs).ok()
    }));
    let proxy = Proxy::start(&s, move |seen| {
        let staged = list.take_if(|_| seen.is("GET", "/configmaps"));
        staged.or(parent.take_if(|_| seen.is("GET", "/secrets/set"))).unwrap_or(Action::Pass)
    });
    s.apply(&ours).via(&proxy).ok().has("configmap/a configured");
    assert_eq!(s.object("configmap/a")["data"]["key"], "value");
}

#[test]
fn an_empty_keyed_list_takes_no_request_of_its_own() {
    let s = Sandbox::new("empty-lists");
    let list = json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"});
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer"}, "features": list}});
    let input = [
        crd(&s.group(), "Widget").set("/spec/versions/0/schema/openAPIV3Schema/properties/spec", schema),
        custom(&s.group(), "Widget", "w").set("/spec/features", json!([])),
        deployment("web").set("/spec/template/spec/containers/0/env", json!([])),
    ];
    s.apply(&input).ok();
    let proxy = Proxy::recording(&s);
    s.apply(&input).via(&proxy).ok().has("3 unchanged");
    assert!(proxy.seen().iter().all(|seen| seen.method == "GET"), "{:#?}", proxy.seen());
}
