//! Makes the plan of `apply`, `diff` and `delete`, and asks for what more it must know on the way.

mod finish;
mod parallel;

use std::{collections::HashMap, sync::Arc};

use super::{
    apply::{
        Decision, Patch, Step,
        decide::{Case, decide},
        listable, outcome,
        ownership::{Claim, Ownership},
        scaling::{self, Scaling},
    },
    hints::PlannedHints,
    hooks,
    input::{Desired, hook::Lifecycle},
    inquiry::{self, Question},
    operation::{Edge, Need},
    progress::{Applied, State, Upstream, WriteFailure},
    prune::{
        self, Stale,
        guards::{self, Verdict},
        in_use,
        limit::Limit,
        needs, replace,
    },
    rules::{Goal, Rules},
    saved,
    undo::claims,
};
use crate::{
    object::{Live, ObjectRef, Snapshot, Unread},
    options::DryRun,
    spec::Recorded,
};

/// A plan in the making. Ask it for a [`question`](Self::question) until it has none, then [`finish`](Self::finish).
pub(crate) struct Planner {
    pub rules: Rules,
    recorded: Recorded,
    lifecycle: Lifecycle,
    /// Where members may be that were not seen.
    unread: Vec<Unread>,
    unlistable: HashMap<ObjectRef, WriteFailure>,
    /// In the order of the input.
    steps: Vec<Step>,
    /// Judged once the lineage is known.
    stale: Option<Vec<Stale>>,
    /// How many rehearsals the decisions rest on.
    dry_runs: usize,
    /// Whether the decisions rest on the schemas, and on the autoscalers.
    has_schemas: bool,
    has_autoscalers: bool,
    warnings: Vec<String>,
}

impl Planner {
    pub fn new(rules: Rules, recorded: Recorded, snapshot: &Snapshot) -> Self {
        let unread = snapshot.unread.iter().filter(|unread| recorded.hints.reaches(unread)).cloned().collect();
        let unlistable = listable::unlistable(&rules.prepared, &recorded.hints, snapshot);
        let scaled = scaling::targets_of(&rules.prepared.objects);
        let undecided = |desired: &Arc<Desired>| Step {
            desired: if scaled.contains(&desired.reference) {
                inquiry::with_scaling(desired, Scaling::Autoscaled)
            } else {
                desired.clone()
            },
            seen: snapshot.lookup(&desired.reference),
            decision: Decision::Ignore,
            position: 0,
            is_read_back: false,
        };
        let steps = rules.prepared.objects.iter().map(undecided).collect();
        let mut planner = Self {
            lifecycle: hooks::lifecycle(&rules, snapshot),
            rules,
            recorded,
            unread,
            unlistable,
            steps,
            stale: None,
            dry_runs: 0,
            has_schemas: false,
            has_autoscalers: false,
            warnings: Vec::new(),
        };
        planner.decide_all(snapshot);
        planner
    }

    /// Most of an everyday run goes into proving objects unchanged, so a large input is shared among the cores.
    fn decide_all(&mut self, snapshot: &Snapshot) {
        let is_free = |step: &Step| step.desired.substitutions.is_empty();
        let free = Vec::from_iter((0..self.steps.len()).filter(|&index| is_free(&self.steps[index])));
        let decisions = parallel::map(&free, |&index| self.decide_one(index, snapshot));
        for (index, decision) in free.into_iter().zip(decisions) {
            self.steps[index].decision = decision;
        }
        self.decide_each(snapshot, |_, step| !is_free(step));
    }

    /// Decides on the steps that `is_open`, each after its sources.
    fn decide_each(&mut self, snapshot: &Snapshot, is_open: impl Fn(usize, &Step) -> bool) {
        let prepared = self.rules.prepared.clone();

        for &index in &prepared.order.sequence {
            if is_open(index, &self.steps[index]) {
                self.steps[index].decision = self.decide_one(index, snapshot);
            }
        }
    }

