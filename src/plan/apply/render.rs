//! The one place where a manifest becomes the body that is sent, in a run and in a dry run alike.

use std::sync::Arc;

use serde_json::Value;

use super::{job_selector, kapp};
use crate::{
    object::{Live, ObjectRef},
    plan::{
        input::{Desired, mutation, secrecy},
        membership::Set,
        progress::{Applied, Upstream},
    },
};

/// Most bodies are their manifest, and share its memory.
#[derive(Clone)]
pub(crate) struct Body {
    desired: Arc<Desired>,
    substituted: Option<Value>,
    /// With what only fits the live object.
    completed: Option<Value>,
    /// The values from Secrets that it holds, or that the live object does. The server may quote either.
    pub secrets: Vec<String>,
}

impl Body {
    pub fn value(&self) -> &Value {
        self.completed.as_ref().unwrap_or(self.for_new_object())
    }

    /// To fit it to the live object.
    pub(in crate::plan) fn edit(&mut self) -> &mut Value {
        self.completed.get_or_insert_with(|| self.substituted.as_ref().unwrap_or(&self.desired.body).clone())
    }

    pub fn for_new_object(&self) -> &Value {
        self.substituted.as_ref().unwrap_or(&self.desired.body)
    }
}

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
        match mutation::apply(desired, source) {
            Ok(mutated) => (body.substituted, body.secrets) = (Some(mutated.body), mutated.secrets),
            Err(why) => lack = Some(why),
        }
    }
    if let Some(live) = live {
        body.completed = job_selector::keep_owned(body.for_new_object(), live, set);
        body.completed = kapp::keep_labels(body.value(), live).or(body.completed.take());
        // A source that the manifest no longer has may have held secrets.
        body.secrets.extend(secrecy::taken_values(live, |source| {
            let candidates = mutation::candidates(source, &live.reference);
            candidates.iter().find_map(|source| upstream.sources.get(source)).is_none_or(Applied::may_hold_secrets)
        }));
    }
    (body, lack)
}
