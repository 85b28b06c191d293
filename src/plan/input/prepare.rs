//! Checks the input against the kinds that exist, and makes each manifest ready to send.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use serde_json::Value;

use super::{
    body, dependencies,
    desired::{Desired, Exclusion, drop_status},
    mutation,
    order::{self, Order},
    secrecy,
};
use crate::{
    ApplyOptions, Invalid, Wait,
    manifest::{Input, Manifest, Origin, Problem},
    object::{Catalog, GroupKind, ObjectName, ObjectRef, Resource, Section, Verbs, is_namespace_name, text},
    plan::Set,
    spec::keys,
};

/// The input, checked.
#[derive(Default)]
pub(crate) struct Prepared {
    pub objects: Vec<Arc<Desired>>,
    pub order: Order,
    /// What the option `skip` names, each with the kind that it spells.
    pub skipped: Vec<(ObjectName, GroupKind)>,
    /// The loose names of skipped objects whose kind or namespace is wrong. Any member so named may be the one meant.
    pub misplaced: HashSet<String>,
    pub warnings: Vec<String>,
}

/// The kinds that the input can use.
pub(crate) struct Kinds<'a> {
    pub served: &'a Catalog,
    pub declared: &'a Catalog,
}

impl Kinds<'_> {
    pub fn find(&self, spelling: &str) -> Option<&Arc<Resource>> {
        self.served.find(spelling).or_else(|| self.declared.find(spelling))
    }

    /// A CRD in the input speaks for its kind, since it is applied first.
    fn catalog_of(&self, kind: &GroupKind) -> &Catalog {
        if self.declared.versions(kind).is_empty() { self.served } else { self.declared }
    }
}

/// The kinds that the CRDs in the input define.
pub(crate) fn declared_kinds(input: &Input) -> Catalog {
    let mut catalog = Catalog::default();
    let crds = input.manifests.iter().filter(|manifest| kind_of(&manifest.value).is_crd());
    crds.flat_map(|crd| Resource::served_by(&crd.value)).for_each(|resource| catalog.add(resource));
    catalog
}

pub(crate) fn kind_of(manifest: &Value) -> GroupKind {
    GroupKind::from_api_version(text(manifest, "/apiVersion"), text(manifest, "/kind"))
}

/// An object with what is wrong with it so far.
pub(super) struct Draft {
    pub desired: Desired,
    pub defects: Vec<Problem>,
}

impl Draft {
    pub fn fault(&mut self, cause: impl std::fmt::Display, next_step: impl Into<String>) {
        let cause = format!("{}: {cause}", self.desired.reference.short());
        self.defects.push(Problem::new(self.desired.origin.clone(), cause, next_step));
    }
}

