//! The branch for an apply that an immutable field turns down: fail, or delete the member and create it.
//!
//! Only the server can tell whether a field is immutable, so the branch is planned for every apply that may take it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    Step,
    exclusive::{self, addresses, is_service},
    patch::Patch,
    reaction::rejection,
};
use crate::{
    model::Hint,
    object::{Failure, ListResult, Live, ObjectRef, OwnerGraph},
    options::{Cascade, DeletionOptions, Invalid},
    plan::{
        Plan,
        input::Desired,
        progress::WriteFailure,
        prune::{
            containers,
            guards::{self, Deletion},
            needs,
        },
        rules::Rules,
        saved,
        undo::claims,
    },
    spec::{keep_key, keys},
};

#[derive(Clone)]
pub(crate) enum OnImmutable {
    /// Neither an option nor a key asks for a recreation, or there is no object to delete.
    NotAsked,
    /// One is asked for and refused, for this reason.
    Fail(String),
    /// Likewise, but because a read failed. That is no fault of the manifest's.
    Unsure(String),
    Recreate(Box<Recreation>),
}

#[derive(Clone)]
pub(crate) struct Recreation {
    pub deletion: Deletion,
    pub options: DeletionOptions,
    /// The cluster addresses that the new Service claims. A dry run does not find out whether they are free.
    pub addresses: HashSet<String>,
    /// Whether it is a Namespace or a CRD whose contents must be looked at first.
    pub inspect: bool,
}

/// What a recreation could harm.
#[derive(Default)]
pub(crate) struct Bystanders {
    /// By the uid of an owner, one of the set's objects that it owns.
    owned: HashMap<String, ObjectRef>,
    /// The set's objects that have an owner which could not be read, each with that trouble.
    untraced: Vec<(ObjectRef, String)>,
    /// What of the set could not be read.
    unseen: Option<String>,
    /// The Services that the run applies.
    services: Vec<Arc<Desired>>,
}

impl Bystanders {
    /// `ours` are the members, the parent, and whatever else the input names.
    pub(in crate::plan) fn new(
        ours: &[Arc<Live>],
        steps: &[Step],
        owner_graph: &OwnerGraph,
        unseen: Option<String>,
        rules: &Rules,
    ) -> Self {
        let mut bystanders = Self { unseen, ..Self::default() };
        for live in ours {
            let ancestry = owner_graph.of(live);
            bystanders
                .untraced
                .extend(needs::untraced(live, &ancestry, rules).map(|why| (live.reference.clone(), why)));
            bystanders.owned.extend(ancestry.uids.into_iter().map(|uid| (uid.to_owned(), live.reference.clone())));
        }
        let applied = steps.iter().filter_map(Step::patch).map(|patch| &patch.desired);
        bystanders.services = applied.filter(|desired| is_service(&desired.reference)).cloned().collect();
        bystanders
    }

    /// Why it is not known what deleting `live` would harm.
    fn doubt(&self, live: &Live, rules: &Rules) -> Option<String> {
        let mut untraced = self.untraced.iter().filter(|_| rules.options.deletion.cascade != Cascade::Orphan);
        let untraced = untraced.find(|(owned, _)| needs::may_own(&live.reference, owned)).map(|(_, why)| why.clone());
        let unseen = |what| format!("nothing is deleted while {what} cannot be read; run again once it can");
        untraced.or_else(|| self.unseen.as_ref().map(unseen))
    }
}

pub(in crate::plan) fn branch(patch: &Patch, bystanders: &Bystanders, rules: &Rules) -> OnImmutable {
    match patch.live.as_ref().filter(|_| patch.desired.may_be_recreated(&rules.options)) {
        None => OnImmutable::NotAsked,
        Some(_) if !saved::hold::shows_recreation(&patch.desired.reference, rules) => {
            OnImmutable::Fail("the plan does not show that; make a new plan".into())
        }
        Some(live) => match recreation(patch, live, bystanders, rules) {
            Ok(recreation) => match bystanders.doubt(live, rules) {
                None => OnImmutable::Recreate(Box::new(recreation)),
                Some(why) => OnImmutable::Unsure(why),
            },
            Err(why) => OnImmutable::Fail(why),
        },
    }
}