    fn decide_one(&self, index: usize, snapshot: &Snapshot) -> Decision {
        let Step { desired, seen, .. } = &self.steps[index];
        if hooks::is_dormant(&self.steps[index], self.lifecycle, &self.rules) {
            return Decision::Ignore;
        }
        if let Some(write_failure) = self.unlistable.get(&desired.reference).filter(|_| desired.exclusion.is_none()) {
            return Decision::Leave(write_failure.clone());
        }
        // Of its sources, only those that the run leaves as they are can be known.
        let mut upstream = Upstream { is_partial: true, ..Upstream::default() };
        let links = self.rules.prepared.order.links[index].iter();
        for link in links.filter(|link| link.need == Need::Ready && !desired.substitutions.is_empty()) {
            let source = &self.steps[link.to];
            if let State::There(applied) = outcome::unsent(source, None, &self.rules.names).state {
                upstream.sources.insert(source.desired.reference.clone(), Applied::clone(&applied));
            }
        }
        let dry_run_result = snapshot.dry_runs.get(&desired.reference).and_then(|answer| answer.as_deref().ok());
        let decision = decide(&Case { dry_run_result, ..Case::first(desired, seen, &upstream) }, &self.rules);
        saved::hold::decision(&self.steps[index], decision, &self.rules)
    }

    /// Like [`question`](Self::question), for what decides the bodies to send.
    fn question_on_bodies(&mut self, snapshot: &Snapshot) -> Option<Question> {
        if !self.has_schemas {
            let kinds = inquiry::kinds_in_doubt(&self.steps, &self.rules);
            if snapshot.schemas.is_none() && !kinds.is_empty() {
                return Some(Question::Schemas(kinds));
            }
            let nothing = HashMap::new();
            let (open, warnings) =
                inquiry::conform(&mut self.steps, snapshot.schemas.as_ref().unwrap_or(&nothing), &self.rules);
            self.decide_each(snapshot, |place, _| open.contains(&place));
            (self.has_schemas, self.warnings) = (true, warnings);
        }
        if !self.has_autoscalers {
            if let Some(found) = &snapshot.autoscalers {
                let open = inquiry::settle_counts(&mut self.steps, found, &self.rules);
                self.decide_each(snapshot, |place, _| open.contains(&place));
            } else if let Some(namespaces) =
                Some(inquiry::counts_in_doubt(&self.steps, &self.rules)).filter(|it| !it.is_empty())
            {
                return Some(Question::Autoscalers(namespaces));
            }
            self.has_autoscalers = true;
        }
        None
    }

    /// Spares the configuration that pods still use, or asks which those are.
    fn spare_used(&self, stale: &mut [Stale], snapshot: &Snapshot) -> Option<Question> {
        let steps = Vec::from_iter(&self.steps);
        let at_risk = Some(in_use::at_risk(stale, &steps, &self.rules))
            .filter(|it| !it.is_empty() && !in_use::is_deferred(&self.rules))?;
        let Some(found) = &snapshot.users else { return Some(Question::Users(at_risk)) };
        let spared = in_use::judge(stale, &steps, &at_risk, found, &self.rules).verdicts;
        let is_any_spared = !spared.is_empty();
        spared.into_iter().for_each(|(index, verdict)| stale[index].verdict = verdict);
        if let Some(owner_graph) = snapshot.owner_graph.as_ref().filter(|_| is_any_spared) {
            needs::protect(stale, &steps, snapshot.parent.as_deref(), owner_graph, &self.rules);
        }
        None
    }

    /// In an undo, spares what owns claims, or asks which those are.
    fn spare_claims(&self, stale: &mut [Stale], snapshot: &Snapshot) -> Option<Question> {
        let places = self.rules.undo.as_ref().map(|_| claims::in_doubt(stale)).filter(|places| !places.is_empty())?;
        let Some(found) = &snapshot.claims else { return Some(Question::Claims(places.into_iter().collect())) };
        claims::spare_owners(stale, found);
        let (steps, owner_graph) = (Vec::from_iter(&self.steps), snapshot.owner_graph.as_ref()?);
        needs::protect(stale, &steps, snapshot.parent.as_deref(), owner_graph, &self.rules);
        None
    }

