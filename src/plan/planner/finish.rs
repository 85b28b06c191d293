//! From the decisions and the verdicts to the graph of a plan.

use std::collections::HashMap;

use super::Planner;
use crate::{
    manifest::Problem,
    object::{ObjectRef, OwnerGraph, Snapshot},
    plan::{
        Basis, Plan,
        apply::{
            Decision, Step,
            ownership::{self, Claim},
            recreation::{self, Bystanders},
        },
        converge,
        diff::Differ,
        ending,
        hooks::{self, HookRun},
        input::{hook::Hook, order::Phase},
        operation::{Graph, Narrowing},
        parent,
        prune::{self, Stale, containers, protect, replace, waves},
        rules::Goal,
        saved,
    },
    report::{Error, ErrorKind},
    spec::{Deploy, Hints, Record, SetId, keys},
};

impl Planner {
    /// The plan, or why the run must not start. A dry run goes on, to show what it can.
    pub fn finish(mut self, mut snapshot: Snapshot) -> Result<Plan, Error> {
        let mut stale = self.take_stale(&snapshot);
        let mut contents = snapshot.contents.take().unwrap_or_default();
        let is_refused =
            self.rules.goal != Goal::Apply && containers::refuse_up_front(&mut stale, &mut contents, &self.rules);
        let has_hooks = !is_refused && hooks::are_due(&self.steps, &stale, &snapshot, &self.rules);
        let mut runs = self.take_runs(has_hooks, &stale, &snapshot);
        let successors = replace::settle(&mut self.steps, &stale, &snapshot);
        let owner_graph = snapshot.owner_graph.take().unwrap_or_default();
        saved::hold::check(&self.steps, &runs, &stale, &self.rules)?;
        self.refuse_claimed(&mut runs, &snapshot)?;
        let bystanders = self.add_branches(&snapshot, &owner_graph);
        let excess = hooks::refuse_only_hooks(&self.steps, &stale, &self.rules)
            .or_else(|| protect::enforce(&stale, &mut self.steps, &runs, &snapshot, &self.rules))
            .or_else(|| self.limit(&snapshot)?.enforce(&stale, &mut self.steps, &runs, &snapshot));
        let refusal = excess.map(Error::refused);
        if let Some(refusal) = refusal.clone().filter(|_| !self.rules.is_dry()) {
            return Err(refusal);
        }

        let mut written = Hints::default();
        let sent = self.steps.iter().chain(runs.iter().map(|run| &run.step)).filter_map(Step::patch);
        sent.filter(|patch| !patch.desired.is_parent).for_each(|patch| written.cover(&patch.desired.reference));
        let mut hints = self.hints(&stale, &snapshot);
        for patch in runs.iter().filter_map(|run| run.step.patch()) {
            hints.wide.cover(&patch.desired.reference);
        }
        let (first, last) = self.records(&runs, &stale);
        let widened = first.with(hints.wide.clone());
        let new_namespace = parent::new_namespace(&self.steps, &snapshot, &self.rules);
        let parent_creation = match snapshot.parent {
            None => Some(parent::parent_creation(&self.steps, widened.clone(), new_namespace.as_deref(), &self.rules)?),
            Some(_) => None,
        };
        let is_noted =
            |record: &Record| !record.differences(&self.rules.set.parent, snapshot.parent.as_deref()).is_empty();
        let needs_lock = !is_refused
            && (self.patches().next().is_some()
                || !runs.is_empty()
                || self.writes_besides_applies(&stale, &snapshot)
                || is_noted(&last));

        let objects = self.steps.iter().filter(|step| !step.is_ignored()).count() + runs.len();
        let mut waves = waves::arrange(&stale, &self.steps, &owner_graph, objects, &self.rules);
        for removal in waves.iter_mut().flatten() {
            removal.successor =
                successors.get(&removal.index).map(|&place| self.steps[place].desired.reference.clone());
        }
        let size = self.rules.undo.is_none().then(|| (objects, waves.iter().map(Vec::len).sum()));
        let mut warnings = converge::warnings(&self.steps, &stale, &self.unread, &self.recorded, &self.rules);
        warnings.append(&mut self.warnings);
        warnings.extend(
            new_namespace
                .iter()
                .map(|home| format!("the namespace {home} is missing, so the run creates it, outside the set")),
        );
        warnings.extend(parent::borrowed(snapshot.parent.as_deref(), &self.steps));

        let Self { rules, mut recorded, unread, steps, lifecycle, .. } = self;
        let cleared = runs.iter().filter_map(|run| Some(run.deletes.as_ref()?.reference.clone())).collect();
        let (mut graph, mut gate) = (Graph::default(), None);
        let widened = (rules.goal == Goal::Apply || !runs.is_empty()).then_some(widened);
        if let Some(parent) = snapshot.parent.as_ref().filter(|_| rules.goal != Goal::Apply) {
            recorded.hints = recorded.hints.union(&written);
            ending::add_deletion(&mut graph, waves, runs, parent, &unread, &recorded, &rules);
        } else {
            let narrow = Narrowing { record: last, wide: hints.wide, needed: hints.needed };
            let narrow = (needs_lock && !rules.is_dry()).then_some(narrow);
            gate = Some(converge::add(&mut graph, (steps, runs), &stale, waves, narrow, &unread, &rules));
        }
        let differ = rules.diffs.then(|| Differ::new(&rules, &snapshot));
        let basis = Basis { parent: snapshot.parent, stale, owner_graph, bystanders, cleared, differ };
        let plan = Plan::new(rules, graph);
        Ok(Plan {
            parent_creation,
            needs_lock,
            widened,
            written,
            warnings,
            size,
            refusal,
            gate,
            has_hooks,
            lifecycle: Some(lifecycle),
            new_namespace,
            basis,
            ..plan
        })
    }

