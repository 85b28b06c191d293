//! Pruning: where stale members are found, in what order they go, and what does not stand in the way.

use crate::rig::*;

#[test]
fn stale_members_go_in_every_namespace_and_nothing_else_does() {
    let (s, old, new) = (Sandbox::new("prune"), Sandbox::new("prune"), Sandbox::new("prune"));
    let role = Doc::new("rbac.authorization.k8s.io/v1", "ClusterRole", &s.unique("role"));
    s.create([configmap("foreign"), configmap("foreign").ns(&old.ns)], "somebody");
    s.plugin("apply sibling -f -").stdin(configmap("sibling")).ok();
    s.apply([configmap("a"), configmap("b"), configmap("moves").ns(&old.ns), deployment("d").ns(&old.ns), role]).ok();

    s.apply([configmap("a"), configmap("moves").ns(&new.ns)])
        .ok()
        .has("configmap/b pruned\n")
        .has(format!("configmap/moves pruned (namespace {})", old.ns))
        .has("1 created, 1 unchanged, 4 pruned");
    assert_eq!(s.names("configmap"), ["a", "foreign", "sibling"]);
    assert_eq!([old.names("configmap"), new.names("configmap")], [["foreign"], ["moves"]]);
    assert!(!old.exists("deployment/d") && !s.exists(&format!("clusterrole/{}", s.unique("role"))));
    assert_eq!(s.hints("secret/set"), ("ConfigMap".into(), new.ns.clone()));

    s.apply("").arg("--allow-empty").ok().has("2 pruned");
    assert_eq!(s.hints("secret/set"), (String::new(), String::new()));
    assert_eq!(s.names("secret"), ["set", "sibling"]);
}

#[test]
fn members_go_after_the_applies_and_before_what_holds_them() {
    let s = Sandbox::new("reverse");
    let group = s.group();
    let hook = Doc::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &s.unique("hook"));
    s.apply([crd(&group, "Widget"), custom(&group, "Widget", "w"), hook]).ok();
    let proxy = Proxy::recording(&s);
    s.apply(configmap("new")).via(&proxy).ok().has("1 created, 3 pruned");

    let writes = proxy.writes().into_iter().filter(|write| write.code < Some(300));
    let names: Vec<_> = writes.map(|write| write.path.rsplit('/').next().unwrap().to_owned()).collect();
    let names: Vec<_> = names.into_iter().filter(|name| name != "set").collect();
    assert_eq!(names, ["new".to_owned(), s.unique("hook"), "w".to_owned(), format!("widgets.{group}")]);
}

#[test]
fn members_are_found_on_every_page_of_a_list() {
    let s = Sandbox::new("pages");
    let members = Vec::from_iter((0..520).map(|number| Doc::new("v1", "ConfigMap", &format!("c{number:03}"))));
    s.apply(&members).ok();
    let proxy = Proxy::recording(&s);
    s.apply(&members[1..519]).via(&proxy).ok().has("518 unchanged, 2 pruned");
    assert!(!s.exists("configmap/c000") && !s.exists("configmap/c519"));
    let lists = Vec::from_iter(proxy.seen().into_iter().filter(|seen| seen.is("GET", "/configmaps")));
    assert!(lists.iter().any(|list| list.param("continue").is_some()), "{lists:#?}");
}

#[test]
fn a_deleted_crd_a_deleted_namespace_and_a_404_do_not_block_a_run() {
    let s = Sandbox::new("vanished");
    let group = s.group();
    s.create(crd(&group, "Widget"), "owner");
    s.apply([configmap("a"), configmap("b"), custom(&group, "Widget", "w")]).ok();
    s.delete(&format!("crd/widgets.{group}"));
    eventually("the CRD is gone", || !s.exists(&format!("crd/widgets.{group}")));
    let gone = json!({"applyset.kubernetes.io/additional-namespaces": s.unique("gone")});
    s.patch("secret/set", json!({"metadata": {"annotations": gone}}), "kubectl-applyset");

    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/b"), Action::before(|s| s.delete("configmap/b")));
    s.apply(configmap("a")).via(&proxy).ok().has("configmap/b pruned");
    assert_eq!(s.hints("secret/set"), ("ConfigMap".into(), String::new()));
}

