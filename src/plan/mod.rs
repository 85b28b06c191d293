//! Decides what a run does, from the input and what was seen of the cluster. Pure.
//!
//! `apply`, `diff`, dry runs and `delete` all follow one [`Plan`], so a preview cannot disagree with the run.

pub(crate) mod body;
pub(crate) mod clones;
pub(crate) mod containers;
mod dependencies;
mod desired;
pub(crate) mod findings;
pub(crate) mod guards;
pub(crate) mod immutable;
mod implied;
pub(crate) mod job_selector;
mod lineage;
pub(crate) mod membership;
pub(crate) mod migration;
pub(crate) mod mutation;
mod order;
pub(crate) mod ownership;
mod prepare;
mod prune;
pub(crate) mod secrecy;
pub(crate) mod unchanged;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub(crate) use desired::{Desired, Exclusion};
pub(crate) use lineage::Lineage;
pub(crate) use membership::{Membership, Set};
pub(crate) use order::{Link, Need};
pub(crate) use prepare::{Kinds, Prepared, declared_kinds, kind_of, prepare};
pub(crate) use prune::Removal;

use crate::{
    ApplyOptions, PruneLimit,
    object::{Live, ObjectRef, Section},
    report::counted,
    spec::{Hints, keys},
};
use guards::{Rules, Verdict};
use ownership::Standing;

/// What was seen of the cluster.
#[derive(Default)]
pub(crate) struct Observed {
    pub parent: Option<Arc<Live>>,
    /// Everything that carries the set's label.
    pub labelled: Vec<Arc<Live>>,
    /// The objects of the input that exist, members or not.
    pub existing: HashMap<ObjectRef, Arc<Live>>,
    /// The objects of the input that could not be looked at, and why.
    pub unreadable: HashMap<ObjectRef, String>,
    pub lineage: Lineage,
}

impl Observed {
    /// The members, the parent, and whatever else the input names.
    pub fn ours<'a>(&'a self, set: &Set) -> impl Iterator<Item = &'a Arc<Live>> {
        let outsiders = self.existing.values().filter(|live| !set.has_member(live));
        self.labelled.iter().filter(|live| set.has_member(live)).chain(outsiders).chain(&self.parent)
    }

    /// Whether the run could prune or recreate a member.
    pub fn may_delete(&self, set: &Set, prepared: &Prepared, options: &ApplyOptions) -> bool {
        let is_stale =
            |live: &Arc<Live>| !self.existing.contains_key(&live.reference) && set.membership(live) != Membership::Copy;
        self.labelled.iter().any(is_stale) || prepared.objects.iter().any(|desired| desired.may_be_recreated(options))
    }
}

/// What to do with one object of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Send,
    Unchanged,
    Skip(String),
    /// Outside the selector: not touched, and not mentioned.
    Ignore,
    Fail(String),
    /// In a dry run: another owner has it, so the real run would not start.
    Refuse(String),
}

#[derive(Clone)]
pub(crate) struct Step {
    pub desired: Arc<Desired>,
    pub live: Option<Arc<Live>>,
    pub standing: Standing,
    pub action: Action,
    /// Its place among the results.
    pub position: usize,
}

pub(crate) struct Plan {
    /// One step an object, in the order of [`Prepared::objects`].
    pub steps: Vec<Step>,
    /// The stale members. A wave starts when the one before it is done.
    pub waves: Vec<Vec<Removal>>,
    /// The objects that carry the label without proof, and why they stay.
    pub unproven: Vec<String>,
    /// What the hints must cover for the input.
    pub wanted: Hints,
    /// What the hints must cover for all that is live and stays.
    pub staying: Hints,
    /// By uid, the objects that own one of [`Observed::ours`], each with one that it owns.
    pub owners: HashMap<String, ObjectRef>,
    /// In a dry run, why the real one would not start.
    pub refusal: Option<String>,
    lineage: Lineage,
    members: usize,
}

