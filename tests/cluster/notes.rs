//! `--note`.

use crate::rig::*;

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
