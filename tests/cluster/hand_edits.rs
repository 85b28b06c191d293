//! `--hand-edits`: what a run does about fields that a person changed with kubectl.

mod later;

use crate::{convergence::*, rig::*};

const WEB: &str = "deployment/web";
const IMAGE: &str = "/spec/template/spec/containers/0/image";
const RESTARTED_AT: &str = "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt";

/// A change to a field that [`web`] names.
struct Edit {
    command: &'static str,
    manager: &'static str,
    pointer: &'static str,
}

const SCALE: Edit =
    Edit { command: "scale deployment/web --replicas=7302", manager: "kubectl", pointer: "/spec/replicas" };
const SET_IMAGE: Edit =
    Edit { command: "set image deployment/web app=example.com/app:hotfix", manager: "kubectl-set", pointer: IMAGE };
const EDITS: [Edit; 6] = [
    SCALE,
    SET_IMAGE,
    Edit {
        command: r#"patch deployment/web -p '{"spec": {"revisionHistoryLimit": 8402}}'"#,
        manager: "kubectl-patch",
        pointer: "/spec/revisionHistoryLimit",
    },
    Edit {
        command: "label deployment/web --overwrite tier=silver",
        manager: "kubectl-label",
        pointer: "/metadata/labels/tier",
    },
    Edit {
        command: "annotate deployment/web --overwrite contact=night-shift",
        manager: "kubectl-annotate",
        pointer: "/metadata/annotations/contact",
    },
    Edit { command: "edit deployment/web", manager: "kubectl-edit", pointer: IMAGE },
];

/// Its numbers occur in no time, port or name.
fn web() -> Doc {
    let web = deployment("web").set("/spec/replicas", 7301).set("/spec/revisionHistoryLimit", 8401);
    web.label("tier", "gold").annotate("contact", "day-shift")
}

impl Edit {
    /// A set of [`web`], after this edit.
    fn made(&self) -> Sandbox {
        let s = Sandbox::new("by-hand");
        s.apply(web()).ok();
        s.kubectl(self.command).env("KUBE_EDITOR", "sed -i.old s/app:1/app:edited/").ok();
        assert_ne!(self.live(&s), self.ours(), "{}", self.command);
        s
    }

    fn ours(&self) -> Value {
        web().0.pointer(self.pointer).unwrap().clone()
    }

    fn live(&self, s: &Sandbox) -> Value {
        field(s, WEB, self.pointer)
    }

    fn key(&self) -> &str {
        self.pointer.rsplit('/').next().unwrap()
    }

    /// The server records none for the scale subresource.
    fn time(&self, s: &Sandbox) -> Value {
        let entries = field(s, WEB, "/metadata/managedFields");
        let is_theirs = |entry: &&Value| entry["manager"] == self.manager && entry["operation"] == "Update";
        entries.as_array().unwrap().iter().find(is_theirs).unwrap_or_else(|| panic!("{entries}"))["time"].clone()
    }

