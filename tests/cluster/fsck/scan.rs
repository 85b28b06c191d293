//! What the scan costs, and what `fsck` does when it cannot see everything.

use super::damage::*;
use crate::rig::*;

fn namespace_only_user(s: &Sandbox) -> User {
    s.user_with(json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["*"]}]))
}

#[test]
fn the_scan_is_paged_reads_only_metadata_and_does_not_grow_with_sets() {
    let s = fully_visible("cost");
    let lists = || {
        let proxy = Proxy::recording(&s);
        s.plugin("fsck").via(&proxy).ok();
        proxy.seen().into_iter().filter(|seen| seen.code == Some(200)).collect::<Vec<_>>()
    };
    s.apply(shop()).ok();
    let for_one = lists();
    for name in ["b", "c", "d"] {
        s.plugin(&format!("apply {name} -f -")).stdin(configmap(name)).ok();
    }
    let for_four = lists();

    assert_eq!(for_four.len(), for_one.len(), "{for_four:#?}");
    let scans: Vec<_> = for_four.iter().filter(|seen| seen.param("labelSelector") == Some(PART_OF)).collect();
    assert!(scans.len() > 30, "{for_four:#?}");
    for seen in scans.into_iter().chain(for_four.iter().filter(|seen| seen.path.ends_with("/secrets"))) {
        assert!(seen.param("limit").is_some(), "{seen:?}");
        assert!(seen.headers["accept"].to_str().unwrap().contains("as=PartialObjectMetadataList"), "{seen:?}");
    }
}

#[test]
fn a_namespace_only_user_finds_and_mends_a_leak_but_narrows_nothing() {
    let (s, home) = (fully_visible("tenant"), fully_visible("tenant"));
    let user = namespace_only_user(&s);
    s.apply(shop()).user(&user).ok();
    home.apply(configmap("guest").ns(&s.ns)).ok();
    s.plugin("fsck").user(&user).ok().has("not seen").has("ClusterRole.rbac").has(id_of(&home, "secret/set"));
    s.plugin("fsck -A").user(&user).fails(2).has("cannot list");

    annotate(&s, "secret/set", KINDS, "ConfigMap,Secret,Service");
    assert_eq!(codes(&report(s.plugin("fsck --fix").user(&user), 0)), ["leak"]);
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Deployment.apps,Secret,Service");

    s.delete("secret/set");
    s.plugin("fsck set --fix").user(&user).ok();
    s.apply(configmap("a")).user(&user).ok().has("2 pruned");
}

#[test]
fn there_is_no_verdict_only_if_a_hinted_kind_cannot_be_read() {
    let s = fully_visible("verdict");
    s.apply(shop()).ok();
    let forbid = |resource: &'static str| {
        Proxy::start(&s, move |seen| if seen.is("GET", resource) { Action::status(403, "no") } else { Action::Pass })
    };

    let found = report(s.plugin("fsck set").via(&forbid("/cronjobs")), 0);
    assert!(found["unseen"].as_array().unwrap().iter().all(|line| line.as_str().unwrap().starts_with("CronJob.batch")));
    assert_ne!(found["unseen"], json!([]));
    s.plugin("fsck set --fix").via(&forbid("/deployments")).fails(2).has("cannot list Deployment.apps").lacks("clean");
    assert_eq!(s.hints("secret/set").0, SHOP_KINDS);
    s.plugin("fsck").via(&forbid("/secrets")).fails(2).has("name the set").lacks("clean");
}

#[test]
fn an_id_stays_if_its_members_may_be_those_of_a_parent_that_was_not_seen() {
    let s = fully_visible("blind-id");
    s.apply(configmap("a")).ok();
    let wrong = format!("applyset-{}-v1", s.ns);
    label(&s, "secret/set", ID, wrong.as_str());
    label(&s, "configmap/a", PART_OF, wrong.as_str());
    annotate(&s, "secret/set", KINDS, "ConfigMap,ConfigMap");

    // To relabel the member may steal it, and to change only the parent would orphan it.
    s.plugin("fsck set --fix --yes").user(&namespace_only_user(&s)).fails(1).has("wrong-id").has("configmap/a");
    assert_eq!(id_of(&s, "secret/set"), wrong);
    assert_eq!(set_of(&s, "configmap/a"), Some(wrong));
}

/// One story, because each of its steps needs a cluster to itself.
#[test]
fn a_whole_cluster_is_checked_and_a_stack_deleted_despite_broken_apis() {
    let s = Sandbox::on(&ControlPlane::fresh(), "cluster");
    let rival = crd(GROUP, "Rival").set("/spec/scope", "Cluster");
    s.create([rival.clone(), custom(GROUP, "Rival", "r").label(ID, "r").annotate(TOOLING, "rival/v1")], "rival");
    s.server_apply(configmap("theirs").label(PART_OF, "r"), "rival");
    let backend = json!({"name": "adapter", "namespace": "monitoring"});
    let spec = json!({
        "group": "metrics.k8s.io", "version": "v1beta1", "service": backend,
        "groupPriorityMinimum": 100, "versionPriority": 100, "insecureSkipTLSVerify": true,
    });
    let api = Doc::new("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io").set("/spec", spec);
    let stack = [namespace("monitoring"), service("adapter"), api, crd(GROUP, "Probe"), custom(GROUP, "Probe", "p")];
    s.plugin("apply stack -n monitoring -f -").stdin(stack).ok();
    s.apply(shop()).ok();
    eventually("only the dead API is not seen", || {
        let found: Value = serde_json::from_str(&s.plugin("fsck -o json").run().stdout).unwrap();
        found["unseen"] == json!(["the API metrics.k8s.io/v1beta1 (it does not answer)"])
    });
    s.plugin("fsck stack -n monitoring").ok().has("clean").has("not seen: the API metrics.k8s.io/v1beta1");

    annotate(&s, "secret/set", KINDS, "ConfigMap,Secret");
    annotate(&s, "monitoring/secret/stack", KINDS, "");
    s.plugin("fsck -A --fix").fails(1).has("3 sets checked").has("secret/stack").has("non-minimal-hints");
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Deployment.apps,Secret,Service");
    s.apply(shop()).ok();

    s.plugin("delete stack -n monitoring --yes").ok();
    for gone in ["namespace/monitoring", "apiservice/v1beta1.metrics.k8s.io", &format!("crd/probes.{GROUP}")] {
        assert!(!s.exists(gone), "{gone} is still there");
    }

    // A parent whose kind is not served is hidden, not gone.
    s.server_apply(rival.set("/spec/versions/0/served", false), "rival");
    eventually("the kind is not served", || s.plugin("fsck -A").run().stderr.contains("its CRD serves no version"));
    s.plugin("fsck -A").ok().has("not seen: the parent of r").lacks("orphans");
}
