//! Every command, flag and value that the released docs show is still accepted.

use super::fixture;
use crate::rig::*;

/// Whether the plugin gets past its arguments: it succeeds, or stops at a kubeconfig that is not there.
fn is_accepted(s: &Sandbox, line: &str) -> bool {
    let output = s.plugin("--kubeconfig absent-kubeconfig").args(&line.replace("SERVER", s.plane.url())).run();
    output.code == 0 || output.stderr.contains("absent-kubeconfig")
}

/// Expands braces as a shell does.
fn expand(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('{') else { return vec![line.to_owned()] };
    let (choices, after) = rest.split_once('}').expect("unbalanced braces");
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

fn released_lines() -> Vec<String> {
    let mut lines = Vec::new();
    for block in fixture("command-lines.txt").split("\n\n") {
        let written = block.lines().filter(|line| !line.starts_with('#')).flat_map(expand);
        let (commands, flags): (Vec<_>, Vec<_>) = written.partition(|line| line.starts_with("$ "));
        assert!(flags.is_empty() || !commands.is_empty(), "no command takes {flags:?}");
        for command in commands.iter().map(|command| &command[2..]) {
            lines.push(command.to_owned());
            lines.extend(flags.iter().map(|flag| format!("{command} {flag}")));
        }
    }
    lines
}

#[test]
fn every_released_command_line_is_accepted() {
    let s = Sandbox::new("released-flags");
    s.file("in.yaml", configmap("a"));
    for wrong in ["lists", "list --no-such-flag", "list -o xml", "apply set -f in.yaml --adopt=some"] {
        assert!(!is_accepted(&s, wrong), "the check cannot tell that `{wrong}` is refused");
    }
    let lines = released_lines();
    assert!(lines.len() > 600, "only {} lines were read", lines.len());
    let refused: Vec<_> = lines.iter().filter(|line| !is_accepted(&s, line)).collect();
    assert!(refused.is_empty(), "no longer accepted: {refused:#?}");
}

#[test]
fn completion_scripts_that_users_have_saved_are_answered() {
    let s = Sandbox::new("released-complete");
    s.plugin("__complete appl").ok().has("apply\n:4");
    s.plugin("-- kubectl-applyset appl").env("KUBECTL_APPLYSET_COMPLETE", "fish").ok().has("apply");
}
