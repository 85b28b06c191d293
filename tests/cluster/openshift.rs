//! OpenShift's kinds, played by CRDs and a proxy. The real one is not run.

use crate::rig::*;

const PART_OF: &str = "applyset.kubernetes.io/part-of";

#[test]
fn a_project_is_guarded_as_its_namespace_and_a_mirror_is_no_leak() {
    let s = Sandbox::on(&ControlPlane::fresh(), "openshift");
    s.create(crd("project.openshift.io", "Project").set("/spec/scope", "Cluster"), "rig");
    s.create(crd("authorization.openshift.io", "Role"), "rig");
    s.create(namespace("team"), "rig");
    let role = Doc::new("rbac.authorization.k8s.io/v1", "Role", "reader");
    let (project, inside) = (custom("project.openshift.io", "Project", "team"), configmap("ours").ns("team"));
    s.apply([project.clone(), role.clone(), inside.clone()]).ok();

    let id = s.object("secret/set")["metadata"]["labels"]["applyset.kubernetes.io/id"].take();
    s.server_apply(
        custom("authorization.openshift.io", "Role", "reader").label(PART_OF, id.as_str().unwrap()),
        "applyset",
    );
    s.plugin("fsck set").ok();

    s.apply([role.clone(), inside]).arg("--force-prune").fails(1).has("it holds configmap/ours, which stays");
    s.create(configmap("theirs").ns("team"), "someone");
    s.apply(&role).fails(1).has("configmap/theirs");
    assert!(s.exists("project.project.openshift.io/team"));

    s.delete("team/configmap/theirs");
    s.create(["openshift-service-ca.crt", "istio-ca-root-cert"].map(|name| configmap(name).ns("team")), "controller");
    s.apply(&role).ok().has("project.project.openshift.io/team pruned");
}

#[test]
fn a_template_goes_to_the_resource_that_stores_it() {
    let s = Sandbox::new("template");
    let (group, version) = (s.group(), json!({"groupVersion": format!("{}/v1", s.group()), "version": "v1"}));
    s.create(crd(&group, "Template"), "rig");
    let resource =
        |name: &str, verbs: Value| json!({"name": name, "kind": "Template", "namespaced": true, "verbs": verbs});
    let resources = [
        resource("processedtemplates", json!(["create"])),
        resource("templates", json!(["get", "list", "patch", "delete"])),
    ];
    let groups = json!({"kind": "APIGroupList", "groups": [{"name": group, "versions": [version], "preferredVersion": version}]});
    let path = format!("/apis/{group}/v1");
    let proxy = Proxy::start(&s, move |seen| match seen.path.as_str() {
        "/apis" => Action::Reply(200, groups.clone()),
        other if other == path => Action::Reply(200, json!({"kind": "APIResourceList", "resources": resources})),
        _ => Action::Pass,
    });
    s.apply([custom(&group, "Template", "a"), custom(&group, "Template", "b")]).via(&proxy).ok();
    s.apply(custom(&group, "Template", "b")).via(&proxy).ok();
    assert_eq!(s.names(&format!("template.{group}")), ["b"]);
}
