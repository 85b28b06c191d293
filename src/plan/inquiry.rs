//! What the planner asks for beyond the members, and what the answers mean for the objects of the input.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::{
    apply::{
        Patch, Step,
        scaling::{self, Scaling},
    },
    input::{Desired, plain},
    rules::Rules,
};
use crate::object::{GroupKind, ListResult, Live, ObjectRef, Resource, Schema};

/// What the planner wants added to the snapshot.
pub(crate) enum Question {
    /// The schemas of these kinds.
    Schemas(Vec<Arc<Resource>>),
    /// The autoscalers in these namespaces.
    Autoscalers(BTreeSet<String>),
    /// The owners of these objects, their owners, and so on.
    OwnerGraph(Vec<Arc<Live>>),
    /// The parents of other sets: anywhere, or at least in these namespaces.
    OtherParents(BTreeSet<String>),
    /// The pods that use any of these.
    Users(HashSet<ObjectRef>),
    /// The claims that have owners, in these namespaces or in all.
    Claims(Vec<Option<String>>),
    /// What the server makes of these applies.
    DryRuns(Vec<Patch>),
    /// Likewise, for those that may have to replace a stale member.
    Trials(Vec<Patch>),
    /// What these Namespaces and CRDs hold. The APIServices of these names go too.
    Contents(Vec<Arc<Live>>, Vec<String>),
}

fn needs_schema(step: &Step, rules: &Rules) -> bool {
    plain::needs_schema(&step.desired, step.patch().is_some(), rules.options.validation)
}

/// The kinds whose schema decides what is sent.
pub(super) fn kinds_in_doubt(steps: &[Step], rules: &Rules) -> Vec<Arc<Resource>> {
    let mut kinds: Vec<Arc<Resource>> = Vec::new();
    for resource in
        steps.iter().filter(|step| needs_schema(step, rules)).filter_map(|step| step.desired.resource.as_ref())
    {
        if !kinds.contains(resource) {
            kinds.push(resource.clone());
        }
    }
    kinds
}

/// Fits the objects to their `schemas`. Returns the places of those that must be decided again, and the warnings.
pub(super) fn conform(
    steps: &mut [Step],
    schemas: &HashMap<(GroupKind, String), Schema>,
    rules: &Rules,
) -> (BTreeSet<usize>, Vec<String>) {
    let (mut open, mut warnings) = (BTreeSet::new(), Vec::new());
    for (place, step) in steps.iter_mut().enumerate().filter(|(_, step)| needs_schema(step, rules)) {
        let schema = schemas.get(&(step.desired.reference.group_kind.clone(), step.desired.version().to_owned()));
        let (desired, more) = plain::conform(&step.desired, schema, rules.options.validation);
        warnings.extend(more);
        if desired.body != step.desired.body {
            step.desired = Arc::new(desired);
            open.insert(place);
        }
    }
    (open, warnings)
}

pub(super) fn with_scaling(desired: &Desired, scaling: Scaling) -> Arc<Desired> {
    Arc::new(Desired { scaling, ..desired.clone() })
}

/// The namespaces of the workloads whose count depends on whether they have an autoscaler.
pub(super) fn counts_in_doubt(steps: &[Step], rules: &Rules) -> BTreeSet<String> {
    let in_doubt = steps.iter().filter(|step| scaling::is_in_doubt(step, rules));
    in_doubt.filter_map(|step| step.desired.reference.namespace.clone()).collect()
}

/// Tells those workloads of the autoscalers that were `found`. Returns their places.
pub(super) fn settle_counts(steps: &mut [Step], found: &ListResult, rules: &Rules) -> BTreeSet<usize> {
    let (targets, mut open) = (scaling::live_targets(found, steps, rules), BTreeSet::new());
    for (place, step) in steps.iter_mut().enumerate().filter(|(_, step)| scaling::is_in_doubt(step, rules)) {
        step.desired = with_scaling(&step.desired, scaling::of(&step.desired.reference, &targets, found));
        open.insert(place);
    }
    open
}
