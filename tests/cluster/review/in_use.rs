//! A preview and a run with `--wait` agree on stale configuration that pods use.

use super::{apply, mutation::operation, plan};
use crate::rig::*;

fn with_pods(label: &str) -> (Sandbox, Kubelet) {
    let s = Sandbox::on(ControlPlane::with_workloads(), label);
    eventually("the namespace has its account", || s.exists("serviceaccount/default"));
    let kubelet = Kubelet::start(&s);
    (s, kubelet)
}

/// The spec of a pod that mounts the ConfigMap `config`, and becomes ready.
fn mounting(config: &str) -> Value {
    json!({
        "containers": [{"name": "app", "image": "example.test/ready:1"}],
        "volumes": [{"name": "config", "configMap": {"name": config}}],
    })
}

#[test]
fn what_a_remaining_pod_uses_is_skipped_in_the_preview_as_in_the_run() {
    let (s, _kubelet) = with_pods("preview-pod");
    let pod = Doc::new("v1", "Pod", "app").set("/spec", mounting("old"));
    s.apply([configmap("old"), pod.clone()]).args("--wait --stable-for=0").ok();

    let preview = s.apply(&pod).args("--wait --dry-run=server").ok();
    plan(&s, &pod).arg("--wait").ok();
    s.apply(&pod).arg("--wait").ok().has("configmap/old skipped");
    preview.has("configmap/old skipped");
    assert_eq!(operation(&s, "old")["action"], "skip");
    apply(&s).ok();
    assert!(s.exists("configmap/old"));
}

#[test]
fn what_only_old_pods_use_is_previewed_as_pruned_on_a_condition() {
    let (s, _kubelet) = with_pods("preview-rollout");
    let release = |config| [configmap(config), deployment("web").set("/spec/template/spec", mounting(config))];
    s.apply(release("old")).args("--wait --stable-for=0").ok();

    let preview = s.apply(release("new")).args("--wait --dry-run=server").ok();
    let planned = plan(&s, release("new")).args("--wait --stable-for=0").ok();
    apply(&s).ok();
    assert_eq!(s.names("configmap"), ["new"]);

    for output in [preview, planned] {
        let is_conditional = |line: &str| line.contains("configmap/old pruned") && line.contains("once no pod uses it");
        assert!(output.stdout.lines().chain(output.stderr.lines()).any(is_conditional), "{output}");
    }
    let prune = operation(&s, "old");
    assert_eq!([&prune["action"], &prune["condition"]], ["prune", "unused"]);
}
