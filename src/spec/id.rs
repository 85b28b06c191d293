//! What names a set: its parent, and the id derived from it.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

use super::keys;
use crate::object::{GroupKind, ObjectRef, ParseError, Resource, is_path_segment};

/// Ends the name of a parent that leaves the set's own name free for a Secret with data.
const SUFFIX: &str = ".applyset";

/// The value of a parent's `id` label and of its members' `part-of` label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, derive_more::Display)]
pub(crate) struct SetId(String);

impl SetId {
    pub fn of(parent: &ObjectRef) -> Self {
        let GroupKind { group, kind } = &parent.group_kind;
        let namespace = parent.namespace.as_deref().unwrap_or_default();
        let digest = Sha256::digest(format!("{}.{namespace}.{kind}.{group}", parent.name));
        Self(format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(digest)))
    }

    /// An id as a label has it, right or wrong.
    pub fn from_label(value: &str) -> Self {
        Self(value.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The label selector of everything that claims to be a member.
    pub fn selector(&self) -> String {
        format!("{}={self}", keys::PART_OF)
    }

    /// The selector of what has the id of one of `parents` in the label `key`.
    pub fn any_of<'a>(key: &str, parents: impl IntoIterator<Item = &'a ObjectRef>) -> String {
        match &Vec::from_iter(parents.into_iter().map(|parent| Self::of(parent).0))[..] {
            [id] => format!("{key}={id}"),
            ids => format!("{key} in ({})", ids.join(",")),
        }
    }
}

/// Names a set by its parent. Parsed from kubectl's `[RESOURCE[.GROUP]/]NAME`.
///
/// A bare NAME means `secrets/NAME` if that is a parent, else `secrets/NAME.applyset` if that is. A new set takes the
/// second if it comes from a chart, or if the input or the cluster has a Secret NAME with data.
///
/// ```
/// let set = "configmaps/shop".parse::<kubectl_applyset::SetRef>()?.in_namespace("prod");
/// assert_eq!(set.to_string(), "configmaps/shop");
/// # Ok::<(), kubectl_applyset::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}{name}", if *is_bare { String::new() } else { format!("{resource}/") })]
pub struct SetRef {
    pub(crate) resource: String,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    is_bare: bool,
}

impl SetRef {
    /// The name as it was given, without the resource.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The release name of a chart in this set: the name, without the `.applyset` that a Secret's may end in.
    pub fn release_name(&self) -> &str {
        self.name.strip_suffix(SUFFIX).filter(|_| Resource::secrets().answers_to(&self.resource)).unwrap_or(&self.name)
    }

    /// The other name that the parent may have.
    pub(crate) fn suffixed(&self) -> Option<String> {
        (self.is_bare && !self.name.ends_with(SUFFIX)).then(|| format!("{}{SUFFIX}", self.name))
    }

    /// Sets the namespace of the parent, and of the objects that name none. The default is the client's.
    #[must_use]
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }
}

impl FromStr for SetRef {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (resource, name) = text.split_once('/').unwrap_or(("secrets", text));
        if resource.is_empty() || !is_path_segment(name) {
            return Err(ParseError("expected [RESOURCE[.GROUP]/]NAME, such as shop or configmaps/shop".into()));
        }
        Ok(Self { resource: resource.into(), name: name.into(), namespace: None, is_bare: !text.contains('/') })
    }
}

impl From<&ObjectRef> for SetRef {
    fn from(parent: &ObjectRef) -> Self {
        let resource = parent.group_kind.to_string().to_lowercase();
        Self { resource, name: parent.name.clone(), namespace: parent.namespace.clone(), is_bare: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_those_that_kubectl_computes() {
        let id =
            |group, kind, namespace, name| SetId::of(&ObjectRef::new(GroupKind::new(group, kind), namespace, name)).0;
        assert_eq!(id("", "Secret", Some("test"), "my-set"), "applyset-0eFHV8ySqp7XoShsGvyWFQD3s96yqwHmzc4e0HR1dsY-v1");
        assert_eq!(
            id("", "ConfigMap", Some("t2"), "my-set"),
            "applyset-YPA5L_N9fLA_WnUz69uU3_4plLxztJy91PpdyIfdkeg-v1"
        );
        assert_eq!(id("example.com", "Set", None, "kp"), "applyset-5pMvWp0Wh8DmsvHAmbwWRA3Wfi8It7CEyeQHFSCFa8A-v1");
    }

    #[test]
    fn a_set_is_one_name_with_at_most_one_resource() {
        for (text, release, suffixed) in [
            ("shop", "shop", Some("shop.applyset")),
            ("secrets/shop", "shop", None),
            ("shop.applyset", "shop", None),
            ("secret/shop.applyset", "shop", None),
            ("cm/shop.applyset", "shop.applyset", None),
        ] {
            let set: SetRef = text.parse().unwrap();
            assert_eq!((&*set.to_string(), set.release_name(), set.suffixed().as_deref()), (text, release, suffixed));
        }
        for bad in ["", "/a", "cm/", "a/b/c", "cm/.."] {
            assert!(bad.parse::<SetRef>().is_err(), "{bad}");
        }
    }
}
