//! One apply, with all that sending it takes.

use std::sync::Arc;

use super::{leftovers::Leftovers, ownership::Ownership, recreation::OnImmutable, render::Body};
use crate::{
    fields::{
        effect::{self, Effect},
        hand_edits::EditedField,
        owners::FieldOwners,
        restoration::Restoration,
        transfer::OwnershipTransfer,
    },
    object::{Failure, Live, ObjectRef, Target, fields::Manager},
    plan::input::Desired,
};

/// After this many attempts, the resourceVersion is no longer insisted on: something updates the object all the time.
const EXACT_ATTEMPTS: usize = 4;

#[derive(Clone)]
pub(crate) struct Patch {
    pub desired: Arc<Desired>,
    pub body: Body,
    /// The body still lacks the values that it takes from other objects.
    pub is_provisional: bool,
    /// What the object was to the set before this run.
    pub ownership: Ownership,
    /// The object as it was before this run wrote to it.
    pub before: Option<Arc<Live>>,
    /// The object as last seen.
    pub live: Option<Arc<Live>>,
    /// A deleted object of the same name, which must be gone first.
    pub predecessor: Option<Arc<Live>>,
    /// It makes a hook anew, whose old object is deleted first.
    pub follows_deletion: bool,
    /// The stale members that hold something exclusive which it needs, and are deleted first.
    pub replaces: Vec<ObjectRef>,
    pub hand_edits: Vec<EditedField>,
    pub leftovers: Leftovers,
    pub transfer: Option<Box<OwnershipTransfer>>,
    /// In an undo, what to write instead of an apply.
    pub restoration: Option<Box<Restoration>>,
    /// The managers of its old owner, which lose their entries.
    pub claimants: Vec<Manager>,
    /// The managers from which it takes a field by force.
    pub yielding: Vec<Manager>,
    /// Why it must not be sent, though the server would not refuse it.
    pub objection: Option<Failure>,
    pub on_immutable: OnImmutable,
    /// How often this run has sent it.
    pub attempts: usize,
}

/// What must hold for an apply to go through.
#[derive(Clone, Copy)]
pub(crate) enum Precondition<'a> {
    Absent,
    /// The object is exactly as it was seen. Without the uid, the apply would recreate a deleted one.
    Exactly(&'a Live),
    /// It is the same object, changed or not.
    Same(&'a Live),
    None,
}

impl Patch {
    /// `None` until a dependency has installed the kind.
    pub fn target(&self) -> Option<Target> {
        self.desired.resource.as_ref().map(|resource| Target::new(resource, &self.desired.reference))
    }

    /// Who owns the fields of `live` once the ownership transfer is made.
    pub fn field_owners(&self, live: &Live, manager: &str) -> FieldOwners {
        self.transfer.as_ref().map_or_else(|| FieldOwners::of(live, manager), |it| it.field_owners.clone())
    }

    /// What it does to the object that it has seen.
    pub fn effects(&self, manager: &str) -> Vec<Effect> {
        let Some(live) = &self.live else { return Vec::new() };
        effect::of_apply(live, self.body.value(), &self.field_owners(live, manager))
    }

    /// The failure of sending a change that has no [`target`](Self::target).
    pub fn no_kind() -> Failure {
        Failure::Permanent("the server does not have its kind".into())
    }

    /// `live` is the object as last seen, or as the handover left it.
    pub fn precondition<'a>(&self, live: Option<&'a Live>) -> Precondition<'a> {
        match live {
            None => Precondition::Absent,
            Some(live) if self.attempts >= EXACT_ATTEMPTS => Precondition::Same(live),
            Some(live) => Precondition::Exactly(live),
        }
    }
}
