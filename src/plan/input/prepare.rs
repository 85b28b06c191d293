//! Checks the input against the kinds that exist, and makes each manifest ready to send.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use serde_json::Value;

use super::{
    digest,
    draft::Draft,
    hooked,
    kinds::{Kinds, kind_of},
    order,
    reading::draft,
};
use crate::{
    manifest::{Input, Manifest, Origin, Problem, Provenance},
    model::{Desired, Exclusion, HelmRecord, Hint, Intent, Lifecycle, OptionNames, PreparedInput},
    object::{Catalog, GroupKind, ObjectName, ObjectRef, Section, is_namespace_name, remove},
    options::{Hooks, Invalid, PlanOptions, Policy, PruneLimit, RunOptions, Wait},
    spec::{HistoryIndex, Note, keys},
};

/// Checks all of the input, and returns every problem at once.
pub(crate) fn prepare(
    input: Input,
    kinds: &Kinds<'_>,
    intent: &Intent,
    policy: &Policy,
    run: &RunOptions,
) -> Result<PreparedInput, Vec<Problem>> {
    let Intent { namespace, options, names, .. } = intent;
    let (gaps, mut problems) = (input.gaps(), input.problems);
    let drafts = drafts(input.manifests, kinds, intent);
    let (drafts, dormant): (Vec<_>, Vec<_>) = drafts.partition(hooked::concerns_an_apply);
    let (mut drafts, mut provenance) = (without_duplicates(drafts.into_iter()), input.provenance);
    hooked::mark_needed(&mut drafts, &[]);
    let deploy = input.release_context.map(|context| context.rendered.deploy);
    let mut prepared =
        PreparedInput { deploy, is_chart: provenance.rendered.is_some(), gaps, ..PreparedInput::default() };
    prepared.dormant.extend(dormant.into_iter().map(|draft| Arc::new(draft.desired)));
    if let Some(rollback) = provenance.recalled.as_mut().and_then(|recalled| recalled.rollback.as_mut()) {
        let (hooks, defects) =
            hooks_for(Lifecycle::Rollback, std::mem::take(&mut rollback.hooks), &drafts, kinds, intent);
        prepared.hooks = hooks;
        problems.extend(defects);
    }
    prepared.provenance = provenance;
    if options.history.is_some_and(|keep| keep > HistoryIndex::MOST) {
        let cause = format!("a set keeps at most {} revisions", HistoryIndex::MOST);
        problems.push(about_option(&names.of(Hint::History), &cause, "give a lower number"));
    }
    prepared.protected = protected(&policy.protect, kinds, names, &mut problems);
    prepared.deletes_nothing = matches!(policy.max_prune, Some(PruneLimit::Count(0) | PruneLimit::Percent(0)));
    if run.note.as_ref().is_some_and(|note| note.len() > Note::LONGEST) {
        problems.push(about_option(&names.of(Hint::Note), "it is longer than 1,024 bytes", "shorten it"));
    }
    for name in &options.skip {
        match kind_spelt(name, &drafts, kinds) {
            Some(kind) => prepared.skipped.push((name.clone(), kind)),
            None => problems.push(no_such_kind(&names.with(Hint::Skip, name))),
        }
    }
    for ignored in &options.ignore_fields {
        let Some(kind) = kind_spelt(&ignored.objects, &drafts, kinds) else {
            problems.push(no_such_kind(&names.with(Hint::IgnoreFields, ignored)));
            continue;
        };
        let mut is_used = false;
        for Draft { desired, .. } in &mut drafts {
            let name = if ignored.objects.name == "*" { &desired.reference.name } else { &ignored.objects.name };
            if (ObjectName { name: name.clone(), ..ignored.objects.clone() }).matches(&kind, &desired.reference) {
                desired.ignored.push(ignored.pattern.clone());
                is_used = true;
            }
        }
        prepared.warnings.extend(
            (!is_used).then(|| format!("{} matches no object of the input", names.with(Hint::IgnoreFields, ignored))),
        );
    }
    for (option, stated) in [(Hint::ReadyWhen, &run.ready_when), (Hint::FailedWhen, &run.failed_when)] {
        for unknown in stated.iter().filter(|stated| kinds.find(&stated.kind).is_none()) {
            prepared
                .warnings
                .push(format!("{} names a kind that the server does not have", names.with(option, unknown)));
        }
    }
    for kind in options.prune_allowlist.iter().filter(|kind| !kinds.is_served(kind)) {
        let warning = format!(
            "{} names {kind}, which the server does not have; check its spelling",
            names.of(Hint::PruneAllowlist)
        );
        prepared.warnings.push(warning);
    }
    for draft in &mut drafts {
        draft.desired.exclusion =
            exclusion(&draft.desired, &prepared.skipped, intent).or(draft.desired.exclusion.take());
        if options.wait == Wait::None && draft.desired.exclusion.is_none() && !draft.desired.substitutions.is_empty() {
            let cause = format!(
                "{}: {} needs its sources to be ready",
                draft.desired.reference.short(),
                keys::APPLY_TIME_MUTATION
            );
            problems.push(Problem::new(
                draft.desired.origin.clone(),
                cause,
                format!("run without {}", names.with(Hint::Wait, "None")),
            ));
        }
    }

    prepared.order = order::arrange(&mut drafts, namespace, options.has_waves());
    hooked::await_tasks(&mut drafts);

    if problems.is_empty() && !policy.allow_empty {
        let unselected = |draft: &Draft| matches!(draft.desired.exclusion, Some(Exclusion::Unselected));
        let next_step =
            format!("check what produces the input, or pass {} to prune every member", names.of(Hint::AllowEmpty));
        match &options.selector {
            _ if drafts.is_empty() => problems.push(about_option("input", "it holds no objects", next_step)),
            Some(selector) if drafts.iter().all(unselected) => {
                let next_step = format!(
                    "check the selector, or pass {} to prune every member that matches it",
                    names.of(Hint::AllowEmpty)
                );
                problems.push(about_option(
                    &names.with(Hint::Selector, selector),
                    "no object of the input matches",
                    next_step,
                ));
            }
            _ => {}
        }
    }
    for Draft { mut desired, defects, warnings } in drafts {
        prepared.warnings.extend(warnings.into_iter().filter(|_| desired.exclusion.is_none()));
        match defects.first() {
            Some(_) if desired.exclusion.is_some() => {}
            Some(defect) if options.invalid == Invalid::Skip => {
                desired.exclusion = Some(Exclusion::Invalid(defect.cause.clone()));
            }
            _ => problems.extend(defects),
        }
        let ObjectRef { group_kind, namespace, .. } = &desired.reference;
        let unknown = kinds.catalog_of(group_kind, desired.version()).preferred(group_kind).is_none();
        if desired.exclusion.is_some() && (unknown || !namespace.as_deref().is_none_or(is_namespace_name)) {
            prepared.misplaced.insert(loose_name(&desired.reference));
            desired.resource = None;
        }
        let digest = desired.hook.as_ref().map(|_| digest::of_object(&desired));
        desired.hook.iter_mut().zip(digest).for_each(|(hook, digest)| hook.digest = digest);
        prepared.objects.push(Arc::new(desired));
    }
    prepared.digests = digest::of_input(&prepared, intent);
    problems.sort_by(|a, b| (&a.origin.source, a.origin.line).cmp(&(&b.origin.source, b.origin.line)));
    if problems.is_empty() { Ok(prepared) } else { Err(problems) }
}

