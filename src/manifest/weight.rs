//! Weighs an object while it is read, so that a huge one is refused before it fills the memory.

use std::ops::AddAssign;

use super::{limits, problem::Fault};

/// Roughly the memory that a value takes, and the smallest allocations of a string, a list and a map.
const VALUE_BYTES: usize = 32;
const STRING_BYTES: usize = 24;
const LIST_BYTES: usize = 128;
const MAP_BYTES: usize = 512;

/// The size of some keys and values, as text and in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    /// A lower bound on their length as JSON, each with the `,` or `:` after it.
    json: usize,
    /// An estimate of their size as a tree, which for small maps is a hundred times as much.
    pub memory: usize,
}

impl Weight {
    /// A map or a list, without its entries.
    pub const MAP: Self = Self { json: 2, memory: MAP_BYTES };
    pub const LIST: Self = Self { json: 2, memory: VALUE_BYTES + LIST_BYTES };
    /// A number, a boolean or null.
    pub const WORD: Self = Self { json: 2, memory: VALUE_BYTES };

    pub fn text(bytes: usize) -> Self {
        Self { json: bytes + 3, memory: VALUE_BYTES + bytes.max(STRING_BYTES) }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.json += other.json;
        self.memory += other.memory;
    }
}

/// The weight so far of one document, or of one item of a list.
pub(super) struct Scale {
    line: usize,
    total: Weight,
    nameless_item_bytes: usize,
}

impl Scale {
    pub fn starting_on(line: usize) -> Self {
        Self { line, total: Weight::default(), nameless_item_bytes: 0 }
    }

    pub fn total(&self) -> Weight {
        self.total
    }

    /// Lets an oversize object pass if it takes little memory: once it is read its name is known, so it can be skipped.
    pub fn add(&mut self, weight: Weight) -> Result<(), Fault> {
        self.total += weight;
        if self.total.json > limits::OBJECT_BYTES && self.total.memory > limits::OVERSIZE_MEMORY_BYTES {
            return Err(limits::too_large_to_read().on_line(self.line));
        }
        Ok(())
    }

    /// A list may have any number of objects, but only a limited weight of nameless items, each of which is an error.
    pub fn add_nameless_item(&mut self, item: Weight) -> Result<(), Fault> {
        self.nameless_item_bytes += item.memory + MAP_BYTES;
        if self.nameless_item_bytes > limits::OVERSIZE_MEMORY_BYTES {
            return Err(limits::too_many_nameless_items().on_line(self.line));
        }
        Ok(())
    }
}
