//! The rules between a stale object and its deletion. Each is small, has a name, and explains itself.

use std::sync::Arc;

use super::containers;
use crate::{
    model::{Guard, Hint, OptionNames, Reason},
    object::{Live, Section},
    plan::{
        apply::{
            decide::is_skipped_in_place,
            ownership::{self, Claim, Ownership},
        },
        input::{
            Desired,
            hook::Hook,
            prepare::{loose_name, skip_reason},
        },
        membership::{Membership, Set},
        rules::{Goal, Rules},
        saved::{self, Deed},
        undo::Undo,
    },
    report::Outcome,
    spec::{Deploy, Stamp, Tooling, keep_key, keys},
};

/// Leave to delete one object, exactly as it was seen. Only this module makes one.
#[derive(Clone)]
pub(crate) struct Deletion(Arc<Live>);

impl Deletion {
    pub fn object(&self) -> &Arc<Live> {
        &self.0
    }

    /// For a member that is about to be created again.
    pub fn to_recreate(live: &Arc<Live>, set: &Set) -> Option<Self> {
        (set.has_member(live) && Claim::on(live, set).is_none()).then(|| Self(live.clone()))
    }

    /// For what an earlier run of the hook `desired` has left: a member, or another tool's that this run may adopt.
    pub fn of_hook(live: &Arc<Live>, desired: &Desired, rules: &Rules) -> Option<Self> {
        let (set, ownership) = (&rules.set, Ownership::of(Some(live), desired, &rules.set));
        let is_adopted =
            Hook::marks(live) && ownership.is_allowed_by(rules.options.adopt) && set.foreign_owner(live).is_none();
        let is_spared = is_skipped_in_place(live, set) || is_needed_parent(live) || live.reference == set.parent;
        ((ownership == Ownership::Member || is_adopted) && !is_spared).then(|| Self(live.clone()))
    }

    /// For a pod of the StatefulSet `owner` that an undo has taken back, if it has none of the `revisions` to be kept.
    pub fn of_stuck_pod(pod: &Arc<Live>, owner: &Live, revisions: &[&str]) -> Option<Self> {
        let is_undone = pod.label("controller-revision-hash").is_some_and(|revision| !revisions.contains(&revision));
        (is_undone && pod.is_owned_by(&owner.meta.uid) && !pod.is_terminating()).then(|| Self(pod.clone()))
    }

    /// For a parent that is nothing but the record of its set. `live` must be the whole object.
    pub fn of_parent(live: &Arc<Live>) -> Option<Self> {
        let content = live.value();
        let holds_data =
            ["data", "binaryData"].iter().any(|field| content[field].as_object().is_some_and(|map| !map.is_empty()));
        let is_plain = matches!(live.reference.group_kind.parts(), ("", "Secret" | "ConfigMap"));
        let in_another_set = live.label(keys::PART_OF).is_some_and(|id| Some(id) != live.label(keys::ID));
        let is_claimed = in_another_set || ownership::is_marked_by_a_tool(live);
        (is_plain && !holds_data && !is_claimed && keep_key(live).is_none()).then(|| Self(live.clone()))
    }
}

#[derive(Clone)]
pub(crate) enum Verdict {
    Delete(Deletion),
    /// It is deleted already, before this run or by it.
    Terminating,
    /// It loses the label and goes on running.
    Release(Reason),
    /// It stays a member.
    Leave(Reason),
    /// It stays a member, and the run fails.
    Refuse(Reason),
    Unproven,
    /// It is none of this run's business.
    Ignore,
}

impl Verdict {
    pub fn leaves_the_set(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Release(_))
    }

    pub fn is_going(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Terminating)
    }
}

type Check = fn(&Live, &Rules) -> Option<Verdict>;

/// The first guard with something to say decides.
const GUARDS: [Check; 14] = [
    outsider,
    skipped,
    undone,
    narrowed,
    parent,
    terminating,
    unproven,
    kept,
    claimed,
    made_once,
    built_in,
    home,
    nested,
    owned,
];

