//! kapp's change groups and rules, such as `upsert after upserting GROUP`, and Argo CD's waves in a prune.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    model::Desired,
    object::{GroupKind, Live, ObjectRef, Resource},
    spec::keys,
};

const GROUP: &str = "kapp.k14s.io/change-group";
const RULE: &str = "kapp.k14s.io/change-rule";

/// What the names of kapp's own groups start with.
const BUILT_IN: &str = "change-groups.kapp.k14s.io/";

/// Those groups, each with the kinds in it.
const GROUPS: [(&str, &str); 13] = [
    ("crds", "CustomResourceDefinition"),
    ("crds-{crd-group}-{crd-kind}", "CustomResourceDefinition"),
    ("namespaces", "Namespace"),
    ("namespaces-{name}", "Namespace"),
    ("storage-class", "StorageClass"),
    ("storage", "PersistentVolume PersistentVolumeClaim"),
    ("rbac-roles", "ClusterRole Role"),
    ("rbac-role-bindings", "ClusterRoleBinding RoleBinding"),
    ("rbac", "ClusterRole Role ClusterRoleBinding RoleBinding"),
    ("pod-related", "NetworkPolicy ResourceQuota LimitRange PriorityClass ServiceAccount Secret ConfigMap"),
    ("serviceaccount", "ServiceAccount"),
    ("kapp-controller-app", "App.kappctrl.k14s.io"),
    ("kapp-controller-packageinstall", "PackageInstall.packaging.carvel.dev"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Upsert,
    Delete,
}

struct Rule<'a> {
    own: Verb,
    is_after: bool,
    other: Verb,
    group: &'a str,
}

/// An object, as the rules see it.
struct Subject<'a> {
    object: &'a ObjectRef,
    annotations: Vec<(&'a str, &'a str)>,
    /// The kind that it defines, if it is a CRD.
    defines: Option<GroupKind>,
}

impl<'a> Subject<'a> {
    fn of(Desired { reference: object, body, .. }: &'a Desired) -> Self {
        let all = body["metadata"]["annotations"].as_object().into_iter().flatten();
        let annotations = all.filter_map(|(key, value)| Some((key.as_str(), Value::as_str(value)?))).collect();
        Self { object, annotations, defines: object.group_kind.is_crd().then(|| Resource::kind_of_crd(body)) }
    }

    fn of_live(live: &'a Live) -> Self {
        let annotations = live.meta.annotations.iter().map(|(key, value)| (&**key, &**value)).collect();
        let defines = live.reference.group_kind.is_crd().then(|| Resource::kind_of_crd(&live.value()));
        Self { object: &live.reference, annotations, defines }
    }

    /// The values of `key`, with any suffix.
    fn values(&self, key: &str) -> impl Iterator<Item = &'a str> {
        let is_it = move |other: &str| other.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        self.annotations.iter().filter(move |(other, _)| is_it(other)).map(|(_, value)| value.trim())
    }

    /// The name of a group, with kapp's placeholders filled in.
    fn filled(&self, name: &str) -> String {
        let (ObjectRef { group_kind: kind, namespace, name: own }, defined) = (self.object, self.defines.as_ref());
        let places = [
            ("{api-group}", &*kind.group),
            ("{kind}", &kind.kind),
            ("{name}", own),
            ("{namespace}", namespace.as_deref().unwrap_or_default()),
            ("{crd-group}", defined.map_or("", |it| &it.group)),
            ("{crd-kind}", defined.map_or("", |it| &it.kind)),
        ];
        places.iter().fold(name.into(), |name, (place, text)| name.replace(place, text))
    }

    fn groups(&self) -> Vec<String> {
        let kind = &self.object.group_kind;
        let kind = if kind.is_built_in() { kind.kind.to_string() } else { kind.to_string() };
        let built_in = GROUPS.iter().filter(|(_, kinds)| kinds.split(' ').any(|it| it == kind));
        let built_in = built_in.map(|(name, _)| self.filled(&format!("{BUILT_IN}{name}")));
        self.values(GROUP).map(|name| self.filled(name)).chain(built_in).collect()
    }
}

fn parse(text: &str) -> Option<Rule<'_>> {
    let change = |word: &str, [upsert, delete]: [&str; 2]| {
        (word == upsert).then_some(Verb::Upsert).or((word == delete).then_some(Verb::Delete))
    };
    let [own, order @ ("after" | "before"), other, group] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (own, other) = (change(own, ["upsert", "delete"])?, change(other, ["upserting", "deleting"])?);
    Some(Rule { own, is_after: order == "after", other, group })
}

