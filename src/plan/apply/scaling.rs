//! The count of a workload that an autoscaler targets.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    fields::{hand_edits::EditedField, owners::FieldOwners, roles::Role},
    model::{Desired, Intent, Scaling, Step},
    object::{GroupKind, ListResult, Live, ObjectRef, Path, fields::Manager, items, text},
    plan::prune::guards,
};

pub(crate) const KINDS: [(&str, &str); 2] = [("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")];

/// The programs that scale for those kinds.
const MANAGERS: [&str; 4] = ["kube-controller-manager", "k3s", "keda", "keda-operator"];

fn replicas() -> Path {
    Path::plain("/spec/replicas")
}

/// The field that somebody has set through the `scale` subresource of `live`.
fn scaled_field(live: &Live) -> Option<Path> {
    Path::all_in(&live.meta.managed_fields.iter().find(|entry| entry.is_scale())?.fields(), &|_| false).pop()
}

/// The field that an autoscaler sets. Where a CRD cannot be read, it is taken to be `replicas` only if the manifest has
/// none, so that no change is dropped.
fn field(desired: &Desired, live: &Live) -> Option<Path> {
    let is_plain = live.reference.group_kind.is_built_in() || replicas().get(&desired.body).is_none();
    scaled_field(live).or(desired.scaled_field.clone()).or(is_plain.then(replicas))
}

/// Whether only its CRD can say which field of the object of `step` is an autoscaler's.
pub(super) fn lacks_field(step: &Step) -> bool {
    let is_custom = |live: &Arc<Live>| !live.reference.group_kind.is_built_in() && scaled_field(live).is_none();
    matches!(step.desired.scaling, Scaling::Autoscaled { .. })
        && step.is_applied()
        && step.seen.alive().is_some_and(is_custom)
}

pub(super) fn field_in(crd: &Value, version: &str) -> Option<Path> {
    let version = items(crd, "/spec/versions").iter().find(|listed| listed["name"] == version)?;
    Some(Path::plain(&version.pointer("/subresources/scale/specReplicasPath")?.as_str()?.replace('.', "/")))
}

/// The edit of the count and its value, if a person has set that. Who scales to zero leaves no name in the object.
pub(crate) fn set_by_hand(live: &Live, manager: &str) -> Option<(EditedField, u64)> {
    if Role::Person.among(live, manager).next().is_none() && !live.mentions(r#""replicas":0"#) {
        return None;
    }
    let path = scaled_field(live).unwrap_or_else(replicas);
    let count = path.get(&live.value_without_owners())?.as_u64()?;
    let owns = |entry: &&Manager| path.is_in(&entry.fields());
    let by = match Role::Person.among(live, manager).find(owns) {
        Some(person) => person.clone(),
        None if count == 0 && !live.meta.managed_fields.iter().any(|entry| owns(&entry)) => Manager::unnamed(),
        None => return None,
    };
    Some((EditedField { path, by, overrides: true }, count))
}

/// The edit by which a person has scaled the workload to zero, and so turned its HPA off.
pub(super) fn stopped_by_hand(desired: &Desired, live: &Live, manager: &str) -> Option<EditedField> {
    let is_off = matches!(desired.scaling, Scaling::Autoscaled { to_zero: false });
    let (edit, count) = is_off.then(|| set_by_hand(live, manager))??;
    (count == 0 && edit.path.get(&desired.body).is_none_or(|wanted| wanted != 0)).then_some(edit)
}

/// The entries of those programs. They give way where the count is not theirs.
pub(super) fn scalers(live: &Live) -> impl Iterator<Item = &Manager> {
    live.meta.managed_fields.iter().filter(|entry| entry.is_scale() && MANAGERS.contains(&&*entry.name))
}

pub(super) fn is_autoscaled(desired: &Desired, live: &Live) -> bool {
    match desired.scaling {
        Scaling::Unknown => scalers(live).next().is_some(),
        Scaling::Autoscaled { .. } => true,
        Scaling::Manual | Scaling::Unreadable(_) => false,
    }
}

