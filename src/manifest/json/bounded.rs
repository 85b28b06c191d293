//! Parses the JSON of a plan file or a revision, unless its text or its parsed form would take too much memory.

use serde_json::Value;

use super::weigh;
use crate::manifest::limits::{MAX_PLAN_BYTES, MIB, PLAN_MEMORY_BYTES};

/// Why a text was not parsed. It displays as the end of a sentence about the file.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum JsonError {
    #[error("is larger than the limit of {} MiB", MAX_PLAN_BYTES / MIB)]
    TooLong,
    #[error("would take more than the limit of {} MiB of memory once parsed", PLAN_MEMORY_BYTES / MIB)]
    TooHeavy,
    #[error("is nested deeper than the limit of 127 levels")]
    TooDeep,
    #[error("is cut short")]
    CutShort,
    #[error("is not JSON (line {line})")]
    Invalid { line: usize },
}

/// `bytes` are UTF-8, or UTF-16 with a byte order mark.
pub(crate) fn parse_bounded_json(bytes: &[u8]) -> Result<Value, JsonError> {
    if bytes.len() > MAX_PLAN_BYTES {
        return Err(JsonError::TooLong);
    }
    JsonBudget::default().parse(&encoding_rs::UTF_8.decode(bytes).0)
}

/// The memory that the texts of one plan or revision have taken so far, once parsed.
#[derive(Default)]
pub(crate) struct JsonBudget {
    memory: usize,
}

impl JsonBudget {
    pub fn parse<T: serde::de::DeserializeOwned>(&mut self, text: &str) -> Result<T, JsonError> {
        for weight in weigh::weights(text) {
            self.memory += weight.memory;
            if self.memory > PLAN_MEMORY_BYTES {
                return Err(JsonError::TooHeavy);
            }
        }
        serde_json::from_str(text).map_err(|error| {
            if error.is_eof() {
                JsonError::CutShort
            } else if error.to_string().starts_with("recursion limit exceeded") {
                JsonError::TooDeep
            } else {
                JsonError::Invalid { line: error.line() }
            }
        })
    }
}
