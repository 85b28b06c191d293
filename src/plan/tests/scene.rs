//! An input and a cluster, and the plan that follows from them.

use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};

use crate::{
    manifest::Input,
    object::{
        Catalog, Definitions, Failure, GroupKind, ListResult, Live, Lookup, OwnerGraph, Resource, Snapshot, Target,
        Unread, UnreadCause,
    },
    options::ApplyOptions,
    plan::{
        Plan,
        apply::{Decision, ownership::Ownership, recreation::OnImmutable},
        input::{Kinds, Prepared, prepare},
        inquiry::Question,
        membership::Set,
        operation::{Id, Task},
        planner::Planner,
        progress::WriteFailure,
        prune::guards::Verdict,
        rules::{Goal, Rules, Shown},
    },
    report::Error,
    spec::{Deploy, Hints, Record, Recorded, StoredHints, Tooling, keys},
};

const KINDS: [(&str, &str, bool); 13] = [
    ("v1", "Pod", true),
    ("batch/v1", "Job", true),
    ("rbac.authorization.k8s.io/v1", "Role", true),
    ("v1", "ConfigMap", true),
    ("v1", "Secret", true),
    ("v1", "Service", true),
    ("v1", "PersistentVolumeClaim", true),
    ("v1", "Namespace", false),
    ("apps/v1", "Deployment", true),
    ("example.com/v1", "Widget", true),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
    ("apiregistration.k8s.io/v1", "APIService", false),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", false),
];

/// A manifest, from `Kind/name`. It is in the parent's namespace, if in any.
pub fn doc(reference: &str) -> Value {
    let (kind, name) = reference.split_once('/').unwrap();
    let (api_version, _, namespaced) = KINDS.into_iter().find(|known| known.1 == kind).unwrap();
    let doc = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if namespaced { doc.with("/metadata/namespace", "home") } else { doc }
}

pub trait Edit {
    /// Sets the value at a JSON pointer, making the maps above it.
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;
    fn marked(self, key: &str, value: &str) -> Self;
    /// The uid of an object is its name.
    fn owned_by(self, uid: &str) -> Self;
    fn terminating(self) -> Self;
}

impl Edit for Value {
    fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        *pointer.split('/').skip(1).fold(&mut self, |place, key| &mut place[key]) = value.into();
        self
    }

    fn marked(mut self, key: &str, value: &str) -> Self {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn owned_by(self, uid: &str) -> Self {
        self.with(
            "/metadata/ownerReferences",
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": uid, "uid": uid}]),
        )
    }

    fn terminating(self) -> Self {
        self.with("/metadata/deletionTimestamp", "2030-01-01T00:00:00Z")
    }
}

fn fields(value: &Value) -> Value {
    let tracked = |key: &&String| !["apiVersion", "kind", "name", "namespace"].contains(&key.as_str());
    let keys = value.as_object().into_iter().flat_map(|map| map.keys()).filter(tracked);
    keys.map(|key| (format!("f:{key}"), fields(&value[key]))).collect()
}

/// `doc` with the set's label, as `manager` left it by `operation`.
pub fn labelled_by(mut doc: Value, manager: &str, operation: &str) -> Value {
    doc["metadata"]["labels"][keys::PART_OF] = set().id.as_str().into();
    let entry =
        json!({"manager": manager, "operation": operation, "apiVersion": doc["apiVersion"], "fieldsV1": fields(&doc)});
    doc.with("/metadata/managedFields", json!([entry]))
}

/// `doc` as an earlier run applied it. What is added afterwards is somebody else's.
pub fn member(doc: Value) -> Value {
    labelled_by(doc, &set().manager, "Apply")
}

pub fn set() -> Set {
    crate::plan::membership::tests::set()
}

pub fn refusal(code: u16, status: Value) -> Failure {
    Failure::from_reply(code.try_into().unwrap(), None, status.to_string().as_bytes())
}

pub fn immutable() -> Failure {
    refusal(422, json!({"message": "no", "details": {"causes": [{"message": "Forbidden: field is immutable"}]}}))
}

#[derive(Clone)]
pub struct Scene {
    pub input: Vec<Value>,
    pub cluster: Vec<Value>,
    pub options: ApplyOptions,
    pub goal: Goal,
    pub shown: Option<Shown>,
    /// What a chart was rendered for.
    pub deploy: Option<Deploy>,
    pub unread: Vec<Unread>,
    pub pods_unread: Option<Unread>,
    /// The names and uids of the objects that a GET fails on.
    pub unknown: Vec<&'static str>,
    /// The names of the objects whose dry run finds an immutable field. Any other changes nothing.
    pub frozen: Vec<&'static str>,
}