/// Checks the hooks that `lifecycle` runs. The rest of `input` plays no part.
pub(crate) fn prepare_hooks(
    input: Input,
    lifecycle: Lifecycle,
    kinds: &Kinds<'_>,
    intent: &Intent,
    protect: &[String],
) -> Result<PreparedInput, Vec<Problem>> {
    let provenance = Provenance { rendered: input.provenance.rendered, ..Provenance::default() };
    let (hooks, defects) = hooks_for(lifecycle, input.manifests, &[], kinds, intent);
    let mut problems = [input.problems, defects].concat();
    let protected = protected(protect, kinds, &intent.names, &mut problems);
    if problems.is_empty() {
        Ok(PreparedInput { hooks, protected, provenance, ..PreparedInput::default() })
    } else {
        Err(problems)
    }
}

/// `applied` are the objects that the run applies around them.
fn hooks_for(
    lifecycle: Lifecycle,
    manifests: Vec<Manifest>,
    applied: &[Draft],
    kinds: &Kinds<'_>,
    intent: &Intent,
) -> (Vec<Arc<Desired>>, Vec<Problem>) {
    let intent = &Intent { options: PlanOptions { hooks: Hooks::Run, ..intent.options.clone() }, ..intent.clone() };
    let is_for_it = |draft: &Draft| draft.desired.hook.as_ref().is_some_and(|hook| hook.is_for(lifecycle));
    let (mut hooks, mut problems) = (Vec::new(), Vec::new());
    let mut all = Vec::from_iter(drafts(manifests, kinds, intent));
    hooked::mark_needed(&mut all, applied);
    for Draft { mut desired, defects, .. } in without_duplicates(all.into_iter().filter(is_for_it)) {
        problems.extend(defects);
        // It outlives the set, so it does not become a member.
        if lifecycle == Lifecycle::Delete && desired.reference.group_kind.is_volume() {
            remove(&mut desired.body, "/metadata/labels", keys::PART_OF);
        }
        hooks.push(Arc::new(desired));
    }
    (hooks, problems)
}

