//! The one place where a manifest becomes the body that is sent, in a run and in a dry run alike.

use std::sync::Arc;

use super::{
    kapp,
    upstream::{Applied, Upstream},
};
use crate::{
    fields::{content, restoration},
    model::{Body, Desired, Set},
    object::{Live, ObjectRef, Path, Section},
    plan::input::{job_selector, mutation, secrecy},
    spec::keys,
};

/// The body for `desired`, and why its substitutions could not be made, if so.
pub(super) fn render(
    desired: &Arc<Desired>,
    live: Option<&Live>,
    upstream: &Upstream,
    set: &Set,
) -> (Body, Option<String>) {
    let mut body = Body { desired: desired.clone(), substituted: None, completed: None, secrets: Vec::new() };
    let mut lack = None;
    if !desired.substitutions.is_empty() {
        let source = |source: &ObjectRef| {
            upstream.sources.get(source).and_then(|applied| Some((applied.content()?, applied.may_hold_secrets())))
        };
        let mutated = mutation::apply(desired, source);
        (body.substituted, body.secrets, lack) = (Some(mutated.body), mutated.secrets, mutated.lack);
    }
    if let Some(live) = live {
        body.completed = job_selector::keep_owned(body.for_new_object(), live, set);
        body.completed = kapp::keep_labels(body.value(), live).or(body.completed.take());
        if live.reference.group_kind.is_crd() && set.has_member(live) {
            keep_source(&mut body, live);
        }
        if desired.is_from_crds && live.reference.group_kind.is_crd() {
            // Other releases may use a version that this copy lacks.
            let mut crd = body.value().clone();
            if !restoration::keep_versions(&mut crd, &live.value(), |_| true).is_empty() {
                body.completed = Some(crd);
            }
        }
        // A source that the manifest no longer has may have held secrets.
        body.secrets.extend(secrecy::taken_values(live, |source| {
            let candidates = mutation::candidates(source, &live.reference);
            candidates.iter().find_map(|source| upstream.sources.get(source)).is_none_or(Applied::may_hold_secrets)
        }));
    }
    (body, lack)
}

/// A member that says it is from `crds/` goes on saying so, unless its manifest knows better. One that says nothing is
/// never deleted by a chart's run, so it is not written to for that alone.
fn keep_source(body: &mut Body, live: &Live) {
    let (path, wanted) = (Path::annotation(keys::SOURCE), Section::Annotations.get(body.value(), keys::SOURCE));
    let mut crd = match (live.annotation(keys::SOURCE), wanted) {
        (None, Some(_)) | (Some(keys::FROM_CRDS), None) => body.value().clone(),
        _ => return,
    };
    if wanted.is_some() {
        path.remove(&mut crd)
    } else {
        path.set(&mut crd, keys::FROM_CRDS.into())
    }
    content::drop_empty_maps(&mut crd);
    body.completed = Some(crd);
}
