//! Brings one object of the input about in the cluster.

use std::{borrow::Cow, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    applied::{Applied, Needs, Setback},
    execute::Execution,
    waiter::Unmet,
};
use crate::{
    DryRun, Event, Outcome,
    cluster::{Apply, Class, Detail, Failure, Precondition, Target},
    object::{Live, fields::Manager, text},
    plan::{
        Desired, Step, migration,
        ownership::{self, Standing},
        unchanged,
    },
};

/// How often an object may turn out to have changed between a look and a write.
pub(super) const LOOKS: usize = 10;
/// After this many, its resourceVersion is no longer insisted on: something updates it all the time.
const EXACT_LOOKS: usize = 4;

/// One manifest, ready to be sent.
pub(super) struct Parcel<'a> {
    pub desired: &'a Desired,
    pub target: Target,
    pub body: &'a Value,
    pub secrets: &'a [String],
    pub needs: &'a Needs,
    pub reply: Detail,
}

pub(super) fn outcome_for(standing: &Standing) -> Outcome {
    match standing {
        Standing::Absent => Outcome::Created,
        Standing::Unowned | Standing::Claimed(_) => Outcome::Adopted,
        Standing::Member | Standing::Unknown => Outcome::Configured,
    }
}

impl Execution<'_> {
    pub(super) async fn bring_about(&self, step: &Step, needs: &Needs, reply: Detail) -> Result<Applied, Setback> {
        let is_dry = self.rules.options.dry_run != DryRun::None;
        let resolved =
            if step.desired.resource.is_none() && !is_dry { Some(self.await_kind(&step.desired).await?) } else { None };
        let desired = resolved.as_ref().unwrap_or(&step.desired);
        let (body, mut secrets) = match needs.substitute(desired) {
            None => (Cow::Borrowed(&desired.body), Vec::new()),
            Some(Ok(mutated)) => (Cow::Owned(mutated.body), mutated.secrets),
            // The field may be one that a controller fills in.
            Some(Err(_)) if is_dry && needs.sources.values().any(|applied| applied.outcome.is_change()) => {
                return Ok(self.unchecked(step, &desired.body));
            }
            Some(Err(why)) => return Err(Setback::Failed(why)),
        };
        secrets.extend(step.live.iter().flat_map(|live| needs.old_secrets(live)));
        let Some(resource) = &desired.resource else { return Ok(self.unchecked(step, &body)) };
        let parcel = Parcel {
            desired,
            target: Target::new(resource, &desired.reference),
            body: &body,
            secrets: &secrets,
            needs,
            reply,
        };
        let may_be_unchanged =
            !desired.substitutions.is_empty() && step.standing == Standing::Member && !needs.container_is_new;
        let manager = self.rules.set.manager_of(desired);
        let applied = match step.live.as_ref() {
            Some(live)
                if may_be_unchanged && !self.rules.options.resend && unchanged::is_proved(&body, live, manager) =>
            {
                Applied::new(Outcome::Unchanged, Some(live.clone()))
            }
            _ if is_dry => self.preview(step, &parcel).await?,
            _ => self.send(step, &parcel).await?,
        };
        Ok(Applied { secrets, ..applied })
    }

    /// Waits until the server has the kind that a dependency installs.
    async fn await_kind(&self, desired: &Desired) -> Result<Desired, Setback> {
        const POLL: Duration = Duration::from_millis(500);
        let (object, kind, deadline) = (&desired.reference, &desired.reference.group_kind, self.waiter.deadline());
        let reason =
            format!("the server does not have the kind {} in {}", kind.kind, text(&desired.body, "/apiVersion"));
        self.run.recorder.emit(Event::Waiting { object: object.clone(), reason: reason.clone() });
        let result = loop {
            let mut latest = self.latest_kinds.lock().await;
            if latest.as_ref().is_none_or(|(at, _)| at.elapsed() >= POLL) {
                *latest = Some((Instant::now(), self.run.cluster.discover().await?));
            }
            if let Some(resource) = latest.as_ref().and_then(|(_, catalog)| catalog.version(kind, desired.version())) {
                break Ok(desired.resolved(resource.clone(), self.namespace));
            }
            drop(latest);
            if Instant::now() >= deadline {
                break Err(Setback::Failed(format!(
                    "{reason}, although its dependencies are ready; check the spelling, or raise --timeout"
                )));
            }
            self.run.cluster.pause(POLL).await?;
        };
        self.run.recorder.emit(Event::Waited { object: object.clone() });
        result
    }

    pub(super) fn request<'a>(
        &'a self,
        parcel: &'a Parcel<'_>,
        precondition: Precondition<'a>,
        class: Class,
    ) -> Apply<'a> {
        let (options, manager) = (self.rules.options, self.rules.set.manager_of(parcel.desired));
        let Parcel { target, body, secrets, reply, .. } = parcel;
        let (force, validation) = (options.force_conflicts, options.validation);
        Apply { target, body, manager, force, validation, precondition, class, reply: *reply, secrets }
    }

    /// Applies `parcel` to the object as it was last seen. If it has changed since, it is looked at and judged again.
    async fn send(&self, step: &Step, parcel: &Parcel<'_>) -> Result<Applied, Setback> {
        let (cluster, set, desired) = (&self.run.cluster, self.rules.set, parcel.desired);
        let (mut live, mut standing) = (step.live.clone(), step.standing.clone());
        if desired.is_parent {
            live = cluster.get(&parcel.target, Class::Read).await?;
        }
        let before = live.clone();
        let (mut settling, mut claimants) = (Duration::from_millis(125), Vec::new());
        for look in 0..LOOKS {
            if let Some(terminating) = live.take_if(|live| live.is_terminating()) {
                self.await_deletion(&terminating).await?;
            }
            match &live {
                None => standing = Standing::Absent,
                // Kept across looks, since the apply overwrites another set's label.
                Some(live) if standing.claim().is_some() => claimants.extend(ownership::claimants(live, set).cloned()),
                Some(_) => {}
            }
            let failure = match self.write(parcel, live.clone(), &standing, &claimants, look).await {
                // An object with no managedFields shows only after an apply that it was applied client-side.
                Ok(after) if look + 1 < LOOKS && migration::pending(&after, set.manager_of(desired)).is_some() => {
                    live = Some(after);
                    continue;
                }
                Ok(after) => {
                    let is_same = |before: &Arc<Live>| unchanged::is_same(before, &after, set.manager_of(desired));
                    let is_unchanged = standing == Standing::Member && before.as_ref().is_some_and(is_same);
                    return Ok(Applied::new(
                        if is_unchanged { Outcome::Unchanged } else { outcome_for(&standing) },
                        Some(after),
                    ));
                }
                Err(failure) => failure,
            };
            match &live {
                _ if failure.is_stale() => {}
                Some(live) if failure.is_immutable() && desired.may_be_recreated(self.rules.options) => {
                    if let Some(applied) = self.recreate(parcel, live).await? {
                        return Ok(applied);
                    }
                }
                // The server takes a moment to serve a new version or schema of a CRD.
                _ if parcel.needs.crd_changed
                    && (failure.is_not_found() || failure.is_invalid())
                    && settling < Duration::from_secs(2) =>
                {
                    cluster.pause(settling).await?;
                    settling *= 2;
                    continue;
                }
                _ => return Err(failure.into()),
            }
            live = cluster.get(&parcel.target, Class::Read).await?;
            standing = self.look_again(live.as_deref(), desired, standing)?;
        }
        Err(Setback::Failed("it changes too fast to be written; stop what writes to it, and run again".into()))
    }

    fn look_again(&self, live: Option<&Live>, desired: &Desired, before: Standing) -> Result<Standing, Setback> {
        match Standing::of(live, desired, self.rules.set) {
            // Our own write went through, and its reply was lost.
            Standing::Member => Ok(before),
            Standing::Absent => Ok(Standing::Absent),
            _ if desired.is_create_only() => Err(Setback::Skipped("it is create-only, and exists".into())),
            now if now.is_allowed_by(self.rules.options.adopt) => Ok(now),
            now => {
                let (cause, next_step) = ownership::refusal(now.claim().map(ToString::to_string));
                Err(Setback::Failed(format!("it now {cause}; {next_step}")))
            }
        }
    }

    async fn write(
        &self,
        parcel: &Parcel<'_>,
        mut live: Option<Arc<Live>>,
        standing: &Standing,
        claimants: &[Manager],
        look: usize,
    ) -> Result<Arc<Live>, Failure> {
        let (cluster, manager) = (&self.run.cluster, self.rules.set.manager_of(parcel.desired));
        if let Some((seen, entries)) = live.as_ref().and_then(|live| Some((live, migration::pending(live, manager)?))) {
            live = Some(cluster.patch_metadata(seen, json!({"managedFields": entries}), manager, Class::Write).await?);
        }
        let precondition = match &live {
            None => Precondition::Absent,
            // The server would copy the preconditions into the annotation, and break the next client-side apply.
            Some(live) if unchanged::rewrites_last_applied(live, manager) => Precondition::None,
            Some(live) if look >= EXACT_LOOKS => Precondition::Same(live),
            Some(live) => Precondition::Exactly(live),
        };
        let mut apply = self.request(parcel, precondition, Class::Write);
        if live.is_some() {
            apply.reply = Detail::Whole;
        }
        let after = match cluster.apply_over(apply, claimants).await {
            // Not every aggregated API server ignores a resourceVersion on create.
            Err(failure) if live.is_none() && failure.says("resourceVersion should not be set") => {
                cluster.apply(Apply { precondition: Precondition::None, ..apply }).await?
            }
            written => written?,
        };
        match standing.claim().and_then(|_| ownership::eviction(&after, parcel.desired, claimants, manager)) {
            Some(metadata) => cluster.patch_metadata(&after, metadata, manager, Class::Write).await,
            None => Ok(after),
        }
    }

    pub(super) async fn await_deletion(&self, live: &Live) -> Result<(), Setback> {
        if self.rules.options.wait == crate::Wait::None && live.is_terminating() {
            return Err(Setback::Failed(format!(
                "it is {}; run again once it is gone, or without --wait=none",
                live.why_terminating()
            )));
        }
        self.waiter.gone(live, self.waiter.deadline()).await.map_err(|unmet| match unmet {
            Unmet::Stopped => Setback::Stopped,
            Unmet::Failed(why) | Unmet::TimedOut(why) => {
                Setback::Failed(format!("the old object is not gone: {why}; run again once it is, or raise --timeout"))
            }
        })
    }
}
