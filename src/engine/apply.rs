//! `apply` and `diff`: make the cluster match the input, or show what that would do.

use std::sync::{Arc, Mutex, PoisonError};

use super::{Engine, call::Call, early_lock::EarlyLock, opening, place, transaction::transact};
use crate::{
    cluster::Prefetch,
    fields::ports,
    manifest::{Input, Problem},
    model::{ChangeSet, Desired, Intent, ParentAction, PreparedInput},
    object::{Live, ObjectRef},
    observe::{self, parent::Opened},
    options::{ApplyOptions, DryRun, PlanOptions},
    parent::who_and_when,
    plan::{
        parent::{check_alive, check_record},
        parent_name, planner,
    },
    report::{Error, ErrorKind, Event, Report},
    spec::{Note, SetRef},
    store::content::PlanContent,
};

/// What an error is about if a chart that was rendered at the current revision changes something.
pub(super) const NEXT_REVISION: &str = "revision";

/// An input that is checked, and the set that it is for.
pub(super) struct OpenedInput {
    pub opened: Opened,
    /// The Secret that the set's bare name does not mean.
    other: Option<ObjectRef>,
    intent: Intent,
    /// The lists that are on their way. They serve only the first snapshot.
    prefetch: Mutex<Prefetch>,
    notes: Option<String>,
}

/// Reads and checks `input`. If that comes from a `saved` plan, the set must be the one that the plan was made for.
pub(super) async fn open_input(
    call: &Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: PlanOptions,
    saved: Option<&PlanContent>,
) -> Result<OpenedInput, Error> {
    let (mut arrived, opened) = opening::open(call, set, input, options, saved).await?;
    let (prefetch, notes) = (std::mem::take(&mut arrived.prefetch), arrived.input.confidential.notes.clone());
    let Opened { catalog, target, live } = &opened;
    call.announce(target);
    if let Some(saved) = saved {
        place::check(call, saved, target, live.as_deref()).await?;
    }
    // The input's problems come before the parent's.
    let (intent, prepared) = arrived.prepare(call, catalog, target).await?;
    let intent = Intent { set: call.set(target, live.as_ref()), ..intent };
    let input = Arc::new(saved.into_iter().fold(prepared, |prepared, saved| saved.complete(prepared)));
    check_ports(call, &input).await?;
    check_record(live.as_ref(), &call.engine.tooling)?;
    observe::parent::check_kind(&call.cluster, target, &input).await?;
    let other = observe::parent::other(set, target);
    Ok(OpenedInput { opened, other, intent: Intent { input, ..intent }, prefetch: Mutex::new(prefetch), notes })
}

/// Refuses ports that share a number, if the server would store them and then fail every later apply.
async fn check_ports(call: &Call<'_>, input: &PreparedInput) -> Result<(), Error> {
    let has_repeats =
        |it: &&Arc<Desired>| it.exclusion.is_none() && ports::has_repeats(&it.body, &it.reference.group_kind);
    let problem = |desired: &Arc<Desired>| {
        let cause =
            format!("two ports of a container have one number, which needs Kubernetes 1.{}", ports::FIRST_VERSION);
        Problem::new(desired.origin.clone(), format!("{}: {cause}", desired.reference.short()), "remove one of them")
    };
    let problems = Vec::from_iter(input.objects.iter().filter(has_repeats).map(problem));
    if problems.is_empty() {
        return Ok(());
    }
    let minor = call.cluster.minor_version().await.map_err(|it| it.while_trying_to("read the server's version"))?;
    if minor.is_some_and(|minor| minor < ports::FIRST_VERSION) {
        Err(Error::with_problems(ErrorKind::Input, problems))
    } else {
        Ok(())
    }
}

impl OpenedInput {
    /// The change set for the set as it is with `parent`.
    pub async fn plan(&self, call: &Call<'_>, parent: Option<Arc<Live>>, early: EarlyLock) -> Result<ChangeSet, Error> {
        let Opened { catalog, target, .. } = &self.opened;
        check_alive(parent.as_ref())?;
        let intent = Intent { set: call.intent(target, parent.as_ref())?.set, ..self.intent.clone() };
        let prefetch = std::mem::take(&mut *self.prefetch.lock().unwrap_or_else(PoisonError::into_inner));
        let snapshot = call.snapshot(catalog, parent, &intent, prefetch).await?;
        let (by, at) = who_and_when();
        let mut changes = ChangeSet::new(intent, snapshot, ParentAction::Track);
        changes.note = call.run.note.clone().map(|text| Note { text, by, at });
        Ok(planner::apply::plan(&call.observer(catalog), changes, |changes| early.request(changes, &call.policy)).await)
    }

    pub async fn carry_out(self, call: &Call<'_>) -> Result<ChangeSet, Error> {
        let this = &self;
        let plan = |parent, early| async move {
            let changes = this.plan(call, parent, early).await?;
            let is_at_current = call.release_context.get().is_some_and(|context| context.next.is_some());
            if is_at_current && changes.intent.input.provenance.uses_revision && changes.needs_next_number() {
                return Err(Error::new(ErrorKind::Outdated, "the chart must be rendered for a new revision")
                    .about(NEXT_REVISION));
            }
            parent_name::check(&changes, this.other.as_ref()).map(|()| changes)
        };
        let changes = transact(call, &self.opened, plan).await?;
        let recorder = call.cluster.recorder();
        if call.shows_diffs && call.run.dry_run == DryRun::Client && changes.all_steps().any(|it| it.patch().is_some())
        {
            recorder.warn(
                "this was merged without the server, so it lacks the defaults of new and dropped fields, what webhooks \
                 change, and whatever validation would refuse",
            );
        }
        if let Some(text) =
            self.notes.filter(|_| call.run.dry_run == DryRun::None && recorder.has_changed_without_failure())
        {
            recorder.emit(Event::Notes { set: None, text: call.shown_notes(text) });
        }
        Ok(changes)
    }
}

/// Makes the whole of a call that applies, or shows what that would do.
pub(super) async fn apply(
    call: Call<'_>,
    set: &SetRef,
    input: impl Future<Output = Input>,
    options: PlanOptions,
    saved: Option<&PlanContent>,
) -> Result<Report, Error> {
    let result = async { open_input(&call, set, input, options, saved).await?.carry_out(&call).await }.await;
    // To free a large change set takes a while, which the caller need not wait for.
    call.report(result.map(|changes| drop(tokio::task::spawn_blocking(move || drop(changes)))))
}

/// The call for a diff with `options`: a dry run, by the server unless the user may only read.
pub(super) fn diff<'a>(engine: &'a Engine, options: &ApplyOptions) -> (Call<'a>, PlanOptions) {
    let (options, policy, mut run) = options.split();
    run.dry_run = if run.dry_run == DryRun::Client { DryRun::Client } else { DryRun::Server };
    (Call { shows_diffs: true, ..Call::with(engine, run, policy) }, options)
}

impl IntoFuture for Input {
    type Output = Self;
    type IntoFuture = std::future::Ready<Self>;

    fn into_future(self) -> Self::IntoFuture {
        std::future::ready(self)
    }
}
