//! Removes the stale members of a plan, wave by wave. An object that changed since it was listed is judged again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;

use super::{applied::Setback, execute::Execution, kinds::Absence, send::LOOKS, write_class};
use crate::{
    DryRun, ObjectResult, Outcome, Wait,
    cluster::{Class, Failure, Target},
    object::{Catalog, Live, Section, remove},
    plan::{
        Removal,
        guards::{self, Goal, Reason, Verdict},
    },
    spec::keys,
};

/// A CRD with no instances goes in an instant, and waiting for that lets the hints be narrowed in the same run.
const CRD_MOMENT: Duration = Duration::from_secs(2);

/// A member that is deleted and still there.
pub(super) struct Lingering {
    live: Arc<Live>,
    result: ObjectResult,
    awaited: bool,
}

/// How far a prune has got.
#[derive(Default)]
pub(super) struct Pruning {
    /// The uids that are deleted, or still to be.
    going: HashSet<String>,
    /// What later waves must wait for, and did not go.
    obstacle: Option<String>,
    lingering: Vec<Lingering>,
}

impl Pruning {
    pub fn is_held_up(&self) -> bool {
        self.obstacle.is_some()
    }

    pub fn hold_up(&mut self, obstacle: &str) {
        self.obstacle.get_or_insert_with(|| obstacle.into());
    }
}