/// The count, if it is the autoscaler's. No HPA scales from or to zero, so a manifest does both.
pub(super) fn yielded(desired: &Desired, live: &Live, content: &Value, owners: &FieldOwners) -> Option<Path> {
    let path = field(desired, live).filter(|_| is_autoscaled(desired, live))?;
    let wanted = path.get(&desired.body);
    let wakes = wanted.is_some() && path.get(content).is_some_and(|count| count == 0) && path.is_in(&owners.ours);
    let is_stopped = stopped_by_hand(desired, live, owners.manager()).is_some();
    (wanted.is_none_or(|count| count != 0) && !wakes && !is_stopped).then_some(path)
}

/// Workloads, each with whether its autoscaler may scale it to zero.
pub(crate) type Targets = HashMap<ObjectRef, bool>;

/// The workload that an object of one of [`KINDS`] scales.
fn target(scaler: &ObjectRef, content: &Value) -> Option<(ObjectRef, bool)> {
    let target = KINDS.contains(&scaler.group_kind.parts()).then(|| content["spec"].get("scaleTargetRef"))??;
    let kind = target["kind"].as_str().unwrap_or("Deployment");
    let kind = GroupKind::from_api_version(target["apiVersion"].as_str().unwrap_or("apps/v1"), kind);
    let to_zero = scaler.group_kind.parts() == KINDS[1] || content["spec"]["minReplicas"] == 0;
    Some((ObjectRef::new(kind, scaler.namespace.as_deref(), text(target, "/name")), to_zero))
}

/// The workloads that the input's own autoscalers target.
pub(in crate::plan) fn targets_of(objects: &[Arc<Desired>]) -> Targets {
    let applied = objects.iter().filter(|desired| desired.exclusion.is_none());
    applied.filter_map(|desired| target(&desired.reference, &desired.body)).collect()
}

/// Whether the run would change the count of the workload of `step`, or leave it, for want of knowing better.
pub(in crate::plan) fn is_in_doubt(step: &Step, intent: &Intent) -> bool {
    let (desired, Some(live)) = (&step.desired, step.seen.alive()) else { return false };
    if !step.is_applied() || !matches!(desired.scaling, Scaling::Unknown) || !desired.body["spec"].is_object() {
        return false;
    }
    let by_hand = set_by_hand(live, &intent.set.manager).is_some();
    if step.patch().is_none() && scalers(live).next().is_none() && !by_hand {
        return false;
    }
    let path = scaled_field(live).unwrap_or_else(replicas);
    match path.get(&desired.body) {
        Some(wanted) => path.get(&live.value()).is_some_and(|count| count != wanted),
        None => by_hand || path.is_in(&FieldOwners::of(live, &intent.set.manager).ours),
    }
}

/// The workloads that the autoscalers in `found` target, of those that the run leaves as they are.
pub(in crate::plan) fn live_targets(found: &ListResult, steps: &[Step], intent: &Intent) -> Targets {
    let applied = steps.iter().filter(|step| step.desired.exclusion.is_none());
    let applied: HashSet<_> = applied.map(|step| &step.desired.reference).collect();
    let named: HashSet<_> = steps.iter().map(|step| &step.desired.reference).collect();
    let stays = |live: &&Arc<Live>| {
        let goes = !named.contains(&live.reference) && guards::judge(live, intent).is_going();
        !goes && !live.is_terminating() && !applied.contains(&live.reference)
    };
    targets_among(found.objects.iter().filter(stays))
}

pub(crate) fn targets_among<'a>(scalers: impl Iterator<Item = &'a Arc<Live>>) -> Targets {
    // KEDA's own HPA comes and goes with its ScaledObject.
    let own = scalers.filter(|live| !live.meta.owner_references.iter().any(|owner| owner.kind == KINDS[1].1));
    own.filter_map(|live| target(&live.reference, &live.value())).collect()
}

/// What a search for autoscalers has shown of `workload`.
pub(in crate::plan) fn of(workload: &ObjectRef, targets: &Targets, found: &ListResult) -> Scaling {
    let here = found
        .unread
        .iter()
        .filter(|unread| unread.namespace().is_none_or(|place| Some(place) == workload.namespace.as_deref()));
    let mut failures = here.filter_map(|unread| unread.failure()).peekable();
    if let Some(&to_zero) = targets.get(workload) {
        Scaling::Autoscaled { to_zero }
    } else if failures.peek().is_none() {
        Scaling::Manual
    } else {
        let failure = failures.find(|failure| !failure.is_forbidden());
        failure.map_or(Scaling::Unknown, |failure| Scaling::Unreadable(Arc::new(failure.clone())))
    }
}
