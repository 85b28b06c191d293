//! Applies the objects of a plan concurrently, each as soon as what it needs is done.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{
    Run,
    applied::{Applied, Needs, Setback},
    schedule::{Phase, Schedule},
    waiter::{Unmet, Waiter},
};
use crate::{
    DryRun, Invalid, ObjectResult, Outcome, Wait,
    cluster::Detail,
    health,
    object::{Catalog, Live},
    plan::{Action, Exclusion, Link, Need, Plan, Step, guards::Rules, secrecy::Secrecy},
    spec::keys,
};

/// A plan being followed, for real or in a dry run.
pub(super) struct Execution<'a> {
    pub run: &'a Run,
    pub rules: Rules<'a>,
    pub plan: &'a Plan,
    pub waiter: &'a Waiter,
    /// For objects that name none.
    pub namespace: &'a str,
    /// Present if results are to carry diffs.
    pub diffs: Option<Secrecy>,
    /// Discovery as last repeated, for kinds that appear during the run.
    pub latest_kinds: tokio::sync::Mutex<Option<(tokio::time::Instant, Catalog)>>,
}

#[derive(Clone)]
enum State {
    Pending,
    There(Applied),
    /// Left out of the run, and absent.
    Missing,
    Failed,
    NotReady,
}

enum Progress {
    Applied(usize, State),
    Ready { node: usize, is_needed: bool, result: Result<Arc<Live>, (Arc<Live>, Unmet)> },
}