    #[track_caller]
    fn check_listed(&self, s: &Sandbox, result: &Value) {
        let Some([listed]) = result["handEdits"].as_array().map(Vec::as_slice) else {
            panic!("expected one of handEdits after `{}` in {result}", self.command)
        };
        assert!(listed["field"].as_str().unwrap().contains(self.key()), "{listed}");
        assert_eq!((&listed["manager"], &listed["time"]), (&json!(self.manager), &self.time(s)));
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn by_default_a_hand_edit_fails_the_run_with_who_when_and_both_values() {
    for edit in EDITS {
        let s = edit.made();
        let theirs = edit.live(&s);
        for flags in ["", "--hand-edits=fail"] {
            let output = s.apply(web()).args(flags).fails(1).has(edit.manager).has(edit.key()).has("--hand-edits");
            let output = output.has(plain(&theirs)).has(plain(&edit.ours()));
            if let Some(time) = edit.time(&s).as_str() {
                output.has(time);
            }
            assert_eq!(edit.live(&s), theirs);
        }
    }
}

#[test]
fn revert_restores_the_manifests_value_and_later_changes_need_no_flag() {
    for edit in EDITS {
        let s = edit.made();
        settle(&s, web(), "--hand-edits=revert").reports(WEB, "configured");
        assert_eq!(edit.live(&s), edit.ours(), "{}", edit.command);

        let next = if edit.ours().is_number() { json!(5) } else { json!("next") };
        settle(&s, web().set(edit.pointer, next.clone()), "");
        assert_eq!(edit.live(&s), next, "{}", edit.command);
    }
}

#[test]
fn keep_leaves_the_edit_with_a_warning_and_applies_the_rest() {
    for edit in EDITS {
        let s = edit.made();
        let (theirs, next) = (edit.live(&s), web().set("/spec/minReadySeconds", 5));
        settle(&s, &next, "--hand-edits=keep").reports(WEB, "configured").warns_of(edit.key());
        assert_eq!((edit.live(&s), field(&s, WEB, "/spec/minReadySeconds")), (theirs, json!(5)));
    }
}

#[test]
fn a_kept_edit_is_still_a_hand_edit_in_later_runs() {
    let s = SET_IMAGE.made();
    let next = web().set("/spec/minReadySeconds", 5);
    settle(&s, &next, "--hand-edits=keep");
    settle(&s, &next, "--hand-edits=keep").reports(WEB, "unchanged").warns_of("image");
    s.apply(&next).fails(1).has("kubectl-set");
    settle(&s, &next, "--hand-edits=revert");
    assert_eq!(SET_IMAGE.live(&s), SET_IMAGE.ours());
}

#[test]
fn a_manifest_that_catches_up_with_the_edit_needs_no_flag() {
    for edit in [SCALE, SET_IMAGE] {
        let s = edit.made();
        let theirs = edit.live(&s);
        settle(&s, web().set(edit.pointer, theirs.clone()), "");
        assert_eq!(edit.live(&s), theirs);
    }
}

#[test]
fn a_secrets_values_are_never_shown() {
    let s = Sandbox::new("by-hand");
    s.apply(secret("login")).ok();
    s.kubectl(r#"patch secret/login -p '{"stringData": {"password": "swordfish"}}'"#).ok();
    let discreet =
        |output: Output| output.lacks("hunter2").lacks("aHVudGVyMg").lacks("swordfish").lacks("c3dvcmRmaXNo");

    discreet(s.apply(secret("login")).fails(1)).has("password").has("kubectl-patch").has("--hand-edits");
    for format in ["", "-o json"] {
        for command in ["apply set -f -", "diff set -f -", "diff set -f - --hand-edits=revert", "status set"] {
            discreet(s.plugin(command).args(format).stdin(secret("login")).run()).has("kubectl-patch");
        }
    }
    discreet(settle(&s, secret("login"), "--hand-edits=keep").warns_of("password").output());
    discreet(settle(&s, secret("login"), "--hand-edits=revert").output());
    assert_eq!(field(&s, "secret/login", "/data/password"), "aHVudGVyMg==");
}

/// Adds fields that [`web`] does not name, and returns where they are.
fn add_fields(s: &Sandbox) -> [&'static str; 4] {
    s.kubectl("label deployment/web debug=on").ok();
    s.kubectl("annotate deployment/web reason=outage").ok();
    s.kubectl("set env deployment/web VERBOSE=1").ok();
    s.kubectl(r#"patch deployment/web -p '{"spec": {"template": {"spec": {"nodeSelector": {"disk": "ssd"}}}}}'"#).ok();
    [
        "/metadata/labels/debug",
        "/metadata/annotations/reason",
        "/spec/template/spec/containers/0/env",
        "/spec/template/spec/nodeSelector",
    ]
}

#[test]
fn added_fields_stay_until_a_revert() {
    let s = Sandbox::new("by-hand");
    s.apply(web()).ok();
    let added = add_fields(&s);
    for flags in ["", "--hand-edits=keep"] {
        settle(&s, web(), flags).reports(WEB, "unchanged");
        assert!(added.iter().all(|pointer| !field(&s, WEB, pointer).is_null()), "{}", s.object(WEB));
    }
    settle(&s, web(), "--hand-edits=revert").reports(WEB, "configured");
    assert!(added.iter().all(|pointer| field(&s, WEB, pointer).is_null()), "{}", s.object(WEB));
}

#[test]
fn revert_removes_an_added_container_and_leaves_what_controllers_added() {
    let s = Sandbox::new("by-hand");
    s.apply(web()).ok();
    let containers = "/spec/template/spec/containers";
    let injected = json!([{"name": "mesh", "image": "example.com/mesh:1"}]);
    s.server_apply(Doc::new("apps/v1", "Deployment", "web").set(containers, injected), "injector");
    s.patch(WEB, json!({"metadata": {"annotations": {"revision": "1"}}}), "kube-controller-manager");
    let before = (field(&s, WEB, "/spec"), field(&s, WEB, "/metadata/annotations"));

    let debug = json!({"spec": {"template": {"spec": {"containers": [{"name": "debug", "image": "example.com/sh"}]}}}});
    s.kubectl("patch deployment/web -p").arg(debug.to_string()).ok();
    settle(&s, web(), "--hand-edits=revert");
    let (mut spec, annotations) = (field(&s, WEB, "/spec"), field(&s, WEB, "/metadata/annotations"));
    let live = spec["template"]["spec"]["containers"].as_array_mut().unwrap();
    live.sort_by_key(|container| container["name"].to_string());
    assert_eq!((spec, annotations), before);
}

#[test]
fn a_restart_is_never_undone() {
    let s = Sandbox::new("by-hand");
    s.apply(web()).ok();
    s.kubectl("rollout restart deployment/web").ok();
    let restarted = field(&s, WEB, RESTARTED_AT);
    assert!(restarted.is_string());
    for flags in ["", "--hand-edits=keep", "--hand-edits=revert"] {
        settle(&s, web(), flags).reports(WEB, "unchanged");
    }
    s.kubectl(SET_IMAGE.command).ok();
    settle(&s, web(), "--hand-edits=revert");
    assert_eq!((field(&s, WEB, RESTARTED_AT), SET_IMAGE.live(&s)), (restarted, SET_IMAGE.ours()));
}

#[test]
fn revert_respects_the_skip_and_keep_keys() {
    let s = Sandbox::new("by-hand");
    let input = ["annotated", "labelled", "paused"].map(configmap);
    s.apply(&input).ok();
    s.kubectl("annotate configmap/annotated kubectl-applyset/keep=true reason=outage").ok();
    s.kubectl("label configmap/labelled kubectl-applyset/keep=true").ok();
    s.kubectl("annotate configmap/paused kubectl-applyset/skip=true").ok();
    s.kubectl(r#"patch configmap/paused -p '{"data": {"key": "by hand"}}'"#).ok();
    let paused = s.object("configmap/paused");

    settle(&s, &input, "--hand-edits=revert").reports("configmap/paused", "skipped");
    assert_eq!(field(&s, "configmap/annotated", "/metadata/annotations"), json!({"kubectl-applyset/keep": "true"}));
    assert_eq!(field(&s, "configmap/labelled", "/metadata/labels/kubectl-applyset~1keep"), "true");
    assert_eq!(s.object("configmap/paused"), paused);
}

#[test]
fn revert_restores_a_field_that_was_removed_by_hand() {
    let s = Sandbox::new("by-hand");
    s.apply(web()).ok();
    s.kubectl("label deployment/web tier-").ok();
    settle(&s, web(), "--hand-edits=revert");
    assert_eq!(field(&s, WEB, "/metadata/labels/tier"), "gold");
}

#[test]
fn a_controllers_field_conflicts_whatever_is_done_about_hand_edits() {
    let s = SET_IMAGE.made();
    s.patch(WEB, json!({"spec": {"revisionHistoryLimit": 2}}), "tuner");
    for flag in ["--hand-edits=revert", "--hand-edits=keep"] {
        s.plugin("diff set -f -").stdin(web()).arg(flag).fails(2).has("tuner");
        s.apply(web()).arg(flag).fails(1).has("tuner");
        assert_eq!(field(&s, WEB, "/spec/revisionHistoryLimit"), 2);
    }
    settle(&s, web(), "--force-conflicts");
    assert_eq!((field(&s, WEB, "/spec/revisionHistoryLimit"), SET_IMAGE.live(&s)), (json!(8401), SET_IMAGE.ours()));
}

#[test]
fn revert_does_not_override_a_controller_that_writes_meanwhile() {
    let s = SET_IMAGE.made();
    let tune = Action::before(|s| s.patch(WEB, json!({"spec": {"revisionHistoryLimit": 2}}), "tuner"));
    let proxy = Proxy::once(&s, |seen| seen.is("PATCH", "/deployments/web") && seen.is_write(), tune);
    s.apply(web()).arg("--hand-edits=revert").via(&proxy).fails(1).has("tuner");
    assert_eq!(field(&s, WEB, "/spec/revisionHistoryLimit"), 2);
}

#[test]
fn diff_shows_each_hand_edit() {
    for edit in EDITS {
        let s = edit.made();
        for flags in ["", "--hand-edits=revert"] {
            let diff = || s.plugin("diff set -f -").stdin(web()).args(flags);
            let text = diff().run().has(edit.manager).has(edit.key());
            assert_ne!(text.code, 0, "{text}");
            edit.check_listed(&s, &document(&diff().args("-o json").run())["objects"][0]);
        }
    }
}

#[test]
fn status_shows_each_hand_edit() {
    for edit in EDITS {
        let s = edit.made();
        edit.check_listed(&s, &document(&s.plugin("status set -o json").run())["members"][0]);
        s.plugin("status set").run().has(edit.manager).has(edit.key());
    }
}

#[test]
fn status_is_ready_despite_a_hand_edit_and_lists_no_controllers_write() {
    let s = Sandbox::new("by-hand");
    s.apply([configmap("edited"), configmap("tuned")]).ok();
    s.kubectl(r#"patch configmap/edited -p '{"data": {"key": "by hand"}}'"#).ok();
    s.patch("configmap/tuned", json!({"data": {"key": "tuned"}}), "tuner");
    let status = document(&s.plugin("status set -o json").ok());
    let count = |member: &Value| member["handEdits"].as_array().map_or(0, Vec::len);
    assert_eq!(Vec::from_iter(status["members"].as_array().unwrap().iter().map(count)), [1, 0], "{status}");
}
