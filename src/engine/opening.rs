//! The start of a run that has an input. While the server is asked for its kinds and the parent, the input is read, its
//! members are listed, and it is prepared on a guess.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{FutureExt, future::join};
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::Instant,
};

use super::call::Call;
use crate::{
    cluster::Prefetch,
    manifest::Input,
    model::{Intent, PreparedInput},
    object::{Catalog, GroupKind, Target},
    observe::{self, parent::Opened},
    options::PlanOptions,
    plan::{
        history::recall,
        input::{
            forecast::Guess,
            hooked,
            kinds::{Kinds, declared_kinds, kind_of},
            prepare::prepare,
        },
        parent_name::{self, Choice},
    },
    report::{Error, ErrorKind},
    spec::SetRef,
    store::content::PlanContent,
};

/// The input may come from a slow pipeline, and what was read this long before it ended is out of date.
const FRESH: Duration = Duration::from_secs(2);

/// An input, and what follows from it alone.
pub(super) struct Arrived {
    pub input: Arc<Input>,
    /// The lists that are on their way.
    pub prefetch: Prefetch,
    options: PlanOptions,
    /// For the objects that name none.
    namespace: String,
    prefers: Choice,
    /// The kinds that the input defines, and those that it only uses.
    declared: Catalog,
    undeclared: Vec<GroupKind>,
    forecast: Option<(Guess, JoinHandle<Option<PreparedInput>>)>,
}

/// Finds the parent while `input` is read, which may come from a `saved` plan.
pub(super) async fn open(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: PlanOptions,
    saved: Option<&PlanContent>,
) -> Result<(Arrived, Opened), Error> {
    let (cluster, namespace, fetched_at) = (&call.cluster, call.namespace_of(set)?, OnceLock::new());
    let fetch = || observe::parent::prefetch(cluster, set, namespace);
    let arrived = async {
        let input = cluster.stop().run_until_cancelled(input).await.unwrap_or_default();
        let parents = observe::parent::plain_targets(set, namespace);
        let prefetch = observe::prefetch::members(cluster, &parents, &input);
        let mut arrived = Arrived { prefetch, ..Arrived::new(call, set, namespace, input, options, saved) };
        if fetched_at.get().is_none() {
            arrived.forecast = arrived.start_forecast(call, &parents);
        }
        arrived
    };
    let (mut fetched, arrived) = join(fetch().inspect(|_| _ = fetched_at.set(Instant::now())), arrived).await;
    cluster.check_stopped()?;
    if fetched.is_ok() && fetched_at.get().is_some_and(|at| at.elapsed() > FRESH) {
        fetched = fetch().await;
    }
    let fetched = fetched.and_then(|fetched| fetched.choose(cluster, arrived.prefers));
    arrived.input.warnings().iter().for_each(|warning| cluster.recorder().warn(warning));
    let mut fetched = fetched.map_err(|error| match arrived.input.problems().cloned().collect::<Vec<_>>() {
        problems if problems.is_empty() => error,
        problems => Error::with_problems(ErrorKind::Input, problems),
    })?;
    observe::kinds::catch_up(cluster, &mut fetched.catalog, arrived.undeclared.clone()).await;
    let opened = observe::parent::locate(cluster, set, namespace, fetched, &arrived.declared).await?;
    Ok((arrived, opened))
}

impl Arrived {
    /// Tells `call` what it must know of `input`.
    fn new(
        call: &Call<'_>,
        set: &SetRef,
        namespace: &str,
        input: Input,
        mut options: PlanOptions,
        saved: Option<&PlanContent>,
    ) -> Self {
        input.release_context.iter().for_each(|context| drop(call.release_context.set(context.clone())));
        if let Some(recalled) = &input.provenance.recalled {
            options = recall::options(options, &recalled.options);
            recalled.options.field_manager.iter().for_each(|manager| drop(call.stored_manager.set(manager.clone())));
        }
        if saved.is_none() {
            hooked::settle(&mut options, &input.provenance);
        }
        call.masker().learn_values(input.confidential.values.clone());
        let prefers = match saved {
            Some(saved) if set.suffixed().as_ref() == Some(&saved.parent.name) => Choice::Suffixed,
            Some(_) => Choice::Plain,
            None => parent_name::preferred(&input, &set.name, namespace),
        };
        let declared = declared_kinds(&input);
        let used: BTreeSet<GroupKind> = input.objects().map(|(manifest, _)| kind_of(manifest)).collect();
        Self {
            input: Arc::new(input),
            prefetch: Prefetch::default(),
            options,
            namespace: saved.map_or(namespace, |saved| &saved.namespace).into(),
            prefers,
            undeclared: used.into_iter().filter(|kind| declared.preferred(kind).is_none()).collect(),
            declared,
            forecast: None,
        }
    }

    /// The intent for preparing the input. It leaves out the live parent, so that a guess has the same one.
    fn intent(&self, call: &Call<'_>, parent: &Target) -> Result<Intent, Error> {
        Ok(Intent { namespace: self.namespace.clone(), options: self.options.clone(), ..call.intent(parent, None)? })
    }

    /// Guesses that the parent is that one of `parents` which a new set would take.
    fn start_forecast(
        &self,
        call: &Call<'_>,
        parents: &[Target],
    ) -> Option<(Guess, JoinHandle<Option<PreparedInput>>)> {
        let parent = if self.prefers == Choice::Plain { parents.first() } else { parents.last() }?;
        let (guess, intent) =
            (Guess::new(&self.input, &self.options, &self.declared, &parent.object)?, self.intent(call, parent).ok()?);
        let (copy, input, policy, run) = (guess.clone(), self.input.clone(), call.policy.clone(), call.run.clone());
        Some((guess, spawn_blocking(move || copy.prepare(Arc::unwrap_or_clone(input), &intent, &policy, &run))))
    }

    /// Checks the input against the kinds that are `served`, for the set of `parent`.
    pub async fn prepare(
        self,
        call: &Call<'_>,
        served: &Catalog,
        parent: &Target,
    ) -> Result<(Intent, PreparedInput), Error> {
        let (intent, input) = (self.intent(call, parent)?, self.input);
        if let Some((guess, forecast)) = self.forecast
            && guess.holds(served, &parent.object)
            && let Ok(Some(prepared)) = forecast.await
        {
            spawn_blocking(move || drop(input));
            return Ok((intent, guess.settle(prepared, served)));
        }
        let kinds = Kinds::new(served, &self.declared);
        let prepared = prepare(Arc::unwrap_or_clone(input), &kinds, &intent, &call.policy, &call.run);
        Ok((intent, prepared.map_err(|problems| Error::with_problems(ErrorKind::Input, problems))?))
    }
}