    /// What the stale members make it necessary to know.
    fn question_on_prune(&self, stale: &[Stale], snapshot: &Snapshot) -> Option<Question> {
        let deleted = || stale.iter().filter(|stale| stale.is_deleted()).map(|stale| &stale.live);
        if self.rules.goal != Goal::Apply && snapshot.contents.is_none() && !self.rules.options.deletion.force {
            let containers: Vec<_> =
                deleted().filter(|live| live.reference.group_kind.is_container()).cloned().collect();
            let retired = deleted().filter(|live| live.reference.group_kind.is_api_service());
            let retired = retired.map(|live| live.meta.name.clone()).collect();
            return (!containers.is_empty()).then_some(Question::Contents(containers, retired));
        }
        let is_asked = snapshot.trials.is_some() || self.rules.options.dry_run == DryRun::Client;
        let trials = if is_asked { Vec::new() } else { replace::trials(&self.steps, stale) };
        (!trials.is_empty()).then_some(Question::Trials(trials))
    }

    /// Takes in the answers that `snapshot` has gained, and says what is still to be found out.
    pub fn question(&mut self, snapshot: &Snapshot) -> Option<Question> {
        if let Some(question) = self.question_on_bodies(snapshot) {
            return Some(question);
        }
        if snapshot.owner_graph.is_none() && self.may_delete(snapshot) {
            return Some(Question::OwnerGraph(self.ours(snapshot)));
        }
        let is_of_another_set = |step: &&Step| matches!(step.decision, Decision::Refuse(Some(Claim::Set(..))));
        let claimed: Vec<&Step> = self.steps.iter().filter(is_of_another_set).collect();
        if snapshot.other_parents.is_none() && !claimed.is_empty() {
            let namespaces = claimed.iter().filter_map(|step| step.desired.reference.namespace.clone());
            return Some(Question::OtherParents(namespaces.chain([self.rules.namespace.clone()]).collect()));
        }
        if std::mem::replace(&mut self.dry_runs, snapshot.dry_runs.len()) < snapshot.dry_runs.len() {
            self.decide_each(snapshot, |_, step| {
                step.patch().is_some_and(|patch| {
                    patch.is_provisional || snapshot.dry_runs.contains_key(&step.desired.reference)
                })
            });
        }
        let mut stale = self.take_stale(snapshot);
        if let Some(question) =
            self.spare_claims(&mut stale, snapshot).or_else(|| self.spare_used(&mut stale, snapshot))
        {
            self.stale = Some(stale);
            return Some(question);
        }
        let mut patches = self.to_count(&stale, snapshot);
        if patches.is_empty() {
            patches = self.to_settle(&stale, snapshot);
        }
        let question = if patches.is_empty() {
            self.question_on_prune(&stale, snapshot)
        } else {
            Some(Question::DryRuns(patches))
        };
        self.stale = Some(stale);
        question
    }

    fn take_stale(&mut self, snapshot: &Snapshot) -> Vec<Stale> {
        self.stale.take().unwrap_or_else(|| {
            let nothing = Default::default();
            prune::judge(
                snapshot,
                &self.unread,
                &self.steps,
                snapshot.owner_graph.as_ref().unwrap_or(&nothing),
                &self.rules,
            )
        })
    }

    fn patches(&self) -> impl Iterator<Item = &Patch> {
        self.steps.iter().filter_map(Step::patch)
    }

    fn recreatable(&self) -> impl Iterator<Item = &Patch> {
        self.patches().filter(|patch| self.may_recreate(patch))
    }

    fn may_recreate(&self, patch: &Patch) -> bool {
        patch.live.is_some() && patch.desired.may_be_recreated(&self.rules.options)
    }

    fn may_delete(&self, snapshot: &Snapshot) -> bool {
        let is_stale = |live: &Arc<Live>| {
            !snapshot.named.contains_key(&live.reference)
                && matches!(guards::judge(live, &self.rules), Verdict::Delete(_))
        };
        self.recreatable().next().is_some() || snapshot.labelled.iter().any(is_stale)
    }

    /// The members, the parent, and whatever else the input names.
    fn ours(&self, snapshot: &Snapshot) -> Vec<Arc<Live>> {
        let set = &self.rules.set;
        let named = self.steps.iter().filter_map(|step| step.seen.seen());
        let stale = snapshot.labelled.iter().filter(|live| !snapshot.named.contains_key(&live.reference));
        named.chain(stale.filter(|live| set.has_member(live))).chain(&snapshot.parent).cloned().collect()
    }

