//! The commands that ask first, on a terminal that util-linux's `script` provides.

use crate::{invariants::*, rig::*};

/// Runs the plugin with `args` on a terminal. At its prompt it does `meanwhile`, then types `answer`.
pub fn answering(s: &Sandbox, args: &str, answer: &str, meanwhile: impl FnOnce()) -> Output {
    std::fs::remove_file(s.dir().join("answer")).ok();
    let typist = "while [ ! -s answer ] && kill -0 $$; do sleep 0.05; done; cat answer";
    let line = format!("({typist}) | script -qec 'kubectl-applyset {args}' /dev/null");
    let running = s.program("sh", "-c").arg(line).env("NO_COLOR", "1").spawn();
    running.wait_for_output("[y/N]");
    meanwhile();
    s.file("answer", format!("{answer}\n"));
    running.wait()
}

#[test]
fn only_a_yes_ends_a_set() {
    let s = Sandbox::new("prompt");
    s.apply(configmap("a")).ok();
    answering(&s, "delete set", "", || {}).exits(1).has("configmap/a pruned (dry run)").has("Nothing was changed");
    assert!(is_labelled(&s, "configmap/a"));
    answering(&s, "delete set", "y", || {}).exits(0);
    assert!(!s.exists("configmap/a") && !s.exists("secret/set"));
}

#[test]
fn delete_takes_only_what_it_showed() {
    let s = Sandbox::new("prompt-delete");
    let kept = configmap("kept").annotate("kubectl-applyset/keep", "true");
    s.apply([configmap("a"), configmap("replaced"), kept]).ok();
    let output = answering(&s, "delete set", "y", || {
        s.delete("configmap/replaced");
        s.apply(["a", "kept", "replaced"].map(configmap)).ok();
    });
    output.exits(1).has("the preview is stale in 2 objects; nothing was written");
    assert_eq!(s.names("configmap"), ["a", "kept", "replaced"]);

    let output = answering(&s, "delete set", "y", || drop(s.apply(configmap("added")).arg("--prune=false").ok()));
    output.exits(1).has("shown guard");
    assert_eq!(s.names("configmap"), ["added"]);
    assert!(is_labelled(&s, "configmap/added") && s.hints("secret/set").0 == "ConfigMap");
}

#[test]
fn disband_releases_only_what_it_showed() {
    let s = Sandbox::new("prompt-disband");
    s.apply(configmap("a")).ok();
    let output = answering(&s, "disband set", "y", || drop(s.apply([configmap("a"), secret("added")]).ok()));
    output.exits(1).has("secret/added");
    assert!(!is_labelled(&s, "configmap/a") && is_labelled(&s, "secret/added") && s.exists("secret/set"));
}
