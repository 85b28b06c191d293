//! The result of listing many kinds: the objects, and the places that could not be read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    fmt,
    sync::Arc,
};

use super::{
    catalog::{Catalog, Resource},
    failure::Failure,
    identity::{GroupKind, ObjectRef},
    live::Live,
};

/// A place that could not be read.
#[derive(Clone, Debug)]
pub(crate) struct Unread {
    pub kind: GroupKind,
    pub place: Place,
    pub cause: UnreadCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Everywhere,
    Namespace(String),
    /// All namespaces but those that were listed one by one.
    Elsewhere,
}

#[derive(Clone, Debug)]
pub(crate) enum UnreadCause {
    Failed(Failure),
    /// The server may store such objects, and does not serve them.
    Unserved(String),
    /// The kind is most likely gone, but this user may not read CRDs.
    Unconfirmed,
}

impl Unread {
    pub fn everywhere(kind: &GroupKind, cause: UnreadCause) -> Self {
        Self { kind: kind.clone(), place: Place::Everywhere, cause }
    }

    pub fn hides(&self, object: &ObjectRef) -> bool {
        self.kind == object.group_kind
            && self.namespace().is_none_or(|namespace| object.namespace.as_deref() == Some(namespace))
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.cause {
            UnreadCause::Failed(failure) => Some(failure),
            UnreadCause::Unserved(_) | UnreadCause::Unconfirmed => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.failure().is_some_and(Failure::is_forbidden)
    }

    pub fn namespace(&self) -> Option<&str> {
        match &self.place {
            Place::Namespace(namespace) => Some(namespace),
            _ => None,
        }
    }

    /// Whether a run cannot claim that the cluster matches its input.
    pub fn fails_a_run(&self) -> bool {
        !matches!(self.cause, UnreadCause::Unconfirmed)
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot list {}", self.kind)?;
        self.namespace().iter().try_for_each(|namespace| write!(f, " in namespace {namespace}"))?;
        match &self.cause {
            UnreadCause::Failed(failure) => write!(f, ": {}", failure.explain()),
            UnreadCause::Unserved(why) => write!(f, ": {why}; run again once it is served"),
            UnreadCause::Unconfirmed => {
                write!(f, ": the server does not serve it, and this user may not check that its CRD is gone")
            }
        }
    }
}

/// What some lists found, and what they could not see.
#[derive(Clone, Default)]
pub(crate) struct ListResult {
    pub objects: Vec<Arc<Live>>,
    pub unread: Vec<Unread>,
    /// The resource that each kind was read by.
    pub resources: HashMap<GroupKind, Arc<Resource>>,
    /// In a scan of every kind: the API group versions that do not answer, each with whether it can store objects.
    pub silent_apis: BTreeMap<String, bool>,
}

impl ListResult {
    /// The result for a kind that could not be read anywhere.
    pub fn failed(kind: &GroupKind, cause: UnreadCause) -> Self {
        Self { unread: vec![Unread::everywhere(kind, cause)], ..Self::default() }
    }

    /// Sorts the objects, and keeps one of those that two API groups serve.
    pub fn sort(&mut self) {
        let is_mirror = |live: &Live| live.reference.group_kind.is_mirror();
        self.objects.sort_by(|a, b| (is_mirror(a), &a.reference).cmp(&(is_mirror(b), &b.reference)));
        let mut seen = HashSet::new();
        self.objects.retain(|live| seen.insert(live.meta.uid.clone()));
    }

    pub fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.unread.extend(other.unread);
        self.resources.extend(other.resources);
        self.silent_apis.extend(other.silent_apis);
    }

    /// Records the API group versions that did not answer discovery, whose kinds the scan has missed.
    pub fn note_silent_apis(&mut self, catalog: &Catalog) {
        for stale in &catalog.stale {
            self.silent_apis.insert(format!("{}/{}", stale.0, stale.1), catalog.hiding().any(|hiding| hiding == stale));
        }
    }

    /// The unread places that may hide objects, one line for each cause.
    pub fn gaps(&self) -> Vec<String> {
        self.describe(|can_store| can_store)
    }

    /// All unread places, one line for each cause.
    pub fn unseen(&self) -> Vec<String> {
        self.describe(|_| true)
    }

    fn describe(&self, counts: impl Fn(bool) -> bool) -> Vec<String> {
        let mut causes: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for unread in &self.unread {
            let why = match &unread.cause {
                UnreadCause::Failed(failure) if failure.is_forbidden() => "forbidden".into(),
                UnreadCause::Failed(failure) => failure.to_string(),
                UnreadCause::Unserved(why) => why.clone(),
                UnreadCause::Unconfirmed => "not served".into(),
            };
            let place = match &unread.place {
                Place::Everywhere => String::new(),
                Place::Namespace(namespace) => format!(" in namespace {namespace}"),
                Place::Elsewhere => " in other namespaces".into(),
            };
            causes.entry(why + &place).or_default().insert(unread.kind.to_string());
        }
        let kinds = causes.into_iter().map(|(why, kinds)| format!("{} ({why})", Vec::from_iter(kinds).join(", ")));
        let silent = self.silent_apis.iter().filter(|(_, can_store)| counts(**can_store));
        kinds.chain(silent.map(|(api, _)| format!("the API {api} (it does not answer)"))).collect()
    }

    /// The failure to list `kind`, a kind of the core group, if there was one.
    pub fn missed(&self, kind: &str) -> Option<&Unread> {
        self.unread.iter().find(|unread| unread.kind.parts() == ("", kind) && unread.place != Place::Elsewhere)
    }
}
