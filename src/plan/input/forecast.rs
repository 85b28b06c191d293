//! Prepares an input before the server has said which kinds it has and which object the parent is. The result counts only
//! if both turn out as guessed, and is then just what [`prepare`] would give.

use std::sync::Arc;

use super::{
    kinds::{Kinds, kind_of},
    prepare::prepare,
};
use crate::{
    manifest::Input,
    model::{Intent, PreparedInput},
    object::{Catalog, ObjectRef, Resource, text},
    options::{PlanOptions, Policy, RunOptions},
};

/// What the server will most likely say.
#[derive(Clone)]
pub(crate) struct Guess {
    served: Catalog,
    declared: Catalog,
    parent: ObjectRef,
}

impl Guess {
    /// `None` unless each kind of `input` is a common one, or among those that it has `declared`.
    pub fn new(input: &Input, options: &PlanOptions, declared: &Catalog, parent: &ObjectRef) -> Option<Self> {
        // A guess works on a copy of the input, and the caller's own code is to see each manifest once.
        if !input.is_cheap_to_copy() || options.skip_if.is_some() || input.problems().next().is_some() {
            return None;
        }
        let mut served = Catalog::default();
        for (manifest, _) in input.objects() {
            let kind = kind_of(manifest);
            if declared.preferred(&kind).or(served.preferred(&kind)).is_none() {
                served.add(Arc::unwrap_or_clone(Resource::common(text(manifest, "/apiVersion"), &kind.kind)?));
            }
        }
        Some(Self { served, declared: declared.clone(), parent: parent.clone() })
    }

    /// `None` if the input has a problem, or if it takes more of the server's kinds than were guessed.
    pub fn prepare(&self, input: Input, intent: &Intent, policy: &Policy, run: &RunOptions) -> Option<PreparedInput> {
        let kinds = Kinds::new(&self.served, &self.declared);
        prepare(input, &kinds, intent, policy, run).ok().filter(|_| !kinds.has_looked_further())
    }

    pub fn holds(&self, served: &Catalog, parent: &ObjectRef) -> bool {
        let is_served = |guessed: &Arc<Resource>| {
            let real = served.version(&guessed.group_kind, &guessed.version);
            real.is_some_and(|real| **real == Resource { aliases: real.aliases.clone(), ..(**guessed).clone() })
        };
        *parent == self.parent && self.served.stored().all(is_served)
    }

    /// `prepared`, with the server's own resources in place of the guessed ones.
    pub fn settle(&self, mut prepared: PreparedInput, served: &Catalog) -> PreparedInput {
        for desired in [&mut prepared.objects, &mut prepared.hooks, &mut prepared.dormant].into_iter().flatten() {
            if let Some(guessed) = desired.resource.clone().filter(|it| self.served.preferred(&it.group_kind).is_some())
            {
                Arc::make_mut(desired).resource = served.version(&guessed.group_kind, &guessed.version).cloned();
            }
        }
        prepared
    }
}