/// Checks all of the input, and returns every problem at once. `namespace` is for objects that name none.
pub(crate) fn prepare(
    input: Input,
    kinds: &Kinds<'_>,
    set: &Set,
    namespace: &str,
    options: &ApplyOptions,
) -> Result<Prepared, Vec<Problem>> {
    let mut problems = input.problems;
    let manifests = input.manifests.into_iter().filter(|manifest| !is_kpt_bookkeeping(&manifest.value));
    let mut drafts = without_duplicates(manifests.map(|manifest| draft(manifest, kinds, set, namespace)));

    let mut prepared = Prepared::default();
    for name in &options.skip {
        let in_input = drafts.iter().map(|draft| &draft.desired.reference.group_kind).find(|kind| {
            kind.kind.eq_ignore_ascii_case(&name.kind) || kind.to_string().eq_ignore_ascii_case(&name.kind)
        });
        match in_input.or(kinds.find(&name.kind).map(|resource| &resource.group_kind)) {
            Some(kind) => prepared.skipped.push((name.clone(), kind.clone())),
            None => {
                problems.push(about_option(&format!("`skip = {name}`"), "there is no such kind", "check its spelling"))
            }
        }
    }
    for kind in options.prune_allowlist.iter().filter(|kind| kinds.served.preferred(kind).is_none()) {
        let warning = format!("`prune_allowlist` names {kind}, which the server does not have; check its spelling");
        prepared.warnings.push(warning);
    }
    for draft in &mut drafts {
        draft.desired.exclusion = exclusion(&draft.desired, &prepared.skipped, options);
        if options.wait == Wait::None && draft.desired.exclusion.is_none() && !draft.desired.substitutions.is_empty() {
            let cause = format!(
                "{}: {} needs its sources to be ready",
                draft.desired.reference.short(),
                keys::APPLY_TIME_MUTATION
            );
            problems.push(Problem::new(draft.desired.origin.clone(), cause, "run without `wait = None`"));
        }
    }
    prepared.order = order::arrange(&mut drafts, namespace);

    if problems.is_empty() && !options.allow_empty {
        let unselected = |draft: &Draft| matches!(draft.desired.exclusion, Some(Exclusion::Unselected));
        let next_step = "check what produces the input, or pass `allow_empty` to prune every member";
        match &options.selector {
            _ if drafts.is_empty() => problems.push(about_option("input", "it holds no objects", next_step)),
            Some(selector) if drafts.iter().all(unselected) => {
                let next_step = "check the selector, or pass `allow_empty` to prune every member that matches it";
                problems.push(about_option(
                    &format!("`selector = {selector}`"),
                    "no object of the input matches",
                    next_step,
                ));
            }
            _ => {}
        }
    }
    for Draft { mut desired, defects } in drafts {
        match defects.first() {
            Some(_) if desired.exclusion.is_some() => {}
            Some(defect) if options.invalid == Invalid::Skip => {
                desired.exclusion = Some(Exclusion::Invalid(defect.cause.clone()));
            }
            _ => problems.extend(defects),
        }
        let ObjectRef { group_kind, namespace, .. } = &desired.reference;
        let unknown = kinds.catalog_of(group_kind).preferred(group_kind).is_none();
        if desired.exclusion.is_some() && (unknown || !namespace.as_deref().is_none_or(is_namespace_name)) {
            prepared.misplaced.insert(loose_name(&desired.reference));
            desired.resource = None;
        }
        prepared.objects.push(Arc::new(desired));
    }
    problems.sort_by(|a, b| (&a.origin.source, a.origin.line).cmp(&(&b.origin.source, b.origin.line)));
    if problems.is_empty() { Ok(prepared) } else { Err(problems) }
}

fn about_option(option: &str, cause: &str, next_step: &str) -> Problem {
    Problem::new(Origin { source: option.into(), line: None }, cause, next_step)
}

/// A kpt package carries its own inventory and description, which kpt does not apply as objects of the package.
fn is_kpt_bookkeeping(manifest: &Value) -> bool {
    match kind_of(manifest).parts() {
        ("kpt.dev", "ResourceGroup") => Section::Labels.get(manifest, "cli-utils.sigs.k8s.io/inventory-id").is_some(),
        parts => parts == ("kpt.dev", "Kptfile"),
    }
}

fn draft(manifest: Manifest, kinds: &Kinds<'_>, set: &Set, default_namespace: &str) -> Draft {
    let Manifest { value: mut body, origin, defects } = manifest;
    let kind = kind_of(&body);
    let catalog = kinds.catalog_of(&kind);
    let given = Some(text(&body, "/metadata/namespace")).filter(|namespace| !namespace.is_empty());
    let namespace = match catalog.preferred(&kind) {
        Some(resource) => resource.namespaced.then(|| given.unwrap_or(default_namespace)),
        None => given,
    };
    let reference = ObjectRef::new(kind.clone(), namespace, text(&body, "/metadata/name"));
    body::clean(&mut body, &reference);
    let holds_parent = (kind.is_namespace() && Some(&reference.name) == set.parent.namespace.as_ref())
        || (kind.is_crd() && Resource::kind_of_crd(&body) == set.parent.group_kind);
    let (is_parent, depends_on, substitutions) = (reference == set.parent, Vec::new(), Vec::new());
    let desired = Desired {
        reference,
        origin,
        resource: None,
        body,
        is_parent,
        holds_parent,
        exclusion: None,
        depends_on,
        substitutions,
    };
    let mut draft = Draft { desired, defects };

    read_dependencies(&mut draft);
    resolve_kind(&mut draft, catalog);
    if let Some(other) = Section::Labels.get(&draft.desired.body, keys::PART_OF).filter(|id| *id != set.id.as_str()) {
        let cause = format!("it carries the label {} of another set, {other}", keys::PART_OF);
        draft.fault(cause, "remove the label from the manifest");
    }
    if secrecy::is_masked(&draft.desired) {
        draft.fault("its values are masked", "export it again with `view --show-secrets`");
    }
    let desired = &mut draft.desired;
    if is_parent {
        body::disown_parent(&mut desired.body);
    } else {
        body::set_label(&mut desired.body, &set.id);
    }
    // A substitution may aim at `stringData`, which is then folded after it.
    if desired.substitutions.is_empty() {
        body::fold_string_data(&mut desired.body, &kind);
    }
    draft
}

