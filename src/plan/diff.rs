//! An object before and after a change, as a person compares them.

use std::sync::Arc;

use serde_json::Value;

use super::input::secrecy::Secrecy;
use crate::{
    fields::content,
    model::{ChangeSet, Stale, Step, Verdict},
    object::{Live, ObjectRef, Resource, remove, secret, yaml},
    report::Diff,
    spec::keys,
};

pub(crate) struct Differ {
    /// `None` if secrets are shown.
    secrecy: Option<Secrecy>,
}

impl Differ {
    pub fn new(changes: &ChangeSet, shows_secrets: bool) -> Self {
        Self { secrecy: (!shows_secrets).then(|| Secrecy::of(changes)) }
    }

    /// The diff of a member that leaves the set.
    pub fn of_stale(&self, Stale { live, verdict, .. }: &Stale) -> Option<Diff> {
        let mut after = matches!(verdict, Verdict::Release(_)).then(|| live.value());
        after.iter_mut().for_each(|content| drop(remove(content, "/metadata/labels", keys::PART_OF)));
        verdict.leaves_the_set().then(|| self.diff(&live.reference, Some(&live.resource), Some(live), after))
    }

    /// The diff of the object of `step`, which is to have the content `after`.
    pub fn of_step(&self, Step { desired, seen, .. }: &Step, after: Option<Value>) -> Diff {
        self.diff(&desired.reference, desired.resource.as_deref(), seen.alive().map(Arc::as_ref), after)
    }

    fn diff(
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