fn drafts(manifests: Vec<Manifest>, kinds: &Kinds<'_>, intent: &Intent) -> impl Iterator<Item = Draft> {
    let manifests = manifests.into_iter().enumerate().filter(|(_, manifest)| !is_kpt_bookkeeping(&manifest.value));
    manifests.map(move |(place, manifest)| {
        let mut draft = draft(manifest, kinds, intent);
        draft.desired.place = place;
        draft
    })
}

/// The objects and the hooks of a record of Helm's, in the form that a run of `intent` would give them.
pub(in crate::plan) fn of_helm(
    record: &HelmRecord,
    namespace: &str,
    served: &Catalog,
    intent: &Intent,
) -> Vec<Desired> {
    let options = PlanOptions { hooks: Hooks::Helm, helm_only: true, ..intent.options.clone() };
    let intent = Intent { options, namespace: namespace.into(), ..intent.clone() };
    drafts(record.manifests.clone(), &Kinds::new(served, &Catalog::default()), &intent).map(|it| it.desired).collect()
}

/// Puts `objects`, which were in the cluster and so need no checks, in order.
pub(in crate::plan) fn restored(objects: Vec<Desired>, namespace: &str) -> PreparedInput {
    let draft = |desired| Draft { desired, defects: Vec::new(), warnings: Vec::new() };
    let mut drafts: Vec<Draft> = objects.into_iter().map(draft).collect();
    let order = order::arrange(&mut drafts, namespace, false);
    PreparedInput {
        objects: drafts.into_iter().map(|draft| Arc::new(draft.desired)).collect(),
        order,
        ..PreparedInput::default()
    }
}

/// The kind that a person means in `name`.
fn kind_spelt(name: &ObjectName, drafts: &[Draft], kinds: &Kinds<'_>) -> Option<GroupKind> {
    let in_input = drafts
        .iter()
        .map(|draft| &draft.desired.reference.group_kind)
        .find(|kind| kind.kind.eq_ignore_ascii_case(&name.kind) || kind.to_string().eq_ignore_ascii_case(&name.kind));
    in_input.or_else(|| kinds.find(&name.kind).map(|resource| &resource.group_kind)).cloned()
}

