//! An object before and after a change, as a person compares them.

use std::sync::Arc;

use serde_json::Value;

use super::input::secrecy::Secrecy;
use crate::{
    fields::content,
    model::{ChangeSet, Stale, Step, Verdict},
    object::{
        Live, Masker, ObjectRef, Resource, remove,
        secret::{self, Side},
        yaml,
    },
    report::Diff,
    spec::keys,
};

pub(crate) struct Differ {
    /// `None` if secrets are shown.
    secrecy: Option<(Secrecy, Masker)>,
}

impl Differ {
    pub fn new(changes: &ChangeSet, shows_secrets: bool) -> Self {
        Self { secrecy: (!shows_secrets).then(|| (Secrecy::of(changes), changes.intent.masker.clone())) }
    }

    /// For manifests, which hold no value that they take from another object. With no `masker`, secrets are shown.
    pub fn of_manifests(masker: Option<&Masker>) -> Self {
        Self { secrecy: masker.map(|masker| (Secrecy::default(), masker.clone())) }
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
        let sides = [before.map(Live::value), after].map(|content| {
            let mut content = content::essence(content?, resource.is_some_and(|resource| resource.has_status));
            remove(&mut content, "/metadata/annotations", keys::LAST_APPLIED);
            content::drop_empty_maps(&mut content);
            Some(content)
        });
        self.between(object, sides)
    }

    /// The diff of two contents of `object`, where `None` is absent.
    pub fn between(&self, object: &ObjectRef, mut sides: [Option<Value>; 2]) -> Diff {
        if let Some((secrecy, masker)) = &self.secrecy {
            let paths = sides.iter().flatten().filter_map(|content| secrecy.paths(object, content));
            if let Some(paths) = paths.reduce(|a, b| [a, b].concat()) {
                sides = each(&sides, |content, other, side| secret::mask(content, &paths, other.map(|it| (it, side))));
            }
            sides = each(&sides, |content, other, side| masker.side(content, other, side));
        }
        let [before, after] = sides.map(|content| content.as_ref().map(yaml::to_yaml).unwrap_or_default());
        Diff { before, after }
    }
}

/// Masks each side of a change, in view of the other.
fn each(
    [before, after]: &[Option<Value>; 2],
    mask: impl Fn(&Value, Option<&Value>, Side) -> Value,
) -> [Option<Value>; 2] {
    [(before, after, Side::Before), (after, before, Side::After)]
        .map(|(content, other, side)| Some(mask(content.as_ref()?, other.as_ref(), side)))
}