/// Judges one object that the input does not name.
pub(crate) fn judge(live: &Arc<Live>, rules: &Rules) -> Verdict {
    match GUARDS.iter().find_map(|guard| guard(live, rules)) {
        None if !saved::hold::shows(live, Deed::Prune, rules) => Verdict::Leave(not_planned()),
        Some(Verdict::Release(_)) if !saved::hold::shows(live, Deed::Release, rules) => Verdict::Leave(not_planned()),
        // The plan has left it alone, whatever for.
        Some(Verdict::Refuse(_)) if !saved::hold::shows(live, Deed::Prune, rules) => Verdict::Leave(not_planned()),
        None if rules.agreed_to(live, &[Outcome::Pruned]) => Verdict::Delete(Deletion(live.clone())),
        None => Verdict::Refuse(not_shown()),
        Some(Verdict::Release(_)) if !rules.agreed_to(live, &[Outcome::Pruned, Outcome::Kept]) => {
            Verdict::Refuse(not_shown())
        }
        Some(verdict) => verdict,
    }
}

fn not_planned() -> Reason {
    Reason::new(Guard::Shown, "stale, but the plan does not remove it")
}

pub(in crate::plan) fn not_shown() -> Reason {
    Reason::new(Guard::Shown, "the preview did not show that it would go; run again to see what would")
}

fn outsider(live: &Live, rules: &Rules) -> Option<Verdict> {
    let unselected = rules.options.selector.as_ref().is_some_and(|selector| !selector.matches(|key| live.label(key)));
    let is_older = rules.undo.as_ref().is_some_and(|undo| !undo.has_created(live));
    (unselected || is_older || !rules.set.labels(live) || rules.set.membership(live) == Membership::Copy)
        .then_some(Verdict::Ignore)
}

pub(super) const MAY_BE_MEANT: &str = "a skipped object of the input has its name, and may be meant for it";

fn skipped(live: &Live, rules: &Rules) -> Option<Verdict> {
    let why = if live.is_marked(keys::SKIP, "true") {
        format!("it is marked {}", keys::SKIP)
    } else if rules.prepared.misplaced.contains(&loose_name(&live.reference)) {
        MAY_BE_MEANT.into()
    } else {
        skip_reason(&live.reference, || live.value(), &rules.prepared.skipped, rules)?
    };
    Some(Verdict::Leave(Reason::new(Guard::Skip, why)))
}

fn undone(live: &Live, rules: &Rules) -> Option<Verdict> {
    rules.undo.as_ref().and_then(|_| Undo::spares(live, &rules.set.manager))
}

fn narrowed(live: &Live, rules: &Rules) -> Option<Verdict> {
    let allowlist = &rules.options.prune_allowlist;
    let why = if !rules.options.prune {
        format!("stale, but {prune}", prune = rules.names.with(Hint::Prune, "false"))
    } else if !allowlist.is_empty() && !allowlist.contains(&live.reference.group_kind) {
        format!("stale, but not in {prune_allowlist}", prune_allowlist = rules.names.of(Hint::PruneAllowlist))
    } else {
        return None;
    };
    Some(Verdict::Leave(Reason::new(Guard::Narrowed, why)))
}

fn parent(live: &Live, rules: &Rules) -> Option<Verdict> {
    (live.reference == rules.set.parent)
        .then(|| Verdict::Release(Reason::new(Guard::Parent, "the parent is never its own member")))
}

fn terminating(live: &Live, _: &Rules) -> Option<Verdict> {
    live.is_terminating().then_some(Verdict::Terminating)
}

fn unproven(live: &Live, rules: &Rules) -> Option<Verdict> {
    (!rules.options.deletion.force && rules.set.membership(live) == Membership::Unproven).then_some(Verdict::Unproven)
}

