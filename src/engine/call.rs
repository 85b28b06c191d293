//! One call of a verb: its connection, and how it ends.

use std::sync::{Arc, OnceLock};

use super::Engine;
use crate::{
    cluster::{Cluster, Detail, Prefetch},
    manifest::Input,
    model::{Approval, Intent, Lifecycle, Set, Snapshot},
    object::{Catalog, Live, Lookup, Masker, Target},
    observe::{self, observer::ClusterObserver, parent::Opened, snapshot},
    options::{DryRun, PlanOptions, Policy, RunOptions},
    plan::{
        input::{hooked, kinds::Kinds, prepare::prepare_hooks},
        parent::{check_record, existing},
    },
    report::{Error, ErrorKind, Event, Recorder, Report},
    spec::{HistoryIndex, Recorded, ReleaseContext, SetId, SetRef},
};

pub(super) struct Call<'a> {
    pub engine: &'a Engine,
    pub cluster: Cluster,
    pub run: RunOptions,
    pub policy: Policy,
    /// What somebody has agreed to, if the call is held to that.
    pub approval: Option<Arc<Approval>>,
    /// Whether results are to carry diffs.
    pub shows_diffs: bool,
    /// What the input was rendered for.
    pub release_context: OnceLock<ReleaseContext>,
    /// The field manager that the input was first applied with, if it is a revision.
    pub stored_manager: OnceLock<String>,
}

impl<'a> Call<'a> {
    /// For a call that only reads.
    pub fn new(engine: &'a Engine) -> Self {
        Self::with(engine, RunOptions::default(), Policy::default())
    }

    pub fn with(engine: &'a Engine, run: RunOptions, policy: Policy) -> Self {
        let recorder = Recorder::new(engine.listener.clone(), engine.option_names.clone());
        let stop = engine.cancellation.child_token();
        let cluster = Cluster::new(engine.client.clone(), recorder, engine.concurrency, engine.request_timeout, stop);
        Self {
            engine,
            cluster,
            run,
            policy,
            approval: engine.shown.clone(),
            shows_diffs: false,
            release_context: OnceLock::new(),
            stored_manager: OnceLock::new(),
        }
    }

    pub fn namespace_of<'s>(&'s self, set: &'s SetRef) -> Result<&'s str, Error> {
        observe::parent::checked_namespace(set.namespace.as_deref().unwrap_or(self.engine.client.default_namespace()))
    }

    pub async fn open(&self, set: &SetRef) -> Result<Opened, Error> {
        let namespace = self.namespace_of(set)?;
        let fetched = observe::parent::prefetch(&self.cluster, set, namespace).await?;
        observe::parent::locate(&self.cluster, set, namespace, fetched, &Catalog::default()).await
    }

    /// Opens and announces a set that must exist, and be ours to write to.
    pub async fn open_existing(&self, set: &SetRef) -> Result<Opened, Error> {
        let opened = self.open(set).await?;
        let parent = existing(&opened.target, opened.live.as_ref())?;
        self.announce(&opened.target);
        check_record(Some(parent), &self.engine.tooling).map(|()| opened)
    }

    /// Says which set a call that may write works on.
    pub fn announce(&self, target: &Target) {
        let dry_run = self.run.dry_run;
        let (id, recorder) = (SetId::of(&target.object), self.cluster.recorder());
        recorder.set_id(&id);
        recorder.emit(Event::Started { set: None, parent: target.object.clone(), id: id.to_string(), dry_run });
    }

    pub fn field_manager(&self) -> Option<&str> {
        self.engine.field_manager.as_ref().or(self.stored_manager.get()).map(String::as_str)
    }

    pub fn set(&self, target: &Target, parent: Option<&Arc<Live>>) -> Set {
        Set::new(&target.object, parent.map(Arc::as_ref), self.field_manager(), &self.engine.tooling)
    }

    /// The intent of a call with no input, if it may write to the set of `parent`.
    pub fn intent(&self, target: &Target, parent: Option<&Arc<Live>>) -> Result<Intent, Error> {
        check_record(parent, &self.engine.tooling)?;
        let (set, namespace) = (self.set(target, parent), target.object.namespace.clone().unwrap_or_default());
        let names = self.engine.option_names.clone();
        Ok(Intent {
            set,
            parent: target.clone(),
            namespace,
            input: Arc::default(),
            options: PlanOptions::default(),
            names,
            masker: self.masker().clone(),
        })
    }

    /// The intent of a call that runs the hooks of `input` for `lifecycle`, and applies nothing else.
    pub fn intent_of_hooks(
        &self,
        set: &SetRef,
        opened: &Opened,
        input: Input,
        lifecycle: Lifecycle,
        mut options: PlanOptions,
    ) -> Result<Intent, Error> {
        if let Some(recalled) = &input.provenance.recalled {
            options.validation = recalled.options.validate;
            recalled.options.field_manager.iter().for_each(|manager| drop(self.stored_manager.set(manager.clone())));
        }
        hooked::settle(&mut options, &input.provenance);
        self.masker().learn_values(input.confidential.values.clone());
        input.warnings().iter().for_each(|warning| self.cluster.recorder().warn(warning));
        let namespace = self.namespace_of(set)?.into();
        let intent = Intent { namespace, options, ..self.intent(&opened.target, opened.live.as_ref())? };
        let declared = Catalog::default();
        let hooks =
            prepare_hooks(input, lifecycle, &Kinds::new(&opened.catalog, &declared), &intent, &self.policy.protect);
        Ok(Intent {
            input: Arc::new(hooks.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?),
            ..intent
        })
    }

