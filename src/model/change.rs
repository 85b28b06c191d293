//! One change, of whichever kind, as the policy, a prompt and a plan file see it.

use std::sync::Arc;

use super::{
    intent::Intent,
    ownership::Ownership,
    patch::{OnImmutable, Patch},
    saved::{Action, ChangeCondition, FieldChange, SavedChange, is_unknown},
    stale::{Stale, Verdict},
    step::{Decision, Step, WriteFailure},
};
use crate::{
    fields::effect::{self, Effect},
    object::{Live, ObjectRef},
    options::Validation,
};

#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub object: &'a ObjectRef,
    pub action: Action,
    /// What has the object's name now.
    pub before: Option<&'a Arc<Live>>,
    /// The write, if the action is an apply.
    pub patch: Option<&'a Patch>,
    /// The event, if it is a run of a hook.
    pub hook: Option<&'static str>,
    /// Whether it deletes `before`.
    pub deletes: bool,
    pub condition: Option<ChangeCondition>,
    /// Why it is skipped or released.
    pub reason: Option<&'a str>,
}

impl<'a> Change<'a> {
    pub fn of_live(live: &'a Arc<Live>, action: Action) -> Self {
        let (object, before, deletes) = (&live.reference, Some(live), action == Action::Delete);
        Self { object, action, before, patch: None, hook: None, deletes, condition: None, reason: None }
    }

    pub fn of_step(step: &'a Step) -> Self {
        let (action, reason) = match &step.decision {
            Decision::Apply(patch) => match (&patch.ownership, &patch.on_immutable) {
                (Ownership::Absent, _) => (Action::Create, None),
                (Ownership::Member, OnImmutable::Recreate(_)) if patch.is_immutable => (Action::Recreate, None),
                (Ownership::Member, _) => (Action::Update, None),
                (Ownership::Unowned | Ownership::Claimed(_), _) => (Action::Adopt, None),
            },
            Decision::Unchanged(..) => (Action::Unchanged, None),
            Decision::Leave(WriteFailure::Skipped(why) | WriteFailure::Failed(why, _)) => (Action::Skip, Some(&**why)),
            Decision::Leave(WriteFailure::Stopped) | Decision::Refuse(_) => (Action::Skip, None),
            Decision::Ignore => (Action::None, None),
        };
        Self {
            object: &step.desired.reference,
            action,
            before: step.seen.alive(),
            patch: step.patch(),
            hook: step.desired.trigger.map(|trigger| trigger.name),
            deletes: action == Action::Recreate,
            condition: None,
            reason,
        }
    }

    pub fn of_stale(stale: &'a Stale) -> Self {
        let (action, reason) = match &stale.verdict {
            Verdict::Delete(_) => (Action::Delete, None),
            Verdict::Release(reason) => (Action::Release, Some(&*reason.why)),
            Verdict::Leave(reason) | Verdict::Refuse(reason) => (Action::Skip, Some(&*reason.why)),
            Verdict::Terminating => (Action::Skip, None),
            Verdict::Unproven | Verdict::Ignore => (Action::None, None),
        };
        Self { reason, condition: stale.condition.filter(|_| stale.is_deleted()), ..Self::of_live(&stale.live, action) }
    }

    /// The fields that it writes or removes. A create lists its own only if they depend on more than the manifest.
    pub fn fields(&self, intent: &Intent) -> Vec<FieldChange> {
        let Some(patch) = self.patch else {
            let deleted = self.before.filter(|_| self.deletes);
            let effects = deleted.into_iter().flat_map(|live| effect::of_deletion(live, &intent.set.manager));
            return effects.map(|effect| field_change(effect, Vec::new())).collect();
        };
        let (desired, manager, mut fields) = (&patch.desired, intent.set.manager_of(&patch.desired), Vec::new());
        // A hook is made anew in place of the object before it, which a person compares it with.
        let old =
            if self.action == Action::Create { self.before.filter(|_| self.deletes) } else { patch.live.as_ref() };
        if let Some(old) = old {
            for effect in effect::of_apply(old, patch.body.value(), &patch.field_owners(old, manager)) {
                let holders = effect.holders(old, manager).filter(|_| effect.after.is_some());
                let held_by = holders.map(|entry| entry.name.clone()).collect();
                fields.push(field_change(effect, held_by));
            }
        }
        let is_manifest = desired.substitutions.is_empty()
            && desired.nulls.is_empty()
            && intent.options.validation == Validation::Strict;
        if self.action == Action::Create && !is_manifest {
            let effects = effect::of_creation(patch.body.for_new_object(), &self.object.group_kind);
            fields.extend(effects.into_iter().map(|effect| field_change(effect, Vec::new())));
        }
        fields
    }

    /// `secret` says that the object holds values of Secrets.
    pub fn save(&self, intent: &Intent, secret: bool) -> SavedChange {
        let is_deletion = self.action == Action::Delete;
        let has_fields = self.action.applies() || (is_deletion && *self.object != intent.set.parent);
        let mut fields = has_fields.then(|| self.fields(intent));
        // A run that is cut off after the deletion leaves a create to be done.
        if let Some(fields) = fields.as_mut().filter(|_| self.action == Action::Recreate) {
            fields.extend(Self { action: Action::Create, deletes: false, ..*self }.fields(intent));
        }
        SavedChange {
            action: self.action,
            object: self.object.clone(),
            hook: self.hook.map(str::to_owned),
            detail: self.reason.map(str::to_owned),
            uid: self.before.map(|live| live.meta.uid.clone()),
            deletes: self.deletes && self.hook.is_some(),
            condition: self.condition,
            secret: secret && has_fields,
            resource_version: self
                .before
                .filter(|_| secret && is_deletion && has_fields)
                .map(|live| live.meta.resource_version.clone()),
            fields: if self.action == Action::Unchanged && self.hook.is_some() { Some(Vec::new()) } else { fields },
        }
    }
}

fn field_change(Effect { path, before, after }: Effect, held_by: Vec<String>) -> FieldChange {
    let unknown = after.as_ref().is_some_and(is_unknown);
    FieldChange { path: path.to_string(), before, after: after.filter(|_| !unknown), unknown, held_by }
}
