//! Provokes each released key and word in the documents of the commands that read.

use super::shapes::Printed;
use crate::{
    fsck::damage::{
        ID, IS_PARENT_TYPE, KINDS, NAMESPACES, PART_OF, RESOURCES, TOOLING, annotate, fully_visible, id_of, label,
    },
    invariants::{held, owner_references},
    rig::*,
};

fn blind_to_configmaps(s: &Sandbox) -> Proxy {
    Proxy::start(s, |seen| if seen.is("GET", "/configmaps") { Action::status(403, "not you") } else { Action::Pass })
}

#[test]
fn diff_prints_its_document_as_released() {
    let (s, mut printed) = (Sandbox::new("released-diff"), Printed::default());
    let diff = || s.plugin("diff set -f -");
    let first = [configmap("same"), configmap("edited"), configmap("stale")];
    s.apply(&first).ok();
    printed.run("same", diff().stdin(&first), 0);
    s.file("empty.yaml", "");
    let second = [configmap("same"), configmap("edited").set("/data/key", "other"), secret("new")];
    printed.run("changes", diff().stdin(second).args("-f empty.yaml --allow=input"), 1);
    printed.run("input", diff().stdin("kind: ["), 2);
    s.create(configmap("found"), "someone");
    printed.run("refused", diff().stdin(configmap("found")).arg("--adopt=none"), 1);
    printed.run("unseen", diff().stdin(secret("new")).via(&blind_to_configmaps(&s)), 2);
    printed.check("diff");
}

#[test]
fn list_view_and_status_print_their_documents_as_released() {
    let (s, mut printed) = (fully_visible("released-read"), Printed::default());
    let away = Sandbox::on(&s.plane, "released-away");
    s.apply([configmap("a"), secret("b").ns(&away.ns)]).ok();
    s.create(configmap("bare").label(ID, "applyset-bare-v1"), "someone");
    printed.run("list", s.plugin("list"), 0);
    printed.run("view", s.plugin("view set"), 0);
    printed.run("ready", s.plugin("status set"), 0);

    let unawaited = deployment("slow").annotate("config.kubernetes.io/skip-waiting-for-reconciliation", "true");
    s.apply([held(configmap("a")), unawaited, deployment("stuck")]).ok();
    s.delete("configmap/a");
    let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    s.patch_status("deployment/stuck", json!({"observedGeneration": 1, "conditions": [stuck]}));
    printed.run("unready", s.plugin("status set"), 1);

    let blind = blind_to_configmaps(&s);
    printed.run("list-unseen", s.plugin("list").via(&blind), 0);
    printed.run("status-unseen", s.plugin("status set").via(&blind), 1);
    printed.check("list-view-status");
}

#[test]
fn fsck_prints_its_document_as_released() {
    let (s, mut printed) = (Sandbox::on(&ControlPlane::fresh(), "released-fsck"), Printed::default());
    let fsck = || s.plugin("fsck set");
    s.apply([configmap("a"), secret("b")]).ok();
    printed.run("clean", fsck(), 0);
    printed.run("unseen", fsck().via(&blind_to_configmaps(&s)), 2);
    for (step, key, value) in [
        ("leak", KINDS, json!("ConfigMap")),
        ("no-hints", KINDS, Value::Null),
        ("untidy", KINDS, json!("Secret,ConfigMap,Service,Unknown.example.com")),
        ("malformed", NAMESPACES, json!("Not A Namespace")),
        ("deprecated", RESOURCES, json!("configmaps,secrets")),
        ("no-tooling", TOOLING, Value::Null),
        ("bad-tooling", TOOLING, json!("kubectl")),
    ] {
        annotate(&s, "secret/set", key, value);
        printed.run(step, fsck().arg("--fix"), 0);
    }
    let id = id_of(&s, "secret/set");
    for (step, key, value) in [("no-id", ID, Value::Null), ("own-member", PART_OF, json!(id))] {
        label(&s, "secret/set", key, value);
        printed.run(step, fsck().arg("--fix"), 0);
    }
    let wrong = format!("applyset-{}-v1", s.ns);
    label(&s, "secret/set", ID, wrong.as_str());
    s.patch("configmap/a", json!({"metadata": {"labels": {PART_OF: wrong}}}), "kubectl-label");
    printed.run("wrong-id", fsck().args("--fix --yes"), 0);

    let owner = s.create(configmap("copy").label(PART_OF, &id), "backup");
    s.patch("secret/b", json!({"metadata": {"ownerReferences": owner_references(&owner)}}), "someone");
    printed.run("doubtful", fsck(), 1);
    s.delete("secret/set");
    printed.run("orphans", s.plugin("fsck"), 1);

    s.plugin("apply ending -f -").stdin([held(configmap("stuck")), configmap("c")]).ok();
    s.create(secret("twin").label(ID, &id_of(&s, "secret/ending")), "backup");
    printed.run("borrowed-id", s.plugin("fsck twin"), 1);
    s.patch("secret/ending", json!({"metadata": {"finalizers": ["example.com/hold"]}}), "someone");
    s.delete("configmap/stuck");
    printed.run("stuck", s.plugin("fsck ending"), 1);
    s.delete("secret/ending");
    printed.run("ending", s.plugin("fsck ending"), 1);

    s.create([crd("example.com", "Pile").label(IS_PARENT_TYPE, "true"), custom("example.com", "Pile", "p")], "rig");
    s.plugin("apply piles.example.com/p -f -").stdin(configmap("d")).ok();
    label(&s, "crd/piles.example.com", IS_PARENT_TYPE, Value::Null);
    printed.run("parent-type", s.plugin("fsck piles.example.com/p"), 1);
    printed.check("fsck");
}
