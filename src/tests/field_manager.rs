//! Whose an entry of kubectl's is, and when a set changes over.

use super::*;
use crate::{
    fields::{manager, roles::Role},
    model::{ManagerRecord, Membership, Set},
    object::Live,
    plan::changeover::{self, Changeover},
    spec::keys::{self, CLIENT_SIDE_MANAGER, KUBECTL_MANAGER, OWN_MANAGER},
};

fn set_of(manager: &str, record: ManagerRecord) -> Set {
    Set { manager: manager.into(), record, ..set() }
}

fn applied_by(managers: &[&str]) -> Value {
    let entry = |manager: &&str| labelled_by(cm("a"), manager, "Apply")["metadata"]["managedFields"][0].take();
    member(cm("a")).with("/metadata/managedFields", Value::from_iter(managers.iter().map(entry)))
}

#[test]
fn kubectls_label_is_proof_until_the_parent_records_our_manager() {
    for (manager, operation, afterwards) in [
        (KUBECTL_MANAGER, "Apply", Membership::Unproven),
        (CLIENT_SIDE_MANAGER, "Update", Membership::Unproven),
        (keys::LABEL_MANAGER, "Update", Membership::Member),
        (OWN_MANAGER, "Apply", Membership::Member),
    ] {
        let live = Live::of(labelled_by(cm("a"), manager, operation));
        let found = [ManagerRecord::Due, ManagerRecord::Written].map(|it| set_of(OWN_MANAGER, it).membership(&live));
        assert_eq!(found, [Membership::Member, afterwards], "{manager}");
    }
}

#[test]
fn kubectls_entry_is_the_sets_unless_ours_is_beside_it() {
    for (managers, run, role, renamed) in [
        (&[KUBECTL_MANAGER][..], OWN_MANAGER, Role::Ours, Some(OWN_MANAGER)),
        (&[KUBECTL_MANAGER], KUBECTL_MANAGER, Role::Ours, None),
        (&[KUBECTL_MANAGER], "ci", Role::Person, None),
        (&[KUBECTL_MANAGER, OWN_MANAGER], OWN_MANAGER, Role::Person, None),
        (&[KUBECTL_MANAGER, OWN_MANAGER], KUBECTL_MANAGER, Role::Person, Some(KUBECTL_MANAGER)),
    ] {
        let live = Live::of(applied_by(managers));
        assert_eq!(Role::of(&live.meta.managed_fields[0], &live, run), role, "{managers:?} for {run}");
        let entries = manager::renaming(&live, run).map(|mut patch| patch["managedFields"].take());
        let names = entries.map(|it| Value::from_iter(it.as_array().unwrap().iter().map(|it| it["manager"].clone())));
        assert_eq!(names, renamed.map(|name| json!([name])), "{managers:?} for {run}");
    }
}

#[test]
fn only_the_way_back_is_a_reason_to_write() {
    for (holder, run, record, due, writes) in [
        (KUBECTL_MANAGER, OWN_MANAGER, ManagerRecord::Due, Some(Changeover::Forward), false),
        (OWN_MANAGER, OWN_MANAGER, ManagerRecord::Written, None, false),
        (KUBECTL_MANAGER, KUBECTL_MANAGER, ManagerRecord::Never, None, false),
        (OWN_MANAGER, KUBECTL_MANAGER, ManagerRecord::Never, Some(Changeover::Back), true),
    ] {
        let mut changes = Scene::new([cm("a")], [member(cm("a"))]).plan();
        (changes.intent.set, changes.snapshot.labelled) = (set_of(run, record), vec![Live::of(applied_by(&[holder]))]);
        assert_eq!((Changeover::of(&changes), schedule(&changes).needs_lock), (due, writes), "{holder} to {run}");
    }
}

#[test]
fn the_record_waits_for_every_member_that_rests_on_kubectl() {
    let mut changes = Scene::new([], []).plan();
    changes.intent.set = set_of(OWN_MANAGER, ManagerRecord::Due);
    for (live, is_patched, is_recorded) in [
        (applied_by(&[OWN_MANAGER]), false, true),
        (applied_by(&[KUBECTL_MANAGER]), true, false),
        (applied_by(&[KUBECTL_MANAGER]).terminating(), false, true),
        (labelled_by(cm("a"), CLIENT_SIDE_MANAGER, "Update"), false, false),
        (labelled_by(cm("a"), "velero", "Update"), false, true),
    ] {
        let now = [Live::of(live.clone())];
        assert_eq!(changeover::patch(&now[0], &changes.intent.set).is_some(), is_patched, "{live}");
        assert_eq!(Changeover::Forward.record(&now, &changes).is_some(), is_recorded, "{live}");
    }
}