impl Plan {
    pub fn new(prepared: &Prepared, observed: &Observed, rules: &Rules<'_>) -> Self {
        let mut steps: Vec<Step> = prepared.objects.iter().map(|desired| step(desired, observed, rules)).collect();
        let mut position = 0;
        for &index in &prepared.order.sequence {
            steps[index].position = position;
            position += usize::from(steps[index].action != Action::Ignore);
        }

        // By uid, since one object can be served under two names, and the input may have moved between them.
        let mut seen: HashSet<&str> = observed.existing.values().map(|live| live.meta.uid.as_str()).collect();
        let named: HashSet<&ObjectRef> = steps.iter().map(|step| &step.desired.reference).collect();
        let stale =
            observed.labelled.iter().filter(|live| !named.contains(&live.reference) && seen.insert(&live.meta.uid));
        let mut verdicts: Vec<_> = stale.map(|live| (live.clone(), guards::judge(live, rules))).collect();
        prune::protect_what_remains(&mut verdicts, &steps, observed.parent.as_deref(), &observed.lineage, rules);

        let mut wanted = Hints::empty(&rules.set.parent);
        steps.iter().filter(|step| step.needs_hint()).for_each(|step| wanted.cover(&step.desired.reference));
        let going: HashSet<&str> =
            verdicts.iter().filter(|(_, v)| v.leaves_the_set()).map(|(l, _)| &*l.meta.uid).collect();
        let (mut staying, mut members) = (Hints::default(), 0);
        for live in &observed.labelled {
            let membership = rules.set.membership(live);
            members += usize::from(membership == Membership::Member);
            if membership != Membership::Copy && !going.contains(&*live.meta.uid) {
                staying.cover(&live.reference);
            }
        }
        let unproven = verdicts.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Unproven));
        let unproven = unproven.map(|(live, _)| guards::explain_unproven(live, rules.set)).collect();
        let owners = observed.ours(rules.set).flat_map(|live| {
            observed.lineage.owners_of(live).into_iter().map(|owner| (owner.clone(), live.reference.clone()))
        });
        Self {
            owners: owners.collect(),
            lineage: observed.lineage.clone(),
            steps,
            waves: prune::waves(verdicts, position, &rules.set.parent),
            unproven,
            wanted,
            staying,
            refusal: None,
            members,
        }
    }

    /// The waves, now that the steps at `unapplied` are known to be skipped as invalid, or for want of one that is.
    pub fn waves_without(&self, unapplied: &[usize], rules: &Rules<'_>) -> Vec<Vec<Removal>> {
        let skipped = |&index: &usize| Step { action: Action::Skip(String::new()), ..self.steps[index].clone() };
        let skipped: Vec<Step> = unapplied.iter().map(skipped).collect();
        let mut verdicts: Vec<_> =
            self.removals().map(|removal| (removal.live.clone(), removal.verdict.clone())).collect();
        prune::spare_namesakes(&mut verdicts, &skipped);
        prune::protect_what_remains(&mut verdicts, &skipped, None, &self.lineage, rules);
        prune::waves(verdicts, self.removals().next().map_or(0, |first| first.position), &rules.set.parent)
    }

    pub fn removals(&self) -> impl Iterator<Item = &Removal> {
        self.waves.iter().flatten()
    }

    /// Whether the input or the stale members have an object that `is_it`.
    pub fn names_any(&self, is_it: impl Fn(&ObjectRef) -> bool) -> bool {
        self.steps
            .iter()
            .map(|step| &step.desired.reference)
            .chain(self.removals().map(|removal| &removal.live.reference))
            .any(is_it)
    }

    /// Whether following the plan writes to any object.
    pub fn writes(&self) -> bool {
        self.steps.iter().any(|step| step.action == Action::Send) || self.prunes()
    }

    pub fn prunes(&self) -> bool {
        self.removals().any(|removal| removal.verdict.leaves_the_set())
    }

    /// Why the plan deletes more than `limit` allows, if it does.
    pub fn exceeds(&self, limit: PruneLimit) -> Option<String> {
        let doomed = self.removals().filter(|removal| matches!(removal.verdict, Verdict::Delete(_)));
        let doomed: Vec<_> = doomed.map(|removal| removal.live.reference.short()).collect();
        let exceeded = match limit {
            PruneLimit::Count(count) => doomed.len() > count,
            PruneLimit::Percent(percent) => doomed.len() * 100 > self.members * usize::from(percent),
        };
        exceeded.then(|| {
            format!(
                "the run would prune {} of the set's {} ({}), more than --max-prune={limit} allows; nothing was \
                 written; check that the input is complete, or raise the limit",
                doomed.len(),
                counted(self.members, "member"),
                crate::report::listed(&doomed),
            )
        })
    }
}

impl Step {
    /// A kind that cannot be read stays out of the hints, where it would fail every later run.
    fn needs_hint(&self) -> bool {
        match self.action {
            _ if self.desired.is_parent => false,
            Action::Send | Action::Unchanged => true,
            Action::Skip(_) => self.desired.resource.is_some() && self.standing != Standing::Unknown,
            Action::Ignore | Action::Fail(_) | Action::Refuse(_) => false,
        }
    }

    /// Whether there is no object, or will be none once a deletion completes.
    pub fn is_new(&self) -> bool {
        self.standing == Standing::Absent
    }
}

fn step(desired: &Arc<Desired>, observed: &Observed, rules: &Rules<'_>) -> Step {
    let live = observed.existing.get(&desired.reference);
    let unreadable = observed.unreadable.get(&desired.reference);
    let standing = match unreadable {
        Some(_) => Standing::Unknown,
        None => Standing::of(live.map(Arc::as_ref), desired, rules.set),
    };
    let present = live.filter(|live| !live.is_terminating());
    let completed = present.and_then(|live| job_selector::keep_owned(desired, live, rules.set)).map(Arc::new);
    let desired = completed.as_ref().unwrap_or(desired);
    let manager = rules.set.manager_of(desired);
    let proved = || {
        standing == Standing::Member
            && desired.substitutions.is_empty()
            && present.is_some_and(|live| unchanged::is_proved(&desired.body, live, manager))
    };
    // A skip key that we own came from an earlier manifest, and this one no longer has it.
    let skipped_in_place = |live: &Arc<Live>| {
        [Section::Annotations, Section::Labels].into_iter().any(|section| {
            live.get(section, keys::SKIP) == Some("true")
                && !live.owners_of(section, keys::SKIP).any(|owner| rules.set.is_applier(owner))
        })
    };
    let action = match (&desired.exclusion, unreadable) {
        (Some(Exclusion::Unselected), _) => Action::Ignore,
        (Some(Exclusion::Skipped(why)), _) => Action::Skip(why.clone()),
        (Some(Exclusion::Invalid(why)), _) => Action::Skip(format!("invalid: {why}")),
        (None, Some(why)) => Action::Fail(why.clone()),
        _ if present.is_some_and(skipped_in_place) => Action::Skip(format!("the live object is marked {}", keys::SKIP)),
        _ if !rules.options.resend && proved() => Action::Unchanged,
        _ if present.is_some() && desired.is_create_only() => Action::Skip("it is create-only, and exists".into()),
        _ => Action::Send,
    };
    Step { desired: desired.clone(), live: live.cloned(), standing, action, position: 0 }
}
