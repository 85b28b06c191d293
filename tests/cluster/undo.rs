//! `--preflight` and `--atomic`.

mod admission;
mod broken_lock;
mod crd_versions;
mod credentials;
mod races;
mod safeguards;
mod stateful;

use crate::{
    invariants::{is_labelled, lock_of, uid},
    rig::*,
    rollouts::{cluster_with_pods, events, playing},
    waiting::{claim, waiting_for},
};

/// An object that passes the preflight, and fails as soon as it is waited for.
pub fn failing() -> Doc {
    configmap("faulty").annotate("kubectl-applyset/failed-when", "jsonpath={.data.key}")
}

/// An object that never becomes ready.
fn endless() -> Doc {
    configmap("endless").annotate("kubectl-applyset/ready-when", "jsonpath={.data.never}")
}

/// An object without what the server counts up, and with the fields that each manager owns.
fn state(s: &Sandbox, reference: &str) -> Value {
    let mut object = s.object(reference);
    let meta = object["metadata"].as_object_mut().unwrap();
    meta.retain(|key, _| !["resourceVersion", "generation"].contains(&key.as_str()));
    let entries = meta["managedFields"].as_array_mut().unwrap();
    entries.iter_mut().for_each(|entry| entry["time"] = Value::Null);
    entries.sort_by_key(Value::to_string);
    object
}

#[test]
fn preflight_writes_nothing_if_the_server_would_refuse_one_write() {
    let s = Sandbox::new("preflight");
    s.apply([configmap("a"), configmap("old")]).ok();
    let (changed, invalid) = (configmap("a").set("/data/key", "new"), service("bad").set("/spec/type", "Nonsense"));
    let proxy = Proxy::recording(&s);
    s.apply([changed.clone(), invalid])
        .arg("--preflight")
        .via(&proxy)
        .fails(1)
        .has("service/bad")
        .has("nothing was written");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    let proxy = Proxy::failing(&s, 403, |seen| seen.method == "DELETE");
    s.apply(&changed).arg("--preflight").via(&proxy).fails(1).has("configmap/old");
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    let new = s.unique("new");
    let input = [changed, namespace(&new), configmap("inside").ns(&new)];
    s.apply(&input).arg("--preflight").ok().has("could not check").has("configmap/inside created");
    let proxy = Proxy::recording(&s);
    s.apply(&input).arg("--atomic").via(&proxy).ok();
    assert!(proxy.seen().iter().all(|seen| seen.method == "GET"), "{:#?}", proxy.seen());
}

#[test]
fn a_bad_release_is_undone_and_the_old_pods_never_stop() {
    let (s, _kubelet) = cluster_with_pods("undo-release");
    let old = [configmap("settings"), secret("login"), configmap("dropped"), playing(deployment("web"), "ready")];
    s.apply(&old).args("--atomic --stable-for=0").ok();
    let (pods, before) = (s.names("pod"), ["configmap/settings", "secret/login"].map(|it| state(&s, it)));

    let settings = Doc::new("v1", "ConfigMap", "settings").set("/data/other", "new");
    let login = secret("login").set("/stringData/password", "swordfish");
    let new = [settings, login, service("web").set("/spec/clusterIP", "None"), playing(deployment("web"), "crash")];
    let output = s.apply(&new).args("--rollback-on-failure -o json").fails(1).lacks("swordfish").lacks("hunter2");
    assert_eq!(events(&output, "summary")[0]["counts"]["reverted"], 4, "{output}");
    assert_eq!(events(&output, "undoing").len(), 1);

    assert_eq!(["configmap/settings", "secret/login"].map(|it| state(&s, it)), before);
    assert_eq!((s.names("pod"), s.exists("service/web"), lock_of(&s)), (pods, false, None));
    assert_eq!(s.hints("secret/set").0, "ConfigMap,Deployment.apps,Secret");
    s.plugin("diff set -f -").stdin(&old).ok();
    s.plugin("status set").ok();
}

