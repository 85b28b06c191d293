//! The `depends-on` annotation of kpt.

use std::sync::Arc;

use crate::{
    object::{GroupKind, Live, ObjectRef, Resource},
    spec::keys,
};

/// Finds the kind that a person means.
type Find<'a> = dyn Fn(&str) -> Option<&'a Arc<Resource>> + 'a;

/// Reads `Kind/name`, which is in the namespace `own_namespace` if in any, `group/Kind/name` and
/// `group/namespaces/ns/Kind/name`, between commas. The error is the unreadable entry.
pub(super) fn parse(text: &str, own_namespace: &str, find: &Find<'_>) -> Result<Vec<ObjectRef>, String> {
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    entries.map(|entry| parse_entry(entry, own_namespace, find).ok_or_else(|| entry.to_owned())).collect()
}

fn parse_entry(entry: &str, own_namespace: &str, find: &Find<'_>) -> Option<ObjectRef> {
    let (group, namespace, kind, name) = match entry.split('/').collect::<Vec<_>>()[..] {
        [spelling, name] => {
            let resource = find(spelling)?;
            (
                &*resource.group_kind.group,
                resource.namespaced.then_some(own_namespace),
                &*resource.group_kind.kind,
                name,
            )
        }
        [group, kind, name] => (group, None, kind, name),
        [group, "namespaces", namespace, kind, name] => (group, Some(namespace), kind, name),
        _ => return None,
    };
    let complete = !kind.is_empty() && !name.is_empty() && namespace != Some("");
    complete.then(|| ObjectRef::new(GroupKind::new(group, kind), namespace, name))
}

/// What a live object says that it depends on, the sources of its substitutions included. Only targets of
/// the `kinds` matter.
pub(crate) fn of_live(live: &Live, kinds: &[Arc<Resource>], default_namespace: &str) -> Vec<ObjectRef> {
    let entries = live.annotation(keys::DEPENDS_ON).unwrap_or_default().split(',');
    let find = |spelling: &str| kinds.iter().find(|resource| resource.answers_to(spelling));
    let own_namespace = live.reference.namespace.as_deref().unwrap_or(default_namespace);
    let mut targets: Vec<_> = entries.filter_map(|entry| parse_entry(entry.trim(), own_namespace, &find)).collect();
    for source in super::mutation::sources(live.annotation(keys::APPLY_TIME_MUTATION).unwrap_or_default()) {
        targets.extend(super::mutation::candidates(&source, &live.reference));
    }
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_forms_are_read_and_any_other_is_named() {
        let kinds = [Resource::config_maps(), Resource::crds()];
        let parse = |text: &str| parse(text, "home", &|spelling| kinds.iter().find(|kind| kind.answers_to(spelling)));
        let short = parse("ConfigMap/a, customresourcedefinition/b").unwrap();
        assert_eq!(
            short,
            parse("/namespaces/home/ConfigMap/a, apiextensions.k8s.io/CustomResourceDefinition/b").unwrap()
        );
        let targets = parse("/namespaces/a/Secret/s, apiextensions.k8s.io/CustomResourceDefinition/x.y").unwrap();
        let shown: Vec<_> = targets.iter().map(ToString::to_string).collect();
        assert_eq!(shown, ["secret/s in namespace a", "customresourcedefinition.apiextensions.k8s.io/x.y"]);
        for bad in ["Unknown/s", "cm/", "apps/ns/a/Deployment/d", "/namespaces//Secret/s", "apps/Deployment/"] {
            assert_eq!(parse(&format!("/Namespace/a,{bad}")), Err(bad.into()));
        }
    }
}
