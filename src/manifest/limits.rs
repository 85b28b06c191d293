//! How much input is too much. `docs/input.md` states these figures.

use super::problem::Fault;

pub(super) const MIB: usize = 1 << 20;
const SPLIT: &str = "split it, or keep the data outside the cluster";

/// All sources together, plus what their YAML aliases expand to.
pub(super) const INPUT_BYTES: usize = 512 * MIB;

/// The size of the largest plan file. To bound a read of one, take one byte more than this:
/// [`SavedPlan::from_json`](crate::SavedPlan::from_json) then refuses a longer file.
pub const MAX_PLAN_BYTES: usize = 256 * MIB;

/// The memory that a plan file or a revision may take once it is parsed.
pub(super) const PLAN_MEMORY_BYTES: usize = 768 * MIB;

/// The API server's limit on a request body.
pub(super) const OBJECT_BYTES: usize = 3 * MIB;

/// The memory that an object may take once it is known to be over [`OBJECT_BYTES`].
pub(super) const OVERSIZE_MEMORY_BYTES: usize = 64 * MIB;

/// serde_json stops at 128 levels, and a list reply with managedFields wraps an object in seven more.
pub(super) const DEPTH: usize = 120;

/// The memory that the anchors and aliases of one YAML document may take.
pub(super) fn alias_bytes(document_bytes: usize) -> usize {
    document_bytes.saturating_mul(100).saturating_add(16 * MIB)
}

pub(super) fn too_deep() -> Fault {
    Fault::new(format!("values are nested more than {DEPTH} levels deep"), "flatten them")
}

pub(super) fn too_large() -> Fault {
    Fault::new(format!("the object is larger than the {} MiB that an API server takes", OBJECT_BYTES / MIB), SPLIT)
}

pub(super) fn too_large_to_read() -> Fault {
    let cause = format!(
        "the object is larger than the {} MiB that an API server takes, and too large to read to its end or to skip",
        OBJECT_BYTES / MIB
    );
    Fault::new(cause, SPLIT)
}

pub(super) fn too_many_nameless_items() -> Fault {
    let cause = format!("the items that have no metadata.name take more than {} MiB", OVERSIZE_MEMORY_BYTES / MIB);
    Fault::new(cause, "make each item a Kubernetes object, or keep this out of the input if it is not a manifest")
}

pub(super) fn too_much_input() -> Fault {
    Fault::new(
        format!("the input is larger than {} MiB, so the rest of it was not read", INPUT_BYTES / MIB),
        "check that it holds only manifests, or split it into several sets",
    )
}

/// The share of [`INPUT_BYTES`] that sources and aliases have taken.
#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    spent: usize,
}

impl Budget {
    /// `None` once the budget is overdrawn.
    pub fn left(&self) -> Option<usize> {
        INPUT_BYTES.checked_sub(self.spent)
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(bytes);
        self.left().map(drop).ok_or_else(too_much_input)
    }
}