fn read_dependencies(draft: &mut Draft) {
    match Section::Annotations.get(&draft.desired.body, keys::DEPENDS_ON).map(dependencies::parse) {
        Some(Ok(targets)) => draft.desired.depends_on = targets,
        Some(Err(entry)) => draft.fault(
            format!("cannot read {entry:?} in {}", keys::DEPENDS_ON),
            "write GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME; the core group is empty",
        ),
        None => {}
    }
    match mutation::parse(&draft.desired.body) {
        Ok(substitutions) => draft.desired.substitutions = substitutions,
        Err(cause) => draft.fault(
            format!("{}: {cause}", keys::APPLY_TIME_MUTATION),
            "write a list of {sourceRef, sourcePath, targetPath, token}",
        ),
    }
}

fn resolve_kind(draft: &mut Draft, catalog: &Catalog) {
    let desired = &mut draft.desired;
    let kind = desired.reference.group_kind.clone();
    let api_version = text(&desired.body, "/apiVersion").to_owned();
    let served: Vec<_> = catalog.versions(&kind).iter().map(|resource| resource.api_version()).collect();
    let has_dependencies = !desired.depends_on.is_empty() || !desired.substitutions.is_empty();
    let may_come_later = has_dependencies && !kind.is_built_in();
    match catalog.version(&kind, desired.version()) {
        Some(resource) if resource.verbs == Verbs::Virtual => {
            draft.fault("objects of this kind are not stored, so it cannot be a member", "take it out of the input");
        }
        Some(resource) => {
            drop_status(&mut desired.body, resource);
            desired.resource = Some(resource.clone());
        }
        None if may_come_later => {}
        None if catalog.is_stale(&kind.group) => {
            let next_step = "mend its APIService (kubectl get apiservices), or leave the object out with `skip`";
            draft.fault(format!("the API {api_version} does not answer"), next_step);
        }
        None if !served.is_empty() => {
            draft
                .fault(format!("{} is not served as {api_version}", kind.kind), format!("use {}", served.join(" or ")));
        }
        None => match catalog.find(&kind.kind) {
            Some(similar) => draft.fault(
                format!("unknown kind {} in {api_version}", kind.kind),
                format!("the cluster has {} in {}", similar.group_kind.kind, similar.api_version()),
            ),
            None => draft.fault(
                format!("unknown kind {} in {api_version}", kind.kind),
                "check its spelling, or add its CustomResourceDefinition to the input",
            ),
        },
    }
}

/// Repeats that say the same are one object. Those that differ are a defect of the first.
fn without_duplicates(drafts: impl Iterator<Item = Draft>) -> Vec<Draft> {
    let mut unique: Vec<Draft> = Vec::new();
    let mut positions = HashMap::new();
    for draft in drafts {
        match positions.entry(draft.desired.reference.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(unique.len());
                unique.push(draft);
            }
            Entry::Occupied(entry) if unique[*entry.get()].desired.body != draft.desired.body => {
                let cause = format!("it is defined again, differently, at {}", draft.desired.origin);
                unique[*entry.get()].fault(cause, "keep one of the two");
            }
            Entry::Occupied(_) => {}
        }
    }
    unique
}

fn exclusion(desired: &Desired, skipped: &[(ObjectName, GroupKind)], options: &ApplyOptions) -> Option<Exclusion> {
    if options
        .selector
        .as_ref()
        .is_some_and(|selector| !selector.matches(|key| Section::Labels.get(&desired.body, key)))
    {
        return Some(Exclusion::Unselected);
    }
    let why = if desired.is_marked(keys::SKIP, "true") {
        format!("it is marked {}", keys::SKIP)
    } else {
        skip_reason(&desired.reference, || &desired.body, skipped, options)?.into()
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
    options: &ApplyOptions,
) -> Option<&'static str> {
    if skipped.iter().any(|(name, kind)| name.matches(kind, object)) {
        return Some("`skip` names it");
    }
    options.skip_if.as_ref().filter(|skip| skip.0(object, content().borrow())).map(|_| "the caller skips it")
}
