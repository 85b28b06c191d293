//! Parses the JSON of a plan file, unless its text or its parsed form would take too much memory.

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
    let (text, mut memory) = (encoding_rs::UTF_8.decode(bytes).0, 0);
    for weight in weigh::weights(&text) {
        memory += weight.memory;
        if memory > PLAN_MEMORY_BYTES {
            return Err(JsonError::TooHeavy);
        }
    }
    serde_json::from_str(&text).map_err(|error| {
        if error.is_eof() {
            JsonError::CutShort
        } else if error.to_string().starts_with("recursion limit exceeded") {
            JsonError::TooDeep
        } else {
            JsonError::Invalid { line: error.line() }
        }
    })
}
