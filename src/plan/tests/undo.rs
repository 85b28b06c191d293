//! What an undo spares, and the pods that it deletes.

use serde_json::{Value, json};

use super::scene::*;
use crate::{
    object::{ListResult, Live, Lookup, OwnerGraph, Unread, UnreadCause},
    plan::{
        prune::{Stale, guards},
        undo::{claims, stuck},
    },
};

#[test]
fn a_custom_resource_stays_if_a_claim_may_go_with_it() {
    let (rules, widget) = (Scene::new([], []).plan().rules, Live::of(member(doc("Widget/w"))));
    let claim = |owner| Live::of(doc("PersistentVolumeClaim/data").owned_by(owner));
    let hidden = Unread::everywhere(&claim("w").reference.group_kind, UnreadCause::Failed(refusal(403, json!({}))));
    let owners = [widget.clone(), Live::of(cm("between").owned_by("w")), Live::of(cm("stranger"))];
    let owner_graph = OwnerGraph(owners.map(|live| (live.meta.uid.clone(), Lookup::Present(live))).into());
    for (objects, unread, expected) in [
        (vec![], vec![], "delete"),
        (vec![claim("stranger")], vec![], "delete"),
        (vec![claim("w")], vec![], "leave(undo)"),
        (vec![claim("between")], vec![], "leave(undo)"),
        (vec![claim("unknown")], vec![], "leave(undo)"),
        (vec![], vec![hidden], "leave(undo)"),
    ] {
        let mut stale = [Stale { live: widget.clone(), verdict: guards::judge(&widget, &rules) }];
        claims::spare_owners(
            &mut stale,
            &(ListResult { objects, unread, ..ListResult::default() }, owner_graph.clone()),
        );
        assert_eq!(verdict(&stale[0].verdict), expected);
    }
}

#[test]
fn only_an_unready_pod_of_the_undone_template_is_deleted() {
    let set = |current: &str, update: &str| {
        let status = json!({"currentRevision": current, "updateRevision": update});
        Live::of(json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "status": status}))
    };
    let pod = |revision: &str| doc("Pod/p").owned_by("db").with("/metadata/labels/controller-revision-hash", revision);
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    let goes = |pod: Value| !stuck::pods(&set("oldest", "old"), &set("oldest", "old"), &[Live::of(pod)]).is_empty();
    assert!(goes(pod("bad")));
    for spared in [
        pod("old"),
        pod("oldest"),
        pod("bad").with("/status", ready),
        pod("bad").owned_by("other"),
        pod("bad").terminating(),
    ] {
        assert!(!goes(spared.clone()), "{spared}");
    }
}
