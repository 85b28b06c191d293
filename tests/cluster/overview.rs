//! What there is, and whose it is: `owner`, `status -f`, `status -A` and notes.

use crate::{
    promises::{PART_OF, owner_references, set_id},
    rig::*,
};

#[test]
fn owner_follows_references_to_the_member_and_says_why() {
    let s = Sandbox::new("owner");
    s.apply([configmap("top"), service("web")]).ok();
    let child = |name, owner: &str| {
        configmap(name).label(PART_OF, &set_id(&s)).set("/metadata/ownerReferences", owner_references(&s.object(owner)))
    };
    s.create(child("middle", "configmap/top"), "operator");
    s.create(child("leaf", "configmap/middle"), "operator");
    s.create([configmap("stranger"), configmap("backup").label(PART_OF, &set_id(&s))], "velero");
    eventually("the Service has Endpoints", || s.exists("endpoints/web"));

    let owner = |object: &str| s.plugin("owner").arg(object);
    owner("cm/top").ok().has("belongs to the set secret/set").has("label from kubectl, which makes it a member");
    owner("cm/leaf").ok().has("  through configmap/middle\n  through configmap/top\n");
    owner("endpoints/web").ok().has("through service/web");
    owner("secret/set").ok().has("is the set's parent");
    owner("cm/stranger").fails(1).has("belongs to no set");
    owner("cm/backup").fails(1).has("unproven");
    owner("cm/absent").fails(1).has("there is no configmap/absent");
    owner("cm/leaf")
        .via(&Proxy::failing(&s, 403, |seen| seen.is("GET", "/middle")))
        .fails(1)
        .has("cannot read its owner");
    let document: Value = serde_json::from_str(&owner("cm/leaf").arg("-ojson").ok().stdout).unwrap();
    assert_eq!((&document["id"], &document["through"][1]["name"]), (&json!(set_id(&s)), &json!("top")));
    s.delete("secret/set");
    owner("cm/top").ok().has("whose parent is lost");
}

#[test]
fn status_with_manifests_names_what_is_missing_stale_and_drifted() {
    let s = Sandbox::new("drift");
    let input = [configmap("edited"), configmap("lost"), configmap("fine"), secret("login")];
    s.apply(&input).ok();
    let reader =
        s.user_with(json!([{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "list"]}]));
    let status = || s.plugin("status set -f -").stdin(&input).user(&reader);
    s.patch("configmap/fine", json!({"data": {"theirs": "x"}}), "controller");
    status().ok().has("no drift").lacks("warning");

    s.apply(configmap("extra")).arg("--prune=false").ok();
    s.delete("configmap/lost");
    s.patch("configmap/edited", json!({"data": {"key": "hotfix"}}), "kubectl-edit");
    s.patch("secret/login", json!({"stringData": {"password": "swordfish"}}), "controller");
    status()
        .fails(1)
        .has("1 missing, 1 stale, 2 drifted")
        .has("-  key: hotfix")
        .lacks("c3dvcmRmaXNo")
        .lacks("aHVudGVyMg");
    let document: Value =
        serde_json::from_str(&status().args("-o json --ignore-field secret/*:.data").fails(1).stdout).unwrap();
    let drift = document["drift"]
        .as_array()
        .unwrap()
        .iter()
        .map(|drift| format!("{} {}", drift["object"]["name"], drift["state"]));
    assert_eq!(Vec::from_iter(drift).join(", ").replace('"', ""), "edited drifted, lost missing, extra stale");
    status().via(&Proxy::failing(&s, 403, |seen| seen.is("GET", "/lost"))).fails(1).has("error").lacks("missing");
}

#[test]
fn status_of_all_sets_has_a_line_for_each() {
    let s = Sandbox::on(&ControlPlane::fresh(), "status-all");
    s.apply(configmap("a")).ok();
    s.plugin("status -A").ok().has("secret/set").has("1/1");
    s.plugin("apply slow -n default -f -").stdin([deployment("web"), configmap("b")]).ok();
    let output = s.plugin("status -A").fails(1).has("1/2").has("deployment.apps/web: not yet seen");
    assert_eq!(output.stdout.lines().count(), 3, "{output}");
}

#[test]
fn a_note_is_kept_only_by_a_run_that_changes_something() {
    let s = Sandbox::new("note");
    let note =
        || serde_json::from_str::<Value>(&s.plugin("list -o json").ok().stdout).unwrap()["sets"][0]["note"].clone();
    s.apply(configmap("a")).args("--note 'first \u{1b}[2J'").env("USER", "deployer").ok();
    s.plugin("list").ok().has("NOTE").has("(deployer@").lacks("\u{1b}");
    let (first, proxy) = (note(), Proxy::recording(&s));
    s.apply(configmap("a"))
        .args("--note second --changes-only")
        .via(&proxy)
        .ok()
        .has("1 unchanged")
        .lacks("configmap/a");
    assert!(proxy.writes().is_empty() && note() == first && first["at"].as_str().unwrap().ends_with('Z'), "{first}");
    let output = s.apply([configmap("a"), configmap("b")]).args("--note third --changes-only").ok();
    assert_eq!(
        (output.stdout.as_str(), &note()["text"]),
        ("configmap/b created\n1 created, 1 unchanged\n", &json!("third"))
    );
    s.apply(configmap("a")).arg("--note").arg("x".repeat(2000)).fails(1).has("1,024 bytes");
    s.plugin("fsck set --fix").run();
    assert_eq!(note()["text"], "third");
}