/// Why an unproven object stays, and how to settle it.
pub(crate) fn explain_unproven(live: &Live, set: &Set, names: &OptionNames) -> String {
    let mut writers = live.owners_of(Section::Labels, keys::PART_OF).map(|owner| owner.name.as_str());
    format!(
        "{} is unproven, so it is not pruned: it has the label of {}, but from {}, not from an apply; if it is not \
         the set's, run `kubectl label {} {}-`; if it is, add it to the input or prune it with {force}",
        live.reference,
        set.parent.short(),
        writers.next().unwrap_or("an unknown writer"),
        live.reference.arguments(),
        keys::PART_OF,
        force = names.of(Hint::Force)
    )
}

fn kept(live: &Live, _: &Rules) -> Option<Verdict> {
    keep_key(live).map(|key| Verdict::Release(Reason::new(Guard::Keep, format!("it is marked {key}"))))
}

fn claimed(live: &Live, rules: &Rules) -> Option<Verdict> {
    Claim::on(live, &rules.set)
        .map(|claim| Verdict::Release(Reason::new(Guard::Claimed, format!("{claim} has taken it over"))))
}

/// A chart may render such a hook only at its install, or while `lookup` finds nothing, and could not make its content
/// again.
fn made_once(live: &Live, rules: &Rules) -> Option<Verdict> {
    let kind = &live.reference.group_kind;
    let is_upgrade = rules.prepared.deploy == Some(Deploy::Upgrade) && !rules.options.deletion.force;
    (is_upgrade && (kind.is_secret() || kind.holds_data()) && Hook::marks(live)).then(|| {
        Verdict::Leave(Reason::new(
            Guard::Hook,
            format!("a hook made it, and it may hold data; {force} prunes it", force = rules.names.of(Hint::Force)),
        ))
    })
}

fn built_in(live: &Live, _: &Rules) -> Option<Verdict> {
    let is_immortal = ["default", "kube-public", "kube-system"].contains(&live.meta.name.as_str());
    (is_immortal && live.reference.group_kind.is_namespace())
        .then(|| Verdict::Release(Reason::new(Guard::Namespace, "the server never deletes it")))
}

fn home(live: &Live, rules: &Rules) -> Option<Verdict> {
    let mut containers = containers::of(&rules.set.parent, Some(&rules.parent.resource));
    if !live.reference.group_kind.is_container() || !containers.any(|home| home == live.reference) {
        return None;
    }
    match rules.goal {
        Goal::Apply => {
            Some(Verdict::Refuse(containers::holds_what_stays(&live.reference, &rules.set.parent, &rules.set)))
        }
        Goal::DeleteMembers => {
            Some(Verdict::Release(Reason::new(Guard::Parent, "it holds the parent, which is not deleted")))
        }
        Goal::Delete => None,
    }
}

/// Whether the members of a set would leak without `live`. A controller whose resource is the parent cleans up itself.
pub(crate) fn is_needed_parent(live: &Live) -> bool {
    let has_members = live.label(keys::ID).is_some() && live.annotation(keys::KINDS) != Some("");
    let is_ours = live.annotation(keys::TOOLING).is_some_and(|stamp| Tooling::Auto.may_write(Stamp(stamp)));
    has_members && (is_ours || live.reference.group_kind.is_built_in())
}

fn nested(live: &Live, rules: &Rules) -> Option<Verdict> {
    (is_needed_parent(live) && !rules.options.deletion.force).then(|| {
        let why = format!(
            "it is the parent of another set; run `kubectl applyset delete {}` first, release it, or prune it with \
             {force}",
            live.reference.arguments(),
            force = rules.names.of(Hint::Force)
        );
        Verdict::Refuse(Reason::new(Guard::Nested, why))
    })
}

fn owned(live: &Live, rules: &Rules) -> Option<Verdict> {
    let owner = rules.set.foreign_owner(live).filter(|_| !rules.options.deletion.force)?;
    let why = format!(
        "it is owned by {}/{}; release it, or prune it with {force}",
        owner.kind.to_lowercase(),
        owner.name,
        force = rules.names.of(Hint::Force)
    );
    Some(Verdict::Refuse(Reason::new(Guard::Owned, why)))
}
