//! Which fields must be masked: a Secret's values, and those that substitutions take from one, however indirectly.

use std::collections::HashSet;

use serde_json::Value;

use super::mutation::{candidates, flows, sources};
use crate::{
    model::{ChangeSet, Desired},
    object::{FieldPattern, Live, Lookup, ObjectRef, Section, secret},
    spec::keys,
};

/// The objects that hold values from Secrets.
#[derive(Default)]
pub(crate) struct Secrecy(HashSet<ObjectRef>);

impl Secrecy {
    /// `annotated` has each object with its `apply-time-mutation` annotation.
    pub fn among<'a>(annotated: impl Iterator<Item = (&'a ObjectRef, Option<&'a str>)>) -> Self {
        let mut pending: Vec<_> = annotated.filter_map(|(object, text)| Some((object, sources(text?)))).collect();
        let mut secrecy = Self::default();
        while let Some(index) =
            pending.iter().position(|(object, sources)| sources.iter().any(|source| secrecy.holds(source, object)))
        {
            secrecy.0.insert(pending.swap_remove(index).0.clone());
        }
        secrecy
    }

    pub fn of(changes: &ChangeSet) -> Self {
        let key = keys::APPLY_TIME_MUTATION;
        let named = changes.snapshot.named.values().filter_map(Lookup::seen);
        let lives = changes.snapshot.labelled.iter().chain(named).map(|live| (&live.reference, live.annotation(key)));
        let input = changes
            .all_steps()
            .map(|step| (&step.desired.reference, Section::Annotations.get(&step.desired.body, key)));
        Self::among(lives.chain(input))
    }

    /// Whether `object` holds values from Secrets.
    pub fn covers(&self, object: &ObjectRef) -> bool {
        object.group_kind.is_secret() || self.0.contains(object)
    }

    fn holds(&self, source: &ObjectRef, target: &ObjectRef) -> bool {
        source.group_kind.is_secret() || candidates(source, target).iter().any(|source| self.0.contains(source))
    }

    /// The values that `live` has taken from Secrets.
    pub fn taken_by(&self, live: &Live) -> Vec<String> {
        taken_values(live, |source| self.holds(source, &live.reference))
    }

    /// The JSON pointers to mask in `content`, or `None` if the object has nothing to do with Secrets.
    pub fn paths(&self, object: &ObjectRef, content: &Value) -> Option<Vec<String>> {
        let mut paths = object.group_kind.is_secret().then(|| secret::value_paths(content));
        for (_, path) in flows_into(content).iter().filter(|(source, _)| self.holds(source, object)) {
            paths.get_or_insert_default().extend(places(path, content));
        }
        paths
    }
}

/// The values that `live` took earlier from the sources that `hold` secrets. The server may quote them with the new.
pub(crate) fn taken_values(live: &Live, hold: impl Fn(&ObjectRef) -> bool) -> Vec<String> {
    let Some(annotation) = live.annotation(keys::APPLY_TIME_MUTATION) else { return Vec::new() };
    let (content, flows) = (live.value(), flows(annotation));
    let secret = flows.iter().filter(|(source, _)| source.group_kind.is_secret() || hold(source));
    let values = secret.flat_map(|(_, path)| places(path, &content)).filter_map(|place| content.pointer(&place));
    values.flat_map(secret::texts).collect()
}

/// Whether a manifest has the mask that `view` prints, where no substitution will overwrite it.
pub(super) fn is_masked(desired: &Desired) -> bool {
    if Section::Annotations.get(&desired.body, keys::MASKED).is_some() {
        return true;
    }
    let mut places = flows_into(&desired.body).into_iter().flat_map(|(_, path)| places(&path, &desired.body));
    places.any(|place| {
        desired.body.pointer(&place).is_some_and(|value| value == secret::MASK)
            && !desired.substitutions.iter().any(|substitution| substitution.replaces(&place))
    })
}

fn flows_into(content: &Value) -> Vec<(ObjectRef, String)> {
    Section::Annotations.get(content, keys::APPLY_TIME_MUTATION).map(flows).unwrap_or_default()
}

/// Where in `content` a value that was put at `path` of its manifest may be. Other writers move the items of a list,
/// so an index stands for all of them. So does a filter that no longer matches, as when it tests the replaced value.
fn places(path: &str, content: &Value) -> Vec<String> {
    let find = |is_loose: fn(&str) -> bool| -> Vec<String> {
        with_wildcards(path, is_loose).parse::<FieldPattern>().map(|path| path.pointers(content)).unwrap_or_default()
    };
    let found = find(|selector| !selector.starts_with(['?', '\'', '"']));
    if found.is_empty() { find(|selector| !selector.starts_with(['\'', '"'])) } else { found }
}

/// `path` with `[*]` for each bracketed selector that `is_loose`.
fn with_wildcards(path: &str, is_loose: fn(&str) -> bool) -> String {
    let (mut loose, mut opened, mut quote) = (String::new(), Vec::new(), None);
    for c in path.chars() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (None, '[') => opened.push(loose.len() + 1),
            (None, ']') => {
                if let Some(start) = opened.pop().filter(|&start| opened.is_empty() && is_loose(loose[start..].trim()))
                {
                    loose.replace_range(start.., "*");
                }
            }
            _ => {}
        }
        loose.push(c);
    }
    loose
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_is_found_after_it_moved_or_stopped_matching() {
        let live =
            json!({"env": [{"name": "a", "value": "1"}, {"name": "b]", "value": "2"}], "data": {"0": "", "k": ""}});
        let both = ["/env/0/value", "/env/1/value"];
        assert_eq!(places("$.env[0].value", &live), both);
        assert_eq!(places(r#"$.env[?(@.value=="placeholder")].value"#, &live), both);
        assert_eq!(places(r#"$.env[?(@['name']=="b]")].value"#, &live), ["/env/1/value"]);
        assert_eq!(places("$.data['0']", &live), ["/data/0"]);
        assert!(places("$.data['gone']", &live).is_empty());
    }
}