    fn limit(&self, snapshot: &Snapshot) -> Option<Limit> {
        let limit = self.rules.options.max_prune?;
        Some(Limit {
            limit,
            names: self.rules.names.clone(),
            members: snapshot.labelled.iter().filter(|live| self.rules.set.has_member(live)).count(),
        })
    }

    /// The applies to rehearse because they might be recreations, and too many or of a protected kind.
    fn to_count(&self, stale: &[Stale], snapshot: &Snapshot) -> Vec<Patch> {
        let deleted = stale.iter().filter(|stale| stale.is_deleted()).count();
        let is_tight = |limit: Limit| deleted + self.recreatable().count() > limit.allowance();
        let is_tight = self.limit(snapshot).is_some_and(is_tight);
        let matters =
            |patch: &Patch| is_tight || self.rules.prepared.protected.contains(&patch.desired.reference.group_kind);
        if self.rules.options.dry_run == DryRun::Client || !self.recreatable().any(matters) {
            return Vec::new();
        }
        // The server cannot say yet what it will make of an object once its CRD or a dependency has changed.
        let awaits_change = |link: &Edge| link.need != Need::After && self.steps[link.to].patch().is_some();
        let steps = self.steps.iter().zip(&self.rules.prepared.order.links);
        let patches = steps.filter(|(_, links)| !links.iter().any(awaits_change)).filter_map(|(step, _)| step.patch());
        patches
            .filter(|patch| self.may_recreate(patch) && matters(patch) && can_be_asked(patch, snapshot))
            .cloned()
            .collect()
    }

    /// The applies to rehearse because, if none of them changes anything, the run needs no lock and runs no hook.
    fn to_settle(&self, stale: &[Stale], snapshot: &Snapshot) -> Vec<Patch> {
        let is_certain = |patch: &Patch| {
            patch.ownership != Ownership::Member
                || patch.transfer.is_some()
                || patch.objection.is_some()
                || patch.restoration.is_some()
                || snapshot.dry_runs.contains_key(&patch.desired.reference)
        };
        let decides_hooks = self.rules.options.dry_run != DryRun::Client
            && hooks::are_in_doubt(&self.steps, stale, snapshot, &self.rules);
        if self.rules.options.resend
            || self.rules.reviewed.is_some()
            || self.patches().next().is_none()
            || self.patches().any(is_certain)
            || (!decides_hooks && (self.rules.is_dry() || self.writes_besides_applies(stale, snapshot)))
        {
            return Vec::new();
        }
        // Most often something did change, and a few requests show that as well as all.
        let batch = if snapshot.dry_runs.is_empty() { 4 } else { snapshot.dry_runs.len().max(128) };
        self.patches().filter(|patch| can_be_asked(patch, snapshot)).take(batch).cloned().collect()
    }

    fn writes_besides_applies(&self, stale: &[Stale], snapshot: &Snapshot) -> bool {
        if self.rules.goal != Goal::Apply || stale.iter().any(|stale| stale.verdict.leaves_the_set()) {
            return true;
        }
        let PlannedHints { wide, needed, staying } = self.hints(stale, snapshot);
        // After a failure the hints would not be narrowed anyway.
        let will_fail = self.steps.iter().any(Step::has_failed);
        let hints = if will_fail { wide } else { needed.union(&staying) };
        !self.recorded.record.with(hints).differences(&self.rules.set.parent, snapshot.parent.as_deref()).is_empty()
    }

    fn hints(&self, stale: &[Stale], snapshot: &Snapshot) -> PlannedHints {
        let listable = self.steps.iter().filter(|step| !self.unlistable.contains_key(&step.desired.reference));
        PlannedHints::new(listable, stale, snapshot, &self.recorded.hints, &self.rules)
    }
}

fn can_be_asked(patch: &Patch, snapshot: &Snapshot) -> bool {
    !patch.is_provisional && patch.target().is_some() && !snapshot.dry_runs.contains_key(&patch.desired.reference)
}
