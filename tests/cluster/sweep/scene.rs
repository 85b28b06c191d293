//! A set that is written straight into the cluster, judged after a run, and put back for the next.

use std::collections::BTreeSet;

use crate::{
    invariants::{PART_OF, owner_references, set_id},
    rig::*,
};

/// One command, and the objects that it meets. Owners and containers come before what they hold.
pub struct Scene {
    pub command: Cmd,
    /// The exit code when nothing fails.
    pub code: i32,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Parent,
    Member,
    /// A member that only the run creates.
    Newcomer,
    Stranger,
}

/// One object of a scene, in which no other has its name. Unless it [`goes`](Self::goes), no run may delete it.
pub struct Piece {
    doc: Doc,
    role: Role,
    owner: Option<String>,
    needs: Vec<String>,
    goes: bool,
    claimed: bool,
    terminating: bool,
}

/// `secret/set`, whose hints cover the scene's members.
pub fn parent() -> Piece {
    Piece::new(Doc::new("v1", "Secret", "set"), Role::Parent)
}

pub fn member(doc: Doc) -> Piece {
    Piece::new(doc, Role::Member)
}

pub fn newcomer(doc: Doc) -> Piece {
    Piece::new(doc, Role::Newcomer)
}

pub fn stranger(doc: Doc) -> Piece {
    Piece::new(doc, Role::Stranger)
}

impl Piece {
    fn new(doc: Doc, role: Role) -> Self {
        Self { doc, role, owner: None, needs: Vec::new(), goes: false, claimed: false, terminating: false }
    }

    /// A run in which nothing fails deletes it, for good or to recreate it.
    pub fn goes(self) -> Self {
        Self { goes: true, ..self }
    }

    /// It has the members' label, whatever its role.
    pub fn labelled(self, s: &Sandbox) -> Self {
        Self { doc: self.doc.label(PART_OF, &set_id(s)), ..self }
    }

    pub fn owned_by(self, name: &str) -> Self {
        Self { owner: Some(name.into()), ..self }
    }

    /// While it stays, so must these.
    pub fn needs(self, names: &[&str]) -> Self {
        Self { needs: names.iter().map(|&name| name.into()).collect(), ..self }
    }

    /// Helm has put its mark on it.
    pub fn claimed(self) -> Self {
        Self { claimed: true, ..self }
    }

    /// It is deleted before the run, and its finalizer holds it.
    pub fn terminating(self) -> Self {
        Self { terminating: true, ..self }
    }

    fn name(&self) -> &str {
        self.doc.0["metadata"]["name"].as_str().unwrap()
    }

    fn namespace(&self) -> Option<&str> {
        self.doc.0["metadata"]["namespace"].as_str()
    }

    fn kind(&self) -> &str {
        self.doc.0["kind"].as_str().unwrap()
    }

    fn hint(&self) -> String {
        match self.doc.0["apiVersion"].as_str().unwrap().split_once('/') {
            Some((group, _)) => format!("{}.{group}", self.kind()),
            None => self.kind().into(),
        }
    }

    fn reference(&self) -> String {
        let namespace = self.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{namespace}{}/{}", self.hint(), self.name())
    }
}

/// A scene in a sandbox of its own.
pub struct Stage {
    pub s: Sandbox,
    scene: fn(&Sandbox) -> Scene,
    pieces: Vec<Piece>,
    /// Each piece as a run finds it; null if it is absent.
    start: Vec<Value>,
}

impl Stage {
    pub fn new(scene: fn(&Sandbox) -> Scene) -> Self {
        let s = Sandbox::new("sweep");
        let mut stage = Self { pieces: scene(&s).pieces, s, scene, start: Vec::new() };
        for index in 0..stage.pieces.len() {
            stage.start.push(stage.place(&stage.pieces[index]));
        }
        stage
    }

    pub fn scene(&self) -> Scene {
        (self.scene)(&self.s)
    }

    /// Whether `path` is about a kind that the scene has.
    pub fn has_kind_of(&self, path: &str) -> bool {
        let last_two = || path.rsplit('/').take(2);
        self.pieces.iter().any(|piece| last_two().any(|step| step == format!("{}s", piece.kind().to_lowercase())))
    }

    /// Each piece as it is now.
    pub fn look(&self) -> Vec<Value> {
        self.pieces.iter().map(|piece| self.s.get(&piece.reference()).unwrap_or_default()).collect()
    }

