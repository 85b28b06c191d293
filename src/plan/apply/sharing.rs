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
    object::{Failure, Live, Path, Section, fields::Manager, text},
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

/// How an apply stands to what people have written.
#[derive(Default)]
pub(super) struct Fit {
    pub hand_edits: Vec<Edit>,
    /// The fields to take from them: the edits to undo, and those that an earlier manifest has made its own.
    pub taken: Vec<Edit>,
    /// A conflict that the server would not see.
    pub objection: Option<Failure>,
}

/// Makes `body` leave alone what is the cluster's, or a person's to keep.
pub(super) fn fit(desired: &Desired, body: &mut Body, live: &Live, rules: &Rules) -> Fit {
    let (manager, options) = (rules.set.manager_of(desired), &rules.options);
    if !ceded::is_possible(desired, live) && Role::Person.among(live, manager).next().is_none() {
        return Fit::default();
    }
    let (content, ledger) = (live.value(), Ledger::of(live, manager));
    let mut ceded = ceded::paths(desired, body.value(), live, &content, &ledger);
    let edits = hand_edits::find(live, &content, body.value(), &ceded, manager);
    let mut taken = hand_edits::settled(live, &content, body.value(), &ceded, manager);
    let (mut overriding, mut objection) = (edits.iter().filter(|edit| edit.overrides), None);
    match options.hand_edits {
        HandEdits::Keep => ceded.extend(overriding.map(|edit| edit.path.clone())),
        HandEdits::Revert => taken.extend_from_slice(&edits),
        HandEdits::Fail if options.force_conflicts => {}
        HandEdits::Fail => {
            // To take one field from a writer is to force all of its others.
            taken.retain(|settled| !overriding.clone().any(|edit| edit.by.is_same(&settled.by)));
            // The server lets kubectl's manager overwrite whatever the last-applied annotation says.
            let is_hidden = |edit: &Edit| edit.by.owns(Section::Annotations, keys::LAST_APPLIED);
            let conflicts =
                Vec::from_iter(overriding.clone().map(|edit| (edit.path.to_string(), edit.by.name.clone())));
            objection = overriding.any(is_hidden).then(|| Failure::conflict(&conflicts));
        }
    }
    if !ceded.is_empty() {
        ceded::leave(body.edit(), &ceded, &content, &ledger);
    }
    Fit { hand_edits: edits, taken, objection }
}

/// How an apply gets its way with the fields that are not yet ours.
#[derive(Default)]
pub(super) struct Approach {
    pub handover: Option<Box<Handover>>,
    pub yielding: Vec<Manager>,
    pub objection: Option<Failure>,
}

/// `taken` are the fields to take from people. `has_merged` says that this run has tried a merge already.
pub(super) fn approach(
    body: &Value,
    live: &Live,
    taken: &[Edit],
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
    taken.iter().for_each(|edit| ledger.take(&edit.path, is_person));
    let aliases = leftovers::account_aliases(body, live, &content, &ledger);
    let stale: Vec<&Path> = aliases.iter().chain(&leftovers.defaults).collect();
    stale.iter().for_each(|path| ledger.take(path, |_| false));
    ledger.relabel(&leftovers.versions, text(body, "/apiVersion"));

    let yields = |entry: &&Manager| match Role::of(entry, live, manager) {
        Role::Merge | Role::ClientSide | Role::Deployer => true,
        Role::Person => taken.iter().any(|edit| edit.by.is_same(entry)),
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
    let needs_rehearsal = is_merge || !stale.is_empty() || !taken.is_empty();
    let handover = entries.map(|entries| Box::new(Handover { ledger, entries, is_merge, needs_rehearsal }));
    Approach { handover, yielding, objection }
}
