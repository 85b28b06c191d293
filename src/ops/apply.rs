//! `apply`: makes the cluster match the input.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join;
use tokio::time::Instant;

use super::{
    Engine,
    run::{
        Run,
        converge::{Job, Verb},
        kinds::Absence,
    },
};
use crate::{
    ApplyOptions, Error, ErrorKind, Report, SetRef,
    manifest::Input,
    object::{Catalog, GroupKind},
    plan::{self, Kinds},
};

impl Engine {
    /// Applies `input` as the whole of `set`, then prunes the members that it no longer has.
    ///
    /// `input` is an [`Input`], or a future of one so that reading it overlaps the first round trips.
    ///
    /// # Errors
    /// Any object that fails, any guard that refuses and any wait that times out make this an error, whose
    /// [`report`](Error::report) says what was done. Running again is always safe.
    pub async fn apply(
        &self,
        set: &SetRef,
        input: impl IntoFuture<Output = Input>,
        options: &ApplyOptions,
    ) -> Result<Report, Error> {
        let run = Run::new(self);
        let result = run.apply(Verb::Apply, set, input.into_future(), options).await;
        run.finish_with_report(result)
    }
}

impl IntoFuture for Input {
    type Output = Self;
    type IntoFuture = std::future::Ready<Self>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(self)
    }
}

impl Run {
    pub(super) async fn apply(
        &self,
        verb: Verb,
        set: &SetRef,
        input: impl Future<Output = Input>,
        options: &ApplyOptions,
    ) -> Result<(), Error> {
        let prefetch = async { (self.prefetch(set).await, Instant::now()) };
        let ((mut fetched, fetched_at), input) = join(prefetch, self.cluster.stop().run_until_cancelled(input)).await;
        self.go_on()?;
        let input = input.unwrap_or_default();
        // The input may come from a slow pipeline, and what was read before it ended is then out of date.
        if fetched.is_ok() && fetched_at.elapsed() > Duration::from_secs(2) {
            fetched = self.prefetch(set).await;
        }
        input.warnings().iter().for_each(|warning| self.recorder.warn(warning));
        let mut fetched = fetched.map_err(|error| match input.problems().cloned().collect::<Vec<_>>() {
            problems if problems.is_empty() => error,
            problems => Error::with_problems(ErrorKind::Input, problems),
        })?;

        let declared = plan::declared_kinds(&input);
        let used: BTreeSet<GroupKind> = input.objects().map(|(manifest, _)| plan::kind_of(manifest)).collect();
        self.catch_up(
            &mut fetched.catalog,
            used.into_iter().filter(|kind| declared.preferred(kind).is_none()).collect(),
        )
        .await;
        let opened = self.locate(set, fetched, &declared).await?;
        self.announce(&opened.target, options.dry_run);

        let (kinds, namespace) = (Kinds { served: &opened.catalog, declared: &declared }, self.namespace_of(set)?);
        let prepared =
            plan::prepare(input, &kinds, &self.set(&opened.target, opened.live.as_ref()), namespace, options);
        let prepared = prepared.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?;
        opened.live.iter().try_for_each(|parent| self.check_record(parent))?;
        self.check_kind(&opened.target, &prepared).await?;
        self.converge(opened, &Job { verb, prepared: &prepared, options, namespace }).await
    }

    /// Adds the `kinds` whose CRD is so new that discovery does not list it yet.
    async fn catch_up(&self, catalog: &mut Catalog, mut kinds: Vec<GroupKind>) {
        kinds.retain(|kind| catalog.preferred(kind).is_none());
        for absence in self.explain_absence(catalog, &kinds).await.unwrap_or_default() {
            if let Absence::Served(served) = absence {
                served.into_iter().for_each(|resource| catalog.add(resource));
            }
        }
    }
}
