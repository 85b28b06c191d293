//! One chart through its whole life, under Helm in one namespace and under us in another.

use std::collections::HashSet;

use super::{PASSWORD, data};
use crate::{
    differential::stored::content,
    hooks::{hook, task},
    rig::*,
    rollouts::{cluster_with_pods, playing},
    waiting::pod,
};

fn write_chart(s: &Sandbox) {
    let policy = |doc: Doc, policy| doc.annotate("helm.sh/hook-delete-policy", policy);
    let weight = |doc: Doc, weight| doc.annotate("helm.sh/hook-weight", weight);
    let hooks = [
        hook(task("migrate", "MIGRATION"), "pre-install, pre-upgrade"),
        policy(
            weight(hook(Doc::new("v1", "ServiceAccount", "runner"), "pre-install,pre-upgrade"), "-5"),
            "hook-succeeded",
        ),
        policy(weight(hook(configmap("after-migration"), "pre-upgrade"), "10"), "hook-succeeded"),
        hook(configmap("z-seed"), "post-install"),
        policy(hook(playing(pod("smoke"), "done"), "post-install,post-upgrade"), "before-hook-creation,hook-succeeded"),
        policy(hook(configmap("smoke"), "post-install,post-upgrade"), "hook-succeeded"),
        policy(hook(task("drain", "done"), "pre-delete"), "hook-succeeded"),
        policy(hook(configmap("bye"), "post-delete"), "hook-succeeded"),
        hook(playing(pod("test"), "done"), "test"),
    ];
    let hooks = String::from_utf8(hooks.to_bytes()).unwrap().replace("MIGRATION", "{{ .Values.migration }}");
    let optional = format!("{{{{ if eq (int .Values.version) 1 }}}}\n{}{{{{ end }}}}", configmap("dropped"));
    s.chart(
        "shop",
        &[
            ("values.yaml", "{version: 1, migration: done}"),
            ("templates/hooks.yaml", &hooks),
            ("templates/password.yaml", PASSWORD),
            ("templates/facts.yaml", &data(r#"version: "{{ .Values.version }}", upgrade: "{{ .Release.IsUpgrade }}""#)),
            ("templates/optional.yaml", &optional),
        ],
    );
}

/// The writes to the hooks and to one ordinary object, without Helm's deletions of what is not there.
fn story(writes: Vec<String>, existing: &mut HashSet<String>) -> Vec<String> {
    let is_told = |write: &String| {
        let (verb, object) = write.split_once(' ').unwrap();
        let had_effect =
            if verb == "delete" { existing.remove(object) } else { existing.insert(object.into()) || verb == "patch" };
        had_effect && !object.starts_with("secrets/") && object != "configmaps/dropped"
    };
    writes.into_iter().filter(is_told).collect()
}

fn state(s: &Sandbox) -> Vec<Value> {
    let gist = |object: Value| {
        let image = object.pointer("/spec/template/spec/containers/0/image").cloned();
        let object = content(object);
        json!([object["metadata"]["name"], object["data"], image])
    };
    ["configmap", "serviceaccount", "job"].iter().flat_map(|kind| s.list(kind)).map(gist).collect()
}

#[test]
fn hooks_run_in_helms_order_and_leave_what_helm_leaves() {
    let [(ours, _a), (theirs, _b)] = ["peer-ours", "peer-theirs"].map(cluster_with_pods);
    let (user, mut existing) = (ours.audited_user(), [HashSet::new(), HashSet::new()]);
    write_chart(&ours);
    write_chart(&theirs);
    for (values, code) in [("version=1", 0), ("version=2", 0), ("version=3,migration=failed", 1), ("version=4", 0)] {
        let by_us =
            ours.audit(|| drop(ours.with_helm("apply set --chart shop --set").arg(values).user(&user).fails(code)));
        let by_helm =
            theirs.audit(|| drop(theirs.helm("upgrade --install set shop --set").arg(values).user(&user).fails(code)));
        assert_eq!(story(by_us, &mut existing[0]), story(by_helm, &mut existing[1]), "{values}");
        assert_eq!(state(&ours), state(&theirs), "{values}");
    }
    assert_eq!(ours.audit(|| drop(ours.with_helm("apply set --chart shop --set version=4").user(&user).ok())), [""; 0]);

    let mut by_us =
        story(ours.audit(|| drop(ours.with_helm("delete set --yes --chart shop").user(&user).ok())), &mut existing[0]);
    let by_helm = story(theirs.audit(|| drop(theirs.helm("uninstall set").user(&user).ok())), &mut existing[1]);
    // Helm leaves the objects of its earlier hooks behind.
    let left = ["jobs/migrate", "configmaps/z-seed"];
    by_us.retain(|write| !left.iter().any(|object| write.ends_with(object)));
    assert_eq!(by_us, by_helm);
    assert_eq!(by_us.first().map(String::as_str), Some("patch jobs/drain"));
    assert_eq!((state(&ours).len(), state(&theirs).len(), ours.names("secret").len()), (0, left.len(), 0));
}