impl Scene {
    pub fn new(input: impl Into<Vec<Value>>, cluster: impl Into<Vec<Value>>) -> Self {
        Self {
            input: input.into(),
            cluster: cluster.into(),
            options: ApplyOptions { allow_empty: true, ..ApplyOptions::default() },
            goal: Goal::Apply,
            shown: None,
            deploy: None,
            unread: Vec::new(),
            pods_unread: None,
            unknown: Vec::new(),
            frozen: Vec::new(),
        }
    }

    pub fn with(mut self, choose: impl FnOnce(&mut ApplyOptions)) -> Self {
        choose(&mut self.options);
        self
    }

    pub fn unread(mut self, kind: &str, cause: UnreadCause) -> Self {
        self.unread.push(Unread::everywhere(&Live::of(doc(&format!("{kind}/x"))).reference.group_kind, cause));
        self
    }

    pub fn plan(&self) -> Plan {
        self.try_plan().unwrap()
    }

    pub fn try_plan(&self) -> Result<Plan, Error> {
        let (rules, lives) = (self.rules(), Vec::from_iter(self.cluster.iter().cloned().map(Live::of)));
        let lookup = |name: &str, is_it: &dyn Fn(&Live) -> bool| match lives.iter().find(|live| is_it(live)) {
            _ if self.unknown.contains(&name) => Lookup::from(Err(refusal(500, json!({})))),
            found => Lookup::from(Ok(found.cloned())),
        };
        let labelled: Vec<_> = lives.iter().filter(|live| rules.set.labels(live)).cloned().collect();
        let mut hints = Hints::empty(&rules.set.parent);
        labelled.iter().for_each(|live| hints.cover(&live.reference));
        self.unread.iter().for_each(|unread| hints.add(&unread.kind, None));
        let record = Record::new(hints, false, Tooling::Auto);
        let parent = record.body(&rules.parent.resource, &rules.set.parent, None);
        let parent = Live::of(parent.with("/metadata/namespace", "home").with("/metadata/uid", "parent"));
        let stored = StoredHints::read(&parent.reference, &parent.meta);
        let recorded =
            Recorded::read(&parent.reference, &stored, &catalog(), &Definitions(Ok(Vec::new())), &Tooling::Auto);
        let named = rules.prepared.objects.iter().map(|desired| &desired.reference);
        let named = named.map(|object| (object.clone(), lookup(&object.name, &|live| live.reference == *object)));
        let (parent, unread) = (Some(parent), self.unread.clone());
        let mut snapshot = Snapshot { parent, labelled, unread, named: named.collect(), ..Snapshot::default() };

        let mut planner = Planner::new(rules, recorded, &snapshot);
        while let Some(question) = planner.question(&snapshot) {
            match question {
                Question::OwnerGraph(_) => {
                    let uids = lives.iter().flat_map(|live| &live.meta.owner_references).map(|owner| &owner.uid);
                    let owners = uids.map(|uid| (uid.clone(), lookup(uid, &|live| live.meta.uid == *uid)));
                    snapshot.owner_graph = Some(OwnerGraph(HashMap::from_iter(owners)));
                }
                Question::Users(_) => {
                    let pods = lives.iter().filter(|live| live.reference.group_kind.kind == "Pod").cloned().collect();
                    let unread = self.pods_unread.iter().cloned().collect();
                    let owners = lives.iter().map(|live| (live.meta.uid.clone(), Lookup::Present(live.clone())));
                    snapshot.users = Some((
                        ListResult { objects: pods, unread, ..ListResult::default() },
                        OwnerGraph(owners.collect()),
                    ));
                }
                Question::Claims(_) => snapshot.claims = Some(Default::default()),
                Question::Schemas(_) => snapshot.schemas = Some(HashMap::new()),
                Question::Autoscalers(_) => {
                    snapshot.autoscalers = Some(ListResult {
                        objects: lives.clone(),
                        unread: self.unread.clone(),
                        ..ListResult::default()
                    })
                }
                Question::Trials(patches) => {
                    let refused = patches.iter().map(|patch| patch.desired.reference.clone());
                    let refused = refused.filter(|object| self.frozen.contains(&&*object.name));
                    snapshot.trials = Some(refused.map(|object| (object, Err(immutable()))).collect());
                }
                Question::Contents(containers, _) => {
                    let held = |container: &Arc<Live>| {
                        let inside =
                            lives.iter().filter(|live| live.reference.namespace.as_ref() == Some(&container.meta.name));
                        (
                            container.meta.uid.clone(),
                            ListResult { objects: inside.cloned().collect(), ..ListResult::default() },
                        )
                    };
                    snapshot.contents = Some(containers.iter().map(held).collect());
                }
                Question::OtherParents(_) => snapshot.other_parents = Some(Vec::new()),
                Question::DryRuns(patches) => {
                    for patch in patches {
                        let (object, live) = (patch.desired.reference.clone(), patch.live.unwrap().value());
                        let after = Live::of(live.with("/data", patch.body.value()["data"].clone()));
                        let answer = if self.frozen.contains(&&*object.name) { Err(immutable()) } else { Ok(after) };
                        snapshot.dry_runs.insert(object, answer);
                    }
                }
            }
        }
        planner.finish(snapshot)
    }

