//! Shared by other tests: a set among unrelated objects, and checks of the safety invariants that read only the cluster.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

use crate::rig::*;

pub const PART_OF: &str = "applyset.kubernetes.io/part-of";
pub const LOCK: &str = "kubectl-applyset/lock";
const RBAC: &str = "rbac.authorization.k8s.io";

/// How many rounds a seeded test runs.
pub fn rounds(quick: u64, long: u64) -> u64 {
    if std::env::var_os("APPLYSET_TEST_LONG").is_some_and(|value| value == "1") { long } else { quick }
}

/// The id of the sandbox's `secret/set`.
pub fn set_id(s: &Sandbox) -> String {
    format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(Sha256::digest(format!("set.{}.Secret.", s.ns))))
}

pub fn uid(s: &Sandbox, reference: &str) -> Value {
    s.object(reference)["metadata"]["uid"].clone()
}

pub fn is_labelled(s: &Sandbox, reference: &str) -> bool {
    s.object(reference)["metadata"]["labels"][PART_OF] == set_id(s)
}

/// Whether the object exists and nobody has asked for its deletion.
pub fn is_alive(s: &Sandbox, reference: &str) -> bool {
    s.get(reference).is_some_and(|object| object["metadata"]["deletionTimestamp"].is_null())
}

pub fn lock_of(s: &Sandbox) -> Option<String> {
    s.get("secret/set")?["metadata"]["annotations"][LOCK].as_str().map(str::to_owned)
}

/// The object, once deleted, lingers until [`finalize`].
pub fn held(doc: Doc) -> Doc {
    doc.set("/metadata/finalizers", json!(["example.com/hold"]))
}

pub fn finalize(s: &Sandbox, reference: &str) {
    s.patch(reference, json!({"metadata": {"finalizers": null}}), "operator");
}

pub fn owner_references(owner: &Value) -> Value {
    let Value::Object(meta) = &owner["metadata"] else { panic!("not an object: {owner}") };
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"]}])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Secret,
    Service,
    Role,
    ClusterRole,
}

impl Kind {
    fn hint(self) -> String {
        if self < Self::Role { format!("{self:?}") } else { format!("{self:?}.{RBAC}") }
    }
}

/// The parent's namespace, or another. A ClusterRole counts as at home.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Home,
    Away,
}

/// An object that an input can have. The letter is its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub Kind, pub Place, pub char);

/// Every kind in every place that it can be in.
pub fn scopes() -> impl Iterator<Item = (Kind, Place)> {
    let namespaced = [Kind::ConfigMap, Kind::Secret, Kind::Service, Kind::Role];
    let namespaced = namespaced.into_iter().flat_map(|kind| [(kind, Place::Home), (kind, Place::Away)]);
    namespaced.chain([(Kind::ClusterRole, Place::Home)])
}

/// About half of the scopes, each with some of `names`. Never empty.
pub fn random_slots(rng: &mut fastrand::Rng, names: &str) -> Vec<Slot> {
    let mut slots = vec![Slot(Kind::ConfigMap, Place::Home, 'z')];
    for (kind, place) in scopes() {
        if rng.bool() {
            slots.extend(names.chars().filter(|_| rng.u8(..4) > 0).map(|name| Slot(kind, place, name)));
        }
    }
    slots
}

/// A proxy that kills the program at its write number `nth`, from 0, by `kill`. Nothing later gets through.
pub fn killer(s: &Sandbox, nth: usize, kill: Action) -> Proxy {
    let (mut writes, mut kill) = (0, Some(kill));
    Proxy::start(s, move |seen| {
        writes += usize::from(seen.is_write());
        if writes > nth { kill.take().unwrap_or(Action::Reset) } else { Action::Pass }
    })
}

pub struct World {
    pub s: Sandbox,
    pub away: String,
    /// What is not the set's, and its uid.
    strangers: Vec<(String, Value)>,
}

impl World {
    /// No set yet, and a bystander in each scope.
    pub fn new(label: &str) -> Self {
        let s = Sandbox::new(label);
        let mut world = Self { away: s.unique("away"), s, strangers: Vec::new() };
        world.s.create(namespace(&world.away), "rig");
        scopes().for_each(|(kind, place)| world.add_stranger(kind, place, "bystander", |doc| doc));
        world
    }

    /// Has a controller create an object, which must outlive every run of the plugin.
    pub fn add_stranger(&mut self, kind: Kind, place: Place, name: &str, shape: impl FnOnce(Doc) -> Doc) {
        let created = self.s.create(shape(self.doc(kind, place, name)), "controller");
        let reference = format!("{}/{}/{}", self.namespace(place), kind.hint(), self.s.unique(name));
        self.strangers.push((reference, created["metadata"]["uid"].clone()));
    }

