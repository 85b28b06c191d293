//! Fits an apply to the other writers of its object: what it leaves to them, and what it takes from them.

use serde_json::Value;

use super::{
    ceded,
    hand_edits::{self, Edit},
    handover::Ledger,
    leftovers::{self, Leftovers},
    merge,
    render::Body,
    scaling,
    writers::Role,
};
use crate::{
    HandEdits,
    object::{Failure, Live, Path, fields::Manager, text},
    plan::{Desired, Rules},
    spec::keys,
};

/// A write to `managedFields` that comes before an apply.
#[derive(Clone)]
pub(crate) struct Handover {
    pub ledger: Ledger,
    pub entries: Vec<Manager>,
    /// The server would merge the apply wrongly, so the write also gives the object the content that it is to have.
    pub is_merge: bool,
    /// It takes fields in order to remove them, so it is made only once a dry run has shown that the apply passes.
    pub needs_rehearsal: bool,
}

impl Handover {
    /// The whole of `live` as the handover and an apply of `body` are to leave it.
    pub fn merged(&self, live: &Live, body: &Value) -> Value {
        let mut object = merge::merged(live, body, &self.ledger);
        object["metadata"]["managedFields"] = serde_json::json!(self.entries);
        object
    }
}

/// Makes `body` leave alone what is the cluster's, or a person's to keep. Returns the edits by hand.
pub(super) fn fit(desired: &Desired, body: &mut Body, live: &Live, rules: &Rules) -> Vec<Edit> {
    let manager = rules.set.manager_of(desired);
    if !ceded::is_possible(desired, live) && Role::Person.among(live, manager).next().is_none() {
        return Vec::new();
    }
    let (content, ledger) = (live.value(), Ledger::of(live, manager));
    let mut ceded = ceded::paths(desired, body.value(), live, &content, &ledger);
    let edits = hand_edits::find(live, &content, body.value(), &ceded, manager);
    if rules.options.hand_edits == HandEdits::Keep {
        ceded.extend(edits.iter().filter(|edit| edit.overrides).map(|edit| edit.path.clone()));
    }
    if !ceded.is_empty() {
        ceded::leave(body.edit(), &ceded, &content, &ledger);
    }
    edits
}

/// How an apply gets its way with the fields that are not yet ours.
#[derive(Default)]
pub(super) struct Approach {
    pub handover: Option<Box<Handover>>,
    pub yielding: Vec<Manager>,
    pub objection: Option<Failure>,
}

/// `reverted` are the edits by hand to undo. `has_merged` says that this run has tried a merge already.
pub(super) fn approach(
    body: &Value,
    live: &Live,
    reverted: &[Edit],
    leftovers: &Leftovers,
    has_merged: bool,
    manager: &str,
) -> Approach {
    let (content, mut ledger) = (live.value(), Ledger::of(live, manager));
    // The server counts the defaults that it adds among the changes of a merge.
    if has_merged && Role::Merge.among(live, manager).next().is_some() {
        ledger = ledger.confined_to(body);
    }
    let is_person = |entry: &Manager| Role::of(entry, live, manager) == Role::Person;
    reverted.iter().for_each(|edit| ledger.take(&edit.path, is_person));
    let aliases = leftovers::account_aliases(body, live, &content, &ledger);
    let stale: Vec<&Path> = aliases.iter().chain(&leftovers.defaults).collect();
    stale.iter().for_each(|path| ledger.take(path, |_| false));
    ledger.relabel(&leftovers.versions, text(body, "/apiVersion"));

    let yields = |entry: &&Manager| match Role::of(entry, live, manager) {
        Role::Merge | Role::ClientSide | Role::Deployer => true,
        Role::Person => reverted.iter().any(|edit| edit.by.is_same(entry)),
        Role::Ours | Role::Controller => false,
    };
    let entries = live.meta.managed_fields.iter().filter(yields).chain(scaling::scalers(live));
    // The server makes this entry for an object that has none.
    let unknown = Manager::applying(keys::UNKNOWN_MANAGER, "", None, &Default::default()).updating();
    let yielding = entries.cloned().chain(live.meta.managed_fields.is_empty().then_some(unknown)).collect();

    let objection = leftovers::ignored_change(body, live, &content, &ledger);
    let is_merge = merge::empties(body, live, &ledger.ours);
    // What a merge removes may come back as a default, which is not ours.
    let entries = if is_merge { ledger.confined_to(body).entries() } else { ledger.entries() };
    let needs_rehearsal = is_merge || !stale.is_empty() || !reverted.is_empty();
    let handover = entries.map(|entries| Box::new(Handover { ledger, entries, is_merge, needs_rehearsal }));
    Approach { handover, yielding, objection }
}
