//! History: which runs make a revision, what it says of them, and how many are kept.

mod charts;
mod crashes;
mod damage;
mod hooks;
mod rollback;
mod secrets;

use kubectl_applyset::{ApplyOptions, Engine, RevisionOutcome, RevisionRef, Secrets};

use crate::{invariants::set_id, rig::*, undo::failing};

pub const INDEX: &str = "kubectl-applyset/history";

pub fn revisions(s: &Sandbox) -> Vec<Value> {
    let document: Value = serde_json::from_str(&s.plugin("history set -o json").ok().stdout).unwrap();
    document["revisions"].as_array().unwrap().clone()
}

/// Such as `1 applied, 2 failed`.
pub fn outcomes(s: &Sandbox) -> String {
    let each = revisions(s).into_iter().map(|it| format!("{} {}", it["revision"], it["outcome"].as_str().unwrap()));
    Vec::from_iter(each).join(", ")
}

/// The numbers of the revisions that have Secrets in the sandbox's namespace.
fn stored(s: &Sandbox) -> Vec<u32> {
    let mut numbers = Vec::from_iter(s.chunks().iter().map(|name| name.split('.').nth(2).unwrap().parse().unwrap()));
    numbers.sort_unstable();
    numbers
}

/// Every chunk is named by the index of `secret/set`.
pub fn check_chunks(s: &Sandbox, when: &str) {
    let (chunks, parent) = (s.chunks(), s.get("secret/set").unwrap_or_default());
    let index = parent["metadata"]["annotations"][INDEX].as_str().unwrap_or_default();
    for name in chunks {
        let token = u32::from_str_radix(name.split('.').nth(3).unwrap(), 16).unwrap();
        assert!(index.contains(&format!("\"token\":{token}")), "{when}: {name} has leaked: the index is {index}");
    }
}

fn app(version: impl ToString) -> Doc {
    configmap("app").set("/data/key", version.to_string())
}

fn version(s: &Sandbox) -> String {
    s.object("configmap/app")["data"]["key"].as_str().unwrap().into()
}

#[test]
fn a_revision_says_who_deployed_what_and_how_that_ended() {
    let s = Sandbox::new("history");
    s.file("shop/app.yaml", app(1));
    s.plugin("apply set -f shop --note first").ok();
    s.apply([app(2), secret("login")]).arg("--wait").ok();
    s.apply([app(3), failing()]).args("--atomic --note undone").fails(1);
    s.apply([app(4), failing()]).args("--wait --note broken").fails(1);
    assert_eq!(outcomes(&s), "1 applied, 2 ready, 3 reverted, 4 failed");

    let all = revisions(&s);
    assert_eq!((&all[0]["note"], &all[0]["source"]), (&json!("first"), &json!({"paths": ["shop"]})));
    assert_eq!(all[1]["counts"], json!({"created": 1, "configured": 1}));
    assert!(all[0]["user"] == "admin" || s.plane.minor_version() < 28, "{}", all[0]);
    s.plugin("list").ok().has("4 failed").has("broken").lacks("undone");
    s.plugin("status set").run().has("revision 4, failed");
    s.plugin("history set").ok().has("1 configured, 1 created");
    s.plugin("history set 2")
        .ok()
        .has("-  key: \"1\"")
        .has("+  key: \"2\"")
        .has("secret/login created")
        .lacks("aHVudGVy");
    s.plugin("history set 4").ok().has("-  key: \"2\"").has("secret/login pruned");
    s.plugin("history set 9").fails(1).has("has no revision 9");

    let chunk = s.object(&format!("secret/{}", s.chunks()[0]));
    assert_eq!(chunk["metadata"]["labels"], json!({"kubectl-applyset/history-of": set_id(&s)}));
    assert_eq!((&chunk["immutable"], &chunk["metadata"]["ownerReferences"][0]["name"]), (&json!(true), &json!("set")));
}

