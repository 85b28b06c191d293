//! An input and a cluster, and the plan that follows from them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures::FutureExt;
use serde_json::{Value, json};

use super::documents::{Edit, catalog, doc, set};
use crate::{
    manifest::Input,
    model::{
        Approval, ChangeSet, Decision, HelmError, HelmRelease, Intent, OnImmutable, OptionNames, Ownership,
        ParentAction, Patch, PreparedInput, Set, Snapshot, StoredRevision, Verdict, WriteFailure,
    },
    object::{
        Catalog, Definitions, Failure, GroupKind, ListResult, Live, Lookup, ObjectRef, OwnerGraph, Resource, Target,
        Unread, UnreadCause,
    },
    options::{ApplyOptions, RolloutOptions},
    plan::{
        input::{kinds::Kinds, prepare::prepare},
        observer::{Observer, Owned, Schemas},
        planner,
    },
    policy::{self, approval},
    report::{Error, ErrorKind},
    schedule::{
        build::Schedule,
        layout::OnFailure,
        operation::{Id, Task},
    },
    spec::{
        Deploy, Hints, HistoryIndex, IndexEntry, Record, Recorded, ReleaseName, Revision, RevisionOutcome, StoredHints,
        Tooling, keys,
    },
};

pub fn refusal(code: u16, status: Value) -> Failure {
    Failure::from_reply(code.try_into().unwrap(), None, status.to_string().as_bytes())
}

pub fn immutable() -> Failure {
    refusal(422, json!({"message": "no", "details": {"causes": [{"message": "Forbidden: field is immutable"}]}}))
        .with_creation(Ok(()))
}

#[derive(Clone)]
pub struct Scene {
    pub input: Vec<Value>,
    /// The text of one more source.
    pub source: Option<&'static str>,
    pub cluster: Vec<Value>,
    pub options: ApplyOptions,
    /// Whether the set is to be deleted.
    pub deletes: bool,
    pub approval: Option<Approval>,
    /// What a chart was rendered for.
    pub deploy: Option<Deploy>,
    /// The input of the current revision. By default it is `input`.
    pub deployed: Option<Vec<Value>>,
    /// What became of that revision.
    pub outcome: RevisionOutcome,
    pub unread: Vec<Unread>,
    /// What keeps pods and claims from being listed.
    pub list_failure: Option<Unread>,
    /// The names and uids of the objects that a GET fails on.
    pub unknown: Vec<&'static str>,
    /// The names of the objects whose dry run finds an immutable field. Any other changes nothing.
    pub frozen: Vec<&'static str>,
}