impl Execution<'_> {
    pub(super) fn start_pruning(&self, waves: &[Vec<Removal>]) -> Pruning {
        let going = waves
            .iter()
            .flatten()
            .filter(|removal| removal.verdict.is_going())
            .map(|removal| removal.live.meta.uid.clone());
        let parent = self.rules.set.parent_uid.clone().filter(|_| self.rules.goal == Goal::Delete);
        Pruning { going: going.chain(parent).collect(), ..Pruning::default() }
    }

    /// Reports every stale member as left where it is.
    pub(super) fn prune_nothing(&self, why: &str) {
        for removal in self.plan.removals() {
            self.run
                .recorder
                .result(ObjectResult::new(removal.position, &removal.live.reference, Outcome::Skipped).because(why));
        }
    }

    pub(super) async fn prune(&self, pruning: &mut Pruning, waves: &[Vec<Removal>]) {
        for (number, wave) in waves.iter().enumerate() {
            let results = self.run.each(wave.len(), |index| self.remove_and_report(&wave[index], pruning)).await;
            for (removal, (outcome, lingering)) in wave.iter().zip(results) {
                pruning.lingering.extend(lingering);
                if !matches!(outcome, Outcome::Pruned | Outcome::Terminating) {
                    pruning.going.remove(&removal.live.meta.uid);
                }
                if removal.awaited && outcome == Outcome::Failed {
                    pruning.hold_up(&removal.live.reference.short());
                }
            }
            if waves[number + 1..].iter().flatten().any(|removal| matches!(removal.verdict, Verdict::Delete(_))) {
                let awaited = pruning.lingering.extract_if(.., |lingering| lingering.awaited).collect();
                let still_there =
                    self.see_off(awaited, self.rules.options.wait != Wait::None && !pruning.is_held_up()).await;
                still_there.iter().for_each(|obstacle| pruning.hold_up(obstacle));
            }
        }
    }

    /// A member that lingers is reported later, once it is known whether it went.
    async fn remove_and_report(&self, removal: &Removal, pruning: &Pruning) -> (Outcome, Option<Lingering>) {
        let result = match self.remove(removal, pruning).await {
            Ok((result, Some(live))) => {
                return (result.outcome, Some(Lingering { live, result, awaited: removal.awaited }));
            }
            Ok((result, None)) => result,
            Err(Setback::Stopped) => return (Outcome::Skipped, None),
            Err(Setback::Failed(why) | Setback::Invalid(why) | Setback::Skipped(why)) => {
                ObjectResult::new(removal.position, &removal.live.reference, Outcome::Failed).because(why)
            }
        };
        let outcome = result.outcome;
        self.run.recorder.result(result);
        (outcome, None)
    }

    /// Reports the members that linger, after waiting for them if the run waits for everything.
    pub(super) async fn finish_pruning(&self, pruning: &mut Pruning) {
        let still_there =
            self.see_off(std::mem::take(&mut pruning.lingering), self.rules.options.wait == Wait::All).await;
        still_there.iter().for_each(|obstacle| pruning.hold_up(obstacle));
    }

    /// Reports `lingering`, and returns one that should have gone and has not.
    async fn see_off(&self, lingering: Vec<Lingering>, wait: bool) -> Option<String> {
        let tasks: Vec<_> = lingering.into_iter().map(|lingering| self.see_one_off(lingering, wait)).collect();
        join_all(tasks).await.into_iter().flatten().next()
    }

    async fn see_one_off(&self, Lingering { live, result, .. }: Lingering, wait: bool) -> Option<String> {
        let is_exempt = self.rules.options.dry_run != DryRun::None || live.is_marked(keys::SKIP_WAITING, "true");
        let is_gone = if is_exempt {
            false
        } else if wait {
            self.waiter
                .gone(&live, self.waiter.deadline())
                .await
                .inspect_err(|unmet| self.waiter.report(&live, "gone", unmet))
                .is_ok()
        } else {
            let is_new_crd_deletion = live.reference.group_kind.is_crd() && result.outcome == Outcome::Pruned;
            is_new_crd_deletion && self.waiter.gone(&live, Instant::now() + CRD_MOMENT).await.is_ok()
        };
        self.run.recorder.result(match result.outcome {
            _ if is_gone => ObjectResult { outcome: Outcome::Pruned, ..result },
            Outcome::Pruned => result.because(format!("still {}", live.why_terminating())),
            _ => result.because(live.why_terminating().trim_start_matches("terminating").trim_start_matches(", ")),
        });
        (!is_gone && !is_exempt).then(|| live.reference.short())
    }

    /// Carries out one verdict. Returns its result, and the object if it is deleted and still there.
    async fn remove(&self, removal: &Removal, pruning: &Pruning) -> Result<(ObjectResult, Option<Arc<Live>>), Setback> {
        let (mut live, mut verdict) = (removal.live.clone(), removal.verdict.clone());
        let (cluster, class) = (&self.run.cluster, write_class(self.rules.options.dry_run));
        let result = |outcome| ObjectResult::new(removal.position, &removal.live.reference, outcome);
        let guarded =
            |outcome, reason: Reason| ObjectResult { guard: Some(reason.guard), ..result(outcome).because(reason.why) };
        for look in 0..LOOKS {
            self.run.go_on().map_err(|_| Setback::Stopped)?;
            let failure = match verdict {
                Verdict::Terminating => {
                    return Ok((result(if look == 0 { Outcome::Terminating } else { Outcome::Pruned }), Some(live)));
                }
                Verdict::Leave(reason) => return Ok((guarded(Outcome::Skipped, reason), None)),
                Verdict::Refuse(reason) => return Ok((guarded(Outcome::Failed, reason), None)),
                Verdict::Ignore | Verdict::Unproven => return Ok((guarded(Outcome::Skipped, changed_hands()), None)),
                Verdict::Release(reason) => match self.run.unlabel(&live, class).await {
                    Ok(()) => {
                        let unlabelled = || {
                            let mut content = live.value();
                            remove(&mut content["metadata"], &format!("/{}", Section::Labels.name()), keys::PART_OF);
                            Some(content)
                        };
                        let diff = self.diff(&live.reference, Some(&live.resource), Some(&live), unlabelled);
                        return Ok((ObjectResult { diff, ..guarded(Outcome::Kept, reason) }, None));
                    }
                    Err(failure) => failure,
                },
                Verdict::Delete(deletion) => {
                    if let Some(obstacle) = &pruning.obstacle {
                        return Ok((
                            guarded(
                                Outcome::Skipped,
                                Reason::new("order", format!("{obstacle} must go first; run again once it has")),
                            ),
                            None,
                        ));
                    } else if let Some(reason) = self.guard_container(&live, &pruning.going).await? {
                        return Ok((guarded(Outcome::Failed, reason), None));
                    }
                    let deleted = match class {
                        Some(class) => cluster.delete(&deletion, self.rules.options.deletion, class).await,
                        None => Ok(None),
                    };
                    match deleted {
                        Ok(lingers) => {
                            let diff = self.diff(&live.reference, Some(&live.resource), Some(&live), || None);
                            return Ok((
                                ObjectResult { diff, ..result(Outcome::Pruned) },
                                lingers.filter(|_| class == Some(Class::Write)),
                            ));
                        }
                        Err(failure) => failure,
                    }
                }
            };
            if !failure.is_stale() && !failure.is_not_found() {
                return Err(plainly(failure));
            }
            live = match self.read_again(&live, &failure).await? {
                Some(now) if now.meta.uid == live.meta.uid => now,
                Some(_) => return Ok((guarded(Outcome::Skipped, changed_hands()), None)),
                None => return Ok((result(Outcome::Pruned), None)),
            };
            verdict = match (&removal.verdict, guards::judge(&live, &self.rules)) {
                // Our own write went through and its reply was lost, or somebody else did the same.
                (Verdict::Release(reason), Verdict::Ignore) => {
                    return Ok((guarded(Outcome::Kept, reason.clone()), None));
                }
                // The plan has not weighed what deleting it would take with it.
                (Verdict::Release(_), Verdict::Delete(_)) => Verdict::Ignore,
                (_, verdict) => verdict,
            };
        }
        Err(Setback::Failed("it changes too fast to be removed; stop what writes to it, and run again".into()))
    }

    /// `live` as it is after a write to it met `failure`. This very run may have retired the version that it was read in.
    async fn read_again(&self, live: &Live, failure: &Failure) -> Result<Option<Arc<Live>>, Setback> {
        let mut target = Target::of(live);
        if failure.is_unserved() {
            let kind = [live.reference.group_kind.clone()];
            match self.run.explain_absence(&Catalog::default(), &kind).await.map_err(plainly)?.pop() {
                Some(Absence::Served(mut served)) => target.resource = Arc::new(served.swap_remove(0)),
                Some(Absence::Hidden { why, .. }) => {
                    return Err(Setback::Failed(format!("it cannot be reached: {why}; run again once it is served")));
                }
                _ => return Ok(None),
            }
        }
        self.run.cluster.get(&target, Class::Read).await.map_err(plainly)
    }
}

fn changed_hands() -> Reason {
    Reason::new("changed", "it was replaced or left the set during this run")
}

/// A stale member has no manifest to correct.
pub(super) fn plainly(failure: Failure) -> Setback {
    match failure {
        Failure::Stopped => Setback::Stopped,
        _ if failure.is_invalid() => Setback::Failed(format!("{failure}; release it, or lift that rule")),
        _ => Setback::Failed(failure.explain()),
    }
}
