//! The `depends-on` annotation of kpt.

use crate::{
    object::{GroupKind, Live, ObjectRef},
    spec::keys,
};

/// Reads `group/Kind/name` and `group/namespaces/ns/Kind/name`, between commas. The error is the unreadable entry.
pub(super) fn parse(text: &str) -> Result<Vec<ObjectRef>, String> {
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    entries.map(|entry| parse_entry(entry).ok_or_else(|| entry.to_owned())).collect()
}

fn parse_entry(entry: &str) -> Option<ObjectRef> {
    let (group, namespace, kind, name) = match entry.split('/').collect::<Vec<_>>()[..] {
        [group, kind, name] => (group, None, kind, name),
        [group, "namespaces", namespace, kind, name] => (group, Some(namespace), kind, name),
        _ => return None,
    };
    let complete = !kind.is_empty() && !name.is_empty() && namespace != Some("");
    complete.then(|| ObjectRef::new(GroupKind::new(group, kind), namespace, name))
}

/// What a live object says that it depends on, the sources of its substitutions included.
pub(in crate::plan) fn of_live(live: &Live) -> Vec<ObjectRef> {
    let entries = live.annotation(keys::DEPENDS_ON).unwrap_or_default().split(',');
    let mut targets: Vec<_> = entries.filter_map(|entry| parse_entry(entry.trim())).collect();
    for source in super::mutation::sources(live.annotation(keys::APPLY_TIME_MUTATION).unwrap_or_default()) {
        targets.extend(super::mutation::candidates(&source, &live.reference));
    }
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_read_and_any_other_is_named() {
        let targets = parse("/namespaces/a/Secret/s, apiextensions.k8s.io/CustomResourceDefinition/x.y").unwrap();
        let shown: Vec<_> = targets.iter().map(ToString::to_string).collect();
        assert_eq!(shown, ["secret/s in namespace a", "customresourcedefinition.apiextensions.k8s.io/x.y"]);
        for bad in ["Secret/s", "apps/ns/a/Deployment/d", "/namespaces//Secret/s", "apps/Deployment/"] {
            assert_eq!(parse(&format!("/Namespace/a,{bad}")), Err(bad.into()));
        }
    }
}