#[test]
fn an_undo_gives_adopted_objects_back_as_they_were() {
    let s = Sandbox::new("undo-adopted");
    s.create(configmap("created").set("/data/own", "theirs"), "kubectl-create");
    s.kubectl("apply -f -").stdin(configmap("applied").set("/data/own", "theirs")).ok();
    s.server_apply(configmap("helms").annotate("meta.helm.sh/release-name", "shop"), "helm");
    s.plugin("apply other -f -").stdin(configmap("others")).ok();
    let names = ["created", "applied", "helms", "others"];
    let states = || names.map(|name| state(&s, &format!("configmap/{name}")));
    let (before, input) = (states(), names.map(|name| configmap(name).set("/data/key", "ours")));
    s.apply([&input[..], &[failing()]].concat()).args("--atomic --adopt=all").fails(1).has("5 reverted");
    assert_eq!(states(), before);
}

#[test]
fn an_undo_deletes_nothing_that_may_hold_data_and_says_so() {
    let s = Sandbox::new("undo-data");
    let space = s.unique("new");
    let input =
        [namespace(&space), configmap("inside").ns(&space), claim("data", ""), crd(&s.group(), "Widget"), failing()];
    s.apply(&input).arg("--atomic").fails(1).has("persistentvolumeclaim/data skipped (not undone");
    for reference in [&format!("namespace/{space}"), "pvc/data", &format!("crd/widgets.{}", s.group())] {
        assert!(is_labelled(&s, reference) && crate::invariants::is_alive(&s, reference), "{reference}");
    }
    assert!(!s.exists(&format!("{space}/configmap/inside")) && !s.exists("configmap/faulty"));
    assert!(s.hints("secret/set").0.contains("PersistentVolumeClaim"));
}

#[test]
fn what_was_recreated_or_replaced_is_created_again() {
    let s = Sandbox::new("undo-recreated");
    let frozen = |value: &str| configmap("frozen").set("/immutable", true).set("/data/key", value);
    let front = |name| service(name).set("/spec/type", "NodePort").set("/spec/ports/0/nodePort", 30077);
    let old = [frozen("old"), front("one")];
    s.apply(&old).ok();
    let output = s.apply([frozen("new"), front("two"), failing()]).args("--atomic --recreate").fails(1);
    output.has("configmap/frozen reverted (created again)").has("service/one reverted (created again)");
    assert_eq!(s.names("service"), ["one"]);
    s.plugin("diff set -f -").stdin(&old).ok();
}

