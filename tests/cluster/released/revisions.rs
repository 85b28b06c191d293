//! Charts' sets and their revisions as a release stored them, restored on a real server.

use super::{fixture, restore};
use crate::{history::outcomes, hooks::ran, rig::*};

/// The record in `folder`, in the namespace that its ids depend on. Its chart is `chart`.
fn restored(folder: &str) -> Sandbox {
    let mut s = Sandbox::new("released-revisions");
    s.ns = folder.into();
    s.create(namespace(folder), "rig");
    s.chart("chart", &[("templates/all.yaml", &fixture(&format!("{folder}/chart/templates/all.yaml")))]);
    s.file("chart/Chart.yaml", fixture(&format!("{folder}/chart/Chart.yaml")));
    let stored: Value = serde_json::from_str(&fixture(&format!("{folder}/stored.json"))).unwrap();
    let (chunks, others): (Vec<_>, Vec<_>) =
        stored["items"].as_array().unwrap().iter().partition(|it| it["metadata"]["ownerReferences"].is_array());
    let others = Vec::from_iter(others.into_iter().map(|object| restore(&s, object)));
    for chunk in chunks {
        let parent = others.iter().find(|it| it["metadata"]["name"] == chunk["metadata"]["ownerReferences"][0]["name"]);
        let uid = parent.unwrap()["metadata"]["uid"].clone();
        restore(&s, &Doc(chunk.clone()).set("/metadata/ownerReferences/0/uid", uid).0);
    }
    s
}

#[test]
fn revisions_of_format_1_are_listed_compared_reused_and_rolled_back_to() {
    let s = restored("revisions-1");
    assert_eq!(outcomes(&s), "1 applied, 2 ready, 3 reverted, 4 applied, 5 applied");
    s.plugin("history set 2").ok().has("+  tag: v2").lacks("second-password");
    s.plugin("view set --values --revision=1 --show-secrets").ok().has("password: first-password");
    let proxy = Proxy::recording(&s);
    s.with_helm("apply set --chart chart --reuse-values").via(&proxy).ok().has("2 unchanged");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    assert_eq!(ran(&s.plugin("rollback set --yes -o json").ok()), ["notice-v2 pre-rollback"]);
    assert_eq!(s.object("configmap/app")["data"], json!({"tag": "v1", "build": "20260101", "revision": "1"}));
    assert_eq!(ran(&s.plugin("delete set --yes -o json").ok()), ["notice-v1 pre-delete"]);
}

#[test]
fn a_charts_set_with_no_history_goes_on_as_an_upgrade_and_runs_no_install_hook_twice() {
    let s = restored("chart-1");
    for (set, owed) in [("noted", &[][..]), ("unfinished", &["unfinished-seed post-install"])] {
        let (login, app) = (format!("secret/{set}-login"), format!("configmap/{set}-app"));
        let first = s.object(&login)["data"].clone();
        assert_eq!(ran(&s.with_helm(&format!("apply {set} --chart chart --set state=new -o json")).ok()), owed);
        assert_eq!((&s.object(&login)["data"], &s.object(&app)["data"]["install"]), (&first, &json!("false")));
    }
    s.plugin("rollback noted --yes").ok();
    assert_eq!(s.object("configmap/noted-app")["data"]["state"], "fine");
    assert!(s.exists("secret/noted-login"));
}