    /// `intent` for the set as it is with `parent`, which must exist, and a snapshot of that.
    pub async fn observe_existing(
        &self,
        opened: &Opened,
        parent: Option<Arc<Live>>,
        intent: &Intent,
    ) -> Result<(Intent, Snapshot), Error> {
        let set = self.intent(&opened.target, Some(existing(&opened.target, parent.as_ref())?))?.set;
        let intent = Intent { set, ..intent.clone() };
        let snapshot = self.snapshot(&opened.catalog, parent, &intent, Prefetch::default()).await?;
        Ok((intent, snapshot))
    }

    /// Where `parent` says that the members of `set` may be.
    pub async fn recorded(&self, catalog: &Catalog, set: &Set, parent: Option<&Arc<Live>>) -> Result<Recorded, Error> {
        observe::hints::recorded(&self.cluster, catalog, set, parent, &self.engine.tooling).await
    }

    pub async fn snapshot(
        &self,
        catalog: &Catalog,
        parent: Option<Arc<Live>>,
        intent: &Intent,
        prefetch: Prefetch,
    ) -> Result<Snapshot, Error> {
        let prefetch = prefetch.after(parent.as_deref());
        let recorded = self.recorded(catalog, &intent.set, parent.as_ref()).await?;
        // To show a deletion, or to compare it with one that was shown, takes the whole object.
        let is_shown = self.run.dry_run != DryRun::None || self.approval.is_some();
        // So does a baseline.
        let index = parent.as_deref().and_then(|parent| HistoryIndex::on(parent).ok());
        let is_first = index.is_none_or(|index| index.last_good().is_none());
        let detail =
            if is_shown || is_first || intent.options.leaves_irreversible { Detail::Whole } else { Detail::Metadata };
        let take = |known, prefetch| snapshot::take(&self.cluster, catalog, known, intent, detail, prefetch);
        let first = take((parent, recorded), prefetch).await?;
        let known = (first.parent.as_deref(), &first.recorded);
        let snapshot =
            match observe::hints::of_lost_parent(&self.cluster, catalog, &intent.set, known, &first.labelled).await? {
                Some(recorded) => take((first.parent, recorded), Prefetch::default()).await?,
                None => first,
            };
        self.learn_secrets(intent, &snapshot);
        Ok(snapshot)
    }

    pub fn masker(&self) -> &Masker {
        &self.cluster.recorder().masker
    }

    /// Tells the masker of the input, and of the Secrets as they are before the run.
    fn learn_secrets(&self, intent: &Intent, snapshot: &Snapshot) {
        let lives = snapshot.labelled.iter().chain(snapshot.named.values().filter_map(Lookup::seen));
        let secrets = Vec::from_iter(lives.filter(|live| live.reference.group_kind.is_secret()).cloned());
        // A large input is freed with its change set, off the caller's thread.
        let input = Arc::downgrade(&intent.input);
        self.masker().learn(move |known| {
            secrets.iter().for_each(|live| known.add(&live.value()));
            if let Some(input) = input.upgrade() {
                input.objects.iter().chain(&input.hooks).for_each(|desired| known.add(&desired.body));
            }
        });
    }

    /// A chart's notes, as they are shown.
    pub fn shown_notes(&self, notes: String) -> String {
        if self.run.show_secrets { notes } else { self.masker().text(&notes) }
    }

    /// With only the metadata of the members, and no input.
    pub async fn members(&self, opened: &Opened, parent: Option<Arc<Live>>) -> Result<(Intent, Snapshot), Error> {
        let intent = self.intent(&opened.target, Some(existing(&opened.target, parent.as_ref())?))?;
        let recorded = self.recorded(&opened.catalog, &intent.set, parent.as_ref()).await?;
        let members = observe::hints::members(&self.cluster, &opened.catalog, &intent.set, &recorded.hints).await?;
        Ok((intent, Snapshot::new(parent, recorded, members)))
    }

    pub fn observer<'s>(&'s self, catalog: &'s Catalog) -> ClusterObserver<'s> {
        ClusterObserver { cluster: &self.cluster, catalog, is_read_only: self.run.dry_run == DryRun::Client }
    }

    /// The verb's result, from the end of its work and all that was recorded on the way.
    pub fn finish<T>(&self, result: Result<T, Error>) -> Result<(T, Report), Error> {
        let report = self.cluster.recorder().finish();
        let error = match (result, self.cluster.stopped_by()) {
            (_, Some(error)) => error.clone(),
            (Err(error), _) => error,
            (Ok(value), _) if !report.has_failures() => return Ok((value, report)),
            (Ok(_), _) => Error::incomplete(&report),
        };

        Err(if report.objects.is_empty() && report.errors.is_empty() { error } else { error.with_report(report) })
    }

    pub fn report(&self, result: Result<(), Error>) -> Result<Report, Error> {
        self.finish(result).map(|((), report)| report)
    }
}
