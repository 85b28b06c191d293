//! The parent's record of the kinds and namespaces that its members are in.

use std::collections::BTreeSet;

use super::keys;
use crate::object::{GroupKind, Live, Metadata, ObjectRef, Place, Unread, is_namespace_name};

/// Where members may be: every kind in every namespace. The parent's own namespace is among the namespaces here,
/// although its annotation leaves it out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Hints {
    pub kinds: BTreeSet<GroupKind>,
    pub namespaces: BTreeSet<String>,
}

impl Hints {
    /// The hints of a set with no members.
    pub fn empty(parent: &ObjectRef) -> Self {
        Self { kinds: BTreeSet::new(), namespaces: parent.namespace.iter().cloned().collect() }
    }

    pub fn add(&mut self, kind: &GroupKind, namespace: Option<&str>) {
        if !self.includes(kind, namespace) {
            self.kinds.insert(kind.clone());
            self.namespaces.extend(namespace.map(str::to_owned));
        }
    }

    pub fn cover(&mut self, object: &ObjectRef) {
        self.add(&object.group_kind, object.namespace.as_deref());
    }

    pub fn includes(&self, kind: &GroupKind, namespace: Option<&str>) -> bool {
        self.kinds.contains(kind) && namespace.is_none_or(|namespace| self.namespaces.contains(namespace))
    }

    pub fn covers(&self, object: &ObjectRef) -> bool {
        self.includes(&object.group_kind, object.namespace.as_deref())
    }

    /// Whether members may be in the place that was not read.
    pub fn reaches(&self, unread: &Unread) -> bool {
        unread.place != Place::Elsewhere && self.includes(&unread.kind, unread.namespace())
    }

    /// Adds the part of `scope` that was not read.
    pub fn keep(&mut self, unread: &Unread, scope: &Self) {
        self.add(&unread.kind, unread.namespace());
        if unread.namespace().is_none() && unread.failure().is_none() {
            self.namespaces.extend(scope.namespaces.iter().cloned());
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        Self { kinds: &self.kinds | &other.kinds, namespaces: &self.namespaces | &other.namespaces }
    }

    pub fn without(&self, other: &Self) -> Self {
        Self { kinds: &self.kinds - &other.kinds, namespaces: &self.namespaces - &other.namespaces }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.namespaces.is_empty()
    }

    /// The two annotations, as kubectl writes them.
    pub fn annotations(&self, parent: &ObjectRef) -> [(&'static str, String); 2] {
        let additional = self.namespaces.iter().filter(|&namespace| Some(namespace) != parent.namespace.as_ref());
        [(keys::KINDS, join(self.kinds.iter())), (keys::NAMESPACES, join(additional))]
    }
}

fn join(entries: impl Iterator<Item = impl ToString>) -> String {
    Vec::from_iter(entries.map(|entry| entry.to_string()).collect::<BTreeSet<_>>()).join(",")
}

/// What a parent's annotations say, in whatever state they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredHints {
    /// The readable kinds and namespaces.
    pub hints: Hints,
    /// The readable entries of the deprecated annotation, `resource.group`, if it is present.
    pub resources: Option<Vec<String>>,
    /// What the `inventory` hint of other tools implies, if it is present.
    pub inventory: Option<Hints>,
    /// Neither annotation for kinds is present.
    pub absent: bool,
    /// The entries that cannot be read.
    pub malformed: Vec<String>,
    /// The annotations that are readable but not sorted, or hold spaces, repeats or empty entries.
    pub untidy: Vec<&'static str>,
}

impl StoredHints {
    pub fn on(parent: &Live) -> Self {
        Self::read(&parent.reference, &parent.meta)
    }

    pub fn read(parent: &ObjectRef, meta: &Metadata) -> Self {
        let annotation = |key| meta.annotations.get(key).map(String::as_str);
        let mut stored = Self { hints: Hints::empty(parent), ..Self::default() };
        stored.absent = annotation(keys::KINDS).or(annotation(keys::DEPRECATED_RESOURCES)).is_none();
        stored.hints.kinds = stored.entries(keys::KINDS, annotation(keys::KINDS), parse_kind).into_iter().collect();
        let namespace = |entry: &str| is_namespace_name(entry).then(|| entry.to_owned());
        let namespaces = stored.entries(keys::NAMESPACES, annotation(keys::NAMESPACES), namespace);
        stored.hints.namespaces.extend(namespaces);
        stored.resources = annotation(keys::DEPRECATED_RESOURCES).map(|text| {
            stored.entries(keys::DEPRECATED_RESOURCES, Some(text), |entry| parse_kind(entry).map(|_| entry.to_owned()))
        });
        stored.inventory = annotation(keys::INVENTORY).and_then(parse_inventory);
        stored
    }