fn recreation(patch: &Patch, live: &Arc<Live>, bystanders: &Bystanders, rules: &Rules) -> Result<Recreation, String> {
    let (desired, kind, deleting) = (&patch.desired, &live.reference.group_kind, rules.options.deletion);
    if desired.is_parent {
        return Err("it is the set's parent, without which the members would leak; undo the change".into());
    }
    let loss = kind.holds_data().then(|| "that would lose its data".into());
    let loss = loss.or_else(|| keep_key(live).map(|key| format!("it is marked {key}")));
    if let Some(loss) = loss.filter(|_| !desired.is_marked(keys::RECREATE, "true")) {
        return Err(format!("{loss}; if you mean it, annotate the manifest with {}: \"true\"", keys::RECREATE));
    }
    let deletion =
        Deletion::to_recreate(live, &rules.set).ok_or("it is not a member; delete it yourself, or undo the change")?;
    if guards::is_needed_parent(live) {
        let disband = format!("kubectl applyset disband {}", live.reference.arguments());
        return Err(format!("it is the parent of another set; run `{disband}` first"));
    }
    if let Some(owned) = bystanders.owned.get(&live.meta.uid).filter(|_| deleting.cascade != Cascade::Orphan) {
        return Err(format!(
            "it owns {owned}, which would go with it; use {orphan}",
            orphan = rules.names.with(Hint::Cascade, "Orphan")
        ));
    }
    let mut wanted = HashSet::new();
    if is_service(&live.reference) {
        wanted = &addresses(patch.body.value()) - &addresses(&live.value());
    }
    let mut others = bystanders.services.iter().filter(|other| !wanted.is_empty() && other.reference != live.reference);
    if let Some(other) = others.find(|other| !wanted.is_disjoint(&addresses(&other.body))) {
        return Err(format!("{} at {} names the same clusterIP; choose another", other.reference, other.origin));
    }
    if desired.holds_parent {
        return Err("it holds the set's parent".into());
    }
    // The new StatefulSet takes in the pods and the claims that the old one leaves.

    let cascade = if deleting.cascade == Cascade::Orphan || claims::go_with(live) {
        Cascade::Orphan
    } else {
        Cascade::Background
    };
    let inspect = kind.is_container() && !deleting.force;
    Ok(Recreation { deletion, options: DeletionOptions { cascade, ..deleting }, addresses: wanted, inspect })
}

/// What the cluster said just before the deletion.
pub(crate) struct Checks {
    /// The Service that has one of [`Recreation::addresses`].
    pub address_holder: Result<Option<Arc<Live>>, Failure>,
    pub contents: Option<ListResult>,
    /// If [`Recreation::may_own_claims`]: the claims within its reach, with their owners.
    pub claims: Option<(ListResult, OwnerGraph)>,
    /// A dry run of creating [`Recreation::dry_run_body`].
    pub creation: Result<(), Failure>,
}

impl Recreation {
    /// The new object without the node ports that the old Service holds.
    pub fn dry_run_body(&self, patch: &Patch) -> Value {
        let mut body = patch.body.for_new_object().clone();
        exclusive::without_ports_of(&mut body, self.deletion.object());
        body
    }

    /// Puts back into `object`, which a dry run made of the [`dry_run_body`](Self::dry_run_body), the ports that that lacks.
    pub fn restore_ports(&self, patch: &Patch, object: &mut Value) {
        exclusive::copy_ports(patch.body.for_new_object(), object);
    }

    /// Whether the garbage collector may delete claims after the old object.
    pub fn may_own_claims(&self) -> bool {
        let kind = &self.deletion.object().reference.group_kind;
        self.options.cascade != Cascade::Orphan && (!kind.is_built_in() || kind.is_stateful_set())
    }

    /// How to delete the old object so that no claim goes with it.
    fn sparing_claims(&self, claims: Option<&(ListResult, OwnerGraph)>) -> DeletionOptions {
        let is_at_risk = |found| claims::may_follow(self.deletion.object(), found);
        let cascade = if claims.is_some_and(is_at_risk) { Cascade::Orphan } else { self.options.cascade };
        DeletionOptions { cascade, ..self.options }
    }

    pub fn takes_address_of(&self, service: &Live) -> bool {
        !self.addresses.is_disjoint(&addresses(&service.value()))
    }

    /// How to delete the old object, which is only if the create is certain to pass and nothing else is lost.
    pub fn approve(&self, checks: Checks, plan: &Plan) -> Result<DeletionOptions, WriteFailure> {
        let options = self.sparing_claims(checks.claims.as_ref());
        let refuse = |why: &str| match plan.rules.options.invalid {
            Invalid::Skip => Err(WriteFailure::Skipped(format!("invalid: {}", not_recreated(why)))),
            Invalid::Fail => Err(WriteFailure::failed(not_recreated(why))),
        };
        match checks.address_holder {
            Ok(None) => {}
            Ok(Some(other)) => return refuse(&format!("{} has its clusterIP; choose another", other.reference)),
            Err(failure) => {
                let why =
                    |failure: &Failure| not_recreated(&format!("its clusterIP may be taken: {}", failure.explain()));
                return Err(WriteFailure::of(&failure, why));
            }
        }
        if self.inspect {
            let applied = plan.steps().filter(|(_, step)| step.is_applied());
            let sent_again = applied.filter_map(|(_, step)| Some(step.seen.seen()?.meta.uid.as_str())).collect();
            let container = &self.deletion.object().reference;
            if let Some(reason) = containers::judge(container, checks.contents.as_ref(), &sent_again, &[], &plan.rules)
            {
                let is_known = checks.contents.is_some_and(|contents| contents.gaps().is_empty());
                return if is_known {
                    refuse(&reason.why)
                } else {
                    Err(WriteFailure::failed(not_recreated(&reason.why)))
                };
            }
        }
        match checks.creation {
            // That the name is taken is the last thing the server finds out.
            Err(failure) if failure.code() == Some(409) => Ok(options),
            Err(failure) if failure.is_invalid() => {
                let why = not_recreated(&format!("the new object would be refused: {}", failure.explain()));
                Err(rejection(why, &failure, &plan.rules))
            }
            Err(failure) => Err(WriteFailure::of(&failure, |failure| {
                not_recreated(&format!("it could not be created: {}", failure.explain()))
            })),
            Ok(()) => Ok(options),
        }
    }
}

pub(super) fn not_recreated(why: &str) -> String {
    format!("an immutable field changed, and it is not recreated: {why}")
}
