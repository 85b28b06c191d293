//! Makes one manifest ready to send, and notes what is wrong with it.

use super::{
    body::{self, drop_status},
    dependencies,
    draft::Draft,
    hooked,
    kinds::{Kinds, kind_of},
    mutation, plain, secrecy,
    wishes::{self, Wish},
};
use crate::{
    fields::content,
    manifest::Manifest,
    model::{Desired, Exclusion, Hint, Intent, Phase},
    object::{Catalog, Criterion, FieldPattern, ObjectRef, Resource, Section, Verbs, text, version_of},
    options::Hooks,
    spec::{keys, unknown_mark},
};

pub(super) fn draft(manifest: Manifest, kinds: &Kinds<'_>, intent: &Intent) -> Draft {
    let (set, default_namespace, hooks) = (&intent.set, intent.namespace.as_str(), intent.options.hooks);
    let Manifest { value: mut body, origin, defects, is_early, left_out } = manifest;
    let is_generated = hooked::generate_name(&mut body, &set.id);
    let kind = kind_of(&body);
    let catalog = kinds.catalog_of(&kind, version_of(&body));
    let given = Some(text(&body, "/metadata/namespace")).filter(|namespace| !namespace.is_empty());
    let namespace = match catalog.preferred(&kind) {
        Some(resource) => resource.namespaced.then(|| given.unwrap_or(default_namespace)),
        None => given,
    };
    let reference = ObjectRef::new(kind.clone(), namespace, text(&body, "/metadata/name"));
    body::clean(&mut body, &reference);
    let holds_parent = (kind.is_namespace() && Some(&reference.name) == set.parent.namespace.as_ref())
        || (kind.is_crd() && Resource::kind_of_crd(&body) == set.parent.group_kind);
    let is_parent = reference == set.parent;
    let phase = if is_early && hooks != Hooks::Plain { Phase::Early } else { Phase::Wave(0) };
    let desired =
        Desired { is_parent, holds_parent, phase, is_from_crds: is_early, ..Desired::new(reference, origin, body) };
    let mut draft = Draft { desired, defects, warnings: Vec::new() };
    drop_repeats(&mut draft);
    read_annotations(&mut draft, kinds, default_namespace);
    hooked::read(&mut draft, is_generated, intent);
    if let Some(why) = left_out {
        draft.desired.exclusion = Some(if why.is_empty() { Exclusion::Unselected } else { Exclusion::Skipped(why) });
    }
    resolve_kind(&mut draft, catalog, intent);
    drop_blanks(&mut draft.desired);
    if Section::Labels.get(&draft.desired.body, keys::PART_OF).is_some_and(|id| id != set.id.as_str()) {
        let cause = format!("it carries the label {} of another set", keys::PART_OF);
        draft.fault(cause, "remove the label from the manifest");
    }
    if secrecy::is_masked(&draft.desired) {
        draft.fault("its values are masked", "export it again with `view --show-secrets`");
    }
    let wish = if intent.options.helm_only { Ok(None) } else { wishes::of(&draft.desired) };
    let wish = wish.unwrap_or_else(|cause| {
        draft.fault(cause, "correct it, or remove it");
        None
    });
    let desired = &mut draft.desired;
    if let Some((Wish::NeverWrite, key)) = wish {
        desired.exclusion.get_or_insert(Exclusion::Skipped(format!("it is marked {key}")));
    }
    let wish = wish.map(|(wish, _)| wish);
    desired.is_create_only = desired.is_marked(keys::MUTATION, "ignore") || wish == Some(Wish::CreateOnly);
    desired.must_recreate = wish == Some(Wish::Replace) && desired.hook.is_none();
    desired.may_recreate = match desired.hook {
        Some(_) => !desired.runs() && !kind.holds_data(),
        None => {
            intent.options.recreate
                || desired.is_marked(keys::RECREATE, "true")
                || desired.must_recreate
                || wish == Some(Wish::Recreate)
        }
    };
    // A controller that deploys for its own resource, the parent, sets that ready afterwards.
    desired.is_awaited = !is_parent && !desired.is_marked(keys::SKIP_WAITING, "true");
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

fn drop_repeats(draft: &mut Draft) {
    let Desired { reference, origin, body, .. } = &mut draft.desired;
    match plain::drop_repeats(body, &reference.group_kind) {
        Ok(repeats) => {
            let warning = |repeat| format!("{origin}: {}: {repeat}; the last one counts", reference.short());
            draft.warnings.extend(repeats.into_iter().map(warning));
        }
        Err(cause) => draft.fault(cause, "rename or remove one of them"),
    }
}

/// Takes out what only keeps a place, unless a substitution fills that.
fn drop_blanks(desired: &mut Desired) {
    let Desired { reference, body, substitutions, .. } = desired;
    let is_filled = |pointer: &str| substitutions.iter().any(|substitution| substitution.replaces(pointer));
    let mut nulls = plain::drop_nulls(body, &is_filled);
    nulls.retain(|pointer| !reference.group_kind.is_built_in() && !pointer.starts_with("/metadata/"));
    desired.placeholders = plain::drop_placeholders(body, &reference.group_kind, &is_filled);
    desired.nulls = nulls;
    content::drop_empty_maps(body);
}

fn read_annotations(draft: &mut Draft, kinds: &Kinds<'_>, default_namespace: &str) {
    if let Some(cause) = unknown_mark(draft.desired.marks()) {
        draft.fault(cause, "correct it, or remove it");
    }
    for key in [keys::READY_WHEN, keys::FAILED_WHEN] {
        if let Some(Err(cause)) = Section::Annotations.get(&draft.desired.body, key).map(Criterion::list) {
            draft.fault(format!("{key}: {cause}"), "write one a line, as for `kubectl wait --for`");
        }
    }
    match Section::Annotations.get(&draft.desired.body, keys::IGNORE_FIELDS).map(FieldPattern::list) {
        Some(Ok(patterns)) => draft.desired.ignored = patterns,
        Some(Err(cause)) => draft.fault(
            format!("{}: {cause}", keys::IGNORE_FIELDS),
            "write paths such as .spec.replicas, one a line or between commas",
        ),
        None => {}
    }
    let own_namespace = draft.desired.reference.namespace.as_deref().unwrap_or(default_namespace);
    let find = |spelling: &str| kinds.find(spelling);
    match Section::Annotations
        .get(&draft.desired.body, keys::DEPENDS_ON)
        .map(|text| dependencies::parse(text, own_namespace, &find))
    {
        Some(Ok(targets)) => draft.desired.depends_on = targets,
        Some(Err(entry)) => draft.fault(
            format!("cannot read {entry:?} in {}", keys::DEPENDS_ON),
            "write KIND/NAME, GROUP/KIND/NAME or GROUP/namespaces/NAMESPACE/KIND/NAME; the core group is empty",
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

fn resolve_kind(draft: &mut Draft, catalog: &Catalog, intent: &Intent) {
    let (desired, names) = (&mut draft.desired, &intent.names);
    let kind = desired.reference.group_kind.clone();
    let api_version = text(&desired.body, "/apiVersion").to_owned();
    let served: Vec<_> = catalog.versions(&kind).iter().map(|resource| resource.api_version()).collect();
    let has_dependencies = !desired.depends_on.is_empty() || !desired.substitutions.is_empty();
    let may_come_later = (has_dependencies || hooked::may_precede_its_kind(desired, intent)) && !kind.is_built_in();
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
            let next_step = format!(
                "mend its APIService (kubectl get apiservices), or leave the object out with {}",
                names.of(Hint::Skip)
            );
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
