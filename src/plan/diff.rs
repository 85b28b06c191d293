//! An object before and after a change, as a person compares them.

use serde_json::Value;

use super::{input::secrecy::Secrecy, rules::Rules};
use crate::{
    fields::content,
    object::{Live, ObjectRef, Resource, Section, Snapshot, remove, secret, yaml},
    report::Diff,
    spec::keys,
};

pub(super) struct Differ {
    /// `None` if secrets are shown.
    secrecy: Option<Secrecy>,
}

impl Differ {
    pub fn new(rules: &Rules, snapshot: &Snapshot) -> Self {
        let key = keys::APPLY_TIME_MUTATION;
        let live = snapshot.labelled.iter().map(|live| (&live.reference, live.annotation(key)));
        let input = rules.prepared.objects.iter();
        let input = input.map(|desired| (&desired.reference, Section::Annotations.get(&desired.body, key)));
        Self { secrecy: (!rules.options.show_secrets).then(|| Secrecy::among(live.chain(input))) }
    }

    pub fn diff(
        &self,
        object: &ObjectRef,
        resource: Option<&Resource>,
        before: Option<&Live>,
        after: Option<Value>,
    ) -> Diff {
        let [before, after] = [before.map(Live::value), after].map(|content| {
            let mut content = content::essence(content?, resource.is_some_and(|resource| resource.has_status));
            remove(&mut content, "/metadata/annotations", keys::LAST_APPLIED);
            content::drop_empty_maps(&mut content);
            Some(content)
        });
        let paths = [&before, &after].into_iter().flatten();
        let paths = paths.filter_map(|content| self.secrecy.as_ref()?.paths(object, content));
        let paths = paths.reduce(|a, b| [a, b].concat());
        let text = |content: &Option<Value>, other: &Option<Value>, side| match (content, &paths) {
            (Some(content), Some(paths)) => {
                yaml::to_yaml(&secret::mask(content, paths, other.as_ref().map(|other| (other, side))))
            }
            (Some(content), None) => yaml::to_yaml(content),
            (None, _) => String::new(),
        };
        Diff { before: text(&before, &after, "before"), after: text(&after, &before, "after") }
    }
}
