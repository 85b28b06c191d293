//! The one place that decides what to do with an object of the input: before the run, and again during it.

use std::sync::Arc;

use super::{
    Decision, Step,
    leftovers::{self, Leftovers},
    ownership::{self, Claim, Ownership},
    patch::Patch,
    recreation::{self, OnImmutable},
    render::render,
    scaling::Scaling,
    sharing,
};
use crate::{
    fields::{
        restoration::{self, Way},
        unchanged,
    },
    model::Hint,
    object::{Failure, Live, Lookup, Section},
    options::Wait,
    plan::{
        Plan,
        input::{Desired, Exclusion, hook::Hook, order::Phase},
        membership::Set,
        progress::{Upstream, WriteFailure},
        rules::Rules,
        saved,
    },
    spec::keys,
};

/// How often an object may turn out to have changed between a look and a write.
pub(crate) const ATTEMPTS: usize = 10;

/// All that a decision looks at.
pub(crate) struct Case<'a> {
    pub desired: &'a Arc<Desired>,
    pub seen: &'a Lookup,
    pub upstream: &'a Upstream,
    /// What a dry run of its apply gave.
    pub dry_run_result: Option<&'a Live>,
    /// The decision that this one replaces, once the run has begun.
    pub earlier: Option<&'a Patch>,
    pub leftovers: Leftovers,
    /// How often the run has sent it.
    pub attempts: usize,
}

impl<'a> Case<'a> {
    /// Before the run, and with no dry run to go by.
    pub fn first(desired: &'a Arc<Desired>, seen: &'a Lookup, upstream: &'a Upstream) -> Self {
        Self {
            desired,
            seen,
            upstream,
            dry_run_result: None,
            earlier: None,
            leftovers: Leftovers::default(),
            attempts: 0,
        }
    }
}

pub(crate) fn decide(case: &Case<'_>, rules: &Rules) -> Decision {
    let Case { desired, seen, upstream, earlier, attempts, .. } = *case;
    let skip = |why: String| Decision::Leave(WriteFailure::Skipped(why));
    let fail = |why: String| Decision::Leave(WriteFailure::failed(why));
    match (&desired.exclusion, seen) {
        (Some(Exclusion::Unselected), _) => return Decision::Ignore,
        (Some(Exclusion::Skipped(why)), _) => return skip(why.clone()),
        (Some(Exclusion::Invalid(why)), _) => return skip(format!("invalid: {why}")),
        (None, Lookup::Unknown(failure)) => return Decision::Leave(WriteFailure::from((**failure).clone())),
        (None, _) => {}
    }
    if let Scaling::Unreadable(failure) = &desired.scaling {
        let why =
            |failure: &Failure| format!("cannot tell whether an autoscaler sets its replicas: {}", failure.explain());
        return Decision::Leave(WriteFailure::of(failure, why));
    }
    let (set, live) = (&rules.set, seen.alive());
    if live.is_some_and(|live| is_skipped_in_place(live, set)) {
        return skip(format!("the live object is marked {}", keys::SKIP));
    }

    let manager = set.manager_of(desired);
    let restoration =
        match desired.undoes.as_ref().map(|written| restoration::way(written, live.map(Arc::as_ref), manager)) {
            Some(Way::Nothing) => return Decision::Unchanged(Vec::new(), Vec::new()),
            Some(Way::Barred(why)) => return skip(format!("not undone: {why}")),
            Some(Way::Restore(restoration)) => Some(restoration),
            Some(Way::Apply) | None => None,
        };
    // What an undo restores was ours to write a moment ago, and may be half given back already.
    let found =
        if restoration.is_some() { Ownership::Member } else { Ownership::of(live.map(Arc::as_ref), desired, set) };
    // A member that was none before is one through a write of this run.
    let own = earlier.filter(|earlier| found == Ownership::Member && (attempts > 0 || earlier.live.is_none()));
    let ownership = own.map_or(found.clone(), |earlier| earlier.ownership.clone());
    let (mut body, lack) = render(desired, live.map(Arc::as_ref), upstream, set);
    let applied_over = live.filter(|_| restoration.is_none());
    let rerun = live.and_then(|live| leftovers::failed_run(desired, live, rules));
    let sharing::Fit { hand_edits, taken, objection: in_the_way } =
        applied_over.map(|live| sharing::fit(desired, &mut body, live, rules)).unwrap_or_default();
    if let Some(live) = live
        && ownership == Ownership::Member
        && attempts == 0
        && lack.is_none()
        && taken.is_empty()
        && restoration.is_none()
        && rerun.is_none()
        && !rules.options.resend
        && (unchanged::is_proved(body.value(), live, manager)
            || case.dry_run_result.is_some_and(|after| unchanged::would_stay(live, after, manager)))
    {
        return Decision::Unchanged(body.secrets, hand_edits);
    }

    if live.is_some() && desired.is_create_only() && own.is_none() {
        return skip("it is create-only, and exists".into());
    }
    if !ownership.is_allowed_by(rules.options.adopt) {
        // As under Helm, a chart can be installed twice.
        if let (Phase::Early, Some(claim @ Claim::Set(..))) = (desired.phase, ownership.claim()) {
            return skip(format!("it is from crds/, and belongs to {claim}"));
        }
        let (cause, next_step) = ownership::refusal(ownership.claim(), &rules.names);
        let refusal = Decision::Refuse(ownership.claim().cloned());
        return earlier.map_or(refusal, |_| fail(format!("it now {cause}; {next_step}")));
    }
    // To adopt it would be to delete it, now or in the next run.
    if desired.hook.is_some() && found != Ownership::Member && live.is_some_and(|live| !Hook::marks(live)) {
        return fail(
            "an object that is neither a member nor a hook has its name; delete that, or rename the hook".into(),
        );
    }
    if let Some(why) = lack.clone().filter(|_| !upstream.is_partial) {
        return fail(why);
    }
    let predecessor = seen.seen().filter(|live| live.is_terminating());
    if let Some(old) = predecessor.filter(|_| rules.options.wait == Wait::None) {
        return fail(format!(
            "it is {}; run again once it is gone, or without {wait}",
            old.why_terminating(),
            wait = rules.names.with(Hint::Wait, "None")
        ));
    }
    if attempts >= ATTEMPTS {
        return fail("it changes too fast to be written; stop what writes to it, and run again".into());
    }

    // Those of earlier looks count too, since an apply overwrites another set's label.
    let mut claimants = earlier.map(|earlier| earlier.claimants.clone()).unwrap_or_default();
    if let (Some(live), Some(_)) = (live, ownership.claim()) {
        claimants.extend(ownership::claimants(live, set).cloned());
    }
    let has_merged = earlier.and_then(|earlier| earlier.transfer.as_ref()).is_some_and(|transfer| transfer.is_merge);
    let approach =
        applied_over.map(|live| sharing::approach(body.value(), live, &taken, &case.leftovers, has_merged, manager));
    let sharing::Approach { transfer, mut yielding, objection } = approach.unwrap_or_default();
    yielding.extend_from_slice(&claimants);
    let has_landed = |earlier: &&Patch| attempts > 0 && may_have_landed(earlier, live.map(Arc::as_ref), manager);
    let before = earlier.filter(has_landed).map_or(live.cloned(), |earlier| earlier.before.clone());
    Decision::Apply(Box::new(Patch {
        desired: desired.clone(),
        body,
        is_provisional: lack.is_some(),
        ownership,
        before,
        live: live.cloned(),
        predecessor: predecessor.cloned(),
        follows_deletion: earlier.is_some_and(|earlier| earlier.follows_deletion),
        replaces: earlier.map(|earlier| earlier.replaces.clone()).unwrap_or_default(),
        hand_edits,
        leftovers: case.leftovers.clone(),
        transfer,
        restoration,
        claimants,
        yielding,
        objection: in_the_way.or(objection).or(rerun),
        on_immutable: OnImmutable::NotAsked,
        attempts,
    }))
}

