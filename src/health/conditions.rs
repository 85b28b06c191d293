//! Generations and conditions: the conventions that any kind may follow.

use serde_json::Value;

use super::status::{Health, entries};

/// A reason has to fit a line of output, and controllers put whole stack traces in messages.
const REASON_CHARS: usize = 200;

#[derive(Clone, Copy)]
pub(super) struct Condition<'a>(&'a Value);

impl<'a> Condition<'a> {
    pub fn find(object: &'a Value, name: &str) -> Option<Self> {
        Self::among(&object["status"], name)
    }

    pub fn among(status: &'a Value, name: &str) -> Option<Self> {
        entries(&status["conditions"]).iter().find(|condition| condition["type"] == name).map(Self)
    }

    /// Its message, or else its reason.
    pub fn detail(self) -> &'a str {
        let mut texts = ["message", "reason"].into_iter().filter_map(|field| self.0[field].as_str());
        texts.find(|text| !text.is_empty()).unwrap_or_default()
    }

    pub fn holding(object: &'a Value, name: &str) -> Option<Self> {
        Self::find(object, name).filter(|condition| condition.is_true())
    }

    pub fn failing(object: &'a Value, name: &str) -> Option<Self> {
        Self::find(object, name).filter(|condition| condition.0["status"] == "False")
    }

    /// Some operators write a boolean or lower case.
    pub fn is_true(self) -> bool {
        let status = &self.0["status"];
        status == true || status.as_str().is_some_and(|status| status.eq_ignore_ascii_case("true"))
    }

    pub fn has_reason(self, reason: &str) -> bool {
        self.0["reason"] == reason
    }

    pub fn explain(self, summary: &str) -> String {
        explain(summary, self.0)
    }

    pub fn outdated(self, object: &Value) -> Option<Health> {
        behind(object, &self.0["observedGeneration"])
    }
}

/// `summary`, followed by the `message` of `status` or else its `reason`.
pub(super) fn explain(summary: &str, status: &Value) -> String {
    let text = |field| status[field].as_str().filter(|text| !text.trim().is_empty());
    let Some(detail) = text("message").or_else(|| text("reason")) else { return summary.into() };
    format!("{summary}: {}", one_line(detail, REASON_CHARS))
}

/// `text` as one line of at most `limit` characters.
pub(super) fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    line.char_indices().nth(limit).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

/// The checks that apply to every kind, before its own rule.
pub(super) fn in_any_kind(object: &Value) -> Option<Health> {
    if let Some(health) = status_behind(object) {
        return Some(health);
    }
    if let Some(stalled) = Condition::holding(object, "Stalled") {
        // The apply that is being waited for may be the very fix.
        return Some(stalled.outdated(object).unwrap_or_else(|| Health::Failed(stalled.explain("stalled"))));
    }
    Condition::holding(object, "Reconciling").map(|condition| Health::Progressing(condition.explain("reconciling")))
}

/// The default rule. With no `Ready` condition there is nothing to wait for.
pub(super) fn ready(object: &Value) -> Health {
    let Some(ready) = Condition::find(object, "Ready") else { return Health::Ready };
    match ready.outdated(object) {
        Some(health) => health,
        None if ready.is_true() => Health::Ready,
        None => Health::Progressing(ready.explain("not ready")),
    }
}

/// For kinds whose controller always records a generation: until it has, the zeros in `status` mean nothing.
pub(super) fn unobserved(object: &Value) -> Option<Health> {
    let unseen = object["status"]["observedGeneration"].is_null();
    unseen.then(|| Health::Progressing("not yet seen by its controller".into()))
}

/// `Progressing` if the status of `object` is about another generation.
pub(super) fn status_behind(object: &Value) -> Option<Health> {
    behind(object, &object["status"]["observedGeneration"])
}

/// `Progressing` if `observed` is not the current generation of `object`.
fn behind(object: &Value, observed: &Value) -> Option<Health> {
    let current = object["metadata"]["generation"].as_i64()?;
    // Some operators write the number as a string. Others write a hash, which says nothing.
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok())?;
    (observed != current).then(|| Health::Progressing(format!("generation {current} not yet seen by its controller")))
}
