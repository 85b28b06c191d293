//! Labels and annotations.

use serde_json::Value;

/// The two maps of `metadata` that hold keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Section {
    Labels,
    Annotations,
}

impl Section {
    pub fn name(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    /// The value of `key` in a manifest.
    pub fn get<'a>(self, object: &'a Value, key: &str) -> Option<&'a str> {
        object["metadata"][self.name()][key].as_str()
    }
}
