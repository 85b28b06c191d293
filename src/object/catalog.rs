//! The kinds that a cluster serves, or that CRDs declare.

use std::{collections::BTreeSet, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    identity::{GroupKind, ObjectRef},
    value::{items, text},
};

/// One version of a kind: all that it takes to address its objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    pub group_kind: GroupKind,
    pub version: String,
    pub plural: String,
    /// The singular and the short names.
    pub aliases: Vec<String>,
    pub namespaced: bool,
    pub has_status: bool,
    pub verbs: Verbs,
}

/// What the server can do with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verbs {
    /// Objects are stored: they can be listed and deleted, and so can be members.
    Stored,
    /// Reviews, metrics and the like.
    Virtual,
}

impl Resource {
    fn built_in(group: &str, kind: &str, aliases: &[&str], namespaced: bool) -> Arc<Self> {
        Arc::new(Self {
            group_kind: GroupKind::new(group, kind),
            version: "v1".into(),
            plural: format!("{}s", kind.to_lowercase()).replace("sss", "sses").replace("policys", "policies"),
            aliases: aliases.iter().map(|&alias| alias.into()).collect(),
            namespaced,
            has_status: false,
            verbs: Verbs::Stored,
        })
    }

    /// One of the kinds that most sets are made of, as every supported server has it.
    pub fn common(api_version: &str, kind: &str) -> Option<Arc<Self>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let namespaced = match (group, kind) {
            ("", "ConfigMap" | "PersistentVolumeClaim" | "Secret" | "Service" | "ServiceAccount")
            | ("apps", "DaemonSet" | "Deployment" | "StatefulSet")
            | ("autoscaling", "HorizontalPodAutoscaler")
            | ("batch", "CronJob" | "Job")
            | ("networking.k8s.io", "Ingress" | "NetworkPolicy")
            | ("policy", "PodDisruptionBudget")
            | ("rbac.authorization.k8s.io", "Role" | "RoleBinding") => true,
            ("", "Namespace")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding") => false,
            _ => return None,
        };
        let served = if group == "autoscaling" { "v2" } else { "v1" };
        let built_in = Arc::unwrap_or_clone(Self::built_in(group, kind, &[], namespaced));
        let has_status = !matches!(kind, "ConfigMap" | "NetworkPolicy" | "Secret" | "ServiceAccount")
            && group != "rbac.authorization.k8s.io";
        (version == served).then(|| Arc::new(Self { version: served.into(), has_status, ..built_in }))
    }

    pub fn secrets() -> Arc<Self> {
        Self::built_in("", "Secret", &[], true)
    }

    pub fn config_maps() -> Arc<Self> {
        Self::built_in("", "ConfigMap", &["cm"], true)
    }

    pub fn crds() -> Arc<Self> {
        Self::built_in("apiextensions.k8s.io", "CustomResourceDefinition", &[], false)
    }

    pub fn namespaces() -> Arc<Self> {
        Self::built_in("", "Namespace", &[], false)
    }

    pub fn pods() -> Arc<Self> {
        Self::built_in("", "Pod", &[], true)
    }

    pub fn events() -> Arc<Self> {
        Self::built_in("", "Event", &[], true)
    }

    pub fn replica_sets() -> Arc<Self> {
        Self::built_in("apps", "ReplicaSet", &[], true)
    }

    pub fn access_reviews() -> Arc<Self> {
        Self::built_in("authorization.k8s.io", "SelfSubjectAccessReview", &[], false)
    }

    pub fn storage_classes() -> Arc<Self> {
        Self::built_in("storage.k8s.io", "StorageClass", &[], false)
    }

    /// The kind that a CRD defines, whether or not any version of it is served.
    pub fn kind_of_crd(crd: &Value) -> GroupKind {
        GroupKind::new(text(crd, "/spec/group"), text(crd, "/spec/names/kind"))
    }

    /// The versions that a CRD serves, the storage version first.
    pub fn served_by(crd: &Value) -> Vec<Self> {
        let mut versions: Vec<_> = items(crd, "/spec/versions").iter().filter(|v| v["served"] == true).collect();
        versions.sort_by_key(|version| version["storage"] != true);
        let aliases = items(crd, "/spec/names/shortNames").iter().chain(crd.pointer("/spec/names/singular"));
        let resource = |version: &Value| Self {
            group_kind: Self::kind_of_crd(crd),
            version: text(version, "/name").into(),
            plural: text(crd, "/spec/names/plural").into(),
            aliases: aliases.clone().filter_map(Value::as_str).map(str::to_owned).collect(),
            namespaced: text(crd, "/spec/scope") == "Namespaced",
            has_status: version.pointer("/subresources/status").is_some_and(Value::is_object),
            verbs: Verbs::Stored,
        };
        versions.into_iter().map(resource).collect()
    }

    pub fn api_version(&self) -> String {
        match self.group_kind.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// `deployments.apps`. For a custom resource it is also the name of its CRD.
    pub fn qualified(&self) -> String {
        match self.group_kind.group.as_str() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// Whether kubectl takes `spelling`, a `RESOURCE[[.VERSION].GROUP]`, for this resource.
    pub fn answers_to(&self, spelling: &str) -> bool {
        let (name, rest) = spelling.split_once('.').unwrap_or((spelling, ""));
        let group = &self.group_kind.group;
        let mut names = [&self.plural, &self.group_kind.kind].into_iter().chain(&self.aliases);
        names.any(|known| known.eq_ignore_ascii_case(name))
            && (rest.is_empty() || rest == group || rest.split_once('.') == Some((&self.version, group)))
    }
}

/// One object, and the resource to reach it by.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub resource: Arc<Resource>,
    pub object: ObjectRef,
}