/// Whether `now` may differ from what `earlier` saw through a write of ours, and not only through somebody else's.
fn may_have_landed(earlier: &Patch, now: Option<&Live>, manager: &str) -> bool {
    let applied_at = |live: Option<&Live>| live?.applied_by(manager)?.time.clone();
    earlier.transfer.is_some()
        || earlier.restoration.is_some()
        || applied_at(now) != applied_at(earlier.live.as_deref())
        || now.is_none_or(|now| unchanged::is_proved(earlier.body.value(), now, manager))
}

/// A skip key that we own came from an earlier manifest, and this one no longer has it.
pub(in crate::plan) fn is_skipped_in_place(live: &Live, set: &Set) -> bool {
    [Section::Annotations, Section::Labels].into_iter().any(|section| {
        live.get(section, keys::SKIP) == Some("true")
            && !live.owners_of(section, keys::SKIP).any(|owner| set.is_applier(owner))
    })
}

/// What to know before the planned decision on an object can be carried out.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Prelude {
    Nothing,
    /// Its kind, which a dependency installs.
    Kind,
    /// The object as it is now: this run has written to it since the snapshot.
    Object,
    /// That it is gone, since this run has replaced what held it.
    Emptied,
    /// Only what became of its sources.
    Sources,
}

pub(crate) fn prelude(step: &Step, upstream: &Upstream, rules: &Rules) -> Prelude {
    let desired = &step.desired;
    let was_emptied = upstream.container_is_new && step.seen.seen().is_some() && !desired.is_parent;
    let Some(patch) = step.patch() else {
        return if was_emptied && step.is_applied() { Prelude::Emptied } else { Prelude::Nothing };
    };
    let is_created_ahead = desired.holds_parent && patch.live.is_none() && rules.set.parent_uid.is_none();
    if desired.resource.is_none() && !rules.is_dry() {
        Prelude::Kind
    } else if was_emptied {
        Prelude::Emptied
    } else if !rules.is_dry() && (desired.is_parent || is_created_ahead) {
        Prelude::Object
    } else if desired.substitutions.is_empty() {
        Prelude::Nothing
    } else {
        Prelude::Sources
    }
}

/// Decides on the object of `step` again, as it has now been `seen`, after it was sent `attempts` times. `found` is what
/// the last refusal has shown.
pub(crate) fn again(
    plan: &Plan,
    step: &Step,
    seen: Lookup,
    upstream: &Upstream,
    attempts: usize,
    found: Option<Leftovers>,
) -> Step {
    let earlier = step.patch();
    let leftovers = found.or_else(|| Some(earlier?.leftovers.clone())).unwrap_or_default();
    let case =
        Case { desired: &step.desired, seen: &seen, upstream, dry_run_result: None, earlier, leftovers, attempts };
    let mut decision = decide(&case, &plan.rules);
    if let (Some(earlier), Decision::Apply(now)) = (earlier, &decision)
        && saved::hold::goes_beyond(earlier, now, upstream, &plan.rules)
    {
        decision = Decision::Leave(WriteFailure::failed(saved::hold::MOVED));
    }
    if let Decision::Apply(patch) = &mut decision {
        patch.on_immutable = match earlier.map(|earlier| &earlier.on_immutable) {
            Some(OnImmutable::Recreate(_)) => recreation::branch(patch, &plan.basis.bystanders, &plan.rules),
            // No deletion joins a plan once it is made.
            Some(other) => other.clone(),
            None => OnImmutable::NotAsked,
        };
    }
    Step { desired: step.desired.clone(), seen, decision, ..*step }
}