impl Execution<'_> {
    fn links(&self) -> &[Vec<Link>] {
        &self.rules.prepared.order.links
    }

    fn is_crd(&self, node: usize) -> bool {
        self.plan.steps.get(node).is_some_and(|step| step.desired.reference.group_kind.is_crd())
    }

    /// The objects that something to be sent depends on, however indirectly.
    fn depended_on(&self) -> Vec<bool> {
        let mut depended_on = vec![false; self.links().len()];
        for &node in self.rules.prepared.order.sequence.iter().rev() {
            if depended_on[node] || self.plan.steps[node].action == Action::Send {
                self.links()[node]
                    .iter()
                    .filter(|link| link.need == Need::Ready)
                    .for_each(|link| depended_on[link.to] = true);
            }
        }
        depended_on
    }

    fn may_wait_for(&self, step: &Step, applied: &Applied) -> bool {
        let is_exempt = step.desired.is_marked(keys::SKIP_WAITING, "true")
            || applied.live.as_ref().is_none_or(|live| live.is_marked(keys::SKIP_WAITING, "true"));
        let is_left_out =
            step.desired.exclusion.is_some() || (applied.outcome == Outcome::Skipped && !step.desired.is_create_only());
        // A controller that deploys for its own resource sets that ready afterwards.
        let is_in_the_run = !is_left_out && !step.desired.is_parent;
        self.rules.options.dry_run == DryRun::None && is_in_the_run && !is_exempt
    }

    /// The object of `node` and its secrets, if the run waits until it is ready, and whether others need that.
    fn awaited(&self, node: usize, state: &State, is_depended_on: bool) -> Option<(Arc<Live>, Vec<String>, bool)> {
        let (State::There(applied), Some(step)) = (state, self.plan.steps.get(node)) else { return None };
        let wait = self.rules.options.wait;
        let for_instances = self.is_crd(node) && matches!(step.action, Action::Send | Action::Unchanged);
        let is_needed = for_instances || (is_depended_on && wait != Wait::None);
        let live =
            applied.live.clone().filter(|_| (is_needed || wait == Wait::All) && self.may_wait_for(step, applied))?;
        Some((live, applied.secrets.clone(), is_needed))
    }

    /// Applies every object, and waits for those that others need or, with [`Wait::All`], for all. Returns the
    /// steps that were skipped against the user's wish.
    pub async fn apply_all(&self) -> Vec<usize> {
        let needs_readiness =
            |link: &Link| link.need == Need::Ready || (link.need == Need::Container && self.is_crd(link.to));
        let position = |node: usize| self.plan.steps.get(node).map_or(0, |step| step.position);
        let mut schedule = Schedule::new(self.links(), needs_readiness, position);
        let (mut states, depended_on) = (vec![State::Pending; self.links().len()], self.depended_on());
        let mut tasks: FuturesUnordered<BoxFuture<'_, Progress>> = FuturesUnordered::new();
        let (mut sending, mut needed_waits, mut has_failed, mut laggards) = (0, 0, false, Vec::new());
        loop {
            while sending < self.run.width() && self.run.go_on().is_ok() {
                let Some(node) = schedule.next() else { break };
                let step = self.step(node, self.needs(node, &states), depended_on[node]);
                tasks.push(step.map(move |state| Progress::Applied(node, state)).boxed());
                sending += 1;
            }
            // Nothing will be pruned, so there is no point in waiting for the rest.
            if has_failed && sending + needed_waits == 0 {
                self.waiter.give_up();
            }
            match tasks.next().await {
                Some(Progress::Applied(node, state)) => {
                    sending -= 1;
                    has_failed |= matches!(state, State::Failed);
                    let awaited = self.awaited(node, &state, depended_on[node]);
                    states[node] = state;
                    schedule.release(node, Phase::Applied);
                    if awaited.as_ref().is_none_or(|(.., is_needed)| !is_needed) {
                        schedule.release(node, Phase::Ready);
                    }
                    if let Some((live, secrets, is_needed)) = awaited {
                        needed_waits += usize::from(is_needed);
                        let wait = async move {
                            let result = self.waiter.ready(&live, &secrets).await.map_err(|unmet| (live, unmet));
                            Progress::Ready { node, is_needed, result }
                        };
                        tasks.push(wait.boxed());
                    }
                }
                Some(Progress::Ready { node, is_needed, result }) => {
                    needed_waits -= usize::from(is_needed);
                    match (&mut states[node], result) {
                        (State::There(applied), Ok(live)) => applied.live = Some(live),
                        (state, result) => {
                            laggards.extend(result.err());
                            if is_needed {
                                *state = State::NotReady;
                            }
                        }
                    }
                    schedule.release(node, Phase::Ready);
                }
                None => break,
            }
        }
        self.waiter.report_laggards(laggards);
        let is_unapplied = |&node: &usize| match (&self.plan.steps[node].action, &states[node]) {
            (Action::Send, State::There(applied)) => applied.outcome == Outcome::Skipped,
            (Action::Send, _) => true,
            _ => matches!(self.plan.steps[node].desired.exclusion, Some(Exclusion::Invalid(_))),
        };
        (0..self.plan.steps.len()).filter(is_unapplied).collect()
    }

    /// What `node` can build on, or the state that it inherits and why.
    fn needs(&self, node: usize, states: &[State]) -> Result<Needs, (State, String)> {
        let mut needs = Needs::default();
        for link in self.links()[node].iter().filter(|_| node < self.plan.steps.len()) {
            let Some(other) = self.plan.steps.get(link.to).map(|step| &step.desired.reference) else { continue };
            let blocked = |state, what| Err((state, format!("it needs {}, which {what}", other.short())));
            match (&states[link.to], link.need) {
                (State::There(applied), need) => {
                    needs.any_is_new |= applied.is_new();
                    needs.container_is_new |= need == Need::Container && applied.is_new();
                    needs.crd_changed |= need == Need::Container && self.is_crd(link.to) && applied.outcome.is_change();
                    if need == Need::Ready {
                        needs.sources.insert(other.clone(), applied.clone());
                    }
                }
                (_, Need::After) | (State::NotReady, Need::Backend) => {}
                (State::Missing, _) => return blocked(State::Missing, "is skipped and does not exist"),
                (State::NotReady, _) => return blocked(State::Failed, "is not ready"),
                (State::Failed | State::Pending, _) => return blocked(State::Failed, "was not applied"),
            }
        }
        Ok(needs)
    }

    async fn step(&self, node: usize, needs: Result<Needs, (State, String)>, is_depended_on: bool) -> State {
        let Some(step) = self.plan.steps.get(node) else { return State::Missing };
        let present = step.live.clone().filter(|live| !live.is_terminating());
        let as_it_is =
            |outcome| present.clone().map_or(State::Missing, |live| State::There(Applied::new(outcome, Some(live))));
        let (state, result) = match (&step.action, needs) {
            (Action::Ignore, _) => return as_it_is(Outcome::Skipped),
            (Action::Skip(why), _) => (as_it_is(Outcome::Skipped), result_of(step, Outcome::Skipped).because(why)),
            (Action::Fail(why), _) => (State::Failed, result_of(step, Outcome::Failed).because(why)),
            (Action::Refuse(why), _) => {
                (State::Failed, ObjectResult { guard: Some("adopt"), ..result_of(step, Outcome::Failed).because(why) })
            }
            (Action::Unchanged, Err((State::Failed, _))) => (State::Failed, result_of(step, Outcome::Unchanged)),
            (Action::Unchanged, needs) if !needs.as_ref().is_ok_and(|needs| needs.container_is_new) => {
                let mut state = as_it_is(Outcome::Unchanged);
                if let (State::There(applied), Ok(needs)) = (&mut state, needs) {
                    applied.secrets = needs.substitute(&step.desired).and_then(Result::ok).unwrap_or_default().secrets;
                }
                (state, result_of(step, Outcome::Unchanged))
            }
            (_, Err((State::Missing, why))) => {
                (as_it_is(Outcome::Skipped), result_of(step, Outcome::Skipped).because(why))
            }
            (_, Err((state, why))) => (state, result_of(step, Outcome::Skipped).because(why)),
            (_, Ok(needs)) => {
                match self.bring_about(step, &needs, self.reply_detail(step, is_depended_on)).boxed().await {
                    Ok(applied) => {
                        let result = self.describe(step, &applied);
                        (State::There(applied), result)
                    }
                    Err(Setback::Invalid(why)) if self.rules.options.invalid == Invalid::Skip => (
                        as_it_is(Outcome::Skipped),
                        result_of(step, Outcome::Skipped).because(format!("invalid: {why}")),
                    ),
                    Err(Setback::Skipped(why)) => {
                        (as_it_is(Outcome::Skipped), result_of(step, Outcome::Skipped).because(why))
                    }
                    Err(Setback::Invalid(why) | Setback::Failed(why)) => {
                        (State::Failed, result_of(step, Outcome::Failed).because(why))
                    }
                    Err(Setback::Stopped) => return State::Failed,
                }
            }
        };
        self.run.recorder.result(result);
        state
    }

    /// Most replies to a create are needed only for their status code.
    fn reply_detail(&self, step: &Step, is_depended_on: bool) -> Detail {
        let (group, kind) = step.desired.reference.group_kind.parts();
        let for_health = self.rules.options.wait == Wait::All && !health::always_ready(group, kind);
        if is_depended_on || for_health { Detail::Whole } else { Detail::Metadata }
    }

    fn describe(&self, step: &Step, applied: &Applied) -> ObjectResult {
        let mut result = result_of(step, applied.outcome);
        // The namespace of a kind that appeared during the run is known only now.
        applied.live.iter().for_each(|live| result.object = live.reference.clone());
        result.not_validated = !applied.validated && self.rules.options.dry_run == DryRun::Server;
        result.detail = step.standing.claim().map(|claim| format!("from {claim}"));
        if applied.outcome.is_change() {
            let before = step.live.as_ref().filter(|live| !live.is_terminating());
            result.diff =
                self.diff(&step.desired.reference, step.desired.resource.as_deref(), before, || applied.content());
        }
        result
    }
}

fn result_of(step: &Step, outcome: Outcome) -> ObjectResult {
    ObjectResult {
        origin: Some(step.desired.origin.clone()),
        ..ObjectResult::new(step.position, &step.desired.reference, outcome)
    }
}