    fn rules(&self) -> Rules {
        let (mut input, set) = (Input::new(), set());
        for doc in &self.input {
            input.add_object(doc);
        }
        let kinds = Kinds { served: &catalog(), declared: &Catalog::default() };
        let parent = Target::new(&Resource::secrets(), &set.parent);
        let (options, goal, shown) = (self.options.clone(), self.goal, self.shown.clone());
        let rules = Rules { options, goal, shown, ..Rules::new(set, &parent, self.options.dry_run) };
        Rules {
            prepared: Arc::new(Prepared { deploy: self.deploy, ..prepare(input, &kinds, &rules).unwrap() }),
            ..rules
        }
    }
}

fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    for (api_version, kind, namespaced) in KINDS {
        let (group_kind, plural) =
            (GroupKind::from_api_version(api_version, kind), format!("{}s", kind.to_lowercase()));
        catalog.add(Resource { group_kind, plural, namespaced, ..Resource::secrets().as_ref().clone() });
    }
    catalog
}

pub fn decision(decision: &Decision) -> String {
    let patch = match decision {
        Decision::Apply(patch) => patch,
        Decision::Unchanged(..) => return "unchanged".into(),
        Decision::Leave(WriteFailure::Skipped(_)) => return "skip".into(),
        Decision::Leave(_) => return "fail".into(),
        Decision::Refuse(_) => return "refuse".into(),
        Decision::Ignore => return "ignore".into(),
    };
    let verb = match patch.ownership {
        Ownership::Absent => "create",
        Ownership::Member => "update",
        Ownership::Unowned | Ownership::Claimed(_) => "adopt",
    };
    let branch = match patch.on_immutable {
        OnImmutable::NotAsked => "",
        OnImmutable::Fail(_) | OnImmutable::Unsure(_) => " or fail",
        OnImmutable::Recreate(_) => " or recreate",
    };
    format!("{verb}{branch}")
}

pub fn verdict(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Delete(_) => "delete".into(),
        Verdict::Terminating => "terminating".into(),
        Verdict::Release(reason) => format!("release({})", reason.guard),
        Verdict::Leave(reason) => format!("leave({})", reason.guard),
        Verdict::Refuse(reason) => format!("refuse({})", reason.guard),
        Verdict::Unproven => "unproven".into(),
        Verdict::Ignore => "ignore".into(),
    }
}

/// What `plan` does with each object, in its order: `a create, b delete, c refuse(owned)`.
pub fn fates(plan: &Plan) -> String {
    let fates = plan.operations.iter().filter_map(|operation| match &operation.task {
        Task::Apply(step) => Some(format!("{} {}", step.desired.reference.name, decision(&step.decision))),
        Task::Remove(removal) => Some(format!("{} {}", removal.stale.live.meta.name, verdict(&removal.stale.verdict))),
        _ => None,
    });
    Vec::from_iter(fates).join(", ")
}

/// The operation that applies or removes the object called `name`.
pub fn id_of(plan: &Plan, name: &str) -> Id {
    (0..plan.operations.len()).find(|&id| plan.subject(id).is_some_and(|object| object.name == name)).unwrap()
}

#[track_caller]
pub fn check(table: impl IntoIterator<Item = (Scene, &'static str)>) {
    for (row, (scene, expected)) in table.into_iter().enumerate() {
        assert_eq!(fates(&scene.plan()), expected, "row {row}");
    }
}

pub fn cm(name: &str) -> Value {
    doc(&format!("ConfigMap/{name}")).with("/data/key", "one")
}

pub fn changed(name: &str) -> Value {
    cm(name).with("/data/key", "two")
}

pub fn depending(doc: Value, on: &str) -> Value {
    doc.marked(keys::DEPENDS_ON, &on.replacen('/', "/namespaces/home/", 1))
}

/// A webhook configuration `hook`, its Service `svc`, the Deployment `pods` behind that, and its ConfigMap `config`.
pub fn webhook() -> [Value; 4] {
    let call = json!([{"clientConfig": {"service": {"namespace": "home", "name": "svc"}}}]);
    let pod = json!({"metadata": {"labels": {"app": "x"}}, "spec": {"volumes": [{"configMap": {"name": "config"}}]}});
    [
        doc("ValidatingWebhookConfiguration/hook").with("/webhooks", call),
        doc("Service/svc").with("/spec/selector/app", "x"),
        doc("Deployment/pods").with("/spec/template", pod),
        cm("config"),
    ]
}

pub fn widget_crd() -> Value {
    let names = json!({"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}});
    doc("CustomResourceDefinition/widgets.example.com").with("/spec", names)
}