impl Scene {
    pub fn new(input: impl Into<Vec<Value>>, cluster: impl Into<Vec<Value>>) -> Self {
        Self {
            input: input.into(),
            source: None,
            cluster: cluster.into(),
            options: ApplyOptions { allow_empty: true, ..ApplyOptions::default() },
            deletes: false,
            approval: None,
            deploy: None,
            deployed: None,
            outcome: RevisionOutcome::Applied,
            unread: Vec::new(),
            list_failure: None,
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

    /// A scene in which the set is deleted.
    pub fn deleting(cluster: impl Into<Vec<Value>>) -> Self {
        Self { deletes: true, ..Self::new([], cluster) }
    }

    pub fn plan(&self) -> ChangeSet {
        self.try_plan().unwrap()
    }

    /// The change set, if it lies within the approval and the policy allows it.
    pub fn try_plan(&self) -> Result<ChangeSet, Error> {
        let intent = self.intent();
        let snapshot = self.snapshot(&intent);
        let mut changes = match self.deletes {
            true => now(planner::delete::plan(self, intent, snapshot)),
            false => now(planner::apply::plan(self, ChangeSet::new(intent, snapshot, ParentAction::Track), |_| {})),
        };
        if let Some(approval) = &self.approval {
            now(approval::enforce(self, &mut changes, approval))?;
        }
        let violations = policy::enforce(&mut changes, &self.options.split().1);
        if violations.is_empty() { Ok(changes) } else { Err(Error::with_problems(ErrorKind::Refused, violations)) }
    }

    pub fn snapshot(&self, intent: &Intent) -> Snapshot {
        let labelled: Vec<_> = self.lives().filter(|live| intent.set.labels(live)).collect();
        let mut hints = Hints::empty(&intent.set.parent);
        labelled.iter().for_each(|live| hints.cover(&live.reference));
        self.unread.iter().for_each(|unread| hints.add(&unread.kind, None));
        let parent = Record::new(hints, false, Tooling::Auto).body(&intent.parent.resource, &intent.set.parent, None);
        let digests = match &self.deployed {
            Some(input) => Self { input: input.clone(), ..self.clone() }.intent().input.digests.clone(),
            None => intent.input.digests.clone(),
        };
        let summary = Revision { revision: 1, outcome: self.outcome, ..Revision::default() };
        let entry = IndexEntry { summary, digests: Some(digests), size: usize::MAX, ..IndexEntry::default() };
        let parent =
            parent.marked(keys::HISTORY, &HistoryIndex { revisions: vec![entry], ..HistoryIndex::default() }.to_text());
        let parent = Live::of(parent.with("/metadata/namespace", "home").with("/metadata/uid", "parent"));
        let stored = StoredHints::read(&parent.reference, &parent.meta);
        let recorded =
            Recorded::read(&parent.reference, &stored, &catalog(), &Definitions(Ok(Vec::new())), &Tooling::Auto);
        let named = intent.input.objects.iter().map(|it| (it.reference.clone(), self.lookup(&it.reference)));
        Snapshot {
            named: named.collect(),
            ..Snapshot::new(Some(parent), recorded, list(labelled, self.unread.clone()))
        }
    }

    fn intent(&self) -> Intent {
        let (mut input, set, (options, policy, run)) = (Input::new(), set(), self.options.split());
        self.input.iter().for_each(|doc| _ = input.add_object(doc));
        self.source.iter().for_each(|text| _ = input.add_reader("source", text.as_bytes()));
        let (served, declared) = (catalog(), Catalog::default());
        let kinds = Kinds::new(&served, &declared);
        let (parent, namespace) = (Target::new(&Resource::secrets(), &set.parent), "home".into());
        let (names, masker) = (OptionNames::default(), Default::default());
        let intent = Intent { set, parent, namespace, options, input: Arc::default(), names, masker };
        let input = prepare(input, &kinds, &intent, &policy, &run).unwrap();
        Intent {
            input: Arc::new(PreparedInput { deploy: self.deploy, is_chart: self.deploy.is_some(), ..input }),
            ..intent
        }
    }

    fn lives(&self) -> impl Iterator<Item = Arc<Live>> {
        self.cluster.iter().cloned().map(Live::of)
    }

    fn find(&self, name: &str, is_it: impl Fn(&Arc<Live>) -> bool) -> Lookup {
        Lookup::from(if self.unknown.contains(&name) {
            Err(refusal(500, json!({})))
        } else {
            Ok(self.lives().find(is_it))
        })
    }

    fn lookup(&self, object: &ObjectRef) -> Lookup {
        self.find(&object.name, |live| live.reference == *object)
    }

    async fn of_kind(&self, kind: &str, unread: Vec<Unread>) -> Owned {
        let objects = self.lives().filter(|live| live.reference.group_kind.kind == kind);
        (list(objects, unread), self.owners(Vec::new()).await)
    }
}

impl Observer for Scene {
    fn catalog(&self) -> &Catalog {
        static CATALOG: std::sync::LazyLock<Catalog> = std::sync::LazyLock::new(catalog);
        &CATALOG
    }

    async fn helm_release(&self, _: &ReleaseName) -> Result<Option<HelmRelease>, HelmError> {
        Ok(None)
    }

    async fn get(&self, objects: &[&ObjectRef]) -> Vec<Lookup> {
        objects.iter().map(|object| self.lookup(object)).collect()
    }

    async fn schemas(&self, _: &[Arc<Resource>], _: &PreparedInput) -> Schemas {
        Schemas::new()
    }

    async fn autoscalers(&self, _: BTreeSet<String>) -> ListResult {
        list(self.lives(), self.unread.clone())
    }

    async fn owners(&self, _: Vec<Arc<Live>>) -> OwnerGraph {
        let uids =
            self.lives().flat_map(|live| Vec::from_iter(live.meta.owner_references.iter().map(|it| it.uid.clone())));
        OwnerGraph(uids.map(|uid| (uid.clone(), self.find(&uid, |live| live.meta.uid == uid))).collect())
    }

    async fn parents(&self, _: &BTreeSet<String>) -> Vec<Arc<Live>> {
        Vec::new()
    }

    async fn pods_using(&self, _: &HashSet<ObjectRef>) -> Owned {
        self.of_kind("Pod", Vec::from_iter(self.list_failure.clone())).await
    }

    async fn owned(&self, _: &[GroupKind], _: &[Option<String>]) -> Owned {
        self.of_kind("PersistentVolumeClaim", Vec::from_iter(self.list_failure.clone())).await
    }

    async fn contents(&self, containers: &[Arc<Live>], _: &[String]) -> HashMap<String, ListResult> {
        let inside =
            |name: &String| self.lives().filter(|it| it.reference.namespace.as_ref() == Some(name)).collect::<Vec<_>>();
        containers.iter().map(|it| (it.meta.uid.clone(), list(inside(&it.meta.name), Vec::new()))).collect()
    }

    async fn current_revision(&self, _: &Set, _: &HistoryIndex) -> Option<StoredRevision> {
        None
    }

    fn may_dry_run(&self) -> bool {
        true
    }

    async fn probes(&self, _: &[&Patch], _: &Intent) -> Vec<Option<Failure>> {
        Vec::new()
    }

    async fn dry_runs(&self, patches: &[&Patch], _: &Intent) -> Vec<Result<Arc<Live>, Failure>> {
        let answer = |patch: &&Patch| match (&patch.live, patch.body.value()) {
            _ if self.frozen.contains(&&*patch.desired.reference.name) => Err(immutable()),
            (Some(live), body) => Ok(Live::of(live.value().with("/data", body["data"].clone()))),
            (None, body) => Ok(Live::of(body.clone())),
        };
        patches.iter().map(answer).collect()
    }
}

/// The result of a stage whose observer is a scene, and so never waits.
pub fn now<T>(stage: impl Future<Output = T>) -> T {
    stage.now_or_never().unwrap()
}

pub fn list(objects: impl IntoIterator<Item = Arc<Live>>, unread: Vec<Unread>) -> ListResult {
    ListResult { objects: objects.into_iter().collect(), unread, ..ListResult::default() }
}

pub fn schedule(changes: &ChangeSet) -> Schedule<'_> {
    Schedule::new(changes, RolloutOptions::default(), OnFailure::Stop).unwrap()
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

/// What `changes` do with each object, in the order of their schedule: `a create, b delete, c refuse(owned)`.
pub fn fates(changes: &ChangeSet) -> String {
    let fates = schedule(changes).operations.into_iter().filter_map(|operation| match operation.task {
        Task::Apply(task) => {
            let step = changes.step(task.step);
            Some(format!("{} {}", step.desired.reference.name, decision(&step.decision)))
        }
        Task::Remove { index, .. } => {
            Some(format!("{} {}", changes.stale[index].live.meta.name, verdict(&changes.stale[index].verdict)))
        }
        _ => None,
    });
    Vec::from_iter(fates).join(", ")
}

/// The operation that applies or removes the object called `name`.
pub fn id_of(plan: &Schedule<'_>, name: &str) -> Id {
    (0..plan.operations.len()).find(|&id| plan.subject(id).is_some_and(|object| object.name == name)).unwrap()
}

#[track_caller]
pub fn check(table: impl IntoIterator<Item = (Scene, &'static str)>) {
    for (row, (scene, expected)) in table.into_iter().enumerate() {
        assert_eq!(fates(&scene.plan()), expected, "row {row}");
    }
}
