//! Sets as a release stored them, restored on a real server.

use super::{fixture, restore};
use crate::{
    field_manager::RECORD,
    fsck::damage::{TOOLING, annotate, fully_visible},
    invariants::lock_of,
    rig::*,
};

/// A set of format version 1. Its id depends on its namespace, so each has a fixed one.
struct Restored {
    s: Sandbox,
    manifests: String,
}

impl Restored {
    fn new(name: &str) -> Self {
        let mut s = fully_visible("released-stored");
        s.ns = format!("format-1-{name}");
        s.create([namespace(&s.ns), namespace(&format!("{}-away", s.ns))], "rig");
        let stored: Value = serde_json::from_str(&fixture(&format!("format-1/{name}.json"))).unwrap();
        for object in stored["items"].as_array().unwrap() {
            restore(&s, object);
        }
        let manifests = fixture("format-1/manifests.yaml").replace("NAMESPACE", &s.ns);
        Self { s, manifests }
    }

    fn opens(&self) {
        let s = &self.s;
        let members = s.plugin("view set -o name").ok().stdout;
        assert_eq!(members.lines().count(), 6, "{members}");
        let generation = &s.object("deployment/web")["metadata"]["generation"];
        let ready = json!({
            "observedGeneration": generation,
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            "conditions": [{"type": "Available", "status": "True"}],
        });
        s.patch_status("deployment/web", ready);
        s.plugin("status set").ok().has("deployment.apps/web");
        s.plugin("fsck set").ok();
    }

    fn is_unchanged(&self) {
        let proxy = Proxy::recording(&self.s);
        self.s.apply(&self.manifests).via(&proxy).ok().has("6 unchanged");
        assert!(proxy.writes().is_empty(), "{:?}", proxy.writes());
    }

    /// A run that writes gives every member our field manager, and changes nothing else of it.
    fn changes_over(&self) {
        let s = &self.s;
        let members = || ["configmap/settings", "secret/login", "deployment/web", "service/web"].map(|it| s.object(it));
        let before = members();
        s.apply(format!("{}---\n{}", self.manifests, configmap("new").0)).ok().has("6 unchanged");
        for (mut before, after) in before.into_iter().zip(members()) {
            assert_eq!(before["metadata"]["managedFields"][0]["manager"].take(), "kubectl");
            before["metadata"]["managedFields"][0]["manager"] = "applyset".into();
            before["metadata"]["resourceVersion"] = after["metadata"]["resourceVersion"].clone();
            assert_eq!(after, before);
        }
        assert_eq!(s.object("secret/set")["metadata"]["annotations"][RECORD], "applyset");
        s.apply(&self.manifests).ok().has("1 pruned");
        self.is_unchanged();
    }

    /// Leaves one member, less a field that only its stored managedFields can show to be the set's.
    fn prunes(&self) {
        let s = &self.s;
        s.apply(configmap("settings")).arg("--allow=mass").ok().has("1 configured").has("5 pruned");
        assert_eq!(s.object("configmap/settings")["data"], json!({"key": "value"}));
        let (away, role) = (format!("{}-away/configmap/far", s.ns), format!("clusterrole/{}", s.ns));
        for stale in ["secret/login", "deployment/web", "service/web", &away, &role] {
            assert!(!s.exists(stale), "{stale}");
        }
        assert_eq!((s.hints("secret/set"), lock_of(s)), (("ConfigMap".into(), String::new()), None));
        s.plugin("fsck set").ok();
    }

    fn tool(&self) -> String {
        let parent = self.s.object("secret/set");
        parent["metadata"]["annotations"][TOOLING].as_str().unwrap().split('/').next().unwrap().to_owned()
    }
}

#[test]
fn a_set_of_format_1_opens_is_unchanged_and_prunes() {
    let set = Restored::new("plain");
    set.opens();
    set.is_unchanged();
    set.changes_over();
    set.prunes();
    assert_eq!(set.tool(), "kubectl-applyset");

    // The one addition to the format since the record was made.
    let note = json!({"text": "v1.2", "by": "alice@laptop", "at": "2026-01-02T03:04:05Z"});
    annotate(&set.s, "secret/set", "kubectl-applyset/note", note.to_string());
    let listed: Value = serde_json::from_str(&set.s.plugin("list -o json").ok().stdout).unwrap();
    assert_eq!(listed["sets"][0]["note"], note);
}

#[test]
fn a_set_of_format_1_that_is_stamped_for_kubectl_stays_kubectls() {
    let set = Restored::new("kubectl");
    set.opens();
    set.is_unchanged();
    set.prunes();
    assert_eq!(set.tool(), "kubectl");
    set.s.kubectl_apply_set(configmap("other")).ok();
    assert_eq!(set.s.names("configmap"), ["other"]);
}

#[test]
fn a_lock_of_format_1_is_respected_until_it_expires() {
    let set = Restored::new("locked");
    set.opens();
    set.s.apply(configmap("settings")).arg("--lock-timeout=100ms").fails(1).has("alice@");
    assert!(set.s.exists("secret/login"));

    let proxy = Proxy::recording(&set.s);
    set.s.apply(&set.manifests).via(&proxy).ok().has("6 unchanged");
    assert!(proxy.writes().iter().all(|write| write.path.ends_with("/secrets/set")), "{:?}", proxy.writes());
    set.is_unchanged();
    set.prunes();
}
