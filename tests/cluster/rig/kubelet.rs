//! Stands in for a kubelet, with the statuses and events that a real one wrote. `scripts/test --node` records them.

use std::{
    collections::HashSet,
    fs,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Sandbox,
    resources::{items, text},
};

fn recording(name: &str) -> Option<Value> {
    let bytes = fs::read(format!("{}/tests/cluster/pods/{name}.json", env!("CARGO_MANIFEST_DIR"))).ok()?;
    Some(serde_json::from_slice(&bytes).unwrap())
}

/// Gives `pod` the status and the events of `tests/cluster/pods/NAME.json`, unless it has gone.
pub fn play(s: &Sandbox, pod: &Value, name: &str) {
    let (recording, meta) = (recording(name).expect("no such recording"), &pod["metadata"]);
    let root = format!("/api/v1/namespaces/{}", s.ns);
    let patch = json!({"status": recording["status"]});
    let (code, reply) = s.plane.request("PATCH", &format!("{root}/pods/{}/status", text(&meta["name"])), &patch);
    assert!(matches!(code, 200 | 404), "{reply}");
    for event in items(&recording["events"]) {
        let about = json!({
            "kind": "Pod", "namespace": s.ns, "name": meta["name"], "uid": meta["uid"], "fieldPath": event["fieldPath"],
        });
        let event = json!({
            "metadata": {"generateName": format!("{}.", text(&meta["name"]))}, "involvedObject": about,
            "type": "Warning", "reason": event["reason"], "message": event["message"],
        });
        s.plane.request("POST", &format!("{root}/events"), &event);
    }
}

/// Plays to each new pod of a sandbox the recording that its image names: `example.test/crash:1`. It ends on drop.
pub struct Kubelet {
    _alive: Sender<()>,
}

impl Kubelet {
    pub fn start(s: &Sandbox) -> Self {
        let (s, (alive, dropped), mut seen) = (s.clone(), mpsc::channel(), HashSet::new());
        thread::spawn(move || {
            while dropped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                for pod in s.list("pod").iter().filter(|pod| seen.insert(pod["metadata"]["uid"].to_string())) {
                    let image = text(&pod["spec"]["containers"][0]["image"]).split(['/', ':']).nth(1);
                    image.filter(|name| recording(name).is_some()).into_iter().for_each(|name| play(&s, pod, name));
                }
            }
        });
        Self { _alive: alive }
    }
}