#[test]
fn only_a_new_input_or_a_retry_makes_a_revision() {
    let s = Sandbox::new("history-when");
    let input = [app(1), secret("login")];
    s.apply(&input).ok();
    let proxy = Proxy::recording(&s);
    s.apply([secret("login").ns(&s.ns), app(1)]).via(&proxy).ok();
    assert!(proxy.seen().iter().all(|it| it.method == "GET" && !it.is_for_a_chunk()), "{:#?}", proxy.seen());

    for lost in ["configmap/app", "secret/login"] {
        s.delete(lost);
        s.apply(&input).ok().has("1 created");
    }
    s.apply([app(2), secret("login")]).args("--dry-run=server").ok();
    s.apply(app(2)).args("--max-prune=0").fails(1);
    assert_eq!(outcomes(&s), "1 applied");

    s.apply([app(1), secret("login").set("/data/password", "eA==")]).ok();
    s.apply([app(1), secret("login"), failing()]).arg("--wait").fails(1);
    s.apply([app(1), secret("login"), failing()]).ok().has("3 unchanged");
    assert_eq!(outcomes(&s), "1 applied, 2 applied, 3 failed, 4 applied");
}

#[test]
fn a_revision_costs_its_secret_and_the_question_who_the_user_is() {
    let s = Sandbox::new("history-cost");
    s.apply(app(1)).ok();
    let proxy = Proxy::recording(&s);
    s.apply(app(2)).via(&proxy).ok();
    let own = proxy.seen().into_iter().filter(|it| it.is_for_a_chunk() || it.path.ends_with("/selfsubjectreviews"));
    assert_eq!(own.count(), 1 + usize::from(s.plane.minor_version() >= 28));
    assert_eq!(proxy.writes().len(), 3, "the lock, the member and the unlock: {:#?}", proxy.writes());
}

#[test]
fn the_set_remembers_how_many_to_keep_and_the_last_two_good_ones_are_among_them() {
    let s = Sandbox::new("history-keep");
    s.apply(app(1)).arg("--history=4").ok();
    (2..=5).for_each(|number| drop(s.apply(app(number)).ok()));
    assert_eq!(stored(&s), [2, 3, 4, 5]);
    (6..=9).for_each(|number| drop(s.apply([app(number), failing()]).arg("--wait").fails(1)));
    assert_eq!((stored(&s), outcomes(&s)), (vec![4, 5, 8, 9], "4 applied, 5 applied, 8 failed, 9 failed".into()));

    s.apply(app(10)).arg("--history=1").ok();
    assert_eq!(stored(&s), [10]);
    s.apply(app(10)).arg("--history=0").ok();
    s.apply(app(11)).ok();
    assert_eq!((stored(&s), outcomes(&s)), (vec![], "11 applied".into()));
    s.plugin("rollback set 11 --yes").fails(1).has("was not stored");
    s.plugin("fsck set").run().lacks("chunk");
}

#[test]
fn a_parent_that_is_no_secret_keeps_nothing_until_it_is_told() {
    let s = Sandbox::new("history-configmap");
    s.plugin("apply configmaps/set -f -").stdin(app(1)).ok();
    assert!(s.chunks().is_empty());
    s.plugin("apply configmaps/set -f - --history=5").stdin(app(1)).ok();
    s.plugin("apply configmaps/set -f -").stdin(app(2)).ok();
    s.plugin("rollback configmaps/set --yes").ok();
    assert_eq!((version(&s), stored(&s)), ("1".into(), vec![2, 3, 4]));
    s.plugin("disband configmaps/set --yes").ok();
    assert_eq!((s.chunks(), version(&s)), (vec![], "1".into()));
}

