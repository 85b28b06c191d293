//! Claims that are not members, but hold a member's data.

use crate::{
    convergence::*,
    invariants::{is_alive, owner_references, uid},
    rig::*,
    waiting::claim,
};

const CLAIM: &str = "pvc/data-db-0";

fn database(service_name: &str) -> Doc {
    let template = json!({"metadata": {"name": "data"}, "spec": claim("data", "fast").0["spec"]});
    let set = deployment("db").set("/kind", "StatefulSet").set("/spec/serviceName", service_name);
    set.set("/spec/volumeClaimTemplates", json!([template]))
}

/// Recreates `owner`. The garbage collector is asynchronous, so a reference to the old owner counts as a loss too.
#[track_caller]
fn check_claim_survives(s: &Sandbox, owner: &str, next: Doc) {
    let (old_owner, before) = (uid(s, owner), uid(s, CLAIM));
    settle(s, next, "--recreate").reports(owner, "recreated");
    assert!(is_alive(s, CLAIM) && uid(s, CLAIM) == before, "the claim was deleted");
    let owners = field(s, CLAIM, "/metadata/ownerReferences").to_string();
    assert!(!owners.contains(old_owner.as_str().unwrap()), "the claim will be collected: {owners}");
}

#[test]
fn recreating_a_stateful_set_that_deletes_its_claims_keeps_them() {
    let s = Sandbox::new("claims");
    let version = |name| database(name).set("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");
    s.apply(version("one")).ok();
    let owners = owner_references(&s.object("statefulset/db"));
    let claim = claim("data-db-0", "fast").label("app", "db").set("/metadata/ownerReferences", owners);
    s.create(claim, "kube-controller-manager");
    check_claim_survives(&s, "statefulset/db", version("two"));
}

#[test]
fn recreating_a_custom_resource_keeps_the_claim_that_it_owns() {
    let s = Sandbox::new("claims");
    let group = s.group();
    let rule = json!({"rule": "self == oldSelf", "message": "field is immutable"});
    let size = json!({"type": "integer", "x-kubernetes-validations": [rule]});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": size}}}});
    // References name a kind without its group, so no other test's kind may have this name.
    s.create(crd(&group, "Datastore").set("/spec/versions/0/schema/openAPIV3Schema", schema), "rig");
    let store = custom(&group, "Datastore", "db");
    s.apply(&store).ok();
    let owners = owner_references(&s.object("datastore/db"));
    s.create(claim("data-db-0", "fast").set("/metadata/ownerReferences", owners), "operator");
    check_claim_survives(&s, "datastore/db", store.set("/spec/size", 2));
}

#[test]
fn delete_names_a_stateful_sets_claim_as_data_of_the_set_and_takes_it_only_when_forced() {
    let s = Sandbox::new("claims");
    let home = s.unique("data");
    s.apply([namespace(&home), database("db").ns(&home)]).ok();
    s.create(claim("data-db-0", "fast").label("app", "db").ns(&home), "kube-controller-manager");

    let proxy = Proxy::recording(&s);
    let output = s.plugin("delete set --yes").via(&proxy).fails(1).has("--force-prune");
    let ties_them = |line: &str| line.contains("data-db-0") && line.to_lowercase().contains("statefulset");
    assert!(output.stderr.lines().any(ties_them), "{output}");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    s.plugin("delete set --yes --force-prune").ok();
    assert!(!is_alive(&s, &format!("namespace/{home}")) && !s.exists("secret/set"));
}