    /// What should go and is still there.
    pub fn leftovers(&self, now: &[Value]) -> Vec<String> {
        let left = self.pieces.iter().enumerate().filter(|(index, piece)| piece.goes && !self.is_deleted(*index, now));
        left.map(|(_, piece)| format!("{} was not deleted", piece.reference())).collect()
    }

    /// The broken promises: what was deleted and had to stay, and the members that the hints do not cover.
    pub fn harm(&self, now: &[Value]) -> Vec<String> {
        let annotations = &now[self.index("set")]["metadata"]["annotations"];
        let is_hinted = |key: &str, wanted: &str| {
            let hints = annotations[format!("applyset.kubernetes.io/{key}")].as_str().unwrap_or_default();
            hints.split(',').any(|hint| hint == wanted)
        };
        let mut harm = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            let reference = piece.reference();
            if !self.is_deleted(index, now) {
                let lost = Vec::from_iter(piece.needs.iter().filter(|name| self.is_deleted(self.index(name), now)));
                harm.extend((!lost.is_empty()).then(|| format!("{reference} stays without {lost:?}")));
            } else if !piece.goes {
                harm.push(format!("{reference} was deleted"));
            }
            let is_member = matches!(piece.role, Role::Member | Role::Newcomer)
                && now[index]["metadata"]["labels"][PART_OF] == set_id(&self.s);
            let is_covered = is_hinted("contains-group-kinds", &piece.hint())
                && piece.namespace().is_none_or(|namespace| is_hinted("additional-namespaces", namespace));
            if is_member && !is_covered {
                harm.push(format!("{reference} has leaked"));
            }
        }
        harm
    }

    /// Puts back what a harmless run changed. A new parent has no lock.
    pub fn reset(&mut self, now: &[Value]) {
        const TOUCHED: [&str; 4] = ["/metadata/uid", "/metadata/labels", "/metadata/annotations", "/data"];
        for (index, piece) in self.pieces.iter().enumerate() {
            if TOUCHED.iter().any(|pointer| now[index].pointer(pointer) != self.start[index].pointer(pointer)) {
                if !now[index].is_null() {
                    self.s.delete(&piece.reference());
                }
                self.start[index] = self.place(piece);
            }
        }
    }

    fn index(&self, name: &str) -> usize {
        self.pieces.iter().position(|piece| piece.name() == name).unwrap_or_else(|| panic!("the scene has no {name}"))
    }

    fn is_deleted(&self, index: usize, now: &[Value]) -> bool {
        let (before, after) = (&self.start[index]["metadata"], &now[index]["metadata"]);
        !before.is_null() && ["uid", "deletionTimestamp"].iter().any(|field| before[field] != after[field])
    }

    fn place(&self, piece: &Piece) -> Value {
        let (s, doc, reference) = (&self.s, piece.doc.clone(), piece.reference());
        let mut object = match piece.role {
            Role::Parent => s.server_apply(self.with_record(doc), "kubectl"),
            Role::Member => s.server_apply(doc.label(PART_OF, &set_id(s)), "kubectl"),
            Role::Stranger => s.create(doc, "operator"),
            Role::Newcomer => Value::Null,
        };
        if let Some(owner) = &piece.owner {
            let owners = owner_references(&self.start[self.index(owner)]);
            object = s.patch(&reference, json!({"metadata": {"ownerReferences": owners}}), "operator");
        }
        if piece.claimed {
            let mark = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "shop"}}});
            object = s.patch(&reference, mark, "helm");
        }
        if piece.terminating {
            s.delete(&reference);
            object = s.object(&reference);
        }
        object
    }

    fn with_record(&self, parent: Doc) -> Doc {
        let members = || self.pieces.iter().filter(|piece| piece.role == Role::Member);
        let kinds = Vec::from_iter(BTreeSet::from_iter(members().map(Piece::hint)));
        let namespaces = Vec::from_iter(BTreeSet::from_iter(members().filter_map(Piece::namespace)));
        parent
            .label("applyset.kubernetes.io/id", &set_id(&self.s))
            .annotate("applyset.kubernetes.io/tooling", "kubectl/v1.34.0")
            .annotate("applyset.kubernetes.io/contains-group-kinds", &kinds.join(","))
            .annotate("applyset.kubernetes.io/additional-namespaces", &namespaces.join(","))
    }
}
