//! The help, and kubectl's spellings of flags.

use std::path::Path;

use crate::{output::shop, rig::*};

const COMMANDS: [&str; 13] = [
    "apply",
    "diff",
    "plan",
    "fsck",
    "list",
    "view",
    "status",
    "owner",
    "delete",
    "release",
    "disband",
    "migrate",
    "completion",
];

#[test]
fn the_page_of_commands_is_the_help() {
    let s = Sandbox::new("help");
    let help = |command: &str| {
        s.kubectl(&format!("applyset {command} -h")).ok().has("Usage: kubectl applyset").has("Examples:").stdout
    };
    let mut sections = format!("## Every command\n\n```text\n{}```\n", help(""));
    for command in COMMANDS {
        assert!(sections.contains(&format!("\n  {command} ")), "{command} is not a command");
        let help = help(command);
        let own: Vec<_> = help.split("\n\n").filter(|part| !part.starts_with("Connection:")).collect();
        sections += &format!("\n## {command}\n\n```text\n{}```\n", own.join("\n\n"));
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}{sections}", page.split("## Every command").next().unwrap());
    if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == expected,
        "docs/commands.md is out of date: run with INSTA_UPDATE=always"
    );
}

#[test]
fn a_line_of_kubectl_needs_only_one_more_word() {
    let s = Sandbox::new("word");
    shop(&s);
    let flags =
        format!("apply --server-side --prune --applyset=secrets/shop -n {} --validate=true --wait=false -v 0", s.ns);
    s.kubectl(&format!("{flags} -f v1.yaml")).ok();
    s.kubectl(&format!("applyset {flags} -f v2.yaml")).ok();
    assert_eq!(s.names("configmap"), ["new", "settings"]);
}

#[test]
fn a_switch_takes_true_and_false_as_in_kubectl() {
    let s = Sandbox::new("switches");
    s.plugin("delete set --yes=true --ignore-not-found=true").ok();
    s.plugin("delete set --yes --ignore-not-found --ignore-not-found=false").fails(1).has("no set");
    s.plugin("delete set --yes=maybe").fails(2).has("maybe");
}
