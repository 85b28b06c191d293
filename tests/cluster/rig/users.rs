//! Users with chosen rights.

use serde_json::{Value, json};

use super::{Doc, Sandbox, eventually};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Someone to run a program as.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
}

impl Sandbox {
    /// A new user with only these rules, in the sandbox's namespace:
    /// `json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}])`.
    pub fn user_with(&self, rules: Value) -> User {
        let user = User { name: self.plane.unused_user() };
        self.grant(&user, rules);
        user
    }

    /// Replaces the user's rules in the sandbox's namespace.
    pub fn grant(&self, user: &User, rules: Value) {
        self.bind(user, "Role", rules);
    }

    /// Replaces the user's cluster-wide rules.
    pub fn grant_cluster_wide(&self, user: &User, rules: Value) {
        self.bind(user, "ClusterRole", rules);
    }

    fn bind(&self, user: &User, kind: &str, mut rules: Value) {
        // The authorizer reads a cache. Once it grants this made-up right, it has the other rules too.
        let marker = format!("marker{}", fastrand::u64(..));
        let rule = json!({"apiGroups": ["rig.example.com"], "resources": [marker], "verbs": ["get"]});
        rules.as_array_mut().expect("rules are a list").push(rule);
        let role = Doc::new(RBAC, kind, &user.name).set("/rules", rules);
        let binding = Doc::new(RBAC, &format!("{kind}Binding"), &user.name)
            .set("/roleRef", json!({"kind": kind, "name": user.name}))
            .set("/subjects", json!([{"kind": "User", "name": user.name}]));
        self.server_apply([role, binding], "rig");

        let right = json!({"namespace": self.ns, "group": "rig.example.com", "resource": marker, "verb": "get"});
        let review = json!({"spec": {"user": user.name, "resourceAttributes": right}});
        eventually("the authorizer knows the new rules", || {
            let (_, reply) = self.plane.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            reply["status"]["allowed"] == true
        });
    }
}
