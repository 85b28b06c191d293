//! The `apply-time-mutation` annotation of kpt: values that an object takes from others once they are ready.

use serde::Deserialize;
use serde_json::Value;

use super::body;
use crate::{
    model::{Desired, Substitution, UNKNOWN, saved::is_unknown},
    object::{FieldPattern, GroupKind, ObjectRef, ParseError, Section, secret},
    spec::keys,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotated {
    source_ref: SourceRef,
    source_path: String,
    target_path: String,
    token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SourceRef {
    group: Option<String>,
    api_version: Option<String>,
    kind: String,
    name: String,
    namespace: Option<String>,
}

impl SourceRef {
    fn reference(&self) -> ObjectRef {
        let kind = match self.group.as_deref().filter(|group| !group.is_empty()) {
            Some(group) => GroupKind::new(group, &self.kind),
            None => GroupKind::from_api_version(self.api_version.as_deref().unwrap_or_default(), &self.kind),
        };
        ObjectRef::new(kind, self.namespace.as_deref().filter(|namespace| !namespace.is_empty()), &self.name)
    }
}

/// The substitutions that `object` asks for.
pub(crate) fn parse(object: &Value) -> Result<Vec<Substitution>, String> {
    let Some(text) = Section::Annotations.get(object, keys::APPLY_TIME_MUTATION) else { return Ok(Vec::new()) };
    let written: Vec<Annotated> = serde_yaml::from_str(text).map_err(|error| error.to_string())?;
    written.into_iter().map(|written| substitution(written, object)).collect()
}

fn substitution(written: Annotated, object: &Value) -> Result<Substitution, String> {
    let Ok([target]) = <[String; 1]>::try_from(json_path(&written.target_path)?.pointers(object)) else {
        return Err(format!("targetPath {} must match one field of the object", written.target_path));
    };
    let token = written.token.filter(|token| !token.is_empty());
    if token.is_some() && !object.pointer(&target).is_some_and(Value::is_string) {
        return Err(format!("targetPath {} has a token, so it must be a string", written.target_path));
    }

    let identity =
        ["", "/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace", "/metadata/labels"];
    if identity.contains(&target.as_str()) || target.contains("applyset.kubernetes.io") {
        return Err(format!("targetPath {} would change which object this is, or its set", written.target_path));
    }
    let source_path = json_path(&written.source_path)?;
    Ok(Substitution { source: written.source_ref.reference(), source_path, target, token })
}

fn json_path(text: &str) -> Result<FieldPattern, String> {
    text.parse().map_err(|error: ParseError| error.0)
}

/// Each source in an annotation with its target path, as far as they can be read.
pub(super) fn flows(annotation: &str) -> Vec<(ObjectRef, String)> {
    let written: Vec<Annotated> = serde_yaml::from_str(annotation).unwrap_or_default();
    written.into_iter().map(|written| (written.source_ref.reference(), written.target_path)).collect()
}

pub(super) fn sources(annotation: &str) -> Vec<ObjectRef> {
    flows(annotation).into_iter().map(|(source, _)| source).collect()
}

/// What `source` may mean in `target`: with no namespace it is in the target's, or cluster-scoped.
pub(crate) fn candidates(source: &ObjectRef, target: &ObjectRef) -> [ObjectRef; 2] {
    let namespace = source.namespace.clone().or(target.namespace.clone());
    [ObjectRef { namespace, ..source.clone() }, source.clone()]
}

/// Whether the field at a JSON pointer is known to take nothing but a string. Elsewhere a value keeps its type.
fn holds_only_text(kind: &GroupKind, pointer: &str) -> bool {
    match pointer.split('/').collect::<Vec<_>>()[..] {
        [_, "data" | "stringData", _] => matches!(kind.parts(), ("", "ConfigMap" | "Secret")),
        [.., "metadata", "labels" | "annotations", _] => true,
        [.., "env", _, "value"] | [.., "args" | "command" | "nodeSelector", _] => kind.pod_template().is_some(),
        _ => false,
    }
}

/// A body with its substitutions made.
pub(crate) struct Mutated {
    pub body: Value,
    /// The values that came from Secrets.
    pub secrets: Vec<String>,
    /// Why a value could not be taken, if so. Its target is then marked as unknown.
    pub lack: Option<String>,
}

/// Makes the substitutions of `desired`. `source` gives a source's content, and whether it holds secrets itself.
pub(crate) fn apply(desired: &Desired, source: impl Fn(&ObjectRef) -> Option<(Value, bool)>) -> Mutated {
    let mut mutated = Mutated { body: desired.body.clone(), secrets: Vec::new(), lack: None };
    for substitution in &desired.substitutions {
        let Some(target) = mutated.body.pointer_mut(&substitution.target) else { continue };
        let (content, holds_secrets) = source(&substitution.source).unwrap_or_default();
        let Substitution { source, source_path: path, token, .. } = substitution;
        let takes_text = holds_only_text(&desired.reference.group_kind, &substitution.target);
        let found = match path.values(&content)[..] {
            [Value::Null] if takes_text || token.is_some() => Err(format!("is null in {source}, where text is needed")),
            [value] if !is_unknown(value) => Ok(value),
            _ => Err(format!("must match one field of {source}")),
        };
        let value = match found {
            Ok(value) => value,
            Err(why) => {
                *target = UNKNOWN.into();
                mutated.lack.get_or_insert(format!("sourcePath {path} {why}; check it against the live object"));
                continue;
            }
        };
        let text = body::as_text(value);
        *target = match (token, target.as_str()) {
            (Some(token), Some(template)) => template.replace(token, &text).into(),
            _ if takes_text => text.as_str().into(),
            _ => value.clone(),
        };
        if holds_secrets || source.group_kind.is_secret() {
            mutated.secrets.extend(secret::texts(value));
            mutated.secrets.push(text);
        }
    }
    body::fold_string_data(&mut mutated.body, &desired.reference.group_kind);
    mutated
}
