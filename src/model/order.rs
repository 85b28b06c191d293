//! The order in which objects are applied.

#[derive(Debug, Default)]
pub(crate) struct Order {
    /// The links of each object, by place in the input. More nodes follow the objects, each for all that its own links
    /// lead to. The first of those is what a webhook goes after.
    pub links: Vec<Vec<Edge>>,
    /// The objects, each after what it needs, and otherwise as in the input.
    pub sequence: Vec<usize>,
}

/// A part of a run that starts only once the one before it has ended well. Without hooks or waves there is only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    /// A chart's `crds/`, and what the first hooks are in or depend on.
    Early,
    Before,
    Wave(i64),
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub to: usize,
    pub need: Need,
}

/// What one operation needs of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// Only to go after it, whatever becomes of it.
    After,
    /// It applies the backend of a webhook or an APIService, which must not have failed.
    Backend,
    /// It applies the Namespace or the CRD.
    Container,
    /// It applies a declared dependency, which must be ready.
    Ready,
    /// It is an earlier hook or wave, which must not have failed.
    Phase,
    /// It must not have failed.
    Success,
    /// What it deletes must be gone before anything more is deleted.
    Gone,
}

impl Need {
    pub(crate) fn of(self, others: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Edge> {
        others.into_iter().map(move |to| Edge { to, need: self })
    }
}