    /// The runs of the hooks, if they are `due`. From here on, nothing else is done to a hook.
    fn take_runs(&mut self, are_due: bool, stale: &[Stale], snapshot: &Snapshot) -> Vec<HookRun> {
        for step in self.steps.iter_mut().filter(|step| step.desired.hook.is_some() && step.desired.exclusion.is_none())
        {
            step.decision = Decision::Ignore;
        }
        if !are_due {
            return Vec::new();
        }
        let unlistable = |object: &ObjectRef| self.unlistable.get(object).cloned();
        let mut runs = hooks::runs(&self.steps, snapshot, self.lifecycle, unlistable, &self.rules);
        // An earlier deletion has got past them, and has deleted what they need.
        if self.rules.goal != Goal::Apply && !stale.iter().any(|stale| stale.is_deleted() && !Hook::marks(&stale.live))
        {
            runs.retain(|run| run.phase != Phase::Before);
        }
        if self.rules.goal != Goal::Apply {
            self.warnings.extend(hooks::drop_those_in_deleted_containers(&mut runs, stale, &self.rules));
        }
        for old in runs.iter().filter_map(HookRun::converts) {
            self.warnings.push(format!("{} has become a hook, so its delete policy deletes it", old.reference));
        }
        runs
    }

    /// Gives each apply its branch for an immutable field.
    fn add_branches(&mut self, snapshot: &Snapshot, owner_graph: &OwnerGraph) -> Bystanders {
        let mut bystanders = Bystanders::default();
        if self.recreatable().next().is_some() {
            let unseen = prune::unseen(snapshot, &self.unread, &self.steps, owner_graph, &self.rules);
            bystanders = Bystanders::new(&self.ours(snapshot), &self.steps, owner_graph, unseen, &self.rules);
        }
        for step in &mut self.steps {
            if let Decision::Apply(patch) = &mut step.decision {
                patch.on_immutable = recreation::branch(patch, &bystanders, &self.rules);
            }
        }
        bystanders
    }

    /// The parent's record from the first write, and once all applies and hooks have succeeded.
    fn records(&self, runs: &[HookRun], stale: &[Stale]) -> (Record, Record) {
        let (mut first, mut last) = (self.recorded.record.clone(), self.recorded.record.clone());
        if let Some(deploy) = hooks::unfinished(&self.steps, runs, self.lifecycle, &self.rules).map(Deploy::word) {
            first = first.noting(keys::UNFINISHED, Some(deploy));
        }
        let finishes = self.rules.undo.as_ref().map_or(self.rules.options.hooks.are_run(), |undo| undo.finishes);
        if finishes {
            last = last.noting(keys::UNFINISHED, None);
        }
        let patches = !runs.is_empty()
            || self.patches().next().is_some()
            || stale.iter().any(|stale| stale.verdict.leaves_the_set());
        if let Some(note) = self.rules.note.as_ref().filter(|_| patches) {
            last = last.noting(keys::NOTE, Some(&serde_json::json!(note).to_string()));
        }
        (first, last)
    }

    /// Names the owners of what the run may not take, and refuses it for that.
    fn refuse_claimed(&mut self, runs: &mut [HookRun], snapshot: &Snapshot) -> Result<(), Error> {
        let parents = snapshot.other_parents.iter().flatten().map(|parent| &parent.reference);
        let parents: HashMap<SetId, &ObjectRef> = parents.map(|parent| (SetId::of(parent), parent)).collect();
        let mut problems = Vec::new();
        // An undo does as much as it can.
        let runs = runs.iter_mut().map(|run| &mut run.step).filter(|_| self.rules.undo.is_none());
        for Step { desired, decision, .. } in self.steps.iter_mut().chain(runs) {
            let Decision::Refuse(claim) = decision else { continue };
            if let Some(Claim::Set(id, parent)) = claim {
                *parent = parents.get(id).map(|&parent| parent.clone());
            }
            let (cause, next_step) = ownership::refusal(claim.as_ref(), &self.rules.names);
            problems.push(Problem::new(desired.origin.clone(), format!("{} {cause}", desired.reference), next_step));
        }
        if problems.is_empty() || self.rules.is_dry() {
            Ok(())
        } else {
            Err(Error::with_problems(ErrorKind::Refused, problems))
        }
    }
}
