//! The server's own log of what one user has asked for.

use serde_json::{Value, json};

use super::{Doc, Sandbox, User, eventually, resources::text};

/// The one user whose requests every control plane logs.
pub const AUDITED: &str = "user-63";

impl Sandbox {
    /// That user, with all rights.
    pub fn audited_user(&self) -> User {
        let binding = Doc::new("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", AUDITED)
            .set("/roleRef", json!({"kind": "ClusterRole", "name": "cluster-admin"}))
            .set("/subjects", json!([{"kind": "User", "name": AUDITED}]));
        self.server_apply(binding, "rig");
        let user = User { name: AUDITED.into() };
        eventually("the user has its rights", || self.kubectl("auth can-i delete nodes").user(&user).run().code == 0);
        user
    }

    /// The writes of that user in this namespace while `step` runs, as `patch configmaps/a`.
    pub fn audit(&self, step: impl FnOnce()) -> Vec<String> {
        let path = self.plane.dir().join("audit.log");
        let start = std::fs::metadata(&path).map_or(0, |file| file.len());
        step();
        let (mut file, mut log) = (std::fs::File::open(&path).unwrap(), String::new());
        std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(start)).unwrap();
        std::io::Read::read_to_string(&mut file, &mut log).unwrap();
        // Another test's line may be only half there.
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let is_write = |event: &Value| {
            !["get", "list", "watch"].contains(&text(&event["verb"])) && !text(&event["requestURI"]).contains("dryRun")
        };
        let writes = events.filter(|event| event["objectRef"]["namespace"] == self.ns && is_write(event));
        writes
            .map(|event| {
                format!(
                    "{} {}/{}",
                    text(&event["verb"]),
                    text(&event["objectRef"]["resource"]),
                    text(&event["objectRef"]["name"])
                )
            })
            .collect()
    }
}