#[test]
fn a_cluster_scoped_parent_keeps_its_history_where_its_first_run_was() {
    let (s, other) = (Sandbox::new("history-scoped"), Sandbox::new("history-scoped"));
    let kind = crd(&s.group(), "Stack").set("/spec/scope", "Cluster");
    s.create(kind.label("applyset.kubernetes.io/is-parent-type", "true"), "rig");
    s.create(custom(&s.group(), "Stack", "set"), "rig");
    let set = format!("stacks.{}/set", s.group());
    s.plugin(&format!("apply {set} -f - --history=5")).stdin(app(1)).ok();
    other.plugin(&format!("apply {set} -f -")).stdin(app(2).ns(&s.ns)).ok();
    other.plugin(&format!("rollback {set} --yes")).ok();
    assert_eq!((version(&s), stored(&s), stored(&other)), ("1".into(), vec![1, 2, 3], vec![]));
    other.plugin(&format!("delete {set} --yes")).ok();
    assert!(s.chunks().is_empty());
}

#[test]
fn a_revision_is_an_input_wherever_files_are() {
    let s = Sandbox::new("history-input");
    s.apply([app(1), secret("login")]).ok();
    s.apply([app(2), secret("login")]).ok();
    s.plugin("status set --revision=current").ok().has("no drift");
    s.plugin("diff set --revision=1").fails(1).has("+  key: \"1\"");
    s.plugin("view set --revision=1 -o yaml").ok().has("key: \"1\"").has("***").lacks("aHVudGVy");
    s.plugin("view set --revision=1 -o yaml --show-secrets").ok().has("aHVudGVy");
    s.plugin("view set --values").fails(1).has("not of a chart");

    s.delete("configmap/app");
    s.plugin("status set --revision=current").fails(1).has("1 missing");
    s.plugin("apply set --revision=current").ok().has("configmap/app created");
    assert_eq!(outcomes(&s), "1 applied, 2 applied");
    s.plugin("plan set --revision=1 --out set.plan").ok();
    s.plugin("apply set --plan set.plan").ok();
    s.apply([app(1), secret("login")]).ok().has("2 unchanged");
    assert_eq!(outcomes(&s), "1 applied, 2 applied, 3 applied");
    // The plan had only the metadata of the unchanged Secret.
    s.plugin("view set --revision=3 -o yaml --show-secrets").ok().has("aHVudGVy");
    s.plugin("apply set --revision=1 -f -").fails(2);
}

#[test]
fn a_revision_larger_than_a_secret_is_split() {
    let s = Sandbox::new("history-large");
    let mut rng = fastrand::Rng::with_seed(1);
    let noise =
        |name: &str| configmap(name).set("/data/key", String::from_iter((0..900_000).map(|_| rng.alphanumeric())));
    let input = ["a", "b", "c"].map(noise);
    s.apply(&input).ok().lacks("warning");
    assert!(s.chunks().len() >= 2, "{:?}", s.chunks());
    s.apply(configmap("a")).ok();
    s.plugin("rollback set --yes -q").ok();
    assert_eq!(s.object("configmap/c")["data"], input[2].0["data"]);
}

#[tokio::test]
async fn the_library_has_each_verb() {
    let s = Sandbox::new("history-library");
    (1..=2).for_each(|number| drop(s.apply(app(number)).ok()));
    let (engine, set, options) = (Engine::new(s.client()), "set".parse().unwrap(), ApplyOptions::default());
    let rolling = async move { engine.rollback(&set, None, &options).await.map(|_| (engine, set, options)) };
    let (engine, set, options) = tokio::spawn(rolling).await.unwrap().unwrap();
    let last = engine.history(&set).await.unwrap().revisions.pop().unwrap();
    assert_eq!((last.revision, last.outcome, last.source.rollback_to), (3, RevisionOutcome::Applied, Some(1)));
    assert!(engine.changes(&set, RevisionRef::Current, Secrets::Masked).await.unwrap().has_changes());
    engine.apply(&set, engine.revision(&set, RevisionRef::Number(2)).await.unwrap(), &options).await.unwrap();
    assert_eq!(version(&s), "2");
    assert!(engine.test(&set, &Default::default()).await.unwrap().objects.is_empty());
}