#[test]
fn a_member_that_moves_to_another_version_stays() {
    let s = Sandbox::new("version");
    let scaler = |version| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        Doc::new(version, "HorizontalPodAutoscaler", "h")
            .set("/spec", json!({"scaleTargetRef": target, "maxReplicas": 2}))
    };
    s.apply(scaler("autoscaling/v1")).ok();
    let uid = s.object("hpa/h")["metadata"]["uid"].take();
    s.apply(scaler("autoscaling/v2")).ok().lacks("pruned");
    s.apply(scaler("autoscaling/v2")).ok().has("1 unchanged");
    assert_eq!(s.object("hpa/h")["metadata"]["uid"], uid);
}

#[test]
fn a_member_goes_in_the_run_that_retires_its_version() {
    let s = Sandbox::new("retired");
    let (group, widgets) = (s.group(), format!("widget.{}", s.group()));
    let (first, widget) = (crd(&group, "Widget"), |name| custom(&group, "Widget", name));
    s.apply([first.clone(), widget("stale"), widget("kept").annotate("kubectl-applyset/keep", "true")]).ok();
    let version = Doc(first.0["spec"]["versions"][0].clone());
    let versions = [version.clone().set("/served", false).set("/storage", false).0, version.set("/name", "v2").0];
    let path = format!("get --raw /apis/{group}/v1/namespaces/{}/widgets", s.ns);
    let retired = move |s: &Sandbox| eventually("v1 is retired", || s.kubectl(&path).run().stderr.contains("NotFound"));
    let proxy = Proxy::once(&s, |seen| seen.is("DELETE", "/widgets/stale"), Action::before(retired));
    s.apply(first.set("/spec/versions", json!(versions))).via(&proxy).ok().has("/stale pruned").has("/kept kept");
    eventually("only the kept one is left", || s.names(&widgets) == ["kept"]);
    assert!(s.object(&format!("{widgets}/kept"))["metadata"]["labels"].is_null());
}

#[test]
fn a_server_without_aggregated_discovery_is_asked_group_by_group() {
    let s = Sandbox::new("legacy");
    s.apply([configmap("a"), deployment("d")]).ok();
    let plane = s.plane.clone();
    let proxy = Proxy::start(&s, move |seen| match seen.path.as_str() {
        "/api" | "/apis" => Action::Reply(200, plane.request("GET", &seen.path, &Value::Null).1),
        "/apis/batch/v1" => Action::status(503, "service unavailable"),
        _ => Action::Pass,
    });
    s.apply(configmap("a")).via(&proxy).ok().has("deployment.apps/d pruned");
    assert!(!s.exists("deployment/d"));
    assert!(proxy.seen().iter().any(|seen| seen.is("GET", "/apis/apps/v1")));
}

#[test]
fn a_dead_api_service_goes_after_its_backend_and_blocks_no_run() {
    let s = Sandbox::on(&ControlPlane::fresh(), "dead-api");
    let spec = json!({
        "group": "dead.example.com",
        "version": "v1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "insecureSkipTLSVerify": true,
        "service": {"namespace": s.ns, "name": "backend"},
    });
    let api = Doc::new("apiregistration.k8s.io/v1", "APIService", "v1.dead.example.com").set("/spec", spec);
    let proxy = Proxy::recording(&s);
    s.plugin("apply api -f -").stdin([api, service("backend"), deployment("backend")]).via(&proxy).ok();
    let last = proxy.writes().into_iter().rfind(|write| !write.path.ends_with("/secrets/api")).unwrap();
    assert!(last.path.contains("/apiservices/"), "{last:?}");
    eventually("the API is dead", || s.plane.request("GET", "/apis/dead.example.com/v1", &Value::Null).0 == 503);

    s.apply([configmap("a"), secret("b")]).ok();
    s.apply(configmap("a")).ok().has("secret/b pruned").lacks("warning");
    s.plugin("apply api --allow-empty -f -").ok().has("3 pruned");
    assert!(!s.exists("apiservice/v1.dead.example.com"));
}