    /// Whether the hints can be trusted to cover the members.
    pub fn is_usable(&self) -> bool {
        !self.absent && self.malformed.is_empty()
    }

    /// Where a reader should look: by the hints if they are usable, else by the inventory.
    pub fn best_guess(&self) -> Option<Hints> {
        if self.is_usable() {
            Some(self.hints.clone())
        } else {
            self.inventory.as_ref().map(|inventory| inventory.union(&self.hints))
        }
    }

    fn entries<T>(&mut self, key: &'static str, text: Option<&str>, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
        let text = text.unwrap_or_default();
        let entries = || text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        if join(entries()) != text {
            self.untidy.push(key);
        }
        self.malformed.extend(entries().filter(|entry| parse(entry).is_none()).map(str::to_owned));
        entries().filter_map(parse).collect()
    }
}

fn parse_kind(entry: &str) -> Option<GroupKind> {
    let (kind, group) = entry.split_once('.').unwrap_or((entry, ""));
    let valid = kind.starts_with(|c: char| c.is_ascii_alphabetic())
        && is_namespace_name(&kind.to_ascii_lowercase())
        && (group.is_empty() || group.split('.').all(is_namespace_name));
    valid.then(|| GroupKind::new(group, kind))
}

/// Entries are `Kind.group/name.namespace`. A dotted name of a cluster-scoped object adds a needless namespace.
fn parse_inventory(text: &str) -> Option<Hints> {
    let mut hints = Hints::default();
    for entry in text.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let (kind, name) = entry.split_once('/')?;
        let namespace = name.rsplit_once('.').map(|(_, namespace)| namespace);
        hints.add(&parse_kind(kind)?, namespace.filter(|namespace| is_namespace_name(namespace)));
    }
    Some(hints)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn parent() -> ObjectRef {
        ObjectRef::new(GroupKind::new("", "Secret"), Some("own"), "set")
    }

    fn read(annotations: &[(&str, &str)]) -> StoredHints {
        let annotations = annotations.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        StoredHints::read(&parent(), &Metadata { annotations, ..Metadata::default() })
    }

    #[test]
    fn hints_are_written_sorted_as_text_without_the_parents_namespace() {
        let stored = read(&[(keys::KINDS, "Service, Deployment.apps,,ConfigMap"), (keys::NAMESPACES, "b,own,a")]);
        assert_eq!(stored.untidy, [keys::KINDS, keys::NAMESPACES]);
        assert_eq!(
            stored.hints.annotations(&parent()).map(|(_, text)| text),
            ["ConfigMap,Deployment.apps,Service", "a,b"]
        );
    }

    #[test]
    fn empty_hints_are_usable_and_absent_or_malformed_ones_are_not() {
        assert!(read(&[(keys::KINDS, "")]).is_usable());
        assert!(read(&[(keys::DEPRECATED_RESOURCES, "configmaps")]).is_usable());
        assert!(!read(&[(keys::NAMESPACES, "a")]).is_usable());
        assert_eq!(read(&[(keys::KINDS, "apps/v1/Deployment,Secret")]).malformed, ["apps/v1/Deployment"]);
    }

    #[test]
    fn an_inventory_implies_kinds_and_namespaces() {
        let inventory = read(&[(keys::INVENTORY, "Deployment.apps/web.v2.prod,Namespace/prod")]).inventory.unwrap();
        assert_eq!(inventory.annotations(&parent()).map(|(_, text)| text), ["Deployment.apps,Namespace", "prod"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default()
        })]

        #[test]
        fn any_hints_are_read_within_their_size_and_rewritten_clean(text in "([A-Za-z0-9./ -]{0,6}|,|\\PC){0,12}") {
            let all = [keys::KINDS, keys::NAMESPACES, keys::DEPRECATED_RESOURCES, keys::INVENTORY];
            let stored = read(&all.map(|key| (key, text.as_str())));
            let written = stored.hints.annotations(&parent());
            prop_assert!(written.iter().all(|(_, written)| written.len() <= text.len()));
            let again = read(&written.each_ref().map(|(key, text)| (*key, text.as_str())));
            prop_assert!(again.is_usable() && again.untidy.is_empty());
            prop_assert_eq!(again.hints, stored.hints);
        }
    }
}
