//! One call of a verb: its connection, and how it ends.

use std::sync::{Arc, OnceLock};

use super::Engine;
use crate::{
    cluster::Cluster,
    object::{Catalog, Live, Target},
    observe::{self, parent::Opened},
    options::DryRun,
    plan::{
        Rules, Set,
        parent::{check_record, existing},
    },
    report::{Error, Event, Recorder, Report},
    spec::{ReleaseContext, SetId, SetRef},
};

pub(super) struct Call<'a> {
    pub engine: &'a Engine,
    pub cluster: Cluster,
    /// Whether the lock must outlast a cancellation, for an undo.
    pub is_atomic: bool,
    /// What the input was rendered for.
    pub occasion: OnceLock<ReleaseContext>,
}

impl<'a> Call<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        let recorder = Recorder::new(engine.listener.clone(), engine.option_names.clone());
        let stop = engine.cancellation.child_token();
        let cluster = Cluster::new(engine.client.clone(), recorder, engine.concurrency, engine.request_timeout, stop);
        Self { engine, cluster, is_atomic: false, occasion: OnceLock::new() }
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
    pub async fn open_existing(&self, set: &SetRef, dry_run: DryRun) -> Result<Opened, Error> {
        let opened = self.open(set).await?;
        let parent = existing(&opened.target, opened.live.as_ref())?;
        self.announce(&opened.target, dry_run);
        check_record(Some(parent), &self.engine.tooling).map(|()| opened)
    }

    /// Says which set a call that may write works on.
    pub fn announce(&self, target: &Target, dry_run: DryRun) {
        let (id, recorder) = (SetId::of(&target.object), self.cluster.recorder());
        recorder.set_id(&id);
        recorder.emit(Event::Started { set: None, parent: target.object.clone(), id: id.to_string(), dry_run });
    }

    pub fn set(&self, target: &Target, parent: Option<&Arc<Live>>) -> Set {
        Set::new(&target.object, parent.map(Arc::as_ref), &self.engine.field_manager)
    }

    /// The rules for a call with no input, if it may write to the set of `parent`.
    pub fn rules(&self, target: &Target, parent: Option<&Arc<Live>>, dry_run: DryRun) -> Result<Rules, Error> {
        check_record(parent, &self.engine.tooling)?;
        Ok(Rules {
            names: self.engine.option_names.clone(),
            shown: self.engine.shown.clone(),
            ..Rules::new(self.set(target, parent), target, dry_run)
        })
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
