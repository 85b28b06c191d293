//! What the parent's hints must cover during a run, and after it.

use std::collections::HashSet;

use super::{
    apply::{Decision, Step},
    membership::Membership,
    progress::WriteFailure,
    prune::Stale,
    rules::Rules,
};
use crate::{
    object::{Lookup, Snapshot},
    spec::Hints,
};

pub(super) struct PlannedHints {
    /// While the run writes.
    pub wide: Hints,
    /// What no list could narrow afterwards: the input, and the places that could not be read.
    pub needed: Hints,
    /// All that is live and stays.
    pub staying: Hints,
}

impl PlannedHints {
    pub fn new<'a>(
        steps: impl Iterator<Item = &'a Step>,
        stale: &[Stale],
        snapshot: &Snapshot,
        recorded: &Hints,
        rules: &Rules,
    ) -> Self {
        let mut needed = Hints::empty(&rules.set.parent);
        for step in steps.filter(|step| needs_hint(step)) {
            needed.cover(&step.desired.reference);
            // A kind that appears during the run may turn out to be namespaced.
            if step.desired.resource.is_none() {
                needed.namespaces.insert(rules.namespace.clone());
            }
        }
        let leaving = stale.iter().filter(|stale| stale.verdict.leaves_the_set());
        let leaving: HashSet<&str> = leaving.map(|stale| stale.live.meta.uid.as_str()).collect();
        let mut staying = Hints::default();
        for live in &snapshot.labelled {
            if !staying.covers(&live.reference)
                && !leaving.contains(&*live.meta.uid)
                && rules.set.membership(live) != Membership::Copy
            {
                staying.cover(&live.reference);
            }
        }
        let wide = recorded.union(&needed).union(&staying);
        for unread in snapshot.unread.iter().filter(|unread| recorded.reaches(unread)) {
            needed.keep(unread, recorded);
        }
        Self { wide, needed, staying }
    }
}

/// A kind that cannot be read stays out of the hints, where it would fail every later run.
fn needs_hint(step: &Step) -> bool {
    let is_readable = step.desired.resource.is_some() && !matches!(step.seen, Lookup::Unknown(_));
    let is_skipped = matches!(step.decision, Decision::Leave(WriteFailure::Skipped(_)));
    // A hook may never come to exist, so it is hinted while it runs and for as long as it survives.
    let is_hook = step.desired.hook.is_some() || (is_skipped && step.desired.is_annotated_as_hook());
    !step.desired.is_parent && !is_hook && (step.is_applied() || (is_skipped && is_readable))
}