    /// kubectl prunes whatever has the label, and the plugin does not answer for that.
    pub fn forget_strangers_that_kubectl_pruned(&mut self) {
        self.strangers.retain(|(reference, _)| reference.contains("bystander") || self.s.exists(reference));
    }

    fn namespace(&self, place: Place) -> &str {
        if place == Place::Home { &self.s.ns } else { &self.away }
    }

    fn doc(&self, kind: Kind, place: Place, name: &str) -> Doc {
        let name = self.s.unique(name);
        let doc = match kind {
            Kind::ConfigMap => configmap(&name),
            Kind::Secret => secret(&name),
            // Headless, because the shared cluster has few addresses.
            Kind::Service => service(&name).set("/spec/clusterIP", "None"),
            Kind::Role => Doc::new(&format!("{RBAC}/v1"), "Role", &name),
            Kind::ClusterRole => return Doc::new(&format!("{RBAC}/v1"), "ClusterRole", &name),
        };
        doc.ns(self.namespace(place))
    }

    pub fn input(&self, slots: &[Slot], revision: u64) -> Vec<Doc> {
        let doc = |&Slot(kind, place, name): &Slot| self.doc(kind, place, &name.to_string());
        slots.iter().map(|slot| doc(slot).annotate("revision", &revision.to_string())).collect()
    }

    /// The metadata of each live member, found without the hints.
    pub fn members(&self) -> BTreeMap<Slot, Value> {
        let mut members = BTreeMap::new();
        for (kind, place) in scopes() {
            let root = if kind < Kind::Role { "/api/v1".into() } else { format!("/apis/{RBAC}/v1") };
            let scope = if kind == Kind::ClusterRole { "" } else { &format!("/namespaces/{}", self.namespace(place)) };
            let plural = format!("{kind:?}s").to_lowercase();
            let path = format!("{root}{scope}/{plural}?labelSelector={PART_OF}%3D{}", set_id(&self.s));
            let (code, list) = self.s.plane.request("GET", &path, &Value::Null);
            assert_eq!(code, 200, "{list}");
            for meta in list["items"].as_array().unwrap().iter().map(|item| &item["metadata"]) {
                let name = meta["name"].as_str().unwrap().trim_start_matches(&self.s.unique(""));
                members.extend(name.parse().ok().map(|name| (Slot(kind, place, name), meta.clone())));
            }
        }
        members
    }

    /// Asserts what must hold at every instant: no stranger is deleted, and the hints cover every member.
    #[track_caller]
    pub fn check(&self, when: &str) -> BTreeMap<Slot, Value> {
        for (reference, uid) in &self.strangers {
            let now = self.s.get(reference).unwrap_or_default();
            assert_eq!(&now["metadata"]["uid"], uid, "{when}: {reference} was deleted, and is not the set's");
        }
        crate::history::check_chunks(&self.s, when);
        let members = self.members();
        let (kinds, namespaces) = if self.s.exists("secret/set") { self.s.hints("secret/set") } else { <_>::default() };
        for slot @ Slot(kind, place, _) in members.keys() {
            let covered = kinds.split(',').any(|hint| hint == kind.hint())
                && (*place == Place::Home || namespaces.split(',').any(|hint| hint == self.away));
            assert!(covered, "{when}: {slot:?} has leaked: the hints are {kinds:?} and {namespaces:?}");
        }
        members
    }

    /// Asserts the promises, and that the set is exactly this input.
    #[track_caller]
    pub fn check_converged(&self, slots: &[Slot], revision: u64, when: &str) -> BTreeMap<Slot, Value> {
        let members = self.check(when);
        assert_eq!(BTreeSet::from_iter(members.keys()), BTreeSet::from_iter(slots), "{when}");
        for (slot, meta) in &members {
            assert_eq!(meta["annotations"]["revision"], revision.to_string(), "{when}: {slot:?} is out of date");
        }
        members
    }

    /// Asserts that the hints name nothing beyond `slots`, and that no lock is left.
    #[track_caller]
    pub fn check_tidy(&self, slots: &[Slot], when: &str) {
        let kinds = Vec::from_iter(BTreeSet::from_iter(slots.iter().map(|slot| slot.0.hint()))).join(",");
        let away = if slots.iter().any(|slot| slot.1 == Place::Away) { self.away.clone() } else { String::new() };
        assert_eq!((self.s.hints("secret/set"), lock_of(&self.s)), ((kinds, away), None), "{when}");
    }
}

/// Asserts that each of `wanted` that was a member `before` is still the same object.
#[track_caller]
pub fn check_spared(wanted: &[Slot], before: &BTreeMap<Slot, Value>, after: &BTreeMap<Slot, Value>, when: &str) {
    for (slot, meta) in before.iter().filter(|(slot, _)| wanted.contains(slot)) {
        assert_eq!(after.get(slot).map(|meta| &meta["uid"]), Some(&meta["uid"]), "{when}: {slot:?} was deleted");
    }
}
