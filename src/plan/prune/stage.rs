//! Which kinds of member go before which.

use crate::object::GroupKind;

/// The reverse of the order of applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// First, so that a webhook whose backend is down cannot block its own removal or the rest.
    Admission,
    /// While their operator, its rights and its configuration are still there to run their finalizers.
    Custom,
    /// Before its backend: with a dead APIService, no Namespace finishes terminating.
    ApiService,
    Workload,
    Other,
    Crd,
    Namespace,
    /// The run may be using them.
    Rights,
    /// The parent's Namespace. Only `delete` gets this far.
    ParentNamespace,
}

impl Stage {
    pub fn of(kind: &GroupKind) -> Self {
        match kind {
            _ if kind.is_admission() => Self::Admission,
            _ if kind.is_namespace() => Self::Namespace,
            _ if !kind.is_built_in() => Self::Custom,
            _ if kind.is_api_service() => Self::ApiService,
            _ if kind.pod_template().is_some() => Self::Workload,
            _ if kind.is_crd() => Self::Crd,
            _ if kind.group == "rbac.authorization.k8s.io" || kind.parts() == ("", "ServiceAccount") => Self::Rights,
            _ => Self::Other,
        }
    }
}