#[test]
fn a_first_interrupt_undoes_the_run_but_not_what_others_wrote_meanwhile() {
    let s = Sandbox::new("undo-others");
    let version =
        |value: &str| ["a", "gone"].map(|name| configmap(name).set("/data/key", value).set("/data/second", value));
    s.apply(version("old")).ok();
    let input = [&version("new")[..], &[configmap("edited"), configmap("swapped"), endless()]].concat();
    let run = waiting_for(s.apply(&input).arg("--atomic"), "does not hold yet");
    eventually("all is applied", || {
        s.names("configmap").len() == 5 && s.list("configmap").iter().all(|it| it["data"]["key"] != "old")
    });

    s.kubectl(r#"patch configmap a edited -p '{"data": {"key": "hotfix", "added": "theirs"}}'"#).ok();
    s.delete("configmap/gone");
    s.delete("configmap/swapped");
    let theirs = s.create(configmap("swapped"), "someone")["metadata"]["uid"].clone();
    run.signal("INT");
    run.wait().exits(1).has("somebody has changed since").has("somebody has deleted").has("it has been edited");

    assert_eq!(s.object("configmap/a")["data"], json!({"key": "hotfix", "second": "old", "added": "theirs"}));
    assert_eq!(s.names("configmap"), ["a", "edited", "swapped"]);
    assert_eq!((uid(&s, "configmap/swapped"), lock_of(&s)), (theirs, None));
}

#[test]
fn a_write_whose_reply_was_lost_is_undone_and_one_that_cannot_be_is_named() {
    let s = Sandbox::new("undo-faults");
    let old = ["a", "b"].map(configmap);
    s.apply(&old).ok();
    let new = [&old.clone().map(|doc| doc.set("/data/key", "new"))[..], &[failing()]].concat();
    let proxy = Proxy::once(&s, |seen| seen.is_write() && seen.path.ends_with("/a"), Action::LoseReply);
    s.apply(&new).arg("--atomic").via(&proxy).fails(1);
    s.plugin("diff set -f -").stdin(&old).ok();

    let proxy = Proxy::failing(&s, 403, |seen| seen.path.ends_with("/b") && seen.body.is_array());
    s.apply(&new).arg("--atomic").via(&proxy).fails(1).has("configmap/a reverted").has("could not be undone");
    assert_eq!(s.names("configmap"), ["a", "b"]);
}

#[test]
fn a_run_whose_prune_has_begun_is_not_undone() {
    let s = Sandbox::new("undo-late");
    s.apply(configmap("old")).ok();
    let proxy = Proxy::failing(&s, 403, |seen| seen.method == "DELETE" && seen.is_write());
    s.apply(configmap("new")).arg("--atomic").via(&proxy).fails(1).lacks("reverted");
    assert_eq!(s.names("configmap"), ["new", "old"]);
    s.apply(configmap("new")).args("--atomic --wait=none").fails(2);
}

#[test]
fn what_is_created_again_has_what_others_had_written_and_that_stays_theirs() {
    let s = Sandbox::new("undo-whole");
    let login = secret("login").annotate("kubectl-applyset/ignore-fields", ".data.password");
    let old = [login.clone(), deployment("web")];
    s.apply(&old).ok();
    let data =
        s.patch("secret/login", json!({"stringData": {"password": "new", "more": "x"}}), "rotator")["data"].clone();
    s.patch("deployment/web", json!({"spec": {"minReadySeconds": 7}}), "controller");
    let web = deployment("web").set("/spec/selector/matchLabels/x", "y").set("/spec/template/metadata/labels/x", "y");
    let output = s
        .apply([login.set("/type", "example.com/other"), web, failing()])
        .args("--atomic --recreate --allow=data")
        .fails(1);
    output.has("secret/login reverted (created again)").has("deployment.apps/web reverted (created again)");
    s.apply(&old).ok().has("2 unchanged");
    assert_eq!(
        (&s.object("secret/login")["data"], &s.object("deployment/web")["spec"]["minReadySeconds"]),
        (&data, &json!(7))
    );
}

#[test]
fn preflight_lets_a_run_raise_the_quota_that_it_needs() {
    let s = Sandbox::on(ControlPlane::with_workloads(), "preflight-quota");
    let quota = |most: &str| Doc::new("v1", "ResourceQuota", "q").set("/spec/hard/services", most);
    s.apply(quota("0")).ok();
    eventually("the quota counts", || s.object("resourcequota/q")["status"]["used"].is_object());
    let counted = quota("5").annotate("kubectl-applyset/ready-when", "jsonpath={.status.hard.services}=5");
    let needy = service("web").annotate("config.kubernetes.io/depends-on", "ResourceQuota/q");
    s.apply([counted, needy]).arg("--preflight").ok().has("could not check").has("service/web created");
}

#[test]
fn a_workload_that_crashed_before_gets_its_chance_with_new_configuration() {
    let (s, _kubelet) = cluster_with_pods("undo-cure");
    let web = playing(deployment("web"), "crash");
    s.apply([web.clone(), configmap("settings")]).args("--wait --fail-fast").fails(1);
    let cure = s.apply([web, configmap("settings").set("/data/key", "mended")]).arg("--atomic");
    let run = waiting_for(cure, "CrashLoopBackOff");
    crate::rollouts::play_all(&s, "ready");
    run.wait().exits(0);
}
