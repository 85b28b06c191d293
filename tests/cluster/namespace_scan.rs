//! Stale Namespaces share one look at their contents, where rights allow.

use crate::{fsck::damage::fully_visible, invariants::*, rig::*};

/// Applies a set with `count` empty Namespaces, and returns their names.
fn with_namespaces(s: &Sandbox, count: usize) -> Vec<String> {
    let names = Vec::from_iter((0..count).map(|number| s.unique(&format!("n{number:02}"))));
    s.apply(Vec::from_iter(names.iter().map(|name| namespace(name)).chain([configmap("a")]))).ok();
    names
}

fn alive<'a>(s: &Sandbox, names: &'a [String]) -> Vec<&'a String> {
    names.iter().filter(|name| is_alive(s, &format!("namespace/{name}"))).collect()
}

#[test]
fn thirty_empty_namespaces_are_pruned_with_one_scan() {
    let s = fully_visible("scan-many");
    let names = with_namespaces(&s, 30);
    let proxy = Proxy::recording(&s);
    s.apply(configmap("a")).arg("--allow=mass").via(&proxy).ok();
    assert!(alive(&s, &names).is_empty());
    // A scan is about 35 requests.
    assert!(proxy.seen().len() < 200, "{} requests", proxy.seen().len());
}

#[test]
fn a_foreign_object_holds_only_its_own_namespace_among_many() {
    let s = fully_visible("scan-foreign");
    let names = with_namespaces(&s, 12);
    s.create([secret("theirs").ns(&names[7]), secret("elsewhere")], "someone");
    let apply = || s.apply(configmap("a")).arg("--allow=mass");
    apply().fails(1).has("secret/theirs").has("1 failed").lacks("secret/elsewhere");
    apply().args(&format!("--skip ns/{}", names[7])).ok();
    assert_eq!(alive(&s, &names), [&names[7]]);
}

#[test]
fn rights_to_list_only_inside_the_stale_namespaces_are_enough() {
    let s = fully_visible("scan-tenant");
    let names = with_namespaces(&s, 8);
    let user = s.user_with(json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]}]));
    s.grant_cluster_wide(&user, json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["*"]}]));
    let rbac = "rbac.authorization.k8s.io/v1";
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]);
    s.create(Doc::new(rbac, "ClusterRole", &s.ns).set("/rules", rules), "rig");
    for name in &names {
        // The binding goes with its namespace, so it is not a foreign object there.
        let binding = Doc::new(rbac, "RoleBinding", "lister")
            .set("/metadata/ownerReferences", owner_references(&s.object(&format!("namespace/{name}"))))
            .set("/roleRef", json!({"kind": "ClusterRole", "name": s.ns}))
            .set("/subjects", json!([{"kind": "User", "name": user.name}]));
        s.create(binding.ns(name), "rig");
    }
    s.create(secret("theirs").ns(&names[0]), "someone");
    eventually("the authorizer knows the last binding", || {
        s.kubectl(&format!("auth can-i list pods -n {}", names[7])).user(&user).run().code == 0
    });

    s.apply(configmap("a")).arg("--allow=mass").user(&user).fails(1).has("secret/theirs").has("1 failed");
    s.delete(&format!("{}/secret/theirs", names[0]));
    s.apply(configmap("a")).arg("--allow=mass").user(&user).ok();
    assert!(alive(&s, &names).is_empty());
}