/// The cause and the next step, if a rule of `desired` cannot be read or cannot be kept.
pub(super) fn fault(desired: &Desired) -> Option<(String, &'static str)> {
    let is_known = |name: &str| {
        GROUPS.iter().any(|(known, _)| known.split_once('{').map_or(name == *known, |(stem, _)| name.starts_with(stem)))
    };
    Subject::of(desired).values(RULE).find_map(|text| match parse(text) {
        None => Some((format!("cannot read {text:?} in {RULE}"), "write it as `upsert after upserting GROUP`")),
        Some(rule) if rule.own != rule.other && rule.is_after == (rule.own == Verb::Upsert) => Some((
            format!("the change rule {text:?} cannot be kept, since a prune comes after all applies"),
            "remove the rule, and prune in a run of its own",
        )),
        Some(rule) => rule.group.strip_prefix(BUILT_IN).filter(|name| !is_known(name)).map(|_| {
            (format!("the change rule {text:?} names none of kapp's own groups"), "name a group that objects are given")
        }),
    })
}

/// Pairs of nodes, of which the first goes before the second. The nodes are the places of objects, and after those,
/// nodes that each stand for many pairs.
pub(crate) struct Pairs {
    pub pairs: Vec<(usize, usize)>,
    /// The number of the next node.
    pub nodes: usize,
}

impl Pairs {
    /// Puts all of `first` before all of `then`.
    fn order(&mut self, first: &[usize], then: &[usize]) {
        if first.len() * then.len() <= first.len() + then.len() {
            return self.pairs.extend(first.iter().flat_map(|&a| then.iter().map(move |&b| (a, b))));
        }
        let join = self.nodes;
        self.pairs.extend(first.iter().map(|&a| (a, join)).chain(then.iter().map(|&b| (join, b))));
        self.nodes += 1;
    }

    /// For the rules on the `change` of `objects`. `nodes` is the first number that is free.
    fn of(objects: &[Subject<'_>], change: Verb, nodes: usize) -> Self {
        let mut holders: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, object) in objects.iter().enumerate() {
            let rules = object.values(RULE).filter_map(parse).filter(|it| it.own == change && it.other == change);
            rules.for_each(|rule| holders.entry((object.filled(rule.group), rule.is_after)).or_default().push(place));
        }
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, object) in objects.iter().enumerate().filter(|_| !holders.is_empty()) {
            object.groups().into_iter().for_each(|group| groups.entry(group).or_default().push(place));
        }
        let mut pairs = Self { pairs: Vec::new(), nodes };
        for ((group, is_after), holders) in holders {
            // Among themselves, those that have the rule and are in the group go in any order.
            let members = groups.get(&group).into_iter().flatten().copied();
            let members = Vec::from_iter(members.filter(|member| holders.binary_search(member).is_err()));
            if is_after { pairs.order(&members, &holders) } else { pairs.order(&holders, &members) }
        }
        pairs
    }
}

/// The first of each pair must be ready before the second is applied. `nodes` is the first number that is free.
pub(super) fn applies<'a>(objects: impl Iterator<Item = &'a Desired>, nodes: usize) -> Pairs {
    Pairs::of(&Vec::from_iter(objects.map(Subject::of)), Verb::Upsert, nodes)
}

/// The first of each pair must be gone before the second is deleted.
pub(crate) fn deletions(lives: &[&Live]) -> Pairs {
    let mut pairs = Pairs::of(&Vec::from_iter(lives.iter().map(|it| Subject::of_live(it))), Verb::Delete, lives.len());
    let mut waves: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (place, live) in lives.iter().enumerate().filter(|(_, live)| !live.reference.group_kind.is_container()) {
        let wave = live.annotation(keys::SYNC_WAVE).and_then(|text| text.trim().parse().ok());
        waves.entry(wave.unwrap_or(0)).or_default().push(place);
    }
    waves.values().zip(waves.values().skip(1)).for_each(|(lower, higher)| pairs.order(higher, lower));
    pairs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::Origin;

    #[test]
    fn the_pairs_for_two_groups_grow_with_their_sum() {
        let object = |place: usize| {
            let marks =
                if place < 2500 { json!({GROUP: "{kind}"}) } else { json!({RULE: "upsert after upserting Pod"}) };
            let reference = ObjectRef::new(GroupKind::new("", "Pod"), Some("ns"), place.to_string());
            Desired::new(reference, Origin::named("input"), json!({"metadata": {"annotations": marks}}))
        };
        let Pairs { pairs, nodes } = applies(Vec::from_iter((0..5000).map(object)).iter(), 5000);
        assert_eq!((pairs.len(), nodes, pairs[0], pairs[4999]), (5000, 5001, (0, 5000), (5000, 4999)));
    }
}