fn protected(
    spellings: &[String],
    kinds: &Kinds<'_>,
    names: &OptionNames,
    problems: &mut Vec<Problem>,
) -> Vec<GroupKind> {
    let mut protected = Vec::new();
    for spelling in spellings {
        let found = Vec::from_iter(kinds.find_all(spelling).map(|resource| resource.group_kind.clone()));
        problems.extend(found.is_empty().then(|| no_such_kind(&names.with(Hint::Protect, spelling))));
        protected.extend(found);
    }
    protected
}

fn no_such_kind(option: &str) -> Problem {
    about_option(option, "there is no such kind", "check its spelling")
}

fn about_option(option: &str, cause: &str, next_step: impl Into<String>) -> Problem {
    Problem::new(Origin::named(option), cause, next_step)
}

/// A kpt package carries its own inventory and description, which kpt does not apply as objects of the package.
fn is_kpt_bookkeeping(manifest: &Value) -> bool {
    match kind_of(manifest).parts() {
        ("kpt.dev", "ResourceGroup") => Section::Labels.get(manifest, "cli-utils.sigs.k8s.io/inventory-id").is_some(),
        parts => parts == ("kpt.dev", "Kptfile"),
    }
}

/// Repeats that say the same are one object. Those that differ are a defect of the first, unless they are hooks for
/// different events, or from `crds/`, where the first counts as under Helm. A hook may have an ordinary object's name.
fn without_duplicates(drafts: impl Iterator<Item = Draft>) -> Vec<Draft> {
    let mut unique: Vec<Draft> = Vec::new();
    let mut positions = HashMap::new();
    for draft in drafts {
        // A hook that is skipped is in the way of nothing.
        if draft.desired.exclusion.is_some() {
            unique.push(draft);
            continue;
        }
        match positions.entry((draft.desired.reference.clone(), draft.desired.hook.is_some())) {
            Entry::Vacant(entry) => {
                entry.insert(unique.len());
                unique.push(draft);
            }
            Entry::Occupied(entry) if run_at_different_events(&unique[*entry.get()].desired, &draft.desired) => {
                unique.push(draft)
            }
            Entry::Occupied(entry) if unique[*entry.get()].desired.is_from_crds && draft.desired.is_from_crds => {}
            Entry::Occupied(entry) if unique[*entry.get()].desired.body != draft.desired.body => {
                let cause = format!("it is defined again, differently, at {}", draft.desired.origin);
                unique[*entry.get()].fault(cause, "keep one of the two");
            }
            Entry::Occupied(_) => {}
        }
    }
    unique
}

fn run_at_different_events(one: &Desired, other: &Desired) -> bool {
    match (&one.hook, &other.hook) {
        (Some(one), Some(other)) => !one.shares_an_event_with(other),
        _ => false,
    }
}

fn exclusion(desired: &Desired, skipped: &[(ObjectName, GroupKind)], intent: &Intent) -> Option<Exclusion> {
    if intent
        .options
        .selector
        .as_ref()
        .is_some_and(|selector| !selector.matches(|key| Section::Labels.get(&desired.body, key)))
    {
        return Some(Exclusion::Unselected);
    }
    let why = if desired.is_marked(keys::SKIP, "true") {
        format!("it is marked {}", keys::SKIP)
    } else {
        skip_reason(&desired.reference, || &desired.body, skipped, intent)?
    };
    Some(Exclusion::Skipped(why))
}

/// A name without the differences that a slip of the hand makes.
pub(in crate::plan) fn loose_name(object: &ObjectRef) -> String {
    object.name.trim().to_lowercase()
}

/// Why the caller wants `object` left alone, if it does.
pub(in crate::plan) fn skip_reason<V: std::borrow::Borrow<Value>>(
    object: &ObjectRef,
    content: impl FnOnce() -> V,
    skipped: &[(ObjectName, GroupKind)],
    intent: &Intent,
) -> Option<String> {
    let Intent { options, names, .. } = intent;
    if skipped.iter().any(|(name, kind)| name.matches(kind, object)) {
        return Some(format!("{} names it", names.of(Hint::Skip)));
    }
    options.skip_if.as_ref().filter(|skip| skip.0(object, content().borrow())).map(|_| "the caller skips it".into())
}
