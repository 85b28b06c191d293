//! Objects that a backup brought back, whose managedFields no longer tell a manifest's fields from a controller's.

use super::{check_adoption, with_unnamed_key};
use crate::{convergence::*, rig::*, waiting::claim};

#[derive(Clone, Copy)]
enum Restore {
    WithNoManagers,
    /// The tool that restored the object owns all of it.
    WithOneManager,
}

impl Restore {
    fn of(self, s: &Sandbox, doc: Doc) {
        let created = s.create(doc, "velero-server");
        if let Self::WithNoManagers = self {
            let reference = format!("{}/{}", created["kind"], created["metadata"]["name"]).replace('"', "");
            let stripped = s.patch(&reference, json!({"metadata": {"managedFields": [{}]}}), "rig");
            assert!(stripped["metadata"]["managedFields"].is_null());
        }
    }

    /// Restores what a client-side apply of `manifest` left, once a controller had written `value`.
    #[track_caller]
    fn check_controllers_field_stays(self, manifest: Doc, reference: &str, pointer: &str, value: Value) {
        let s = Sandbox::new("restored");
        self.of(&s, applied_client_side(&s, manifest.clone()).set(pointer, value.clone()));
        settle(&s, &manifest, "").reports(reference, "adopted");
        assert_eq!(field(&s, reference, pointer), value);
        settle(&s, manifest.label("revision", "2"), "");
        assert_eq!(field(&s, reference, pointer), value);
    }

    #[track_caller]
    fn check_filled_secret(self) {
        let empty = Doc::new("v1", "Secret", "filled");
        self.check_controllers_field_stays(empty, "secret/filled", "/data", json!({"token": "aHVudGVyMg=="}));
    }

    #[track_caller]
    fn check_bound_claim(self) {
        let reference = "persistentvolumeclaim/data";
        self.check_controllers_field_stays(claim("data", "fast"), reference, "/spec/volumeName", json!("bound"));
    }

    #[track_caller]
    fn check_later_changes(self) {
        let s = Sandbox::new("restored");
        with_unnamed_key().into_iter().for_each(|doc| self.of(&s, doc));
        check_adoption(&s, "");
    }

    #[track_caller]
    fn check_last_applied(self) {
        let s = Sandbox::new("restored");
        self.of(&s, applied_client_side(&s, configmap("c").set("/data/dropped", "old")).set("/data/theirs", "stays"));
        settle(&s, configmap("c").set("/data/key", "new"), "");
        assert_eq!(field(&s, "configmap/c", "/data"), json!({"key": "new", "theirs": "stays"}));
    }
}

fn applied_client_side(s: &Sandbox, manifest: Doc) -> Doc {
    Doc(document(&s.kubectl("apply --dry-run=client -o json -f -").stdin(manifest).ok()))
}

#[test]
fn a_filled_secret_with_no_managers_keeps_its_data() {
    Restore::WithNoManagers.check_filled_secret();
}

#[test]
fn a_filled_secret_with_one_manager_keeps_its_data() {
    Restore::WithOneManager.check_filled_secret();
}

#[test]
fn a_bound_claim_with_no_managers_keeps_its_volume() {
    Restore::WithNoManagers.check_bound_claim();
}

#[test]
fn a_bound_claim_with_one_manager_keeps_its_volume() {
    Restore::WithOneManager.check_bound_claim();
}

#[test]
fn objects_with_no_managers_follow_later_manifests() {
    Restore::WithNoManagers.check_later_changes();
}

#[test]
fn objects_with_one_manager_follow_later_manifests() {
    Restore::WithOneManager.check_later_changes();
}

#[test]
fn with_no_managers_only_what_was_last_applied_is_removed() {
    Restore::WithNoManagers.check_last_applied();
}

#[test]
fn with_one_manager_only_what_was_last_applied_is_removed() {
    Restore::WithOneManager.check_last_applied();
}