impl Target {
    pub fn new(resource: &Arc<Resource>, object: &ObjectRef) -> Self {
        Self { resource: resource.clone(), object: object.clone() }
    }

    pub fn named(resource: Arc<Resource>, namespace: Option<&str>, name: &str) -> Self {
        let object = ObjectRef::new(resource.group_kind.clone(), namespace.filter(|_| resource.namespaced), name);
        Self { resource, object }
    }
}

/// Resources by kind, in the server's order of preference.
#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    kinds: IndexMap<GroupKind, Vec<Arc<Resource>>>,
    /// The `(group, version)` pairs that did not answer. What they hold is unknown, not empty.
    pub stale: BTreeSet<(String, String)>,
}

impl Catalog {
    pub fn add(&mut self, resource: Resource) {
        // A kind may have a second resource that stores nothing, as OpenShift's `processedtemplates`.
        let versions = self.kinds.entry(resource.group_kind.clone()).or_default();
        let first_virtual = versions.iter().position(|other| other.verbs == Verbs::Virtual);
        let place = if resource.verbs == Verbs::Stored { first_virtual } else { None };
        versions.insert(place.unwrap_or(versions.len()), Arc::new(resource));
    }

    pub fn versions(&self, kind: &GroupKind) -> &[Arc<Resource>] {
        self.kinds.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn preferred(&self, kind: &GroupKind) -> Option<&Arc<Resource>> {
        self.versions(kind).first()
    }

    pub fn version(&self, kind: &GroupKind, version: &str) -> Option<&Arc<Resource>> {
        self.versions(kind).iter().find(|resource| resource.version == version)
    }

    /// The resource that a person means by `spelling`.
    pub fn find(&self, spelling: &str) -> Option<&Arc<Resource>> {
        self.kinds.values().flatten().find(|resource| resource.answers_to(spelling))
    }

    /// Every kind that can have members, once. The second name for Events is left out.
    pub fn stored(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let preferred = self.kinds.values().filter_map(|versions| versions.first());
        preferred.filter(|resource| resource.verbs == Verbs::Stored && resource.group_kind.group != "events.k8s.io")
    }

    pub fn is_stale(&self, group: &str) -> bool {
        self.stale.iter().any(|(stale, _)| stale == group)
    }

    /// The stale group versions that may hide objects. The metrics APIs, often down, store none.
    pub fn hiding(&self) -> impl Iterator<Item = &(String, String)> {
        let is_metrics =
            |group: &str| matches!(group, "metrics.k8s.io" | "custom.metrics.k8s.io" | "external.metrics.k8s.io");
        self.stale.iter().filter(move |(group, _)| !is_metrics(group))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_crd_declares_its_served_versions_under_every_spelling() {
        let crd = json!({"spec": {
            "group": "example.com", "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets", "shortNames": ["wg"]},
            "versions": [
                {"name": "v1", "served": false},
                {"name": "v2", "served": true},
                {"name": "v3", "served": true, "storage": true, "subresources": {"status": {}}},
            ],
        }});
        let mut catalog = Catalog::default();
        Resource::served_by(&crd).into_iter().for_each(|resource| catalog.add(resource));
        let version = |spelling| catalog.find(spelling).map(|resource| resource.version.as_str());
        for spelling in ["wg", "Widget", "widgets.example.com"] {
            assert_eq!(version(spelling), Some("v3"));
        }
        assert_eq!(version("widgets.v2.example.com"), Some("v2"));
        assert_eq!(version("widgets.v1.example.com"), None);
        assert_eq!(version("widgets.other.com"), None);
    }
}
